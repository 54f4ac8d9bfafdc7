"""Poses as people save them: a file beside each image, or one file of them all."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import checked_pose
from nbv_planner.recording import series


def find_poses(folder: Path, files: list[Path], depths: list[Path]) -> list[FloatArray | None]:
    named = [f for f in files if f.suffix == ".txt" and "pose" in str(f.relative_to(folder))]
    if len(named) == 1 < len(depths):
        rows = np.loadtxt(named[0])
        order = series.partners(series.labels(depths), [str(int(row[0])) for row in rows])
        poses = np.tile(np.eye(4), (len(rows), 1, 1))
        poses[:, :3, :3] = Rotation.from_quat(rows[:, 4:]).as_matrix()
        poses[:, :3, 3] = rows[:, 1:4]
        return [None if i is None else poses[i] for i in order]
    paths = series.best_partners(depths, series.grouped(named, folder))
    return [checked_pose(np.loadtxt(path), str(path)) if path else None for path in paths]
