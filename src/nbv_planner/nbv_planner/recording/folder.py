"""Saving frames as PNGs with a cameras.json."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from nbv_planner.common.arrays import IntArray
from nbv_planner.common.files import atomic_path
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.perception.cleaning import clean
from nbv_planner.recording.cameras import (
    CAMERAS_FILE,
    Cameras,
    ColorCameraEntry,
    FrameEntry,
    Intrinsics,
    RegionEntry,
)
from nbv_planner.recording.images import SATURATED, decode_depth
from nbv_planner.region import Region

FRAMES_FOLDER = "frames"
_STEPS_TO_THE_OBJECT = 4500  # 0.1 mm at 0.45 m, with a range of 6.5 m


class RecordingWriter:
    """Adds frames to a folder. Whenever it is interrupted, the folder is a valid recording."""

    def __init__(self, folder: Path, region: Region) -> None:
        self._path, self._region = folder / CAMERAS_FILE, region
        self._cameras = Cameras.read(self._path) if self._path.exists() else None
        self._unit_m = self._cameras.depth_unit_m if self._cameras else None

    def as_stored(self, frame: Frame) -> DepthFrame:
        """The frame as it will read back, so that a replay decides as the live scan did."""
        image = frame.as_depth()
        values, unit_m = self._encode(image)
        K = Intrinsics.of(image.K, image.depth).lens.K
        return replace(image, depth=decode_depth(values, unit_m, SATURATED), K=K)

    def append(self, frame: Frame) -> None:
        image = frame.as_depth()
        values, unit_m = self._encode(image)
        earlier = self._cameras.frames if self._cameras else []
        own = Intrinsics.of(image.K, image.depth)
        intrinsics = self._cameras.intrinsics if self._cameras else own
        stem = f"{FRAMES_FOLDER}/{len(earlier):04d}"
        entry = FrameEntry(
            depth=self._save(values, f"{stem}.depth.png"),
            color=None if image.color is None else self._save(image.color, f"{stem}.color.png"),
            T_world_camera=image.T_world_camera.tolist(),
            intrinsics=None if own == intrinsics else own,
        )
        if image.mask is not None:
            entry.mask = self._save(image.mask, f"{stem}.mask.png")
        if image.color is not None and image.color_camera is not None:
            entry.color_camera = ColorCameraEntry(
                intrinsics=Intrinsics.of(image.color_camera.K, image.color),
                T_camera_color=image.color_camera.T_camera_color.tolist(),
            )
        cameras = Cameras(
            intrinsics=intrinsics,
            depth_unit_m=unit_m,
            no_return_value=SATURATED,
            region=RegionEntry.of(self._region),
            frames=[*earlier, entry],
        )
        cameras.write(self._path)
        self._cameras = cameras

    def correct_region(self, region: Region) -> None:
        if self._cameras is not None:
            self._cameras.region = RegionEntry.of(region)
            self._cameras.write(self._path)

    def _encode(self, image: DepthFrame) -> tuple[IntArray, float]:
        if self._unit_m is None:
            distance = float(np.linalg.norm(image.T_world_camera[:3, 3] - self._region.center))
            step = max(distance, self._region.diagonal) / _STEPS_TO_THE_OBJECT
            self._unit_m = float(f"1e{round(np.log10(step))}")
        steps = np.rint(np.where(image.depth > 0, image.depth, 0).astype(float) / self._unit_m)
        too_far = (steps >= SATURATED) & image.measured
        if too_far.any():  # a far wall frees its ray; a far stray must not
            steps[too_far & ~clean(image, self._region).measured] = 0
        return np.minimum(steps, SATURATED).astype(np.uint16), self._unit_m

    def _save(self, pixels: np.ndarray, name: str) -> str:
        path = self._path.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as draft:
            Image.fromarray(pixels).save(draft, compress_level=1)
        return name
