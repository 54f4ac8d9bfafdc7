"""Space that the cameras saw to be empty."""

from collections.abc import Sequence

import numba
import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.fusion.grid import Grid
from nbv_planner.geometry import invert_pose
from nbv_planner.perception.estimate import Observation
from nbv_planner.perception.spreading import spread_out

_MOST_WITNESSES = 24


def times_seen_through(
    at: FloatArray, grid: Grid, observations: Sequence[Observation], margin: float
) -> FloatArray:
    """For each point, about how many frames saw nothing within `margin` of it; both in voxels."""
    witnesses = spread_out(observations, _MOST_WITNESSES)
    at, count = np.ascontiguousarray(at, np.float32), np.zeros(len(at), np.int32)
    for frame in (seen.frame for seen in witnesses):
        T_camera_grid = invert_pose(frame.T_world_camera)[:3]
        T_camera_grid[:, 3] = T_camera_grid[:, :3] @ (grid.origin - frame.T_world_camera[:3, 3])
        T_camera_grid[:, :3] *= grid.voxel
        projection = frame.K @ T_camera_grid
        _count(at, projection, frame.depth, frame.K[0, 0], margin * grid.voxel, count)
    return count * (len(observations) / len(witnesses))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _count(
    at: FloatArray, P: FloatArray, depth: FloatArray, focal: float, margin: float, count: IntArray
) -> None:
    for i in range(len(at)):
        x, y, z = at[i, 0], at[i, 1], at[i, 2]
        distance = P[2, 0] * x + P[2, 1] * y + P[2, 2] * z + P[2, 3]
        if distance <= margin:
            continue
        column = int((P[0, 0] * x + P[0, 1] * y + P[0, 2] * z + P[0, 3]) / distance + 0.5)
        row = int((P[1, 0] * x + P[1, 1] * y + P[1, 2] * z + P[1, 3]) / distance + 0.5)
        reach = max(1, int(0.7 * margin * focal / distance))
        if not (reach <= row < depth.shape[0] - reach and reach <= column < depth.shape[1] - reach):
            continue
        empty = depth[row, column] > distance + margin
        step = max(1, reach // 2)
        for down in range(-reach, reach + 1, step):
            if not empty:
                break
            for right in range(-reach, reach + 1, step):
                empty &= depth[row + down, column + right] > distance + margin
        count[i] += empty
