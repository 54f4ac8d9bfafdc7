"""Where the object is, and how big."""

import math
from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import as_numbers

# In diagonals from the centre. An exact region holds its object within 0.5.
SURELY_OBJECT_RADIUS, CROP_RADIUS = 0.56, 0.65


@dataclass(frozen=True)
class Region:
    """The centre and diagonal of the object's bounding box, in metres.

    `support_z` is the height of what the object stands on, where that is known.
    """

    center: tuple[float, float, float]
    diagonal: float
    support_z: float | None = None

    def __post_init__(self) -> None:
        center = as_numbers(self.center, "the region's center")
        if center.shape != (3,) or not np.isfinite(center).all():
            raise InputError(f"the region's center must be three finite numbers: {self.center}")
        if not 0 < self.diagonal < math.inf:
            raise InputError(f"the region's diagonal must be above zero, not {self.diagonal}")
        object.__setattr__(self, "center", tuple(center.tolist()))
        object.__setattr__(self, "diagonal", float(self.diagonal))

    @classmethod
    def around(cls, points: FloatArray) -> "Region":
        """The region of the bounding box of (M, 3) points."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls(tuple((low + high) / 2), float(np.linalg.norm(high - low)))

    def to_unit(self, points: FloatArray) -> FloatArray:
        """World points in unit space, where the region is centred and has diagonal one."""
        return (points - np.asarray(self.center)) / self.diagonal

    def to_world(self, unit_points: FloatArray) -> FloatArray:
        """The inverse of `to_unit`."""
        return unit_points.astype(np.float64) * self.diagonal + np.asarray(self.center)
