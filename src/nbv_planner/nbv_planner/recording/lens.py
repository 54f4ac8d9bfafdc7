"""A camera's calibration, and the pinhole camera that nbv takes in its place."""

from dataclasses import dataclass, replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import checked_intrinsics

Size = tuple[int, int]  # width, height
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Lens:
    """`K` is for images of `size`, where the source states one."""

    K: FloatArray
    size: Size | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", checked_intrinsics(self.K))

    @classmethod
    def of(cls, fx: float, fy: float, cx: float, cy: float, size: Size | None = None) -> "Lens":
        return cls(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), size)

    def off_center(self, size: Size) -> float:
        """How far the principal point is from the middle of such an image, as a share of it."""
        return float(np.abs(self.K[:2, 2] / size - 0.5).max())

    def resized(self, old: Size, new: Size) -> "Lens":
        """For the same view in another number of pixels. Pixel centres are at whole numbers."""
        scale = np.divide(new, old)
        K = np.diag([*scale, 1]) @ self.K
        K[:2, 2] += (scale - 1) / 2
        return replace(self, K=K, size=new)


def same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < _ASPECT_TOLERANCE
