"""How far points are from the nearest of many others, quickly where most are far away."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nbv_planner.common.arrays import FloatArray, IntArray

_CELL_M = 0.04
_MOST_CELLS = 128  # along a side


class Nearness:
    """A coarse grid rules out most points, and a tree gives the exact distance of the rest."""

    def __init__(self, points: FloatArray) -> None:
        self._tree = KDTree(points, leafsize=48, compact_nodes=False, balanced_tree=False)
        size = self._tree.maxes - self._tree.mins
        self._cell = max(_CELL_M, float(size.max()) / _MOST_CELLS)
        self._last = (size / self._cell).astype(np.intp)
        is_empty = np.ones(self._last + 1, bool)
        is_empty[self._cells_of(points)] = False
        self._at_least = (ndimage.distance_transform_cdt(is_empty) - 1) * self._cell

    def distances(self, points: FloatArray, bound: float) -> FloatArray:
        """Of (M, 3) points; infinite for those beyond `bound`."""
        near = self._at_least[self._cells_of(points)] < bound
        found = np.full(len(points), np.inf)
        found[near] = self._tree.query(points[near], distance_upper_bound=bound)[0]
        return found

    def _cells_of(self, points: FloatArray) -> tuple[IntArray, ...]:
        """A point outside the grid gets the nearest cell, which is nearer to everything in it."""
        places = np.clip((points - self._tree.mins) / self._cell, 0, self._last)
        return tuple(places.astype(np.intp).T)
