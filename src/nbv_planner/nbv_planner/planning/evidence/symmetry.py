"""Guess unseen surface by mirroring and turning what was measured."""

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.planning.belief import CLEAR, GRID, HIDDEN, SURFACE

TRIAL_POINTS = 400
VIOLATION_SCALE = 0.06  # the share of images in clear space that cuts trust to 1/e
LEAST_TRUST = 0.1
MOST_SYMMETRIES = 8


def _candidates() -> FloatArray:
    """Upright mirrors, turns about the vertical, and flips, all through the region's centre."""
    turns = Rotation.from_euler("z", np.arange(0, 360, 15)[:, None], degrees=True).as_matrix()
    mirrors = turns @ np.diag([1, -1, 1])
    flips = [np.diag([x, y, -1]) for x in (1, -1) for y in (1, -1)]
    return np.concatenate([turns[[12, 6, 18, 3, 9, 15, 21]], flips, mirrors]).astype(np.float32)


CANDIDATES = _candidates()


def guess_surface(
    labels: ByteArray, surface: IntArray, normals: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Hidden voxels that a plausible symmetry maps surface onto, their normals and their trust."""
    centred = (surface - (GRID - 1) / 2).astype(np.float32)
    trial = np.ascontiguousarray(centred[:: max(1, len(centred) // TRIAL_POINTS)])
    in_clear, on_surface, in_hidden = _landings(labels, trial, CANDIDATES).T / len(trial)
    trust = np.exp(-in_clear / VIOLATION_SCALE) * (0.6 + 0.4 * np.sqrt(on_surface))
    useful = np.flatnonzero((trust > LEAST_TRUST) & (in_hidden > 0))
    best = useful[np.argsort(-trust[useful], kind="stable")][:MOST_SYMMETRIES]
    return _images(labels, centred, normals, CANDIDATES[best], trust[best])


@numba.njit(inline="always")
def _image_voxel(S: FloatArray, s: int, points: FloatArray, p: int) -> tuple[int, int, int]:
    x, y, z = points[p, 0], points[p, 1], points[p, 2]
    i = int(S[s, 0, 0] * x + S[s, 0, 1] * y + GRID / 2)
    j = int(S[s, 1, 0] * x + S[s, 1, 1] * y + GRID / 2)
    k = int(S[s, 2, 2] * z + GRID / 2)
    return min(max(i, 1), GRID - 2), min(max(j, 1), GRID - 2), min(max(k, 1), GRID - 2)


@numba.njit(cache=True, nogil=True)
def _landings(labels: ByteArray, points: FloatArray, symmetries: FloatArray) -> FloatArray:
    """For each symmetry, how many images land well inside clear space, on surface, and hidden."""
    counts = np.zeros((len(symmetries), 3))
    for s in range(len(symmetries)):
        for p in range(len(points)):
            i, j, k = _image_voxel(symmetries, s, points, p)
            if labels[i, j, k] == SURFACE:
                counts[s, 1] += 1
            elif labels[i, j, k] == HIDDEN:
                counts[s, 2] += 1
            else:
                around = labels[i - 1, j, k] | labels[i + 1, j, k] | labels[i, j - 1, k]
                around |= labels[i, j + 1, k] | labels[i, j, k - 1] | labels[i, j, k + 1]
                counts[s, 0] += around == CLEAR
    return counts


@numba.njit(cache=True, nogil=True)
def _images(
    labels: ByteArray,
    points: FloatArray,
    normals: FloatArray,
    symmetries: FloatArray,
    trust: FloatArray,
) -> tuple[IntArray, FloatArray, FloatArray]:
    taken = np.zeros(labels.shape, np.bool_)
    most = len(points) * len(symmetries)
    voxels, turned = np.empty((most, 3), np.int64), np.empty((most, 3), np.float32)
    weights, count = np.empty(most, np.float32), 0
    for s in range(len(symmetries)):
        for p in range(len(points)):
            i, j, k = _image_voxel(symmetries, s, points, p)
            if labels[i, j, k] == HIDDEN and not taken[i, j, k]:
                taken[i, j, k] = True
                voxels[count, 0], voxels[count, 1], voxels[count, 2] = i, j, k
                for axis in range(3):
                    turned[count, axis] = (
                        symmetries[s, axis, 0] * normals[p, 0]
                        + symmetries[s, axis, 1] * normals[p, 1]
                        + symmetries[s, axis, 2] * normals[p, 2]
                    )
                weights[count] = trust[s]
                count += 1
    return voxels[:count], turned[:count], weights[:count]
