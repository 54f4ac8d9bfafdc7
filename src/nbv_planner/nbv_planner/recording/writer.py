"""Saving frames as PNGs with a cameras.json."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from nbv_planner.common.arrays import IntArray
from nbv_planner.common.files import atomic_path
from nbv_planner.common.messages import SATURATED, decode_depth
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.recording.cameras import (
    CAMERAS_FILE,
    Cameras,
    ColorCameraEntry,
    FrameEntry,
    Intrinsics,
    RegionEntry,
)
from nbv_planner.region import Region

FRAMES_FOLDER = "frames"
_STEPS_TO_THE_OBJECT = 4500  # 0.1 mm at 0.45 m, with a range of 6.5 m


class RecordingWriter:
    """Adds frames to a folder. Whenever it is interrupted, the folder is a valid recording."""

    def __init__(self, folder: Path, region: Region, resume: bool = True) -> None:
        self._path, self._region = folder / CAMERAS_FILE, region
        self._cameras = Cameras.read(self._path) if resume and self._path.exists() else None
        self._unit_m = self._cameras.depth_unit_m if self._cameras else None

    def as_stored(self, frame: Frame) -> DepthFrame:
        """The frame as it will read back, so that a replay decides as the live scan did."""
        image = frame.as_depth()
        values, unit_m = self._encode(image)
        K = Intrinsics.of(image.K, image.depth).lens.K
        return replace(image, depth=decode_depth(values, unit_m, SATURATED), K=K)

    def names_for(self, frame: DepthFrame) -> list[str]:
        """The files that appending this frame will write."""
        images = {"depth": frame.depth, "color": frame.color, "mask": frame.mask}
        kinds = [kind for kind, image in images.items() if image is not None]
        return [CAMERAS_FILE, *map(self._name, kinds)]

    def append(self, frame: Frame) -> None:
        image = frame.as_depth()
        values, unit_m = self._encode(image)
        earlier = self._cameras.frames if self._cameras else []
        own = Intrinsics.of(image.K, image.depth)
        intrinsics = self._cameras.intrinsics if self._cameras else own
        entry = FrameEntry(
            depth=self._save(values, "depth"),
            color=None if image.color is None else self._save(image.color, "color"),
            T_world_camera=image.T_world_camera.tolist(),
            intrinsics=None if own == intrinsics else own,
        )
        if image.mask is not None:
            entry.mask = self._save(image.mask, "mask")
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
            steps[too_far & ~ndimage.binary_opening(too_far, np.ones((3, 3)))] = 0
        return np.minimum(steps, SATURATED).astype(np.uint16), self._unit_m

    def _name(self, kind: str) -> str:
        number = len(self._cameras.frames) if self._cameras else 0
        return f"{FRAMES_FOLDER}/{number:04d}.{kind}.png"

    def _save(self, pixels: np.ndarray, kind: str) -> str:
        name = self._name(kind)
        path = self._path.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as draft:
            Image.fromarray(pixels).save(draft, compress_level=1)
        return name
