"""The TUM RGB-D layout: depth.txt, rgb.txt and groundtruth.txt, matched by their time stamps."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.documents import explained
from nbv_planner.common.lens import Lens
from nbv_planner.common.tables import read_text
from nbv_planner.errors import InputError
from nbv_planner.recording import series
from nbv_planner.recording.images import FrameFiles, Listing, path_in
from nbv_planner.recording.options import PoseConvention
from nbv_planner.recording.pose_files import read_pose_file

INDEX = "depth.txt"
_STEPS_PER_METRE = 5000
_KINECT = Lens.of(525, 525, 319.5, 239.5, (640, 480))  # what the benchmark tells its users to take
_LONGEST_GAP_S = 0.2  # between two poses that a frame may be placed between
_LONGEST_COLOR_LAG_S = 0.04


def list_frames(index: Path) -> Listing:
    folder = index.parent
    times, depths = _read_list(index)
    frames = [FrameFiles(depth, depth_unit_m=1 / _STEPS_PER_METRE) for depth in depths]
    if (folder / "rgb.txt").exists():
        color_times, colors = _read_list(folder / "rgb.txt")
        nearest = series.nearest_in_time(times, color_times, _LONGEST_COLOR_LAG_S)
        for frame, number in zip(frames, nearest, strict=True):
            frame.color = None if number is None else colors[number]
    if (folder / "groundtruth.txt").exists():
        for frame, pose in zip(frames, _poses_at(times, folder / "groundtruth.txt"), strict=True):
            frame.pose = pose
    return Listing(frames, PoseConvention(), usual_lens=_KINECT)


def _read_list(path: Path) -> tuple[FloatArray, list[Path]]:
    times, files = [], []
    with explained(path):
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if cells := line.partition("#")[0].replace(",", " ").split(maxsplit=1):
                try:
                    times.append(float(cells[0]))
                    files.append(path_in(path.parent, cells[1].strip()))
                except (ValueError, IndexError):
                    raise ValueError(f"line {number} is not a time and a file's name") from None
    return np.array(times), files


def _poses_at(times: FloatArray, path: Path) -> list[FloatArray | None]:
    """Between the two nearest poses; None where the trajectory has a gap."""
    file = read_pose_file(path)
    if file.labels is None:
        raise InputError(f"{path}: each line must be: time tx ty tz qx qy qz qw")
    known = {float(t): T for t, T in zip(file.labels, file.poses, strict=True) if T is not None}
    stamps = np.array(sorted(known))
    track = np.array([known[stamp] for stamp in stamps])
    nearest = series.nearest_in_time(times, stamps, series.LONGEST_LAG_S)
    poses = [None if index is None else track[index] for index in nearest]
    for number, (time, after) in enumerate(zip(times, np.searchsorted(stamps, times), strict=True)):
        around = slice(after - 1, after + 1)
        if 0 < after < len(stamps) and np.ptp(stamps[around]) <= _LONGEST_GAP_S:
            poses[number] = pose = np.eye(4)
            turn = Slerp(stamps[around], Rotation.from_matrix(track[around, :3, :3]))
            pose[:3, :3] = turn(time).as_matrix()
            pose[:3, 3] = [np.interp(time, stamps[around], x) for x in track[around, :3, 3].T]
    if all(pose is None for pose in poses):
        raise InputError(f"{path} has no pose at the time of any image in {INDEX}")
    return poses
