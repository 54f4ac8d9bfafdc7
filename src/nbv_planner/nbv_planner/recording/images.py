"""Image files as frames. Each layout only lists its files; they are all read here."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.common.lens import Lens, Size, same_shape
from nbv_planner.common.messages import decode_depth
from nbv_planner.common.progress import counted
from nbv_planner.errors import InputError
from nbv_planner.frames import MAX_PIXELS, ColorCamera, DepthFrame
from nbv_planner.recording.options import PoseConvention, check_size
from nbv_planner.region import Region

_FARTHEST_OFF_CENTER = 0.2  # of the image: intrinsics for half or twice its size are beyond it

_logger = logging.getLogger(__name__)


@dataclass
class FrameFiles:
    """One frame as a layout lists it. What the layout does not state is None."""

    depth: Path
    color: Path | None = None
    mask: Path | None = None
    pose: FloatArray | None = None  # as recorded; the listing's convention says what it means
    lens: Lens | None = None
    color_lens: Lens | None = None
    T_camera_color: FloatArray = field(default_factory=lambda: np.eye(4))
    depth_unit_m: float | None = None
    invalid_depth: int = 0
    no_return_value: int | None = None


@dataclass
class Listing:
    """What a layout says of a recording."""

    frames: list[FrameFiles]
    convention: PoseConvention
    region: Region | None = None
    usual_lens: Lens | None = None  # the layout's default, where no file states one


def path_in(folder: Path, name: str) -> Path:
    """A file that an index names, perhaps with Windows' separators."""
    return folder / name.replace("\\", "/")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} is part of the recording but does not exist") from error
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def image_header(path: Path) -> tuple[Size, str]:
    """The size and Pillow's mode, without reading the pixels."""
    with _reading(path):
        if path.suffix.lower() == ".npy":
            array = np.load(path, mmap_mode="r").squeeze()
            height, width = (*array.shape, 1, 1)[:2]
            if array.ndim != 2 or array.itemsize == 1:
                return (width, height), "L" if array.ndim == 2 else "RGB"
            return (width, height), "F" if array.dtype.kind == "f" else "I"
        with Image.open(path) as image:
            return image.size, image.mode


def holds_depth(mode: str) -> bool:
    return mode.startswith(("I", "F"))


def read_pixels(path: Path, mode: str | None = None) -> np.ndarray:
    with _reading(path):
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False).squeeze()
        with Image.open(path) as image:
            return np.array(image.convert(mode) if mode else image)


def read_frames(listing: list[FrameFiles]) -> list[DepthFrame]:
    """Every size is checked before any pixels are read. Without a pose, a frame gets identity."""
    check_size(len(listing), 0)
    sizes = [_depth_size(files.depth) for files in listing]
    check_size(len(sizes), sum(width * height for width, height in sizes))
    frames = [read_frame(files) for files in counted(listing, "Reading frames")]
    pairs = zip(listing, frames, strict=True)
    if unused := [files.color for files, frame in pairs if files.color and frame.color is None]:
        _logger.warning(
            f"Colour is left out: {unused[0]} is not of the depth image's shape, and the "
            "recording has no intrinsics for the colour camera."
        )
    return frames


def read_frame(files: FrameFiles) -> DepthFrame:
    """Depth whose unit is not stated is left in the file's steps."""
    size = _depth_size(files.depth)
    lens = _depth_lens(files, size)
    values = read_pixels(files.depth)
    depth = decode_depth(values, files.depth_unit_m or 1.0, files.no_return_value)
    depth[values == files.invalid_depth] = np.nan
    pose = np.eye(4) if files.pose is None else files.pose
    color, color_camera = _color(files, lens, size)
    mask = lens.undistorted(_mask(files.mask, size)) if files.mask else None
    return DepthFrame(lens.undistorted(depth), lens.K, pose, color, color_camera, mask)


def _depth_size(path: Path) -> Size:
    (width, height), mode = image_header(path)
    if not holds_depth(mode):
        raise InputError(f"{path} is a picture ({mode}); depth must be 16-bit grey")
    if width * height > MAX_PIXELS:
        raise InputError(f"{path} is {width}×{height}, over the limit of {MAX_PIXELS:,} pixels")
    return width, height


def _depth_lens(files: FrameFiles, size: Size) -> Lens:
    """The stated lens. It may be stated for the colour image, with depth at another resolution."""
    lens = files.lens
    if lens is None:
        raise InputError(
            f"nothing states the intrinsics of {files.depth}: put an intrinsics.txt with the "
            "3×3 camera matrix in the recording's folder, or give --intrinsics FX,FY,CX,CY"
        )
    sizes = [size, image_header(files.color)[0]] if files.color else [size]
    stated = lens.size or min(sizes, key=lens.off_center)
    if lens.size is None and lens.off_center(stated) > _FARTHEST_OFF_CENTER:
        raise InputError(
            f"{files.depth} is {size[0]}×{size[1]}, but the intrinsics put its middle at "
            f"{lens.K[0, 2]:.0f}, {lens.K[1, 2]:.0f}: give this image's --intrinsics FX,FY,CX,CY"
        )
    if stated not in sizes or not same_shape(stated, size):
        raise InputError(
            f"{files.depth} is {size[0]}×{size[1]}, but the intrinsics are for "
            f"{stated[0]}×{stated[1]}: correct them, or give --intrinsics FX,FY,CX,CY"
        )
    return lens.resized(stated, size)


def _color(
    files: FrameFiles, depth_lens: Lens, depth_size: Size
) -> tuple[ByteArray | None, ColorCamera | None]:
    if files.color is None:
        return None, None
    size = image_header(files.color)[0]
    if files.color_lens is not None:
        lens = files.color_lens.resized(files.color_lens.size or size, size)
    elif same_shape(size, depth_size):
        lens = depth_lens.resized(depth_size, size)
    else:
        return None, None
    registered = size == depth_size and np.allclose(lens.K, depth_lens.K)
    registered = registered and np.allclose(files.T_camera_color, np.eye(4))
    camera = None if registered else ColorCamera(lens.K, files.T_camera_color)
    return lens.undistorted(read_pixels(files.color, "RGB")), camera


def _mask(path: Path, size: Size) -> BoolArray:
    """True where the file is not black, at the depth image's size."""
    values = read_pixels(path)
    if values.ndim == 3:
        has_cutout = values.shape[2] in (2, 4) and values[..., -1].min() == 0
        values = values[..., -1] if has_cutout else values[..., :3].max(axis=2)
    blurred_by_compression = path.suffix.lower() in (".jpg", ".jpeg")
    mask = Image.fromarray(values > (127 if blurred_by_compression else 0))
    if not same_shape(mask.size, size):
        raise InputError(
            f"{path} is {mask.width}×{mask.height}, not the shape of its depth image, "
            f"{size[0]}×{size[1]}"
        )
    return np.array(mask.resize(size, Image.Resampling.NEAREST))
