"""Frames already taken: a folder of depth PNGs with cameras.json, or a rosbag2."""

from pathlib import Path

import numpy as np

from nbv_planner.errors import InputError
from nbv_planner.recording import loose
from nbv_planner.recording.cameras import CAMERAS_FILE, Cameras
from nbv_planner.recording.images import read_frames
from nbv_planner.recording.lens import Lens
from nbv_planner.recording.options import ReadOptions, Recording
from nbv_planner.recording.writer import RecordingWriter

__all__ = ["CAMERAS_FILE", "ReadOptions", "Recording", "RecordingWriter", "read_recording"]

_BAG_SUFFIXES = (".mcap", ".db3")


def read_recording(path: str | Path, options: ReadOptions | None = None) -> Recording:
    """`path` is the recording's folder, its cameras.json, or a bag's storage file."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() == ".json":
        return _read_cameras(path)
    if (path / CAMERAS_FILE).exists():
        return _read_cameras(path / CAMERAS_FILE)
    if (path / "metadata.yaml").exists():
        bags = [path]
    else:  # a recorder that is killed leaves no metadata.yaml
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        bags = [file for file in files if file.suffix in _BAG_SUFFIXES]
    if not bags and path.is_dir() and (listing := loose.list_frames(path, None)):
        lenses = [Lens(np.loadtxt(file)[:3]) for file in path.glob("*[Ii]ntrinsic*.txt")]
        for frame in listing:
            frame.lens, frame.depth_unit_m = next(iter(lenses), None), 0.001
        return Recording(read_frames(listing))
    if not bags:
        raise InputError(
            f"{path} is not a recording: give a folder with {CAMERAS_FILE}, or a rosbag2"
        )
    try:
        from nbv_planner.recording.bag import read_bag
    except ModuleNotFoundError as error:
        raise InputError("reading a rosbag2 needs the bags extra: pip install rosbags") from error
    return read_bag(bags, options or ReadOptions())


def _read_cameras(path: Path) -> Recording:
    cameras = Cameras.read(path)
    region = cameras.region.to_region() if cameras.region else None
    return Recording(read_frames(cameras.list_frames(path.parent)), region)
