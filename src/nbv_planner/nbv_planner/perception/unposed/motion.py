"""Before a fixed camera, what moves is the object, and what stays is the room."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.estimate import Observation, Plane
from nbv_planner.region import Region

_COMPARED_FRAMES, _COMPARED_ROWS = 24, 160
_STILL, _MOVED = 0.03, 0.04  # shares of the depth
_FEWEST_MOVED = 0.002  # of the pixels
_DEPTH_NOISE, _COLOR_NOISE = 0.008, 30  # a share of the depth; 8-bit steps
_ON_PLANE, _TOUCHING = 0.008, 0.08  # of the region's diagonal


class Motion(NamedTuple):
    moving: FloatArray  # (M, 3) points that the object swept
    still: FloatArray  # (N, 3) points that every frame shows

    @property
    def region(self) -> Region:
        return Region.around(self.moving)

    def rests_on(self, plane: Plane) -> bool:
        lowest = np.quantile(plane.heights(self.moving), 0.01)
        return bool(abs(lowest) < _TOUCHING * self.region.diagonal)

    def support(self) -> Plane | None:
        """The fullest still plane on which the moving thing rests."""
        region = self.region
        near = self.still[np.linalg.norm(region.to_unit(self.still), axis=1) < 0.8]
        if len(near) < 100:
            return None
        a, b, c = np.random.default_rng(0).choice(near, (3, 300))
        normals = unit_vectors(np.cross(b - a, c - a))
        normals *= np.sign(np.einsum("ij,ij->i", normals, region.center - a))[:, None]
        planes = [Plane(normal, normal @ point) for normal, point in zip(normals, a, strict=True)]
        on_planes = [
            near[np.abs(plane.heights(near)) < _ON_PLANE * region.diagonal]
            for plane in planes
            if plane.normal.any() and self.rests_on(plane)
        ]
        points = max(on_planes, key=len, default=near[:0])
        if len(points) < 0.1 * len(near):
            return None
        middle, normal = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1][:, 0]
        normal *= np.sign(normal @ (region.center - middle))
        return Plane(normal, float(normal @ middle))


def motion_in(frames: Sequence[DepthFrame]) -> Motion | None:
    """None if the background does not stay still, or if nothing large comes and goes before it."""
    first = frames[0]
    if any(frame.depth.shape != first.depth.shape for frame in frames):
        return None
    step = -(-len(first.depth) // _COMPARED_ROWS)
    some = frames[:: -(-len(frames) // _COMPARED_FRAMES)]
    depths = np.array([np.where(f.measured, f.depth, np.nan)[::step, ::step] for f in some])
    nearest, farthest = np.fmin.reduce(depths), np.fmax.reduce(depths)
    still = (farthest < nearest * (1 + _STILL)) & np.isfinite(depths).all(axis=0)
    if still.sum() <= 0.25 * np.isfinite(nearest).sum():
        return None
    # Outlines flicker and distant readings are noisy, but neither makes a solid, smooth patch.
    filled = np.nan_to_num(nearest)
    moved = (farthest > nearest * (1 + _MOVED)) & (nearest < 2 * np.median(nearest[still]))
    moved &= ndimage.morphological_gradient(filled, 3) < 0.15 * filled
    patches, count = ndimage.label(ndimage.binary_opening(moved, np.ones((3, 3))))
    rows, columns = np.indices(moved.shape) / np.reshape(moved.shape, (2, 1, 1)) - 0.5
    scores = np.bincount(patches.ravel(), np.exp(-(rows**2 + columns**2) / 0.3**2).ravel())
    if count == 0 or scores[1:].max() < _FEWEST_MOVED * moved.size:
        return None
    swept = DepthFrame(nearest, first.K / [[step], [step], [1]], first.T_world_camera)
    points = swept.world_points(patches == scores[1:].argmax() + 1)
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return Motion(points[distances <= 2.5 * np.median(distances)], swept.world_points(still))


def has_moved(one: Observation, other: Observation) -> bool:
    """Whether two frames of a fixed camera differ on the object by more than noise."""
    if one.labels.shape != other.labels.shape:
        return True
    either = one.on_object | other.on_object
    pixels = either & one.frame.measured & other.frame.measured
    if pixels.sum() <= 0.8 * either.sum():
        return True
    changed = np.abs(one.frame.depth[pixels] / other.frame.depth[pixels] - 1) > _DEPTH_NOISE
    before, after = one.frame.colors_at(pixels), other.frame.colors_at(pixels)
    if before is not None and after is not None:
        exposure = (before.mean() + 1) / (after.mean() + 1)
        changed |= (np.abs(after * exposure - before) > _COLOR_NOISE).any(axis=1)
    return bool(changed.mean() > 0.015)
