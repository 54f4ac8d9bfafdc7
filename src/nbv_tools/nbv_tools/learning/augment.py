"""Variations on a sample: turned and mirrored with its views, or with fewer of them open."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.networks.inputs import BYTE_RANGE, OUTLINE_VECTORS, VOXEL_GRID, Sample
from nbv_planner.planning.evidence.sightlines import REAR
from nbv_planner.views import AZIMUTH_STEPS, STANDARD_DIRECTIONS

VECTOR_COLUMNS = {"cloud": 3, "outline": 3 * OUTLINE_VECTORS}
USUAL_PAIRS = 5000
FEWEST_VIEWS = 8


def fewer_views(sample: Sample, rng: np.random.Generator) -> Sample:
    """A first decision has ten times the pairs of view and cell, so most poor views are closed.

    A poor view sees little of the measured surface from behind. Going by the true gains would
    bias the scores.
    """
    view_of, count = sample["pair_view"], len(sample["view_indices"])
    wanted = max(FEWEST_VIEWS, count * USUAL_PAIRS // max(len(view_of), 1))
    if wanted >= count:
        return sample
    in_sight = np.bincount(view_of, np.square(sample["pair_sight"][:, REAR], dtype=float), count)
    kept = np.zeros(count, bool)
    kept[np.argsort(-(in_sight + 1) * rng.lognormal(0, 0.5, count))[:wanted]] = True
    rows = {"view": kept, "pair": kept[view_of]}
    result = {key: array[rows.get(key[:4], ...)] for key, array in sample.items()}
    result["pair_view"] = (np.cumsum(kept) - 1)[result["pair_view"]]
    result["open"] = np.isin(np.arange(len(sample["open"])), result["view_indices"])
    return result


def symmetry_count(space: str) -> int:
    return 2 * AZIMUTH_STEPS[space]


@cache
def _symmetry(space: str, index: int) -> tuple[FloatArray, IntArray, IntArray]:
    """Its matrix, and where each view and each column of voxels comes from."""
    mirrored, step = divmod(index, AZIMUTH_STEPS[space])
    turn = Rotation.from_euler("z", 2 * np.pi * step / AZIMUTH_STEPS[space]).as_matrix()
    matrix = turn @ np.diag([1, -1 if mirrored else 1, 1])
    directions = STANDARD_DIRECTIONS[space]
    views = np.argmax(directions @ matrix @ directions.T, axis=1)
    middle = (VOXEL_GRID - 1) / 2
    columns = np.moveaxis(np.indices((VOXEL_GRID, VOXEL_GRID)), 0, -1) - middle
    sources = np.clip(np.rint(columns @ matrix[:2, :2] + middle), 0, VOXEL_GRID - 1).astype(int)
    return matrix.astype(np.float32), views, sources


def transformed(sample: Sample, space: str, index: int) -> Sample:
    """The sample under one of the view space's symmetries; index 0 is the identity."""
    matrix, views, columns = _symmetry(space, index)
    result = dict(sample)
    for key in ("used", "open", "gains"):
        result[key] = sample[key][views]
    for key in VECTOR_COLUMNS.keys() & sample.keys():
        width, points = VECTOR_COLUMNS[key], sample[key].copy()
        turned = points[:, :width].reshape(-1, 3) @ matrix.T
        points[:, :width] = np.rint(turned).clip(-BYTE_RANGE, BYTE_RANGE).reshape(-1, width)
        result[key] = points
    if "voxels" in sample:
        result["voxels"] = sample["voxels"][columns[..., 0], columns[..., 1]]
    return result
