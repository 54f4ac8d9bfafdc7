"""Frames already taken: a folder of depth images in one of several layouts, or a ROS bag."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording import bop, cameras, loose, nerfstudio, open3d, series, tum
from nbv_planner.recording.cameras import CAMERAS_FILE
from nbv_planner.recording.folder import read_listing, usable_part
from nbv_planner.recording.images import Listing
from nbv_planner.recording.options import ReadOptions, Recording
from nbv_planner.recording.writer import RecordingWriter

__all__ = ["CAMERAS_FILE", "ReadOptions", "Recording", "RecordingWriter", "read_recording"]

_LAYOUTS: dict[str, Callable[[Path], Listing]] = {  # by the file that lists their frames
    CAMERAS_FILE: cameras.list_frames,
    bop.INDEX: bop.list_frames,
    nerfstudio.INDEX: nerfstudio.list_frames,
    tum.INDEX: tum.list_frames,
}
_BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")


def read_recording(path: str | Path, options: ReadOptions | None = None) -> Recording:
    """`path` is the recording's folder, the file in it that lists the frames, or a bag's file.

    The frames of a recording without poses all have the identity as their pose.
    """
    path, options = Path(path), options or ReadOptions()
    _check(options)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        path = _entry_of(path)
    if bags := _bag_files(path):
        if find_spec("rosbags") is None:
            raise InputError("reading a ROS bag needs the bags extra: pip install rosbags")
        from nbv_planner.recording.bag.reader import read_bag

        return read_bag(bags, options)
    if path.is_dir():
        return read_listing(usable_part(_list_unindexed(path, options), path), path, options)
    if path.name in _LAYOUTS.keys() - {CAMERAS_FILE}:
        listing = usable_part(_LAYOUTS[path.name](path), path.parent)
    elif path.suffix.lower() == ".json":
        listing = cameras.list_frames(path)
    else:
        raise InputError(f"{path} is not a recording: give a folder of depth images, or a ROS bag")
    return read_listing(listing, path.parent, options)


def _check(options: ReadOptions) -> None:
    if options.depth_unit_m is not None and not 0 < options.depth_unit_m < math.inf:
        raise InputError(f"the depth unit must be above zero, not {options.depth_unit_m}")
    if options.pose_direction not in (None, "camera-to-world", "world-to-camera"):
        raise InputError(
            f"poses are camera-to-world or world-to-camera, not {options.pose_direction}"
        )


def _entry_of(folder: Path) -> Path:
    """The file that lists the folder's frames, there or in its one scene; else the folder."""
    if index := next((folder / name for name in _LAYOUTS if (folder / name).is_file()), None):
        return index
    if _bag_files(folder) or any(folder.glob("*.png")) or any(folder.glob("*[dD]epth*/*.png")):
        return folder
    nested = [
        path
        for name in _LAYOUTS
        for below in ("*", "*/*")
        for path in folder.glob(f"{below}/{name}")
    ]
    if len(scenes := sorted({path.parent for path in nested})) > 1:
        raise InputError(f"{folder} holds {len(scenes)} recordings: give one, such as {scenes[0]}")
    return nested[0] if nested else folder


def _bag_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir(), key=series.natural_order) if path.is_dir() else [path]
    return [file for file in files if file.name.endswith(_BAG_SUFFIXES) and file.name[0] != "."]


def _list_unindexed(folder: Path, options: ReadOptions) -> Listing:
    files = series.files_in(folder)
    if trajectory := open3d.find_trajectory(files):
        return open3d.list_frames(folder, files, trajectory, options.depth_images)
    return loose.list_frames(folder, files, options.depth_images)
