"""Classic scores that march each candidate's rays through the voxels."""

import numba
import numpy as np
from scipy.ndimage import distance_transform_cdt

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.planning.belief import CLEAR, GRID, HIDDEN, SIDE, SURFACE, VOXEL
from nbv_planner.planning.scorers.base import Scorer, Situation

RAYS_ACROSS, RAYS_DOWN = 80, 60
STEP = 0.8  # voxels
BRICK = 4  # voxels a side of the blocks that rays skip when clear
MEETS_SURFACE, MEETS_HIDDEN, MEETS_REAR, REAR_ENTROPY = range(4)


class RayCast(Scorer):
    """A score made of counts of rays."""


class RearSide(RayCast):
    """Rays that reach measured surface from its unknown side (Delmerico et al., 2018)."""

    def score(self, situation: Situation) -> FloatArray:
        return _count_rays(situation)[:, MEETS_REAR]


class RearSideEntropy(RayCast):
    """The entropy of the unknown space just before such a rear side (Delmerico et al., 2018).

    Each unknown voxel is as likely full as empty, so it halves the weight of all behind it.
    """

    def score(self, situation: Situation) -> FloatArray:
        return _count_rays(situation)[:, REAR_ENTROPY]


class AreaFactor(RayCast):
    """Best where a view is 20% measured surface and 80% frontier (Vasquez-Gomez et al., 2014)."""

    def score(self, situation: Situation) -> FloatArray:
        counts = _count_rays(situation)[:, [MEETS_SURFACE, MEETS_HIDDEN]]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        balance = _peak_at(0.2, shares[:, 0]) + _peak_at(0.8, shares[:, 1])
        # The balance alone ignores how much is in view, and then does worse than a blind sweep.
        return (1 + balance) * counts[:, 1]


def _peak_at(best: float, share: FloatArray) -> FloatArray:
    """Two cubics: zero at shares 0 and 1, one at `best`, and level at all three."""
    rise = np.where(share <= best, share / best, (1 - share) / (1 - best))
    return rise**2 * (3 - 2 * rise)


def _count_rays(situation: Situation) -> FloatArray:
    """(N, 4): rays that first meet surface or hidden space, or end on a rear side; their bits."""
    views, labels = situation.views, situation.belief.labels
    counts = np.zeros((len(views), 4))
    poses = situation.belief.upright_poses(views.poses[situation.open])
    eyes = (poses[:, :3, 3] + SIDE / 2) / VOXEL
    rotations = np.ascontiguousarray(poses[:, :3, :3])
    field = np.array(views.sensor.field_of_view if views.sensor else situation.belief.field_of_view)
    size = GRID // BRICK
    rows = labels.view(np.uint32).reshape(size, BRICK, size, BRICK, size)  # four voxels a word
    filled = rows.max(axis=1).max(axis=2) > 0
    bricks = np.argwhere(filled)
    box = np.array([bricks.min(axis=0) * BRICK + 0.01, (bricks.max(axis=0) + 1) * BRICK - 0.01])
    skips = distance_transform_cdt(~filled, "chessboard")
    counts[situation.open] = _march(labels, skips, box, eyes, rotations, field)
    return counts


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _march(
    labels: ByteArray,
    skips: IntArray,
    box: FloatArray,
    eyes: FloatArray,
    rotations: FloatArray,
    field: FloatArray,
) -> FloatArray:
    """Step each ray through `box`, leaping `skips` bricks where all around is clear."""
    counts = np.zeros((len(eyes), 4))
    ray = np.empty(3)
    for view in range(len(eyes)):
        R, eye = rotations[view], eyes[view]
        for pixel in range(RAYS_ACROSS * RAYS_DOWN):
            x = ((pixel % RAYS_ACROSS + 0.5) / RAYS_ACROSS * 2 - 1) * field[0]
            y = ((pixel // RAYS_ACROSS + 0.5) / RAYS_DOWN * 2 - 1) * field[1]
            length, t, end = np.sqrt(x * x + y * y + 1), 0.0, np.inf
            for axis in range(3):
                ray[axis] = (R[axis, 0] * x + R[axis, 1] * y + R[axis, 2]) / length
                near = (box[0, axis] - eye[axis]) / ray[axis]
                far = (box[1, axis] - eye[axis]) / ray[axis]
                t, end = max(t, min(near, far)), min(end, max(near, far))
            previous, met, visibility, entropy = CLEAR, False, 1.0, 0.0
            while t < end:
                i = int(eye[0] + t * ray[0])
                j, k = int(eye[1] + t * ray[1]), int(eye[2] + t * ray[2])
                label = labels[i, j, k]
                if label == CLEAR:
                    t += max(0, (skips[i // BRICK, j // BRICK, k // BRICK] - 1) * BRICK)
                elif not met:
                    met = True
                    counts[view, MEETS_HIDDEN if label == HIDDEN else MEETS_SURFACE] += 1
                if label >= SURFACE:
                    counts[view, MEETS_REAR] += label == SURFACE and previous == HIDDEN
                    counts[view, REAR_ENTROPY] += entropy * (label == SURFACE)
                    break
                entropy = entropy + visibility * STEP if label == HIDDEN else 0.0
                visibility *= 0.5**STEP if label == HIDDEN else 1.0
                previous = label
                t += STEP
    return counts
