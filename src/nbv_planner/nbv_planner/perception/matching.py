"""How one frame's points sit against another frame: on its surface, or in its free space."""

import numba
import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray

MAX_SEARCH_PIXELS = 40
_NORMALS_AGREE = 0.75
_FACES_CAMERA = 0.15


def _spiral() -> IntArray:
    """Pixel offsets, nearest first: every one close by, every other one farther out."""
    steps = np.arange(-MAX_SEARCH_PIXELS, MAX_SEARCH_PIXELS + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    radii = np.hypot(*offsets.T)
    kept = (radii <= MAX_SEARCH_PIXELS) & ((radii < 8) | (offsets % 2 == 0).all(axis=1))
    return offsets[kept][np.argsort(radii[kept], kind="stable")]


SPIRAL = _spiral()


@numba.njit(cache=True, nogil=True, error_model="numpy")
def surface_offsets(
    points: FloatArray,
    normals: FloatArray,
    depth: FloatArray,
    normal_map: FloatArray,
    K: FloatArray,
    gate: float,
) -> FloatArray:
    """(M, 4): a direction and each point's distance along it from the nearest like surface.

    All is in the camera of `depth`; `normal_map` is of its even pixels. NaN: none within `gate`.
    """
    height, width = depth.shape
    found = np.full((len(points), 4), np.nan)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        a, b, c = normals[i, 0], normals[i, 1], normals[i, 2]
        if z <= 0 or -(a * x + b * y + c * z) < _FACES_CAMERA * z:
            continue
        column = 2 * int(np.floor((x / z * K[0, 0] + K[0, 2] + 1) / 2))
        row = 2 * int(np.floor((y / z * K[1, 1] + K[1, 2] + 1) / 2))
        stride = 2 * max(1, int(gate / z * K[0, 0] / 8))
        best = gate * gate
        for r in range(row - 3 * stride, row + 4 * stride, stride):
            for u in range(column - 3 * stride, column + 4 * stride, stride):
                if not (0 <= r < height and 0 <= u < width and abs(depth[r, u] - z) < gate):
                    continue
                dz = z - depth[r, u]
                dx = x - (u - K[0, 2]) / K[0, 0] * depth[r, u]
                dy = y - (r - K[1, 2]) / K[1, 1] * depth[r, u]
                if dx * dx + dy * dy + dz * dz >= best:
                    continue
                other = normal_map[r // 2, u // 2]
                if a * other[0] + b * other[1] + c * other[2] > _NORMALS_AGREE:
                    best = dx * dx + dy * dy + dz * dz
                    # The mean of the two normals makes the distance exact on a curved surface.
                    p, q, s = a + other[0], b + other[1], c + other[2]
                    length = np.sqrt(p * p + q * q + s * s)
                    found[i, 0], found[i, 1], found[i, 2] = p / length, q / length, s / length
                    found[i, 3] = (p * dx + q * dy + s * dz) / length
    return found


@numba.njit(cache=True, nogil=True, error_model="numpy")
def free_space_offsets(
    points: FloatArray, depth: FloatArray, K: FloatArray, gate: float, spiral: IntArray
) -> FloatArray:
    """(M, 4): a direction and how far each point is, along it, inside space seen to be empty.

    NaN: the point is not in such space. `gate`, with no direction: it is at least that far in.
    """
    height, width = depth.shape
    found = np.full((len(points), 4), np.nan)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if z <= 0:
            continue
        column = int(np.floor(x / z * K[0, 0] + K[0, 2] + 0.5))
        row = int(np.floor(y / z * K[1, 1] + K[1, 2] + 0.5))
        if not (0 <= row < height and 0 <= column < width and depth[row, column] > z):
            continue
        best, pixel_squared = gate * gate, (z / K[0, 0]) ** 2
        found[i, 0], found[i, 1], found[i, 2], found[i, 3] = 0, 0, 0, gate
        for step in range(len(spiral)):
            right, down = spiral[step, 0], spiral[step, 1]
            if (right * right + down * down - 1) * pixel_squared > best:
                break
            r, u = row + down, column + right
            # A ray is empty up to its reading; of one without a reading nothing is known.
            known = 0 <= r < height and 0 <= u < width and depth[r, u] > z
            nearest = depth[r, u] if known else z
            if nearest - z > gate:
                continue
            dx, dy = x - (u - K[0, 2]) / K[0, 0] * nearest, y - (r - K[1, 2]) / K[1, 1] * nearest
            squared = dx * dx + dy * dy + (z - nearest) ** 2
            if squared < best:
                best, length = squared, np.sqrt(squared) + 1e-30
                found[i, 0], found[i, 1] = dx / length, dy / length
                found[i, 2], found[i, 3] = (z - nearest) / length, length
    return found
