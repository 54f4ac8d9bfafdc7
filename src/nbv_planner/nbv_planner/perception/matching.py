"""How one frame's points sit against another frame: on its surface, or in its free space."""

import numba
import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray

_MAX_SEARCH_PIXELS = 40
_NORMALS_AGREE = 0.75  # cosine
_FACES_CAMERA = 0.15  # cosine
_KERNEL = 0.25  # the distance that counts for a quarter, as a share of the gate


def _spiral() -> IntArray:
    """Pixel offsets, nearest first: every one close by, and fewer farther out."""
    steps = np.arange(-_MAX_SEARCH_PIXELS, _MAX_SEARCH_PIXELS + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    radii = np.hypot(*offsets.T)
    spacing = np.select([radii < 5, radii < 12], [1, 2], 4)[:, None]
    kept = (radii <= _MAX_SEARCH_PIXELS) & (offsets % spacing == 0).all(axis=1)
    return offsets[kept][np.argsort(radii[kept], kind="stable")]


SPIRAL = _spiral()


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "reassoc"})
def match(
    source: FloatArray,
    T: FloatArray,
    depth: FloatArray,
    K: FloatArray,
    stride: int,
    sample_at: IntArray,
    points: FloatArray,
    normals: FloatArray,
    noise: float,
    landmarks: IntArray,
    gate: float,
    window: int,
    spiral: IntArray,
    system: FloatArray,
    misses: FloatArray,
) -> None:
    """Match `source`, rows of point, normal and σ that `T` takes into the target's camera.

    `depth` to `landmarks` are the target's. A point is tried against its `landmarks`, and against
    the samples within `window` of its image. Each row of `misses` gets a distance, or NaN if the
    target could not have seen the point, and then the σ that noise and pixels would explain.
    `system` (7, 7) gets the robust normal equations of a turn and a shift of the source in that
    camera, with the right-hand side as its last column.
    """
    (height, width), (block_rows, block_columns) = depth.shape, sample_at.shape
    fx, fy, cx, cy = K[0, 0], K[1, 1], K[0, 2], K[1, 2]
    row_of = np.empty(7)
    for i in range(len(source)):
        s = source[i]
        x = T[0, 0] * s[0] + T[0, 1] * s[1] + T[0, 2] * s[2] + T[0, 3]
        y = T[1, 0] * s[0] + T[1, 1] * s[1] + T[1, 2] * s[2] + T[1, 3]
        z = T[2, 0] * s[0] + T[2, 1] * s[1] + T[2, 2] * s[2] + T[2, 3]
        misses[i, 0] = np.nan
        if z <= 0:
            continue
        u, v = x / z * fx + cx + 0.5, y / z * fy + cy + 0.5
        if not (0 <= u < width and 0 <= v < height):
            continue
        column, row, pixel = int(u), int(v), z / fx
        a = T[0, 0] * s[3] + T[0, 1] * s[4] + T[0, 2] * s[5]
        b = T[1, 0] * s[3] + T[1, 1] * s[4] + T[1, 2] * s[5]
        c = T[2, 0] * s[3] + T[2, 1] * s[4] + T[2, 2] * s[5]
        sigma = np.sqrt(s[6] ** 2 + (noise * z * z) ** 2)
        reach = gate + 3 * sigma
        p = q = r = miss = 0.0

        # The nearest of the target's samples that faces the same way.
        best, nearest = (reach + stride * pixel) ** 2, -1
        if -(a * x + b * y + c * z) > _FACES_CAMERA * z:
            hop, side = max(1, int(gate / (pixel * stride * (window + 1)))), 2 * window + 1
            for candidate in range(-len(landmarks), side * side):
                if candidate < 0:
                    k = landmarks[candidate]
                else:
                    block_row = row // stride + (candidate // side - window) * hop
                    block_column = column // stride + (candidate % side - window) * hop
                    if not (0 <= block_row < block_rows and 0 <= block_column < block_columns):
                        continue
                    k = sample_at[block_row, block_column]
                    if k < 0:
                        continue
                squared = (
                    (x - points[k, 0]) ** 2 + (y - points[k, 1]) ** 2 + (z - points[k, 2]) ** 2
                )
                if squared < best:
                    alike = a * normals[k, 0] + b * normals[k, 1] + c * normals[k, 2]
                    if alike > _NORMALS_AGREE:
                        best, nearest = squared, k
        if nearest >= 0:
            # The mean of the two normals makes the distance exact on a curved surface.
            p, q, r = a + normals[nearest, 0], b + normals[nearest, 1], c + normals[nearest, 2]
            length = np.sqrt(p * p + q * q + r * r)
            p, q, r = p / length, q / length, r / length
            miss = p * (x - points[nearest, 0]) + q * (y - points[nearest, 1])
            miss += r * (z - points[nearest, 2])
        elif depth[row, column] > z + 3 * sigma + pixel:
            # The shortest way out of the free space. An outline is known only to a pixel or so.
            best = reach * reach
            for step in range(len(spiral)):
                right, down = spiral[step, 0], spiral[step, 1]
                if (right * right + down * down - 1) * pixel * pixel > best:
                    break
                at_row, at_column = row + down, column + right
                is_free = 0 <= at_row < height and 0 <= at_column < width
                is_free = is_free and depth[at_row, at_column] > z
                end = depth[at_row, at_column] if is_free else z
                if end - z < reach:
                    dx, dy = x - (at_column - cx) / fx * end, y - (at_row - cy) / fy * end
                    squared = dx * dx + dy * dy + (z - end) ** 2
                    if squared < best:
                        best, length = squared, np.sqrt(squared) + 1e-30
                        p, q, r = dx / length, dy / length, (z - end) / length
            miss = np.sqrt(best) - 1.5 * pixel - sigma
            if miss <= 0:
                continue
        else:
            continue

        misses[i, 0], misses[i, 1] = abs(miss), sigma + 0.5 * pixel
        kernel_squared = (_KERNEL * gate) ** 2 + 4 * sigma * sigma
        weight = kernel_squared / (kernel_squared + miss * miss) ** 2
        row_of[0], row_of[1], row_of[2] = y * r - z * q, z * p - x * r, x * q - y * p
        row_of[3], row_of[4], row_of[5], row_of[6] = p, q, r, miss
        for m in range(7):
            for n in range(7):
                system[m, n] += weight * row_of[m] * row_of[n]
