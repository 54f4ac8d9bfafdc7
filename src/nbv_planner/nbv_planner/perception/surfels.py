"""Points with normals, from a depth image."""

from typing import NamedTuple

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.perception.filters import depth_jump

_NORMAL_RADIUS_RAD = 0.011


class Surfels(NamedTuple):
    points: FloatArray  # (M, 3)
    normals: FloatArray  # (M, 3) towards the camera; zero where too few neighbours were measured

    def where(self, kept: BoolArray | IntArray) -> "Surfels":
        return Surfels(self.points[kept], self.normals[kept])


def grid_pixels(frame: DepthFrame, spacing_rad: float) -> BoolArray:
    """The measured pixels on a grid whose rays are about that far apart."""
    stride = max(1, round(spacing_rad * frame.K[0, 0]))
    pixels = np.zeros(frame.depth.shape, bool)
    depth = frame.depth[::stride, ::stride]
    pixels[::stride, ::stride] = (depth > 0) & (depth < np.inf)
    return pixels


def camera_normals(frame: DepthFrame, pixels: BoolArray) -> FloatArray:
    return normals_at(frame, np.flatnonzero(pixels))


def normals_at(frame: DepthFrame, pixels: IntArray, radius: float | None = None) -> FloatArray:
    """(M, 3) in the camera's frame, at those places in the flattened image.

    Each is fitted to the readings within about `radius` pixels.
    """
    step = max(1, round((radius or _NORMAL_RADIUS_RAD * frame.K[0, 0]) / 3))
    return _fit_normals(frame.depth, frame.K, pixels, step, depth_jump(frame.K))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fit_normals(
    depth: FloatArray, K: FloatArray, pixels: IntArray, step: int, jump: float
) -> FloatArray:
    """Fit depth against row and column over the neighbours that lie on the same surface."""
    height, width = depth.shape
    normals = np.zeros((len(pixels), 3))
    for index in range(len(pixels)):
        row, column = divmod(pixels[index], width)
        z = depth[row, column]
        n = su = sv = sz = suu = svv = suv = suz = svz = 0.0
        for v in (-3 * step, -step, 0, step, 3 * step):
            for u in (-3 * step, -step, 0, step, 3 * step):
                if 0 <= row + v < height and 0 <= column + u < width:
                    dz = depth[row + v, column + u] - z
                    if abs(dz) < jump * z:
                        n, su, sv, sz = n + 1, su + u, sv + v, sz + dz
                        suu, svv, suv = suu + u * u, svv + v * v, suv + u * v
                        suz, svz = suz + u * dz, svz + v * dz
        suu, svv, suv = suu - su * su / n, svv - sv * sv / n, suv - su * sv / n
        suz, svz = suz - su * sz / n, svz - sv * sz / n
        determinant = suu * svv - suv * suv
        if determinant < 1:
            continue
        by_u, by_v = (suz * svv - svz * suv) / determinant, (svz * suu - suz * suv) / determinant
        a, b = by_u * K[0, 0], by_v * K[1, 1]
        c = -z - by_u * (column - K[0, 2]) - by_v * (row - K[1, 2])
        length = np.sqrt(a * a + b * b + c * c)
        normals[index, 0], normals[index, 1], normals[index, 2] = a / length, b / length, c / length
    return normals
