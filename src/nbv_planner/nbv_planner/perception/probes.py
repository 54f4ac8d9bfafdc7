"""The few points of a frame that are matched against other frames."""

from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.planes import find_planes
from nbv_planner.perception.samples import Samples

# Lengths are in widths of the view.
_CONTEXT_REACH = 0.45
_POSE_ERROR = 0.06
_BACKDROP_THICKNESS = 0.006

_SHAPE_PROBES, _CONTEXT_PROBES, _LANDMARKS = 500, 300, 200


class Probes(NamedTuple):
    """In random order, so that any first few are a fair sample."""

    rows: FloatArray  # (M, 7) point, normal and σ, in the frame's camera
    on_shape: BoolArray  # (M,) False for those on the surroundings
    landmarks: IntArray  # some of the frame's samples on the shape, for searching far and wide
    center: FloatArray  # (3,) the mean of all its samples on the shape


def choose_probes(frame: CleanFrame, pose: FloatArray, focus: Focus, radius: float) -> Probes:
    """Points that face all ways: most on the shape within `radius` of the focus, and some round it.

    The frame's largest plane is a backdrop, not shape. A table fits at many wrong poses, and a
    robot's arm moves between frames, so neither may outvote the object.
    """
    rng = np.random.default_rng(0)
    focus_in_camera = (focus.center - pose[:3, 3]) @ pose[:3, :3]
    offsets = frame.points - focus_in_camera
    squares = np.einsum("ij,ij->i", offsets, offsets)
    remoteness = squares / max(_CONTEXT_REACH * focus.width, radius) ** 2
    pool = np.flatnonzero(frame.in_mask() & (frame.normals[:, 2] != 0) & (remoteness < 4))
    is_shape = (squares[pool] < (radius + _POSE_ERROR * focus.width) ** 2) & ~_on_backdrop(
        frame, pool, focus.width
    )

    def drawn(among: IntArray, count: int) -> IntArray:
        among = rng.choice(among, min(len(among), 4 * count), replace=False)
        weights = 1 / (1 + remoteness[among] ** 3)
        facing = np.rint(2 * frame.normals[among] + 2).astype(np.intp) @ (25, 5, 1)
        crowding = np.bincount(facing, weights)[facing] + 30
        return among[np.argsort(rng.exponential(size=len(among)) * crowding / weights)[:count]]

    shape = drawn(pool[is_shape], _SHAPE_PROBES)
    chosen = np.concatenate([shape, drawn(pool[~is_shape], _CONTEXT_PROBES)])
    order = rng.permutation(len(chosen))
    chosen = chosen[order]
    rows = np.column_stack([frame.points[chosen], frame.normals[chosen], frame.sigmas[chosen]])
    center = frame.points[pool[is_shape]].mean(axis=0) if len(shape) else focus_in_camera
    return Probes(rows, order < len(shape), shape[:_LANDMARKS].copy(), center)


def _on_backdrop(frame: CleanFrame, pool: IntArray, width: float) -> BoolArray:
    few = Samples.of(frame, np.eye(4), 0, pool[:: len(pool) // 400 + 1])
    for plane, on_plane in find_planes(few, width, 1):
        if len(on_plane.points) > len(few.points) / 3:
            heights = np.abs(plane.heights(frame.points)) - 3 * frame.sigmas
            return heights[pool] < _BACKDROP_THICKNESS * width
    return np.zeros(len(pool), bool)
