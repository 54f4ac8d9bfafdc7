"""What a depth frame says about space, as sets of cubic cells. A set is a sorted array of keys."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, transform_points

_BITS = 21
_SHIFTS = np.array([2 * _BITS, _BITS, 0])
_LEAST_AREA_M2 = 2.5e-5  # of the readings in a cell: a wire 2 mm thick has it, and strays do not
_FEWEST_READINGS = 3
_FINEST_PIXEL = 1 / 250  # as a tangent; a finer image is thinned


def keys_of(points: FloatArray, cell: float) -> IntArray:
    """The cell of each (…, 3) point."""
    index = np.floor(points / cell).astype(np.int64) + (1 << _BITS - 1)
    return (index << _SHIFTS).sum(axis=-1)


def centers_of(keys: IntArray, cell: float) -> FloatArray:
    index = (keys[:, None] >> _SHIFTS) % (1 << _BITS) - (1 << _BITS - 1)
    return (index + 0.5) * cell


def contains(keys: IntArray, wanted: IntArray) -> BoolArray:
    if len(keys) == 0:
        return np.zeros(wanted.shape, bool)
    return keys[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)] == wanted


def thinned(frame: DepthFrame, stride: int) -> DepthFrame:
    K = np.diag([1 / stride, 1 / stride, 1]) @ frame.K
    return DepthFrame(frame.depth[::stride, ::stride], K, frame.T_world_camera)


def coarsened(frame: DepthFrame, side: int) -> DepthFrame:
    """A smaller frame, with the lower quartile of each `side` by `side` block of readings.

    The quartile hides both a few stray readings and a few missing ones.
    """
    rows, columns = (size // side for size in frame.depth.shape)
    depth = np.where(frame.depth > 0, frame.depth, np.nan)[: rows * side, : columns * side]
    blocks = depth.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
    shift = (1 - side) / 2  # to the middle of a block
    K = np.array([[1, 0, shift], [0, 1, shift], [0, 0, side]]) / side @ frame.K
    return DepthFrame(np.sort(blocks)[..., side * side // 4], K, frame.T_world_camera)


def surface_points(frame: DepthFrame, cell: float, farthest: float) -> FloatArray:
    """One world point in each cell that holds a real surface.

    A keep-out never forgets, so strays and the phantoms behind an edge are left out: they are too
    few to a cell, or agree with none of the pixels beside them.
    """
    frame = thinned(frame, max(1, int(frame.K[0, 0] * _FINEST_PIXEL + 0.5)))
    depth, K = np.where(frame.measured & (frame.depth < farthest), frame.depth, np.nan), frame.K
    padded, tolerance = np.pad(depth, 1, constant_values=np.nan), 0.005 + 0.03 * depth
    beside = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    solid = np.sum([np.abs(other - depth) < tolerance for other in beside], axis=0) >= 2
    points = frame.world_points(solid)
    _, cells, counts = np.unique(keys_of(points, cell), return_inverse=True, return_counts=True)
    areas = np.bincount(cells, depth[solid] ** 2 / (K[0, 0] * K[1, 1]))
    means = np.column_stack([np.bincount(cells, axis) for axis in points.T]) / counts[:, None]
    # Far off, a cell is only a pixel or two wide.
    fewest = np.minimum(_FEWEST_READINGS, cell**2 / 4 / (areas / counts))
    return means[(areas >= _LEAST_AREA_M2) & (counts >= fewest)]


def readings_at(frame: DepthFrame, points: FloatArray) -> tuple[BoolArray, FloatArray, FloatArray]:
    """Which world points are in the image; and for those, their depth and the reading there."""
    x, y, z = transform_points(invert_pose(frame.T_world_camera), points).T
    (fx, _, cx), (_, fy, cy), (height, width) = frame.K[0], frame.K[1], frame.depth.shape
    ahead = np.maximum(z, 1e-6)
    columns, rows = np.rint(x / ahead * fx + cx), np.rint(y / ahead * fy + cy)
    inside = (z > 0) & (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    return inside, z[inside], frame.depth[rows[inside].astype(int), columns[inside].astype(int)]
