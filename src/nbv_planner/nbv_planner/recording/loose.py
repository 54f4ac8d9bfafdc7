"""A folder with no index: depth images, and beside them colour, masks and poses, however named."""

from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording import series
from nbv_planner.recording.images import FrameFiles, Listing, holds_depth, image_header
from nbv_planner.recording.pose_files import find_poses

_IMAGE_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".pgm",
    ".ppm",
    ".bmp",
    ".webp",
    ".npy",
}
_MASK_WORDS = {"mask", "masks", "seg", "segmentation", "silhouette", "silhouettes"}
_OTHER_WORDS = {"ir", "infra", "infrared", "conf", "confidence", "normal", "normals", "label"}
_SMALLEST_IMAGE = 8  # pixels a side: an array with fewer is a matrix


def list_frames(folder: Path, files: list[Path], depth_images: str | None) -> Listing:
    frames = list_images(folder, files, depth_images)
    poses, convention = find_poses(folder, files, [frame.depth for frame in frames])
    for frame, pose in zip(frames, poses, strict=True):
        frame.pose = pose
    return Listing(frames, convention)


def list_images(folder: Path, files: list[Path], depth_images: str | None) -> list[FrameFiles]:
    kinds: dict[str, list[list[Path]]] = {"depth": [], "color": [], "mask": [], "other": []}
    images = [file for file in files if file.suffix.lower() in _IMAGE_SUFFIXES]
    for group in series.grouped(images, folder):
        kinds[_kind(group[0], folder)].append(group)
    if depth_images:
        depths = sorted(folder.glob(depth_images), key=series.natural_order)
        if not depths:
            raise InputError(f"no file in {folder} matches --depth-images {depth_images}")
    elif not (depths := _only_depth(series.joined(kinds["depth"]), folder)):
        raise InputError(
            f"{folder} is not a recording: it holds no 16-bit or floating-point depth images, "
            "no cameras.json and no ROS bag"
        )
    colors = series.best_partners(depths, series.joined(kinds["color"]))
    masks = series.best_partners(depths, series.joined(kinds["mask"]))
    return [FrameFiles(*row) for row in zip(depths, colors, masks, strict=True)]


def _kind(path: Path, folder: Path) -> str:
    words = series.words(path, folder)
    try:
        size, mode = image_header(path)
    except InputError:
        if words & {"depth", "color", "rgb", "mask"}:
            raise
        return "other"
    says_depth = any("depth" in word for word in words)
    if min(size) < _SMALLEST_IMAGE or words & _OTHER_WORDS:
        return "other"
    if words & _MASK_WORDS and not (says_depth and holds_depth(mode)):
        return "mask"
    if holds_depth(mode):
        return "depth"
    return "other" if says_depth and not words & {"color", "colour", "rgb"} else "color"


def _only_depth(groups: list[list[Path]], folder: Path) -> list[Path]:
    named = [group for group in groups if "depth" in str(group[0].relative_to(folder)).lower()]
    groups = named or groups
    if len(groups) > 1:
        patterns = " or ".join(repr(series.pattern(group[0], folder)) for group in groups[:4])
        raise InputError(
            f"{folder} holds {len(groups)} sets of depth images: choose with --depth-images "
            f"{patterns}"
        )
    return groups[0] if groups else []
