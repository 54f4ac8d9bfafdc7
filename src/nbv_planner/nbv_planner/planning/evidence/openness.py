"""From which directions a voxel could be seen."""

import numba
import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.planning.belief import GRID, HIDDEN, SIDE, SURFACE, VOXEL, voxel_centers
from nbv_planner.views import STANDARD_DIRECTIONS

FIRST_STEP = 1.8  # voxels; clears the voxel's own neighbours
THIN_VEIL = 2  # hidden voxels that a line may cross and still count as clear


def openness(labels: ByteArray, voxels: IntArray) -> tuple[FloatArray, FloatArray]:
    """Of the lines to the sphere's views: (M, 2, 3) their mean direction, and (M, 2) their share.

    First for lines through clear space, then for those that only hidden space veils.
    """
    eyes = STANDARD_DIRECTIONS["sphere"].astype(np.float32)
    starts = (voxel_centers(voxels) + np.float32(SIDE / 2)) / np.float32(VOXEL)
    veils = _veils(labels, starts, (eyes + np.float32(SIDE / 2)) / np.float32(VOXEL))
    lines = np.stack([(veils >= 0) & (veils <= THIN_VEIL), veils > THIN_VEIL], axis=1)
    counts = lines.sum(axis=2)
    return lines.astype(np.float32) @ eyes / np.maximum(counts, 1)[..., None], counts / len(eyes)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _veils(labels: ByteArray, starts: FloatArray, eyes: FloatArray) -> IntArray:
    """(M, eyes) hidden voxels on each line, or -1 where something measured blocks it."""
    veils = np.zeros((len(starts), len(eyes)), np.int64)
    for n in range(len(starts)):
        x, y, z = starts[n, 0], starts[n, 1], starts[n, 2]
        for eye in range(len(eyes)):
            dx, dy, dz = eyes[eye, 0] - x, eyes[eye, 1] - y, eyes[eye, 2] - z
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            dx, dy, dz, travelled = dx / length, dy / length, dz / length, FIRST_STEP
            while True:
                i, j, k = x + travelled * dx, y + travelled * dy, z + travelled * dz
                if not (0 <= i < GRID and 0 <= j < GRID and 0 <= k < GRID):
                    break
                label = labels[int(i), int(j), int(k)]
                if label >= SURFACE:
                    veils[n, eye] = -1
                    break
                veils[n, eye] += label == HIDDEN
                travelled += 1
    return veils
