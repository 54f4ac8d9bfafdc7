"""Where an upright column ends, for a pedestal whose top the object hides."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.perception.surfels import Surfels

# Lengths are shares of the region's diagonal.
_TOLERANCE = 0.012
_SHORTEST = 0.04
_SURELY_COLUMN = -0.2  # a height, from the centre
_FEWEST_POINTS = 20
_ROUNDS = 3
_UPRIGHT = 0.4  # the largest vertical part of a wall's normal
_ASTRAY_SHARE = 0.25  # of the points at a height, past which the column has ended
_ANGLES = np.radians(np.arange(0, 360, 10))
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def column_top(surfels: Surfels) -> float | None:
    """The highest point seen of the convex column that the lowest surfels belong to, Z up."""
    ordered = surfels.where(np.argsort(surfels.points[:, 2]))
    heights = ordered.points[:, 2]
    if len(heights) < _FEWEST_POINTS or heights[_FEWEST_POINTS - 1] > _SURELY_COLUMN:
        return None
    # The lowest part is surely column, but may show one side only: take in more by halves.
    foot_top, tops = max((heights[0] + _SURELY_COLUMN) / 2, heights[_FEWEST_POINTS - 1]), []
    for _ in range(_ROUNDS):
        in_foot = heights <= foot_top
        foot = ordered.where(in_foot & _is_wall(ordered))
        if len(foot.points) < 0.7 * in_foot.sum():
            break
        last = int(np.cumsum(_ASTRAY_SHARE - ~(in_foot | _continues(foot, ordered))).argmax())
        # Between the last sample of the column and the first of the object.
        gap = heights[min(last + 1, len(heights) - 1)] - heights[last]
        tops.append(float(heights[last] + min(gap / 2, _TOLERANCE)))
        foot_top = (foot_top + min(tops)) / 2
    top = sorted(tops)[(len(tops) - 1) // 2] if tops else -np.inf
    return top if top - heights[0] > _SHORTEST else None


def _is_wall(surfels: Surfels) -> BoolArray:
    return np.abs(surfels.normals[:, 2]) < _UPRIGHT


def _continues(foot: Surfels, rest: Surfels) -> BoolArray:
    """Which of `rest` could be the same column, on a side that the foot may not show."""
    beyond = rest.points[:, :2] @ _DIRECTIONS.T - _reach(foot.points)
    facing = np.argmax(foot.normals[:, :2] @ _DIRECTIONS.T, axis=1)
    seen = np.bincount(facing, minlength=len(_DIRECTIONS)) >= max(2, 0.01 * len(facing))
    overhangs = (beyond[:, seen] > _TOLERANCE).any(axis=1)
    within = (beyond < -_TOLERANCE).all(axis=1)
    return _is_wall(rest) & ~overhangs & ~within


def _reach(points: FloatArray) -> FloatArray:
    """How far the points go in each direction."""
    return np.quantile(points[:, :2] @ _DIRECTIONS.T, 0.99, axis=0)
