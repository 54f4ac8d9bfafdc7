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
_WIDEST_EXPOSURE = 0.4
_EXPOSURE_POINTS = 48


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
        faults += 0.001 + 0.1 * np.exp(-self.agreeing / 0.003)  # out of sight, nothing disagrees
        return faults / (self.agreeing + 0.03) ** 0.75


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
        for step in range(-min(len(points) // 2, 2 * _EXPOSURE_POINTS), len(points)):
            i = step if step >= 0 else -1 - step
            x, y, z = _turned(T, points[i, 0], points[i, 1], points[i, 2])
            x, y, z = x + T[0, 3], y + T[1, 3], z + T[2, 3]
            if z <= 0:
                continue
            height = up_x * x + up_y * y + up_z * z - level
            if height < -0.25 * tolerance and step >= 0:
                tallies[pair, 2] += min(1.0, max(0.0, -2 * height / tolerance - 1))
                _pull(sums, pair, (x, y, z), (up_x, up_y, up_z), height, _soft(height / tolerance))
                continue
            u, v = x / z * fx + cx, y / z * fy + cy
            column, row = int(min(max(u + 0.5, 1), SIDE - 2)), int(min(max(v + 0.5, 1), SIDE - 2))
            depth, cell = image[row, column, DEPTH], z / fx
            p, q, r = (
                image[row, column, NORMAL],
                image[row, column, NORMAL + 1],
                image[row, column, NORMAL + 2],
            )
            dx, dy, dz = x - (column - cx) / fx * depth, y - (row - cy) / fy * depth, z - depth
            a, b, c = _turned(T, points[i, 3], points[i, 4], points[i, 5])
            cosine, above = a * p + b * q + c * r, dx * p + dy * q + dz * r
            facing = -(a * x + b * y + c * z) / z
            near = abs(above) < tolerance and abs(dz) < 3 * tolerance + cell
            if near and cosine > _ALIKE and facing > _LEAST_FACING:
                if step < 0:
                    excess = image[row, column, TINT] - points[i, 6]
                    if abs(excess) < _WIDEST_EXPOSURE:
                        brighter, matches = brighter + excess, matches + 1
                    continue
                # Along the mean of the two normals, the distance is exact on a curved surface.
                length = np.sqrt(2 + 2 * cosine)
                a, b, c = (a + p) / length, (b + q) / length, (c + r) / length
                error = dx * a + dy * b + dz * c
                square = min((error / tolerance) ** 2, 1.0)
                tallies[pair, 0] += 1
                tallies[pair, 1] += square
                _pull(sums, pair, (x, y, z), (a, b, c), error, (1 - square) ** 2)
                unlike, slack = 0.0, max(1.0, 0.5 * tolerance / cell)
                for k in range(3):
                    by_u = (image[row, column + 1, TINT + k] - image[row, column - 1, TINT + k]) / 2
                    by_v = (image[row + 1, column, TINT + k] - image[row - 1, column, TINT + k]) / 2
                    error = image[row, column, TINT + k] + by_u * (u - column) + by_v * (v - row)
                    error -= points[i, 6 + k] + (brighter / matches if k == 0 else 0.0)
                    if np.isnan(error):
                        break
                    steepness, noise = by_u**2 + by_v**2, _TINT_NOISE[k] ** 2
                    unlike += error**2 / (4 * noise + steepness * slack**2)
                    # Colour pulls only along the surface.
                    dx, dy, dz = (
                        by_u * fx / z,
                        by_v * fy / z,
                        -(by_u * fx * x + by_v * fy * y) / z**2,
                    )
                    along = dx * a + dy * b + dz * c
                    weight = (
                        (0.3 * cell) ** 2 / (noise + 0.3 * steepness + error**2) * min(facing, 1.0)
                    )
                    direction = dx - along * a, dy - along * b, dz - along * c
                    _pull(sums, pair, (x, y, z), direction, error, weight)
                tallies[pair, 3] += min(1.0, max(0.0, unlike - 0.5))
                continue
            # The nearest way out of empty space is on through the surface, or aside to the outline.
            error = image[row, column, EMPTY_TO] - z
            if step < 0 or not error > 0:
                continue
            way = 0.0, 0.0, -1.0
            if above > 0:
                error, way = min(above, error), (p + 0.0, q + 0.0, r + 0.0)
            else:
                by_u = (image[row, column + 1, OUTLINE] - image[row, column - 1, OUTLINE]) / 2
                by_v = (image[row + 1, column, OUTLINE] - image[row - 1, column, OUTLINE]) / 2
                aside = image[row, column, OUTLINE] - 0.5 + by_u * (u - column) + by_v * (v - row)
                if aside * cell < error:
                    error = max(aside * cell, 0.0)
                    way = by_u + 0.0, by_v + 0.0, -(by_u * x + by_v * y) / z
            tallies[pair, 2] += min(1.0, max(0.0, 2 * error / tolerance - 1))
            _pull(sums, pair, (x, y, z), way, error, _soft(error / tolerance))


@numba.njit(inline="always")
def _soft(error: float) -> float:
    """The weight of a contradiction, which keeps some pull from far away."""
    return 1 / (1 + error * error)
