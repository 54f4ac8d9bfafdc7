"""How well a few frames agree with each other, to tell between two readings of a recording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame

_FRAMES = 8
_POINTS = 300
_PLANES = 3
_PLANE_TRIALS = 60
_ON_THE_PLANE = 0.01  # of the depth
_LARGE_PLANE = 0.3  # of the points
_LENS_TOLERANCE = 0.005
_CLEARLY_BETTER_LENS = 1.2
FEWEST_AGREEING = 0.02


class Agreement(NamedTuple):
    """Shares of each frame's points, as seen from each other frame."""

    agreeing: float  # on the surface that the other frame saw
    conflicting: float  # in space that the other frame saw through


def spread[T](items: Sequence[T]) -> list[T]:
    """The few that are compared."""
    picked = np.unique(np.linspace(0, len(items) - 1, _FRAMES).round().astype(int))
    return [items[index] for index in picked]


class Comparison:
    def __init__(self, frames: Sequence[DepthFrame]) -> None:
        self._frames = frames
        points = [_telling_points(frame) for frame in frames]
        self._points = np.concatenate(points)
        self._owner = np.repeat(np.arange(len(frames)), [len(part) for part in points])

    def agreement(self, poses: FloatArray, tolerance: float, depth_factor: float = 1) -> Agreement:
        """With these (N, 4, 4) poses. `tolerance` is a share of the depth."""
        turns, positions = poses[:, :3, :3], poses[:, :3, 3] / depth_factor
        world = np.einsum("nij,nj->ni", turns[self._owner], self._points) + positions[self._owner]
        agreeing = conflicting = 0
        for index, frame in enumerate(self._frames):
            local = (world[self._owner != index] - positions[index]) @ turns[index]
            local = local[local[:, 2] > 0]
            pixels = np.rint(local @ frame.K[:2].T / local[:, 2:])
            inside = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1)
            columns, rows = pixels[inside].astype(int).T
            seen = frame.depth[rows, columns]
            beyond = np.where(seen > 0, seen, np.nan) / local[inside, 2] - 1
            agreeing += int(np.count_nonzero(np.abs(beyond) < tolerance))
            conflicting += int(np.count_nonzero(beyond >= tolerance))
        pairs = max(len(self._points) * (len(self._frames) - 1), 1)
        return Agreement(agreeing / pairs, conflicting / pairs)


def fits_better(other: Sequence[DepthFrame], usual: Sequence[DepthFrame]) -> bool:
    """Whether the same frames clearly agree better through another lens."""
    poses = np.array([frame.T_world_camera for frame in usual])
    ours, theirs = (
        Comparison(f).agreement(poses, _LENS_TOLERANCE).agreeing for f in (usual, other)
    )
    return theirs > max(_CLEARLY_BETTER_LENS * ours, FEWEST_AGREEING)


def _telling_points(frame: DepthFrame) -> FloatArray:
    """A sample without table and walls, which look the same under many wrong readings."""
    rng = np.random.default_rng(0)
    measured = np.flatnonzero(frame.measured if frame.mask is None else frame.measured & frame.mask)
    sample = np.zeros(frame.depth.shape, bool)
    sample.ravel()[measured[:: len(measured) // (20 * _POINTS) + 1]] = True
    points = frame.camera_points(sample)
    for _ in range(_PLANES):
        if len(points) <= _POINTS:
            break
        a, b, c = points[rng.integers(len(points), size=(3, _PLANE_TRIALS))]
        normals = np.cross(b - a, c - a)
        heights = np.abs(points @ normals.T - (a * normals).sum(axis=1))
        near = heights < _ON_THE_PLANE * points[:, 2:] * np.linalg.norm(normals, axis=1)
        plane = near[:, near.sum(axis=0).argmax()]
        if plane.mean() > _LARGE_PLANE and np.count_nonzero(~plane) > _POINTS // 10:
            points = points[~plane]
    return points[rng.permutation(len(points))[:_POINTS]]
