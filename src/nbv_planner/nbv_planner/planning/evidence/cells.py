"""Probes gathered into cells, described in terms that do not change as the scene turns."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial.distance import cdist

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.geometry import unit_vectors
from nbv_planner.planning.belief import GRID, SIDES, Belief, voxel_centers
from nbv_planner.planning.evidence.probes import (
    FRONTIER,
    GUESS,
    KINDS,
    MEASURED,
    RIM,
    Probes,
    find_probes,
)
from nbv_planner.planning.evidence.sightlines import sightlines
from nbv_planner.views import ViewSpace

CELL = 6  # voxels a side
CELLS = GRID // CELL
CELL_FEATURES = 38
CELL_EXTRAS = 30
SIGHT_LEVELS = 16  # a stored sightline sum is this many times its square root
SAME_VIEW = np.cos(np.radians(20))  # the sphere's nearest views are 22° apart


@dataclass(frozen=True)
class Cells:
    """The cells that hold probes."""

    probes: Probes
    of_probe: IntArray
    indices: IntArray  # (C, 3) in the grid of cells
    positions: FloatArray  # (C, 3) middle of the unseen evidence, in unit space
    normals: FloatArray  # (C, 3, 3) mean normal of frontier, guessed and measured surface
    features: FloatArray  # (C, CELL_FEATURES)
    extras: FloatArray  # (C, CELL_EXTRAS)


def describe_cells(belief: Belief, visited: FloatArray) -> Cells:
    """The cells of a belief that holds some surface, seen from the `visited` directions."""
    probes = find_probes(belief)
    flat = np.ravel_multi_index(tuple((probes.voxels // CELL).T), (CELLS,) * 3)
    occupied = np.bincount(flat) > 0
    of_probe = (np.cumsum(occupied) - 1)[flat]
    sums = _sum_by_kind(
        of_probe, probes.kinds, probes.weights, voxel_centers(probes.voxels), probes.normals
    )
    mass = sums[..., 0].copy()
    sums[:, FRONTIER] += sums[:, RIM]
    means = sums[..., 1:] / np.maximum(sums[..., :1], 1e-6)
    emphasis = np.array([1, 1, 1, 0.1, 0.01], np.float32)
    positions = (emphasis @ sums[..., 1:4]) / (sums[..., 0] @ emphasis)[:, None]
    normals = means[:, [FRONTIER, GUESS, MEASURED], 3:]

    measured = np.flatnonzero(mass[:, MEASURED])
    nearest = measured[cdist(positions, means[measured, MEASURED, :3]).argmin(axis=1)]
    from_surface = positions - means[nearest, MEASURED, :3]
    surface_normal = means[nearest, MEASURED, 3:]
    from_guess = (means[:, FRONTIER, :3] - means[:, GUESS, :3]) * (mass[:, [GUESS]] > 0)
    outward = unit_vectors(positions * np.array([1, 1, 0], np.float32))
    excess = np.abs(positions) - probes.half_extent
    local = [
        *np.log1p(mass).T / 3,
        3 * positions[:, 2],
        3 * _dot(positions, outward),
        8 * excess[:, :2].max(axis=1),
        8 * excess[:, 2],
        3 * np.sqrt(np.linalg.norm(from_surface, axis=1)),
        8 * _dot(from_surface, surface_normal),
        8 * _dot(from_surface, normals[:, 0]),
        8 * from_surface[:, 2],
        _dot(normals[:, 0], surface_normal),
        _dot(normals[:, 0], normals[:, 1]),
        20 * _dot(from_guess, normals[:, 0]),
        np.linalg.norm(surface_normal, axis=1),
        *np.einsum("ckx,cx->kc", normals, outward),
        *normals[..., 2].T,
        *np.linalg.norm(normals, axis=2).T,
    ]
    totals = mass.sum(axis=0)
    surface_normals = probes.normals[probes.kinds == MEASURED]
    whole = [
        *(np.log1p(totals) / 2 - 4),
        np.log(min(float(_view_weights(visited).sum()), 12)) - 1,
        np.linalg.norm(surface_normals, axis=1).mean(),
        np.linalg.norm(normals[measured, 2], axis=1).mean(),
        np.clip(20 * (0.5 - np.linalg.norm(probes.half_extent)), -2, 3),
        3 * probes.half_extent[2],
        3 * probes.half_extent[:2].min(),
        3 * probes.half_extent[:2].max(),
    ]
    features = np.empty((len(mass), CELL_FEATURES), np.float32)
    features[:, : len(local)], features[:, len(local) :] = np.transpose(local), whole
    indices = np.column_stack(np.unravel_index(np.flatnonzero(occupied), (CELLS,) * 3))
    extras = _extras(belief, probes, of_probe, positions, normals[:, 0], belief.upright(visited))
    return Cells(probes, of_probe, indices, positions, normals, features, extras)


def _extras(
    belief: Belief,
    probes: Probes,
    of_probe: IntArray,
    positions: FloatArray,
    frontier_normals: FloatArray,
    visited: FloatArray,
) -> FloatArray:
    """How each cell stands to the support, to missed readings and to the views already taken."""
    floor = belief.support_height
    height = np.ones(len(positions)) if floor is None else positions[:, 2] - floor
    measured, rim = probes.kinds == MEASURED, probes.kinds == RIM
    missed = [
        np.bincount(of_probe, probes.weights * among * (probes.misses >= least), len(positions))
        for among in (probes.kinds <= RIM, measured)
        for least in (1, 2, 3)
    ]
    lopsided = np.zeros(len(of_probe))
    sides = (probes.seen_from[measured, None] >> np.arange(len(SIDES), dtype=np.uint32)) & 1
    lopsided[measured] = np.linalg.norm(sides @ SIDES, axis=1) / sides.sum(axis=1)
    thin = 1 - np.linalg.norm(probes.normals, axis=1)
    gaps = [
        np.bincount(of_probe, probes.weights * amounts, len(positions))
        for amounts in (probes.on_edge, thin * lopsided**4)
    ]
    facing_past = frontier_normals @ visited.T
    looked_from = np.average(visited, axis=0, weights=_view_weights(visited))
    # A closed surface's normals add up to nothing, so the rest must face against their sum.
    seen_side = probes.normals[measured].mean(axis=0)
    surface = voxel_centers(probes.voxels[measured])
    low, high = surface.min(axis=0), surface.max(axis=0)
    local = [
        np.exp(-np.abs(height) / 0.025),
        np.exp(-np.abs(height) / 0.15),
        *np.log1p(missed + gaps) / 2,
        facing_past.max(axis=1),
        frontier_normals @ looked_from,
        3 * positions @ looked_from,
        2 * frontier_normals @ seen_side,
        6 * (positions - surface.mean(axis=0)) @ seen_side,
        8 * np.maximum(low - positions, positions - high).max(axis=1),
        3 * np.linalg.norm(positions - (low + high) / 2, axis=1),
    ]
    whole = [
        floor is not None,
        0 if floor is None else 3 * (high[2] - floor),
        2 * np.linalg.norm(looked_from) - 1,
        looked_from[2],
        3 * np.linalg.norm(seen_side[:2]),
        3 * seen_side[2],
        np.clip(6 * (np.linalg.norm(high - low) - 0.85), -3, 3),
        min(10 * np.linalg.norm(low + high), 3),
        3 * (high[2] - low[2]),
        *(2 * np.sum(probes.misses[rim] >= least) / max(rim.sum(), 1) for least in (1, 2)),
        np.log1p(probes.on_edge[measured].mean() * 20),
        np.log1p(rim.sum() / measured.sum() * 20),
    ]
    extras = np.empty((len(positions), CELL_EXTRAS), np.float32)
    extras[:, : len(local)], extras[:, len(local) :] = np.transpose(local), whole
    return extras


def cell_sightlines(
    cells: Cells, belief: Belief, views: ViewSpace, chosen: IntArray
) -> tuple[BoolArray, ByteArray]:
    """Which (chosen view, cell) pairs have anything in sight, and a row of bytes for each."""
    poses = belief.upright_poses(views.poses[chosen])
    field = views.sensor.field_of_view if views.sensor else belief.field_of_view
    near, far = (views.sensor.near, views.sensor.far) if views.sensor else (0, np.inf)
    unit_range = near / views.region.diagonal, far / views.region.diagonal
    sums = sightlines(cells.probes, cells.of_probe, len(cells.indices), poses, field, unit_range)
    return _pack(sums)


def _view_weights(directions: FloatArray) -> FloatArray:
    """Frames from nearly one direction count as one view: a scan is no further on for them."""
    return 1 / (directions @ directions.T > SAME_VIEW).sum(axis=1)


def _dot(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.einsum("cx,cx->c", a, b)


@numba.njit(cache=True, nogil=True)
def _sum_by_kind(
    cells: IntArray, kinds: IntArray, weights: FloatArray, points: FloatArray, normals: FloatArray
) -> FloatArray:
    """(C, KINDS, 7): weight, weighted position and weighted normal."""
    sums = np.zeros((cells.max() + 1, KINDS, 7), np.float32)
    for n in range(len(cells)):
        sums[cells[n], kinds[n], 0] += weights[n]
        for axis in range(3):
            sums[cells[n], kinds[n], 1 + axis] += weights[n] * points[n, axis]
            sums[cells[n], kinds[n], 4 + axis] += weights[n] * normals[n, axis]
    return sums


@numba.njit(cache=True, nogil=True)
def _pack(sums: FloatArray) -> tuple[BoolArray, ByteArray]:
    views, cells, features = sums.shape
    in_sight = np.zeros((views, cells), np.bool_)
    rows, count = np.empty((views * cells, features), np.uint8), 0
    for view in range(views):
        for cell in range(cells):
            total = 0.0
            for feature in range(features):
                total += sums[view, cell, feature]
            if total > 0:
                in_sight[view, cell] = True
                for feature in range(features):
                    level = SIGHT_LEVELS * np.sqrt(sums[view, cell, feature]) + 0.5
                    rows[count, feature] = min(level, 255)
                count += 1
    return in_sight, rows[:count]
