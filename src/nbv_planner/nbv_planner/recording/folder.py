"""A recording as a folder of PNGs."""

from pathlib import Path

import numpy as np
from PIL import Image

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.perception.cleaning import clean
from nbv_planner.recording.cameras import (
    CAMERAS_FILE,
    Cameras,
    FrameEntry,
    Intrinsics,
    Recording,
    RegionEntry,
)
from nbv_planner.region import Region

FRAMES_FOLDER = "frames"
_NO_RETURN = 0xFFFF
_STEPS_TO_THE_OBJECT = 4500  # 0.1 mm at 0.45 m, with a range of 6.5 m


def read_folder(cameras_path: Path) -> Recording:
    cameras = Cameras.read(cameras_path)
    frames = []
    for entry in cameras.frames:
        intrinsics = entry.intrinsics or cameras.intrinsics
        values = _read_image(cameras_path, entry.depth, intrinsics, depth=True)
        color = _read_image(cameras_path, entry.color, intrinsics) if entry.color else None
        depth = _decode(values, cameras.depth_unit_m, cameras.no_return_value)
        depth[values == cameras.invalid_depth] = np.nan
        frames.append(DepthFrame(depth, intrinsics.K, np.array(entry.T_world_camera), color))
    return Recording(frames, cameras.region.to_region() if cameras.region else None)


def _read_image(
    cameras_path: Path, name: str, intrinsics: Intrinsics, depth: bool = False
) -> np.ndarray:
    path = cameras_path.parent / name.replace("\\", "/")
    try:
        with Image.open(path) as image:
            if image.size != (intrinsics.width, intrinsics.height):
                raise InputError(
                    f"{path} is {image.width}×{image.height}, but the intrinsics in "
                    f"{cameras_path.name} are for {intrinsics.width}×{intrinsics.height}"
                )
            if depth and not image.mode.startswith("I"):
                raise InputError(f"{path} is a picture ({image.mode}); depth must be 16-bit grey")
            return np.array(image if depth else image.convert("RGB"))
    except FileNotFoundError as error:
        raise InputError(f"{path} is named in {cameras_path.name} but does not exist") from error
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _decode(values: IntArray, unit_m: float, no_return: int | None) -> FloatArray:
    depth = (values * unit_m).astype(np.float32)
    # A saturated value is no measurement; it is a free ray only where the file says so.
    depth[(values == 0) | (values == _NO_RETURN)] = np.nan
    depth[values == no_return] = np.inf
    return depth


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
        depth = _decode(values, unit_m, _NO_RETURN)
        return DepthFrame(depth, Intrinsics.of(image).K, image.T_world_camera, image.color)

    def append(self, frame: Frame) -> None:
        image = frame.as_depth()
        values, unit_m = self._encode(image)
        earlier = self._cameras.frames if self._cameras else []
        intrinsics = self._cameras.intrinsics if self._cameras else Intrinsics.of(image)
        stem = f"{FRAMES_FOLDER}/{len(earlier):04d}"
        entry = FrameEntry(
            depth=self._save(values, f"{stem}.depth.png"),
            color=None if image.color is None else self._save(image.color, f"{stem}.color.png"),
            T_world_camera=image.T_world_camera.tolist(),
            intrinsics=None if Intrinsics.of(image) == intrinsics else Intrinsics.of(image),
        )
        cameras = Cameras(
            intrinsics=intrinsics,
            depth_unit_m=unit_m,
            no_return_value=_NO_RETURN,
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
        too_far = (steps >= _NO_RETURN) & image.measured
        if too_far.any():  # a far wall frees its ray; a far stray must not
            steps[too_far & ~clean(image, self._region).measured] = 0
        return np.minimum(steps, _NO_RETURN).astype(np.uint16), self._unit_m

    def _save(self, pixels: np.ndarray, name: str) -> str:
        path = self._path.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as draft:
            Image.fromarray(pixels).save(draft, compress_level=1)
        return name
