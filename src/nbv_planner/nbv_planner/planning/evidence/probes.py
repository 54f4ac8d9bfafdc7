"""Probes: voxels that stand for places where unseen surface could be."""

from dataclasses import dataclass

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.planning.belief import CLEAR, GRID, HIDDEN, OBSTACLE, SIDE, SURFACE, VOXEL, Belief
from nbv_planner.planning.belief import voxel_centers as centers
from nbv_planner.planning.evidence.symmetry import guess_surface

# Kinds of probe.
FRONTIER = 0  # hidden, beside clear space
RIM = 1  # frontier that also touches measured surface, which often carries on there
GUESS = 2  # where a symmetry puts surface
INTERIOR = 3  # deep in hidden space
MEASURED = 4  # measured surface, whose back may be another surface
KINDS = 5

INTERIOR_STEP = 4
MOST_PROBES = {FRONTIER: 5000, GUESS: 2500, MEASURED: 2000}
_ITSELF_AND_BESIDE = (0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)
EDGE_OFFSET = 0.6  # voxels from a voxel to the middle of the surface around it
BOX_MARGIN = 0.025
OVERSIZE = 0.53  # a measured half-diagonal past this shows that the region is not the true box


@dataclass(frozen=True)
class Probes:
    """Parallel arrays of probes, and the complete voxel sets that can block a line of sight."""

    voxels: IntArray
    kinds: IntArray
    normals: FloatArray  # towards clear space
    weights: FloatArray  # how many voxels each stands for, times the trust in a guess
    misses: ByteArray  # the most frames that read nothing of the voxel or of one beside it
    seen_from: IntArray  # bits of the belief's SIDES; zero for all but measured surface
    on_edge: BoolArray  # measured surface that ends there
    solid: IntArray  # measured surface and obstacles
    frontier: IntArray
    guessed: IntArray
    half_extent: FloatArray  # of the measured surface about the region's centre, in unit space


def find_probes(belief: Belief) -> Probes:
    """The probes of a belief that holds some surface."""
    surface = belief.surface_voxels
    half_extent = np.abs(centers(surface)).max(axis=0)
    labels, (frontier, interior, obstacles) = _within_box(belief.labels, half_extent)
    surface_normals, _ = _neighbourhoods(labels, surface)
    guessed, guess_normals, trust = guess_surface(labels, surface, surface_normals)

    def thinned(count: int, kind: int) -> tuple[IntArray, FloatArray]:
        kept = min(count, MOST_PROBES[kind])
        chosen = (np.arange(kept) * (count / max(kept, 1))).astype(np.intp)
        return chosen, np.full(kept, count / max(kept, 1))

    on_frontier, frontier_weights = thinned(len(frontier), FRONTIER)
    on_guess, guess_weights = thinned(len(guessed), GUESS)
    on_surface, surface_weights = thinned(len(surface), MEASURED)
    frontier_normals, touching = _neighbourhoods(labels, frontier[on_frontier])
    frontier_kinds = np.where(touching, RIM, FRONTIER)
    groups: list[tuple[IntArray, IntArray | int, FloatArray, FloatArray]] = [
        (frontier[on_frontier], frontier_kinds, frontier_normals, frontier_weights),
        (guessed[on_guess], GUESS, guess_normals[on_guess], guess_weights * trust[on_guess]),
        (interior, INTERIOR, np.zeros(interior.shape), np.full(len(interior), INTERIOR_STEP**2)),
        (surface[on_surface], MEASURED, surface_normals[on_surface], surface_weights),
    ]
    voxels = np.concatenate([group[0] for group in groups])
    normals = np.concatenate([group[2] for group in groups], dtype=np.float32)
    return Probes(
        voxels=voxels,
        seen_from=belief.seen_from[tuple(voxels.T)],
        on_edge=_on_edge(labels, voxels, normals),
        misses=_most_misses(belief.misses, labels, voxels),
        kinds=np.concatenate([np.broadcast_to(group[1], len(group[0])) for group in groups]),
        normals=normals,
        weights=np.concatenate([group[3] for group in groups], dtype=np.float32),
        solid=np.concatenate([surface, obstacles]),
        frontier=frontier,
        guessed=guessed[trust > 0.3],
        half_extent=half_extent,
    )


def _within_box(labels: ByteArray, half_extent: FloatArray) -> tuple[ByteArray, list[IntArray]]:
    """Drop hidden space outside the largest box that the region's diagonal still allows."""
    squares = half_extent.astype(float) ** 2
    reach = np.sqrt(squares + max(0.0, 0.25 - squares.sum())) + BOX_MARGIN
    if squares.sum() > OVERSIZE**2:
        reach[:] = SIDE / 2
    low = np.maximum(((SIDE / 2 - reach) / VOXEL).astype(int), 1)
    box = tuple(slice(start, GRID - start) for start in low)
    boxed = np.zeros_like(labels)
    boxed[box] = labels[box]
    groups = (flat[:count] for flat, count in zip(*_sort_voxels(boxed, low), strict=True))
    return boxed, [np.column_stack(np.unravel_index(flat, boxed.shape)) for flat in groups]


@numba.njit(cache=True, nogil=True)
def _sort_voxels(labels: ByteArray, low: IntArray) -> tuple[IntArray, IntArray]:
    """Flat indices and counts of the frontier, a lattice inside it, and obstacles' skin."""
    found = np.empty((3, GRID**3), np.int32)
    counts = np.zeros(3, np.int64)
    for i in range(low[0], GRID - low[0]):
        for j in range(low[1], GRID - low[1]):
            for k in range(low[2], GRID - low[2]):
                label = labels[i, j, k]
                if label in (CLEAR, SURFACE):
                    continue
                across = min(labels[i - 1, j, k], labels[i + 1, j, k], labels[i, j - 1, k])
                least = min(across, labels[i, j + 1, k], labels[i, j, k - 1], labels[i, j, k + 1])
                if label == OBSTACLE:
                    group = 2 if least <= HIDDEN else -1
                elif least == CLEAR:
                    group = 0
                else:
                    on_lattice = (i % INTERIOR_STEP, j % INTERIOR_STEP, k % INTERIOR_STEP)
                    group = 1 if on_lattice == (2, 2, 2) else -1
                if group >= 0:
                    found[group, counts[group]] = (i * GRID + j) * GRID + k
                    counts[group] += 1
    return found, counts


@numba.njit(cache=True, nogil=True)
def _on_edge(labels: ByteArray, voxels: IntArray, normals: FloatArray) -> BoolArray:
    """Surface voxels whose neighbouring surface lies to one side; behind them, it is a crease."""
    on_edge = np.zeros(len(voxels), np.bool_)
    for n in range(len(voxels)):
        i = min(max(voxels[n, 0], 2), GRID - 3)
        j = min(max(voxels[n, 1], 2), GRID - 3)
        k = min(max(voxels[n, 2], 2), GRID - 3)
        if labels[i, j, k] != SURFACE:
            continue
        sum_x = sum_y = sum_z = count = 0
        for x in range(-2, 3):
            for y in range(-2, 3):
                for z in range(-2, 3):
                    hit = labels[i + x, j + y, k + z] == SURFACE
                    sum_x, sum_y, sum_z = sum_x + x * hit, sum_y + y * hit, sum_z + z * hit
                    count += hit
        behind = sum_x * normals[n, 0] + sum_y * normals[n, 1] + sum_z * normals[n, 2]
        on_edge[n] = sum_x**2 + sum_y**2 + sum_z**2 - behind**2 > (EDGE_OFFSET * count) ** 2
    return on_edge


@numba.njit(cache=True, nogil=True)
def _most_misses(misses: ByteArray, labels: ByteArray, voxels: IntArray) -> ByteArray:
    """Over each voxel and the six beside it, leaving out surface that another frame did read."""
    most = np.zeros(len(voxels), np.uint8)
    for n in range(len(voxels)):
        for x, y, z in _ITSELF_AND_BESIDE:
            i = min(max(voxels[n, 0] + x, 0), GRID - 1)
            j = min(max(voxels[n, 1] + y, 0), GRID - 1)
            k = min(max(voxels[n, 2] + z, 0), GRID - 1)
            if labels[i, j, k] != SURFACE:
                most[n] = max(most[n], misses[i, j, k])
    return most


@numba.njit(cache=True, nogil=True)
def _neighbourhoods(labels: ByteArray, voxels: IntArray) -> tuple[FloatArray, BoolArray]:
    """From each voxel's neighbours: the way to clear space, and whether any is surface.

    The direction is one long beside a flat wall, and shrinks where both sides are alike.
    """
    ways = np.zeros((len(voxels), 3), np.float32)
    touching = np.zeros(len(voxels), np.bool_)
    for n in range(len(voxels)):
        i = min(max(voxels[n, 0], 1), GRID - 2)
        j = min(max(voxels[n, 1], 1), GRID - 2)
        k = min(max(voxels[n, 2], 1), GRID - 2)
        way_x = way_y = way_z = surface = 0
        for x in range(-1, 2):
            for y in range(-1, 2):
                for z in range(-1, 2):
                    label = labels[i + x, j + y, k + z]
                    clear = label == CLEAR
                    way_x, way_y, way_z = way_x + x * clear, way_y + y * clear, way_z + z * clear
                    surface += label == SURFACE
        length = max(6.0, np.sqrt(way_x**2 + way_y**2 + way_z**2))
        ways[n, 0], ways[n, 1], ways[n, 2] = way_x / length, way_y / length, way_z / length
        touching[n] = surface > 0
    return ways, touching
