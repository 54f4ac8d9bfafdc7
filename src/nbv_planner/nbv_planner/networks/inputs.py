"""A situation as the arrays that networks read. Datasets store the same arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.planning.belief import GRID, HIDDEN, SIDE, SURFACE, voxel_centers
from nbv_planner.planning.evidence.openness import openness
from nbv_planner.planning.evidence.probes import GUESS, INTERIOR, MEASURED, RIM
from nbv_planner.planning.evidence.sightlines import SIGHT_FEATURES
from nbv_planner.planning.scorers.base import Situation

Sample = dict[str, NDArray[Any]]

BYTE_RANGE = 127  # a stored coordinate of this size is the edge of the belief's grid
MEASURED_POINTS, UNSEEN_POINTS = 32, 128
TRIES_A_POINT = 3
OUTLINE_VECTORS = 4  # position, normal, and the mean clear and veiled lines of sight
OUTLINE_CHANNELS = 3 * OUTLINE_VECTORS + 6  # then those lines' shares, the kind, and the area
VOXEL_GRID = 32


def _as_bytes(values: FloatArray) -> NDArray[np.int8]:
    return np.rint(np.clip(values, -1, 1) * BYTE_RANGE).astype(np.int8)


def cloud_input(situation: Situation, count: int) -> Sample:
    """`count` measured points, as the papers' networks take them."""
    points = situation.belief.upright(situation.belief.unit_points())
    chosen = situation.rng.choice(len(points), count, replace=len(points) < count)
    return {"cloud": _as_bytes(points[chosen] / (SIDE / 2))}


def outline_input(situation: Situation) -> Sample:
    """Points of the measured surface and of the hidden space's edge, with what each stands for."""
    probes, rng = situation.cells.probes, situation.rng
    measured = probes.weights * (probes.kinds == MEASURED)
    unseen = probes.weights * ~np.isin(probes.kinds, (MEASURED, INTERIOR))
    groups = [(measured, MEASURED_POINTS), (unseen if unseen.any() else measured, UNSEEN_POINTS)]
    rows = []
    for weights, count in groups:
        tried = _spread_sample(weights, TRIES_A_POINT * count, rng)
        ways, shares = openness(situation.belief.labels, probes.voxels[tried])
        # Points that no view could add to would only crowd out the rest.
        promise = shares[:, 1] if weights is measured else shares @ (1, 0.3)
        promise = np.sqrt(promise) + 0.02
        area = np.log1p(weights.sum() * promise.mean()) / 5 - 1
        columns = [
            voxel_centers(probes.voxels[tried]) / (SIDE / 2),
            probes.normals[tried],
            ways.reshape(-1, 6),
            np.sqrt(shares),
            probes.kinds[tried, None] == np.array([MEASURED, RIM, GUESS]),
            np.full(len(tried), area),
        ]
        rows.append(np.column_stack(columns)[_spread_sample(promise, count, rng)])
    return {"outline": _as_bytes(np.concatenate(rows))}


def _spread_sample(weights: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Indices drawn by weight, one from each of `count` equal parts of the total."""
    cumulative = np.cumsum(weights, dtype=float)
    spots = (np.arange(count) + rng.random(count)) / count * cumulative[-1]
    return np.searchsorted(cumulative, spots)


def voxel_input(situation: Situation) -> Sample:
    """A 32³ grid: 0 where clear, 1 where any is hidden, 2 where any is measured surface."""
    labels, step = situation.belief.labels, GRID // VOXEL_GRID
    middle = slice(step // 2, None, step)
    grid = (labels[middle, middle, middle] == HIDDEN).astype(np.uint8)
    grid[tuple((situation.belief.surface_voxels // step).T)] = SURFACE
    return {"voxels": grid}


def sight_input(situation: Situation, chosen: IntArray) -> Sample:
    """The cells of unseen evidence, and what each chosen view would see of each."""
    cells, views = situation.cells, situation.views
    in_sight, rows = situation.sightlines(chosen)
    pair_view, pair_cell = np.nonzero(in_sight)
    nearness = views.directions[chosen] @ situation.visited.T
    past = np.column_stack([nearness.max(axis=1), nearness.mean(axis=1), nearness.min(axis=1)])
    return {
        "cell_indices": cells.indices.astype(np.uint8),
        "cell_positions": cells.positions.astype(np.float16),
        "cell_normals": cells.normals.astype(np.float16),
        "cell_features": cells.features.astype(np.float16),
        "cell_extras": cells.extras.astype(np.float16),
        "view_indices": chosen.astype(np.int16),
        "view_positions": situation.belief.upright(views.unit_positions[chosen]).astype(np.float16),
        "view_past": past.astype(np.float16),
        "pair_view": pair_view.astype(np.int16),
        "pair_cell": pair_cell.astype(np.int16),
        "pair_sight": np.ascontiguousarray(rows[:, :SIGHT_FEATURES]),
        "pair_extras": np.ascontiguousarray(rows[:, SIGHT_FEATURES:]),
    }
