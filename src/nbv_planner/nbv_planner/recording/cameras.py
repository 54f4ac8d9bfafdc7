"""What a recording holds, and the format of cameras.json."""

from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.documents import Document, Section
from nbv_planner.errors import InputError
from nbv_planner.frames import MAX_PIXELS, DepthFrame
from nbv_planner.geometry import as_numbers, checked_pose
from nbv_planner.region import Region
from nbv_planner.scan import MAX_FRAMES

CAMERAS_FILE = "cameras.json"
MAX_RECORDING_PIXELS = 1_000_000_000


def check_size(frames: int, pixels: int) -> None:
    if frames > MAX_FRAMES or pixels > MAX_RECORDING_PIXELS:
        raise InputError(
            f"{frames:,} frames with {pixels:,} pixels in all; the limits are {MAX_FRAMES:,} "
            f"and {MAX_RECORDING_PIXELS:,}"
        )


class Recording(NamedTuple):
    frames: list[DepthFrame]
    region: Region | None = None


class BagTopics(NamedTuple):
    """What to read from a bag. Each is found by itself where there is only one choice."""

    depth: str | None = None
    color: str | None = None
    world_frame: str | None = None


def _as_pose(value: Any) -> list[list[float]]:
    """Rows, or their numbers in one list; the last row may be left out."""
    matrix = as_numbers(value, "the pose")
    if matrix.shape in ((16,), (12,)):
        matrix = matrix.reshape(-1, 4)
    if matrix.shape == (3, 4):
        matrix = np.vstack([matrix, (0, 0, 0, 1)])
    return checked_pose(matrix, "the pose").tolist()


Pose = Annotated[list[list[float]], BeforeValidator(_as_pose)]
PngValue = Annotated[int, Field(ge=0, le=0xFFFF)]


class Intrinsics(Section):
    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float

    @model_validator(mode="after")
    def _within_limit(self) -> "Intrinsics":
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(
                f"{self.width}×{self.height} is over the limit of {MAX_PIXELS:,} pixels"
            )
        return self

    @classmethod
    def of(cls, frame: DepthFrame) -> "Intrinsics":
        (height, width), K = frame.depth.shape, frame.K
        return cls(width=width, height=height, fx=K[0, 0], fy=K[1, 1], cx=K[0, 2], cy=K[1, 2])

    @property
    def K(self) -> FloatArray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])


class RegionEntry(Section):
    center: tuple[float, float, float]
    diagonal: PositiveFloat
    support_z: float | None = None

    @classmethod
    def of(cls, region: Region) -> "RegionEntry":
        return cls(**asdict(region))

    def to_region(self) -> Region:
        return Region(self.center, self.diagonal, self.support_z)


class FrameEntry(Section):
    depth: str
    color: str | None = None
    T_world_camera: Pose
    intrinsics: Intrinsics | None = None  # where they differ from the recording's


class Cameras(Document):
    intrinsics: Intrinsics
    depth_unit_m: PositiveFloat
    invalid_depth: PngValue = 0
    no_return_value: PngValue | None = None
    region: RegionEntry | None = None
    frames: list[FrameEntry] = Field(min_length=1, max_length=MAX_FRAMES)

    @model_validator(mode="after")
    def _usable(self) -> "Cameras":
        sizes = [frame.intrinsics or self.intrinsics for frame in self.frames]
        check_size(len(sizes), sum(size.width * size.height for size in sizes))
        if self.no_return_value in (0, self.invalid_depth):
            raise ValueError("no_return_value must differ from 0 and from invalid_depth")
        return self
