"""Depth-image filters: phantoms, strays and noise."""

import numba
import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray

_STEEPEST_SLOPE = 10.0  # depth change per pixel width: a surface seen at 84°
_SMALLEST_JUMP = 0.021  # of the depth; finer cameras are not less noisy
_SMALLEST_PATCH_IN_RANGE = 3  # pixels; a leaf's tip can be this small
_SMALLEST_PATCH_OUT_OF_RANGE = 32
_SMOOTHING_RADIUS = 2
_GRAZING_BEND = 0.15  # of the span of three readings: what noise does to a plane seen edge-on


def depth_jump(K: FloatArray) -> float:
    """The share by which neighbouring depths differ when they are not on one surface."""
    return max(_STEEPEST_SLOPE / min(K[0, 0], K[1, 1]), _SMALLEST_JUMP)


def drop_outliers(depth: FloatArray, jump: float, near: float, far: float) -> FloatArray:
    """A copy with NaN for every reading that says nothing or cannot be trusted.

    Readings outside `near`..`far` would carve or hide the object, so they need more company.
    """
    # Arrays are made outside the kernels, which then compile in half the time.
    kept = np.empty_like(depth)
    _drop_phantoms(depth, jump, near, far, kept)
    patch = np.empty((_SMALLEST_PATCH_OUT_OF_RANGE + 8, 2), np.int64)
    _drop_specks(kept, jump, near, far, np.zeros(depth.shape, np.uint8), patch)
    return kept


@numba.njit(cache=True, nogil=True)
def fill_cracks(depth: FloatArray, jump: float, near: float, far: float) -> None:
    """Bridge gaps one pixel wide within a surface in `near`..`far`.

    Depth that was registered to a finer colour camera is criss-crossed with them.
    """
    for row in range(1, depth.shape[0] - 1):
        for column in range(1, depth.shape[1] - 1):
            if np.isnan(depth[row, column]):
                one, other = depth[row, column - 1], depth[row, column + 1]
                if not abs(one - other) < jump * one:
                    one, other = depth[row - 1, column], depth[row + 1, column]
                if near < one < far and abs(one - other) < jump * one:
                    depth[row, column] = (one + other) / 2


@numba.njit(cache=True, nogil=True)
def _drop_phantoms(
    depth: FloatArray, jump: float, near: float, far: float, kept: FloatArray
) -> None:
    height, width = depth.shape
    for row in range(height):
        up, down = max(row - 1, 0), min(row + 1, height - 1)
        for column in range(width):
            z = depth[row, column]
            kept[row, column] = z if z > 0 else np.nan
            if not 0 < z < np.inf:
                continue
            gap = jump * z
            left, right = max(column - 1, 0), min(column + 1, width - 1)
            across = int(abs(depth[row, left] - z) < gap) + int(abs(depth[row, right] - z) < gap)
            along = int(abs(depth[up, column] - z) < gap) + int(abs(depth[down, column] - z) < gap)
            if across + along == 4:
                continue
            doubtful = not near < z < far and across + along < 3
            for axis in range(2):
                alike = along if axis else across
                doubtful |= _is_phantom(depth, row, column, axis, 1 - axis, alike, gap)
            if doubtful:
                kept[row, column] = np.nan


@numba.njit(cache=True)
def _is_phantom(
    depth: FloatArray, row: int, column: int, down: int, right: int, alike: int, gap: float
) -> bool:
    """Along one axis, on which `alike` of the two neighbours are on this reading's surface."""
    if alike == 0:
        return _hangs_between(depth, row, column, down, right, gap)
    if alike == 2 or not (2 <= row < depth.shape[0] - 2 and 2 <= column < depth.shape[1] - 2):
        return False
    z = depth[row, column]
    side = 1 if abs(depth[row + down, column + right] - z) < gap else -1
    beyond = depth[row - side * down, column - side * right]
    first = depth[row + side * down, column + side * right]
    second = depth[row + 2 * side * down, column + 2 * side * right]
    # An outline pixel that has slipped towards the background by more than its surface's slope.
    return z < beyond < np.inf and z - first > gap / 4 + abs(first - second)


@numba.njit(cache=True)
def _hangs_between(
    depth: FloatArray, row: int, column: int, down: int, right: int, gap: float
) -> bool:
    """Whether there is a nearer surface close by on one side, and a farther one on the other."""
    z = depth[row, column]
    nearer, farther = 0, 0
    for step in range(-2, 3):
        r, c = row + step * down, column + step * right
        if 0 <= r < depth.shape[0] and 0 <= c < depth.shape[1]:
            side = 1 if step < 0 else 2
            nearer |= side if 0 < depth[r, c] < z - gap else 0
            farther |= side if z + gap < depth[r, c] < np.inf else 0
    between = nearer != 0 and farther != 0 and (nearer | farther) == 3
    return between and not _on_grazing_plane(depth, row, column, down, right)


@numba.njit(cache=True)
def _on_grazing_plane(depth: FloatArray, row: int, column: int, down: int, right: int) -> bool:
    """Whether four pixels in a line, this among them, have a plane's evenly spaced 1 / depth."""
    straight = 0
    for middle in range(-2, 3):
        r, c = row + middle * down, column + middle * right
        if down <= r < depth.shape[0] - down and right <= c < depth.shape[1] - right:
            before, after = depth[r - down, c - right], depth[r + down, c + right]
            if min(before, depth[r, c], after) > 0:
                bend = abs(1 / before + 1 / after - 2 / depth[r, c])
                span = abs(1 / before - 1 / after)
                straight = straight + 1 if bend < _GRAZING_BEND * span else 0
                if straight == 2:
                    return True
    return False


@numba.njit(cache=True, nogil=True)
def _drop_specks(
    depth: FloatArray, jump: float, near: float, far: float, state: ByteArray, patch: IntArray
) -> None:
    """Flood each patch only until it is big enough, or meets one that is."""
    height, width = depth.shape
    queued, trusted = 1, 2
    for row in range(height):
        for column in range(width):
            z = depth[row, column]
            if not z < np.inf or state[row, column]:
                continue
            if column and state[row, column - 1] and abs(depth[row, column - 1] - z) < jump * z:
                state[row, column] = trusted
                continue
            enough = _SMALLEST_PATCH_IN_RANGE if near < z < far else _SMALLEST_PATCH_OUT_OF_RANGE
            patch[0, 0], patch[0, 1], state[row, column] = row, column, queued
            visited, size, joined = 0, 1, False
            while visited < size < enough and not joined:
                at_row, at_column = patch[visited, 0], patch[visited, 1]
                here = depth[at_row, at_column]
                visited += 1
                for r in range(max(at_row - 1, 0), min(at_row + 2, height)):
                    for c in range(max(at_column - 1, 0), min(at_column + 2, width)):
                        if abs(depth[r, c] - here) < jump * here:
                            joined |= state[r, c] == trusted
                            if state[r, c] == 0:
                                patch[size, 0], patch[size, 1], state[r, c] = r, c, queued
                                size += 1
            for index in range(size):
                state[patch[index, 0], patch[index, 1]] = trusted
                if size < enough and not joined:
                    depth[patch[index, 0], patch[index, 1]] = np.nan


def speckle_sigma(depth: FloatArray, jump: float, near: float, far: float) -> float:
    """σ between neighbouring readings in `near`..`far`: the noise that smoothing can remove."""
    left, middle, right = (depth[::5, start : depth.shape[1] - 2 + start : 5] for start in range(3))
    with np.errstate(invalid="ignore"):
        in_range = (middle > near) & (middle < far)
        bends = np.abs(left[in_range] + right[in_range] - 2 * middle[in_range])
        bends = bends[bends < 2 * jump * middle[in_range]]
    return float(np.median(bends)) / (0.6745 * np.sqrt(6)) if len(bends) > 20 else 0.0


def smooth(depth: FloatArray, sigma: float) -> FloatArray:
    """Average each reading with opposite pairs of its neighbours whose mean agrees with it.

    Pairs keep slopes unbiased at any angle; a pair that straddles an edge does not agree.
    """
    total, count = np.zeros_like(depth), np.full_like(depth, 0.5)
    _sum_agreeing_pairs(depth, 3.5 * sigma, total, count)
    return depth + total / count


@numba.njit(cache=True, nogil=True)
def _sum_agreeing_pairs(
    depth: FloatArray, tolerance: float, total: FloatArray, count: FloatArray
) -> None:
    height, width = depth.shape
    reach, limit = _SMOOTHING_RADIUS, np.float32(tolerance)
    for row in range(reach, height - reach):
        middle, offsets, counts = depth[row, reach:], total[row, reach:], count[row, reach:]
        for down in range(reach + 1):
            for right in range(-reach if down else 1, reach + 1):
                one, other = depth[row + down, reach + right :], depth[row - down, reach - right :]
                for i in range(width - 2 * reach):
                    offset = (one[i] + other[i]) * np.float32(0.5) - middle[i]
                    agrees = abs(offset) < limit
                    offsets[i] += offset if agrees else np.float32(0)
                    counts[i] += np.float32(agrees)
