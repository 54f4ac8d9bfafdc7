"""Frames already taken: a folder of depth PNGs with cameras.json, or a rosbag2."""

from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording.cameras import CAMERAS_FILE, BagTopics, Recording
from nbv_planner.recording.folder import RecordingWriter, read_folder

__all__ = ["CAMERAS_FILE", "BagTopics", "Recording", "RecordingWriter", "read_recording"]

_BAG_SUFFIXES = (".mcap", ".db3")


def read_recording(path: str | Path, topics: BagTopics | None = None) -> Recording:
    """`path` is the recording's folder, its cameras.json, or a bag's storage file."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() == ".json":
        return read_folder(path)
    if (path / CAMERAS_FILE).exists():
        return read_folder(path / CAMERAS_FILE)
    if (path / "metadata.yaml").exists():
        bags = [path]
    else:  # a recorder that is killed leaves no metadata.yaml
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        bags = [file for file in files if file.suffix in _BAG_SUFFIXES]
    if not bags:
        raise InputError(
            f"{path} is not a recording: give a folder with {CAMERAS_FILE}, or a rosbag2"
        )
    try:
        from nbv_planner.recording.bag import read_bag
    except ModuleNotFoundError as error:
        raise InputError("reading a rosbag2 needs the bags extra: pip install rosbags") from error
    return read_bag(bags, topics or BagTopics())
