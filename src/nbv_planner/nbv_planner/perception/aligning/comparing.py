"""How points lie against a frame: on its surface, of its colour, or where it saw nothing."""

from typing import NamedTuple

import numba
import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.perception.aligning.sights import (
    DEPTH,
    EMPTY_TO,
    NORMAL,
    OUTLINE,
    SIDE,
    TINT,
    Sights,
)

_ALIKE = 0.6  # the cosine between the normals of one surface
_LEAST_FACING = 0.15
_TINT_NOISE = (0.16, 0.05, 0.05)  # shading changes brightness as an object turns, but not hue
_RESTING, _GRAVITY = 0.6, 0.04  # of the tolerance; a weight so small that any shared rim outdoes it
_WIDEST_EXPOSURE = 0.4
_EXPOSURE_POINTS = 96
_COLOR_WEIGHT = 0.09  # a tint that is off by its noise counts as a surface off by 0.3 cells


class Tally(NamedTuple):
    """Shares of the points compared."""

    agreeing: FloatArray  # on the frame's surface
    squares: FloatArray  # their squared distances from it, in tolerances
    contradicted: FloatArray  # in space seen to be empty, or under the support
    miscolored: FloatArray

    @property
    def cost(self) -> FloatArray:
        """Low for a good fit. Overlap counts for little, or the least turn would always win."""
        faults = self.contradicted + 0.5 * self.miscolored + 0.04 * self.squares
        return (faults + 0.001) / (self.agreeing + 0.03) ** 0.75


def compare(
    sights: Sights,
    samples: FloatArray,
    pairs: IntArray,
    T_world_samples: FloatArray,
    T_world_camera: FloatArray,
    tolerance: float,
    solve: bool = True,
) -> tuple[FloatArray, FloatArray]:
    """Compare sets of samples with sights. Each of (P, 2) `pairs` names one of each.

    Returns (P, 4) tallies, and (P, 7, 7) normal equations, the last column being the gradient,
    for a small turn and shift of the samples in the world.
    """
    R, t = T_world_camera[:, :3, :3], T_world_camera[:, :3, 3]
    T_camera_samples = T_world_samples[:, :3].copy()
    T_camera_samples[:, :, 3] -= t
    T_camera_samples = R.swapaxes(1, 2) @ T_camera_samples
    tallies, sums = np.zeros((len(pairs), 4)), np.zeros((len(pairs) * solve, 7, 7))
    samples, pairs = np.ascontiguousarray(samples, np.float32), np.ascontiguousarray(pairs, np.intp)
    _compare(*sights[:2], samples, pairs, T_camera_samples, float(tolerance), tallies, sums)
    if solve:
        to_world = np.zeros_like(sums)
        to_world[:, :3, :3] = to_world[:, 3:6, 3:6] = R
        to_world[:, :3, 3:6], to_world[:, 6, 6] = np.cross(t[:, :, None], R, axis=1), 1
        sums = to_world @ sums @ to_world.swapaxes(1, 2)
    return tallies / samples.shape[1], sums / samples.shape[1]


Vector = tuple[float, float, float]


@numba.njit(inline="always")
def _turned(T: FloatArray, x: float, y: float, z: float) -> Vector:
    return (
        T[0, 0] * x + T[0, 1] * y + T[0, 2] * z,
        T[1, 0] * x + T[1, 1] * y + T[1, 2] * z,
        T[2, 0] * x + T[2, 1] * y + T[2, 2] * z,
    )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _pull(sums: FloatArray, pair: int, p: Vector, n: Vector, error: float, weight: float) -> None:
    """Add an error that grows as point `p` moves along `n`."""
    if pair < len(sums):
        x, y, z = p[1] * n[2] - p[2] * n[1], p[2] * n[0] - p[0] * n[2], p[0] * n[1] - p[1] * n[0]
        row = (x, y, z, n[0], n[1], n[2], error)
        for i in range(6):
            for j in range(7):
                sums[pair, i, j] += weight * row[i] * row[j]


@numba.njit(inline="always")
def _dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@numba.njit(inline="always")
def _ramp(value: float) -> float:
    """From zero at a half to one at one."""
    return min(1.0, max(0.0, 2 * value - 1))


@numba.njit(inline="always")
def _read(image: FloatArray, u: float, v: float, channel: int, p: Vector) -> tuple[float, Vector]:
    """A channel between cells, and how it changes as the point `p` seen there moves by a cell."""
    column, row = int(min(max(u + 0.5, 1), SIDE - 2)), int(min(max(v + 0.5, 1), SIDE - 2))
    by_u = 0.5 * (image[row, column + 1, channel] - image[row, column - 1, channel])
    by_v = 0.5 * (image[row + 1, column, channel] - image[row - 1, column, channel])
    value = image[row, column, channel] + by_u * (u - column) + by_v * (v - row)
    return value, (by_u, by_v, -(by_u * p[0] + by_v * p[1]) / p[2])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _compare(
    images: FloatArray,
    lenses: FloatArray,
    samples: FloatArray,
    pairs: IntArray,
    poses: FloatArray,
    tolerance: float,
    tallies: FloatArray,
    sums: FloatArray,
) -> None:
    for pair in range(len(pairs)):
        points, image, T = samples[pairs[pair, 0]], images[pairs[pair, 1]], poses[pair]
        fx, fy, cx, cy, up_x, up_y, up_z, level = lenses[pairs[pair, 1]]
        brighter, matches = 0.0, 1.0
        # The first points are gone through twice: once to find the difference in exposure.
        for step in range(-min(len(points) // 2, _EXPOSURE_POINTS), len(points)):
            i = step if step >= 0 else -1 - step
            x, y, z = _turned(T, points[i, 0], points[i, 1], points[i, 2])
            x, y, z = p = x + T[0, 3], y + T[1, 3], z + T[2, 3]
            if z <= 0:
                continue

            # Under the support.
            height = _dot((up_x, up_y, up_z), p) - level
            if height < -0.25 * tolerance and step >= 0:
                tallies[pair, 2] += _ramp(-0.7 * height / tolerance)
                _pull(sums, pair, p, (up_x, up_y, up_z), height, _soft(height / tolerance))
                continue
            # What faces the support from close by rests on it, which sets a tile's thickness.
            own = _turned(T, points[i, 3], points[i, 4], points[i, 5])
            nearness = 1 - (height / (_RESTING * tolerance)) ** 2
            if nearness > 0 and _dot(own, (up_x, up_y, up_z)) < -0.9 and step >= 0:
                _pull(sums, pair, p, (up_x, up_y, up_z), height, _GRAVITY * nearness**2)

            u, v, cell = x / z * fx + cx, y / z * fy + cy, z / fx
            column, row = int(min(max(u + 0.5, 1), SIDE - 2)), int(min(max(v + 0.5, 1), SIDE - 2))
            depth = image[row, column, DEPTH]
            offset = x - (column - cx) / fx * depth, y - (row - cy) / fy * depth, z - depth
            a, b = image[row, column, NORMAL] + 0.0, image[row, column, NORMAL + 1] + 0.0
            theirs = a, b, image[row, column, NORMAL + 2] + 0.0
            cosine, above, facing = _dot(own, theirs), _dot(offset, theirs), -_dot(own, p) / z
            near = abs(above) < tolerance and abs(z - depth) < 3 * tolerance + cell
            on_surface = near and cosine > _ALIKE and facing > _LEAST_FACING
            if step < 0:
                excess = image[row, column, TINT] - points[i, 6]
                if on_surface and abs(excess) < _WIDEST_EXPOSURE:
                    brighter, matches = brighter + excess, matches + 1

            # On the surface. Along the mean of the two normals, the distance is exact on a curve.
            elif on_surface:
                k = 1 / np.sqrt(2 + 2 * cosine)
                n = k * (own[0] + theirs[0]), k * (own[1] + theirs[1]), k * (own[2] + theirs[2])
                square = min((_dot(offset, n) / tolerance) ** 2, 1.0)
                tallies[pair, 0] += 1
                tallies[pair, 1] += square
                _pull(sums, pair, p, n, _dot(offset, n), (1 - square) ** 2)
                unlike, slack = 0.0, max(1.0, 0.5 * tolerance / cell)
                for tint in range(3):
                    error, slope = _read(image, u, v, TINT + tint, p)
                    error -= points[i, 6 + tint] + (brighter / matches if tint == 0 else 0.0)
                    if np.isnan(error):
                        break
                    steepness, noise = slope[0] ** 2 + slope[1] ** 2, _TINT_NOISE[tint] ** 2
                    unlike += error**2 / (4 * noise + steepness * slack**2)
                    k = _dot(slope, n)  # colour pulls only along the surface
                    way = slope[0] - k * n[0], slope[1] - k * n[1], slope[2] - k * n[2]
                    weight = _COLOR_WEIGHT * min(facing, 1.0) / (noise + 0.3 * steepness + error**2)
                    _pull(sums, pair, p, way, error * cell, weight)
                tallies[pair, 3] += min(1.0, max(0.0, unlike - 0.5))

            # In empty space. The nearest way out is on through the surface, or aside.
            elif image[row, column, EMPTY_TO] > z:
                error, way = image[row, column, EMPTY_TO] - z, (0.0, 0.0, -1.0)
                aside, slope = _read(image, u, v, OUTLINE, p)
                if above > 0:
                    error, way = min(above, error), theirs
                elif (aside - 0.5) * cell < error:
                    error, way = max(aside - 0.5, 0.0) * cell, slope
                tallies[pair, 2] += _ramp(error / tolerance)
                _pull(sums, pair, p, way, error, _soft(error / tolerance))


@numba.njit(inline="always")
def _soft(error: float) -> float:
    """The weight of a contradiction, which keeps some pull from far away."""
    return 1 / (1 + error * error)
