"""What the first looks say of the place that the user gave for the object."""

import math
from dataclasses import replace

import numpy as np

from nbv_planner.frames import Frame
from nbv_planner.perception.tracker import Tracker
from nbv_planner.region import Region
from nbv_robot.keep_out import EMPTY_CELL_M, KeepOut

_JUTS_OUT = 0.12  # of the diagonal
_JUTTING_SHARE = 0.05  # of the object's points
_ROOF_SPAN = 1.5  # diagonals
_NOISE_M = 0.03


def located(keep_out: KeepOut, frame: Frame) -> Region:
    """The stated region, or a corrected one if the object juts well out of its upper half.

    The lower half is ignored: one distant frame cannot tell the object from what it stands on.
    """
    stated = keep_out.region
    seen = Tracker(stated, refine_poses=False).add(frame)[-1]
    points = seen.frame.world_points(seen.on_object)
    beyond = np.linalg.norm(points - stated.center, axis=1) / stated.diagonal - 0.5
    jutting = (beyond > _JUTS_OUT) & (points[:, 2] > stated.center[2])
    if jutting.sum() <= _JUTTING_SHARE * len(points):
        return stated
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    if keep_out.support_radius > 0:
        # Leave the pedestal out, and centre on its axis, since only the near side was seen.
        offsets = points[:, :2] - stated.center[:2]
        is_wider = np.hypot(*offsets.T) > keep_out.support_radius + _NOISE_M
        if is_wider.mean() > _JUTTING_SHARE:
            low[2] = np.quantile(points[is_wider, 2], 0.002)
        half = np.quantile(np.abs(offsets), 0.998, axis=0)
        low[:2], high[:2] = stated.center[:2] - half, stated.center[:2] + half
    found = Region.around(np.array([low, high]))
    return replace(stated, center=found.center, diagonal=max(found.diagonal, stated.diagonal))


def roof_height(keep_out: KeepOut) -> float | None:
    """The height of something wide that was seen over the region, with empty space under it."""
    (x, y, z), diagonal = keep_out.region.center, keep_out.region.diagonal
    points = keep_out.points[keep_out.points[:, 2] > z + EMPTY_CELL_M]
    points = points[keep_out.is_empty(points * (1, 1, 0) + (0, 0, z))]
    off_axis = np.hypot(points[:, 0] - x, points[:, 1] - y)
    rings = off_axis // EMPTY_CELL_M
    for height in np.unique(points[off_axis < diagonal / 2, 2]):
        level = (np.abs(points[:, 2] - height) < _NOISE_M) & (off_axis < 2 * diagonal)
        # Keep only the rings that adjoin from the axis outwards, which leaves out a separate shelf.
        held = np.unique(rings[level])
        roof = points[level & np.isin(rings, held[held - np.arange(len(held)) == held[0]])]
        if math.hypot(*np.ptp(roof[:, :2], axis=0)) > _ROOF_SPAN * diagonal:
            return float(np.median(roof[:, 2]))
    return None
