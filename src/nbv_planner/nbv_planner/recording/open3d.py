"""Open3D's layout: depth/ and color/ in the order of their names, and a .log of their poses."""

import re
from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording import loose
from nbv_planner.recording.images import Listing
from nbv_planner.recording.options import PoseConvention
from nbv_planner.recording.pose_files import poses_for, read_pose_file

_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*(-?\d+[ \t]+){2}-?\d+\s*\n")


def find_trajectory(files: list[Path]) -> Path | None:
    """In a .log, a line of three whole numbers comes before each camera-to-world matrix."""
    logs = [file for file in files if file.suffix.lower() == ".log" and _is_trajectory(file)]
    logs = [file for file in logs if "traj" in file.name] or logs
    if len(logs) > 1:
        raise InputError(f"{logs[0]} and {logs[1]} are both trajectories: move one of them away")
    return logs[0] if logs else None


def list_frames(
    folder: Path, files: list[Path], trajectory: Path, depth_images: str | None
) -> Listing:
    frames = loose.list_images(folder, files, depth_images)
    poses = poses_for([frame.depth for frame in frames], read_pose_file(trajectory), trajectory)
    for frame, pose in zip(frames, poses, strict=True):
        frame.pose = pose
    return Listing(frames, PoseConvention())


def _is_trajectory(path: Path) -> bool:
    with path.open("rb") as file:
        return _FIRST_LINE.match(file.read(200)) is not None
