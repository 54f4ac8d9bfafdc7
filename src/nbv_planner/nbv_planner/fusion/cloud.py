"""One even cloud from the object's pixels in every frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.perception.estimate import Observation
from nbv_planner.perception.locating import clusters
from nbv_planner.perception.matching import SPIRAL, free_space_offsets
from nbv_planner.perception.surfels import world_surfels
from nbv_planner.region import Region

UNKNOWN_COLOR = 180
_SEEN_THROUGH = 0.01  # of the diagonal: how deep inside another frame's free space a ghost lies
_MOST_WITNESSES = 12
_MERGE_EVERY = 1_000_000  # points; memory is then bounded by the surface, not by the frames
_CLUSTER_CELL = 0.02


class Cloud(NamedTuple):
    points: FloatArray  # (M, 3)
    normals: FloatArray  # (M, 3) unit, towards the camera that first saw the point
    colors: ByteArray | None  # (M, 3)
    first_view: IntArray  # (M,) the index of that frame


class _Cells(NamedTuple):
    keys: IntArray
    sums: FloatArray  # x, y, z and their count; r, g, b and their count; frames that saw it
    normals: FloatArray
    first_view: IntArray


def fuse_cloud(observations: Sequence[Observation], region: Region, spacing: float) -> Cloud:
    """The mean reading in each cell, less those that other frames contradict."""
    pending: list[_Cells] = []
    for index, observation in enumerate(observations):
        pending.append(_cells_of(observation, index, region, spacing))
        last = index == len(observations) - 1
        if last or sum(len(cells.keys) for cells in pending[1:]) > _MERGE_EVERY:
            pending = [_merged(_Cells(*map(np.concatenate, zip(*pending, strict=True))))]
    _, sums, normals, first_view = pending[0]
    points = sums[:, :3] / sums[:, 3:4]
    kept = times_seen_through(points, observations, _SEEN_THROUGH * region.diagonal) <= sums[:, 8]
    if kept.any():
        kept[kept] = _attached(region.to_unit(points[kept]))
    colors = None
    if sums[:, 7].any():
        mean = np.rint(sums[:, 4:7] / np.maximum(sums[:, 7:8], 1))
        colors = np.where(sums[:, 7:8] > 0, mean, UNKNOWN_COLOR).astype(np.uint8)[kept]
    return Cloud(points[kept], normals[kept], colors, first_view[kept])


def _cells_of(observation: Observation, index: int, region: Region, spacing: float) -> _Cells:
    frame, on_object = observation.frame, observation.on_object
    points, normals = world_surfels(frame, on_object)
    unknown = ~normals.any(axis=1)
    normals[unknown] = unit_vectors(frame.T_world_camera[:3, 3] - points[unknown])
    side = int(2 * region.diagonal / spacing) + 2
    cell = ((points - region.center + region.diagonal) / spacing).astype(np.int64)
    sums = np.zeros((len(points), 9))
    sums[:, :3], sums[:, 3] = points, 1
    if frame.color is not None:
        sums[:, 4:7], sums[:, 7] = frame.colors_at(on_object), 1
    keys = (cell[:, 0] * side + cell[:, 1]) * side + cell[:, 2]
    cells = _merged(_Cells(keys, sums, normals, np.full(len(points), index)))
    cells.sums[:, 8] = 1
    return cells


def _merged(cells: _Cells) -> _Cells:
    keys, first, group = np.unique(cells.keys, return_index=True, return_inverse=True)
    sums = np.column_stack([np.bincount(group, column) for column in cells.sums.T])
    return _Cells(keys, sums.astype(float), cells.normals[first], cells.first_view[first])


def times_seen_through(
    points: FloatArray, observations: Sequence[Observation], margin: float
) -> IntArray:
    """For each point, how many frames saw empty space for `margin` all round it."""
    count = np.zeros(len(points), int)
    for frame in (seen.frame for seen in observations[:: -(-len(observations) // _MOST_WITNESSES)]):
        local = transform_points(invert_pose(frame.T_world_camera), points)
        count += free_space_offsets(local, frame.depth, frame.K, margin, SPIRAL)[:, 3] >= margin
    return count


def _attached(unit_points: FloatArray) -> BoolArray:
    """False for clusters that lie wholly outside the region, such as the robot's own gripper."""
    labels = clusters(unit_points, _CLUSTER_CELL)
    return (np.bincount(labels, np.linalg.norm(unit_points, axis=1) <= 0.5) > 0)[labels]
