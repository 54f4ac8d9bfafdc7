"""Readings averaged in voxels, and the smooth surface through them. Lengths are in voxels."""

from typing import NamedTuple

import numba
import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.geometry import unit_vectors

_RADIUS = 2.2  # along the surface, of the patch that is fitted
_PATCH_AREA = np.pi * _RADIUS**2 / 3  # the integral of the patch's weights
_ALIKE = 0.3  # the cosine between normals below which two points are on different surfaces


class Fit(NamedTuple):
    """The surface near each of some points, from the cells that face the same way."""

    height: FloatArray  # how far along the point's normal it lies
    spread: FloatArray  # the standard deviation of the cells about it
    support: FloatArray  # the weight of readings to a unit of its area
    crowding: FloatArray  # cells to a unit of its area
    gap: FloatArray  # along the surface to the nearest cell; infinite if there is none
    normals: FloatArray
    nearest: IntArray  # that cell


class Cells:
    """The weighted mean of the points in each voxel. The two sides of a leaf are kept apart."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        # Cells are numbered from one, so that the system need not touch the grid's empty pages.
        self._first = np.zeros(shape, np.int32)
        self._links = np.zeros((1, 2), np.int32)  # the voxel's next cell; the first view
        self._means = np.zeros((1, 7), np.float32)  # position, normal, weight
        self._count = 1

    def add(
        self, at: FloatArray, normals: FloatArray, weights: FloatArray, views: IntArray
    ) -> IntArray:
        """Add points, each seen in one of `views`. Returns the cell that each went into."""
        if self._count + len(at) > len(self._means):
            more = ((0, self._count + len(at)), (0, 0))
            self._links, self._means = np.pad(self._links, more), np.pad(self._means, more)
        rows = np.column_stack([at, normals, weights]).astype(np.float32)
        views, into = views.astype(np.int32), np.empty(len(at), np.int32)
        self._count = _add(rows, views, self._first, self._links, self._means, self._count, into)
        return into

    @property
    def at(self) -> FloatArray:
        return self._means[1 : self._count, :3]

    @property
    def normals(self) -> FloatArray:
        return unit_vectors(self._means[1 : self._count, 3:6])

    @property
    def weights(self) -> FloatArray:
        return self._means[1 : self._count, 6]

    @property
    def first_view(self) -> IntArray:
        return self._links[1 : self._count, 1]

    def fit(self, at: FloatArray, normals: FloatArray, reach: float) -> Fit:
        """The surface within `reach` of each point, along its normal."""
        found, nearest = np.zeros((len(at), 8), np.float32), np.zeros(len(at), np.int32)
        rows = np.ascontiguousarray(np.column_stack([at, normals]), np.float32)
        _fit(rows, float(reach), self._first, self._links, self._means, found, nearest)
        height, spread, support, crowding, gap = found[:, :5].T
        fitted = np.where(support[:, None] > 0, unit_vectors(found[:, 5:]), normals)
        return Fit(height, spread, support, crowding, gap, fitted, np.maximum(nearest - 1, 0))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add(
    rows: FloatArray,
    views: IntArray,
    first: IntArray,
    links: IntArray,
    means: FloatArray,
    count: int,
    into: IntArray,
) -> int:
    for i in range(len(rows)):
        x, y, z = int(rows[i, 0]), int(rows[i, 1]), int(rows[i, 2])
        cell = first[x, y, z]
        while cell:
            facing = rows[i, 3] * means[cell, 3] + rows[i, 4] * means[cell, 4]
            if facing + rows[i, 5] * means[cell, 5] >= 0:
                break
            cell = links[cell, 0]
        if not cell:
            cell, count = count, count + 1
            links[cell, 0], links[cell, 1] = first[x, y, z], views[i]
            first[x, y, z] = cell
        links[cell, 1], into[i] = min(links[cell, 1], views[i]), cell - 1
        means[cell, 6] += rows[i, 6]
        for column in range(6):
            means[cell, column] += (rows[i, column] - means[cell, column]) * (
                rows[i, 6] / means[cell, 6]
            )
    return count


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "reassoc"})
def _fit(
    rows: FloatArray,
    reach: float,
    first: IntArray,
    links: IntArray,
    means: FloatArray,
    found: FloatArray,
    nearest: IntArray,
) -> None:
    voxels = first.ravel()
    strides = (first.shape[1] * first.shape[2], first.shape[2], 1)
    for i in range(len(rows)):
        x, y, z, a, b, c = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4], rows[i, 5]
        # Walk along the normal, one layer of the grid at a time, and search a square in each.
        axis = 0 if abs(a) > max(abs(b), abs(c)) else 1 if abs(b) > abs(c) else 2
        slow, fast = strides[1 if axis == 0 else 0], strides[1 if axis == 2 else 2]
        steepest = max(abs(rows[i, 3 + axis]), 0.5)
        layers = int(reach * steepest + 0.99)
        total = heights = squares = crowd = sum_a = sum_b = sum_c = 0.0
        best, gap = np.inf, np.inf
        for layer in range(-layers, layers + 1):
            t = layer / steepest
            middle = int(x + t * a) * strides[0] + int(y + t * b) * strides[1] + int(z + t * c)
            if not 2 * (slow + fast) <= middle < len(voxels) - 2 * (slow + fast):
                continue
            for row in range(-2, 3):
                for column in range(-2, 3):
                    cell = voxels[middle + row * slow + column * fast]
                    while cell:
                        this, cell = cell, links[cell, 0]
                        dx, dy, dz = means[this, 0] - x, means[this, 1] - y, means[this, 2] - z
                        along = dx * a + dy * b + dz * c
                        across = dx * dx + dy * dy + dz * dz - along * along
                        if across >= _RADIUS**2 or abs(along) >= reach:
                            continue
                        p, q, r = means[this, 3], means[this, 4], means[this, 5]
                        scale = 1 / np.sqrt(p * p + q * q + r * r + 1e-12)
                        p, q, r = p * scale, q * scale, r * scale
                        cosine = p * a + q * b + r * c
                        near = (1 - across / _RADIUS**2) ** 2
                        crowd += near if cosine > -_ALIKE else 0.0
                        if cosine <= _ALIKE:
                            continue
                        weight = near * means[this, 6] * (1 - (along / reach) ** 4)
                        weight *= ((cosine - _ALIKE) / (1 - _ALIKE)) ** 2
                        # Measured along both normals, the height is exact on a curved surface.
                        height = (along + dx * p + dy * q + dz * r) / (1 + cosine)
                        total, heights = total + weight, heights + weight * height
                        squares += weight * height * height
                        sum_a, sum_b = sum_a + weight * p, sum_b + weight * q
                        sum_c += weight * r
                        if across + 0.1 * along * along < best:
                            best, gap, nearest[i] = across + 0.1 * along * along, across, this
        if total > 0:
            found[i, 0] = heights / total
            found[i, 1] = np.sqrt(max(squares / total - (heights / total) ** 2, 0.0))
        found[i, 2], found[i, 3] = total / _PATCH_AREA, crowd / _PATCH_AREA
        found[i, 4] = np.sqrt(max(gap, 0.0))
        found[i, 5], found[i, 6], found[i, 7] = sum_a, sum_b, sum_c
