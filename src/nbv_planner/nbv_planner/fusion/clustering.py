"""A lighter mesh, by merging vertices on a grid: rougher than collapsing edges, and far quicker."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.fusion.surface import Surface, area_vectors
from nbv_planner.geometry import lengths


def clustered(surface: Surface, most: int) -> tuple[Surface, IntArray, BoolArray]:
    """The mesh with at most that many faces, each old vertex's new one, and the faces kept."""
    if len(surface.faces) <= most:
        return surface, np.arange(len(surface.vertices)), np.ones(len(surface.faces), bool)
    vectors = area_vectors(surface.vertices, surface.faces)
    cell = np.sqrt(3.2 * lengths(vectors).sum() / most)
    facing = np.repeat(vectors @ (0.3, 0.2, 1.0), 3)
    side = np.bincount(surface.faces.ravel(), facing) > 0  # a leaf's two sides must not merge
    offsets = np.ascontiguousarray((surface.vertices - surface.vertices[0]).T)
    offsets -= offsets.min(axis=1, keepdims=True)
    while True:
        cells = (offsets / cell).astype(np.int64)
        keys = 2 * np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1) + side
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        a, b, c = group.take(surface.faces.T)
        kept = (a != b) & (b != c) & (c != a)
        if np.count_nonzero(kept) <= most:
            vertices = group_means(surface.vertices, group)
            return surface.remeshed(vertices, group[surface.faces[kept]], first), group, kept
        cell *= 1.15


def group_means(rows: FloatArray, group: IntArray) -> FloatArray:
    sums = np.column_stack([np.bincount(group, column) for column in rows.T])
    return sums / np.bincount(group)[:, None]
