"""nbv's own layout: images listed in cameras.json."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.documents import Document, Section
from nbv_planner.common.lens import Lens
from nbv_planner.frames import MAX_PIXELS
from nbv_planner.geometry import as_numbers, checked_pose
from nbv_planner.recording.images import FrameFiles, Listing, path_in
from nbv_planner.recording.options import PoseConvention, check_size
from nbv_planner.region import Region
from nbv_planner.scan import MAX_FRAMES

CAMERAS_FILE = "cameras.json"


def as_pose(value: Any) -> list[list[float]]:
    """Rows, or their numbers in one list; the last row may be left out."""
    matrix = as_numbers(value, "the pose")
    if matrix.shape in ((16,), (12,)):
        matrix = matrix.reshape(-1, 4)
    if matrix.shape == (3, 4):
        matrix = np.vstack([matrix, (0, 0, 0, 1)])
    return checked_pose(matrix, "the pose").tolist()


Pose = Annotated[list[list[float]], BeforeValidator(as_pose)]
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
    def of(cls, K: FloatArray, image: np.ndarray) -> "Intrinsics":
        height, width = image.shape[:2]
        return cls(width=width, height=height, fx=K[0, 0], fy=K[1, 1], cx=K[0, 2], cy=K[1, 2])

    @property
    def lens(self) -> Lens:
        return Lens.of(self.fx, self.fy, self.cx, self.cy, (self.width, self.height))


class ColorCameraEntry(Section):
    intrinsics: Intrinsics
    T_camera_color: Pose | None = None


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
    mask: str | None = None
    T_world_camera: Pose | None = None
    intrinsics: Intrinsics | None = None  # where they differ from the recording's
    color_camera: ColorCameraEntry | None = None  # likewise


class Cameras(Document):
    intrinsics: Intrinsics
    color_camera: ColorCameraEntry | None = None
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
        posed = [frame.T_world_camera is not None for frame in self.frames]
        if any(posed) and not all(posed):
            raise ValueError(
                f"frames[{posed.index(False)}] has no T_world_camera: give every frame one, or none"
            )
        return self

    def listing(self, folder: Path) -> Listing:
        listing = []
        for entry in self.frames:
            files = FrameFiles(
                depth=path_in(folder, entry.depth),
                color=path_in(folder, entry.color) if entry.color else None,
                mask=path_in(folder, entry.mask) if entry.mask else None,
                pose=np.array(entry.T_world_camera) if entry.T_world_camera else None,
                lens=(entry.intrinsics or self.intrinsics).lens,
                depth_unit_m=self.depth_unit_m,
                invalid_depth=self.invalid_depth,
                no_return_value=self.no_return_value,
            )
            if camera := entry.color_camera or self.color_camera:
                files.color_lens = camera.intrinsics.lens
                files.T_camera_color = np.array(camera.T_camera_color or np.eye(4))
            listing.append(files)
        return Listing(listing, PoseConvention(), self.region.to_region() if self.region else None)


def list_frames(index: Path) -> Listing:
    return Cameras.read(index).listing(index.parent)
