"""All that the frames say. The tracker makes it; planning, keep-out and fusion only read it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.region import Region


class Label(IntEnum):
    OTHER = 0  # no reading, or the surroundings
    SUPPORT = 1
    OBJECT = 2


class Plane(NamedTuple):
    normal: FloatArray  # (3,) unit
    offset: float  # the plane is where normal · x equals this

    def heights(self, points: FloatArray) -> FloatArray:
        """How far (..., 3) points are along the normal."""
        return points @ self.normal - self.offset


@dataclass(frozen=True, eq=False)
class Observation:
    """One frame, as the tracker understands it."""

    frame: DepthFrame  # at its refined pose; NaN where a reading is missing or untrusted
    labels: ByteArray  # (H, W) of `Label`
    reported: FloatArray  # the T_world_camera that came with the frame
    misfit: float = 0.0  # metres: the typical distance from the other frames' surface
    left_out: str | None = None  # why the frame could not be placed

    @property
    def on_object(self) -> BoolArray:
        return self.labels == Label.OBJECT


@dataclass(frozen=True, eq=False)
class Placement:
    """One resting pose of the object, with its frames in the order given."""

    observations: list[Observation]
    support: Plane | None = None  # in this placement's world; its normal is up
    T_object_world: FloatArray = field(default_factory=lambda: np.eye(4))
    notes: tuple[str, ...] = ()  # in plain words: what was taken as the support, and what was cut


@dataclass(frozen=True, eq=False)
class Estimate:
    """The object's frame is the first placement's world."""

    placements: list[Placement]
    region: Region  # in the object's frame

    @property
    def observations(self) -> list[Observation]:
        """Every frame, those left out too, posed in the object's frame."""
        return [
            replace(
                seen,
                frame=replace(
                    seen.frame, T_world_camera=placement.T_object_world @ seen.frame.T_world_camera
                ),
            )
            for placement in self.placements
            for seen in placement.observations
        ]

    @property
    def placed(self) -> list[Observation]:
        """`observations`, without the frames that were left out."""
        return [seen for seen in self.observations if seen.left_out is None]
