"""nerfstudio's transforms.json, for frames that have a depth_file_path."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt

from nbv_planner.common.documents import explained, read_json
from nbv_planner.common.lens import Lens
from nbv_planner.recording.cameras import Pose
from nbv_planner.recording.images import FrameFiles, Listing, path_in
from nbv_planner.recording.options import PoseConvention

INDEX = "transforms.json"
_PIXEL_CENTER = 0.5  # where nerfstudio has the first pixel's middle


class _Camera(BaseModel):
    """These keys are stated for the whole file or for each frame."""

    camera_model: Literal["OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE"] = "OPENCV"
    fl_x: PositiveFloat | None = None
    fl_y: PositiveFloat | None = None
    cx: float | None = None
    cy: float | None = None
    w: PositiveInt | None = None
    h: PositiveInt | None = None
    k1: float = 0
    k2: float = 0
    k3: float = 0
    k4: float = 0
    p1: float = 0
    p2: float = 0

    def lens(self) -> Lens | None:
        if self.fl_x is None or self.cx is None or self.cy is None:
            return None
        center = self.cx - _PIXEL_CENTER, self.cy - _PIXEL_CENTER
        size = (self.w, self.h) if self.w and self.h else None
        lens = Lens.of(self.fl_x, self.fl_y or self.fl_x, *center, size)
        if self.camera_model == "OPENCV_FISHEYE":
            return replace(lens, distortion=(self.k1, self.k2, self.k3, self.k4), fisheye=True)
        return replace(lens, distortion=(self.k1, self.k2, self.p1, self.p2, self.k3))


class _Frame(_Camera):
    file_path: str | None = None
    depth_file_path: str | None = None
    mask_path: str | None = None
    transform_matrix: Pose


class _Transforms(_Camera):
    frames: list[_Frame]


def list_frames(index: Path) -> Listing:
    """Depth is usually in millimetres, but the file does not say: nerfstudio takes an option."""
    folder, frames = index.parent, []
    with explained(index):
        transforms = _Transforms.model_validate(read_json(index))
        for entry in transforms.frames:
            if entry.depth_file_path:
                own = entry.model_dump(include=set(_Camera.model_fields), exclude_unset=True)
                files = FrameFiles(
                    depth=path_in(folder, entry.depth_file_path),
                    color=path_in(folder, entry.file_path) if entry.file_path else None,
                    mask=path_in(folder, entry.mask_path) if entry.mask_path else None,
                    pose=np.array(entry.transform_matrix),
                    lens=transforms.model_copy(update=own).lens(),
                )
                frames.append(files)
        if not frames:
            raise ValueError("no frame has a depth_file_path, and nbv needs depth images")
    return Listing(frames, PoseConvention(opengl_axes=True))
