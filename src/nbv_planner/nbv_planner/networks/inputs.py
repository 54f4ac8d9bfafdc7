"""A situation as the arrays that networks read. Datasets store the same arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbv_planner.arrays import FloatArray, IntArray
from nbv_planner.belief import GRID, HIDDEN, SIDE, SURFACE, voxel_centers
from nbv_planner.scorers.base import Situation
from nbv_planner.unseen.cells import cell_sightlines
from nbv_planner.unseen.probes import GUESS, INTERIOR, MEASURED, RIM

Sample = dict[str, NDArray[Any]]

BYTE_RANGE = 127  # a stored coordinate of this size is the edge of the belief's grid
OUTLINE_POINTS = 160
OUTLINE_CHANNELS = 10  # position, normal, measured, rim, guess, area
VOXEL_GRID = 32


def _as_bytes(values: FloatArray) -> NDArray[np.int8]:
    return np.rint(np.clip(values, -1, 1) * BYTE_RANGE).astype(np.int8)


def cloud_input(situation: Situation, count: int) -> Sample:
    """`count` measured points, as the papers' networks take them."""
    points = situation.belief.unit_points()
    chosen = situation.rng.choice(len(points), count, replace=len(points) < count)
    return {"cloud": _as_bytes(points[chosen] / (SIDE / 2))}


def outline_input(situation: Situation) -> Sample:
    """Points of the measured surface and of the hidden space's edge, with what each stands for."""
    probes = situation.cells.probes
    measured = probes.kinds == MEASURED
    unseen_weights = probes.weights * ~measured * (probes.kinds != INTERIOR)
    shares = [(probes.weights * measured, OUTLINE_POINTS // 4)]
    shares.append(
        (unseen_weights if unseen_weights.any() else shares[0][0], OUTLINE_POINTS * 3 // 4)
    )
    picks, areas = [], []
    for weights, count in shares:
        cumulative = np.cumsum(weights, dtype=float)
        spots = (np.arange(count) + situation.rng.random(count)) / count * cumulative[-1]
        picks.append(np.searchsorted(cumulative, spots))
        areas.append(np.full(count, np.log1p(cumulative[-1]) / 5 - 1.2))
    chosen = np.concatenate(picks)
    kinds = probes.kinds[chosen, None] == np.array([MEASURED, RIM, GUESS])
    positions = voxel_centers(probes.voxels[chosen]) / (SIDE / 2)
    columns = [positions, probes.normals[chosen], kinds, np.concatenate(areas)]
    return {"outline": _as_bytes(np.column_stack(columns))}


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
    in_sight, rows = cell_sightlines(cells, situation.belief, views, chosen)
    pair_view, pair_cell = np.nonzero(in_sight)
    nearness = views.directions[chosen] @ situation.visited.T
    past = np.column_stack([nearness.max(axis=1), nearness.mean(axis=1), nearness.min(axis=1)])
    return {
        "cell_indices": cells.indices.astype(np.uint8),
        "cell_positions": cells.positions.astype(np.float16),
        "cell_normals": cells.normals.astype(np.float16),
        "cell_features": cells.features.astype(np.float16),
        "view_indices": chosen.astype(np.int16),
        "view_positions": views.unit_positions[chosen].astype(np.float16),
        "view_past": past.astype(np.float16),
        "pair_view": pair_view.astype(np.int16),
        "pair_cell": pair_cell.astype(np.int16),
        "pair_sight": rows,
    }
