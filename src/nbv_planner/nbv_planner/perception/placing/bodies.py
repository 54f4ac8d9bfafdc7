"""A placement as one rigid body."""

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.perception.aligning.fitting import Body
from nbv_planner.perception.aligning.sights import Sights, moved_samples
from nbv_planner.perception.estimate import Plane
from nbv_planner.views import even_directions

_POINTS = 4000
_CELL = 0.012  # of the object's size


def body_of(
    sights: Sights, frames: IntArray, cameras: FloatArray, support: Plane | None
) -> tuple[Body, FloatArray]:
    """The body of frames with those poses, and T_body_world.

    Its z is up. Its origin is the mean of the object's extremes in all directions, which
    depends little on which side is hidden, because the support bounds that side.
    """
    T_body_world = np.eye(4)
    T_body_world[:3, 3] = -cameras[0, :3, 3]  # single precision cannot hold survey coordinates
    if support is not None:
        axes = np.linalg.svd(support.normal[None])[2]
        turn = np.array([axes[1], np.cross(support.normal, axes[1]), support.normal])
        T_body_world[:3] = turn @ T_body_world[:3]
    samples = np.vstack(
        [
            moved_samples(T_body_world @ T, sights.samples[i])
            for i, T in zip(frames, cameras, strict=True)
        ]
    )
    samples = evened(samples, sights.size)
    points = samples[:, :3]
    if support is not None:
        heights = support.heights(transform_points(invert_pose(T_body_world), points))
        lowest = heights <= np.quantile(heights, 0.1)
        points = np.vstack(
            [points, points[lowest].mean(axis=0) - (0, 0, float(heights[lowest].mean()))]
        )
    directions = even_directions(100)
    directions = np.vstack([directions, -directions])
    reach = points @ directions.T
    extremes = np.maximum(np.quantile(reach, 0.995, axis=0), reach[-1])
    origin = np.linalg.lstsq(directions, extremes, rcond=None)[0]
    samples[:, :3] -= origin
    T_body_world[:3, 3] -= origin
    return Body(frames, T_body_world @ cameras, samples[None].astype(np.float32)), T_body_world


def joined(fixed: Body, moving: Body, T_fixed_moving: FloatArray, size: float) -> Body:
    """Both as one body. Their frames alternate, so that the first few see it from all sides."""
    samples = np.vstack([fixed.samples[0], moved_samples(T_fixed_moving, moving.samples[0])])
    order = np.argsort(np.r_[: len(fixed.frames), : len(moving.frames)], kind="stable")
    cameras = np.vstack([fixed.cameras, T_fixed_moving @ moving.cameras])[order]
    frames = np.r_[fixed.frames, moving.frames][order]
    return Body(frames, cameras, evened(samples, size)[None].astype(np.float32))


def evened(samples: FloatArray, size: float) -> FloatArray:
    """In random order, and as dense where many frames looked as where one did."""
    rng = np.random.default_rng(0)
    samples = rng.permutation(samples[samples[:, 3:6].any(axis=1)])
    cells = np.floor(samples[:, :3] / (_CELL * size)).astype(np.int64)
    sides = np.hstack([samples[:, 3:6], -samples[:, 3:6]]).argmax(axis=1)
    first = np.unique(cells @ (6 << 40, 6 << 20, 6) + sides, return_index=True)[1]
    return samples[rng.permutation(first)[:_POINTS]]
