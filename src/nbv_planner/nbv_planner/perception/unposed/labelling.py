"""Finding the object in frames without poses. The room does not turn with it, so one at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.progress import counted
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import transform_points, turn_from_z, unit_vectors
from nbv_planner.perception.estimate import Label, Observation, Placement, Plane
from nbv_planner.perception.tracker import track
from nbv_planner.perception.unposed.backdrop import without_backdrop
from nbv_planner.perception.unposed.motion import Motion, motion_in
from nbv_planner.region import Region

_LOW = 0.12  # of the object's height


def label_singly(
    frames: Sequence[DepthFrame], region: Region | None, support_z: float | None, crop: bool
) -> list[Placement]:
    """A placement for each frame. Before a fixed camera, what moves says where to look."""
    motion = motion_in(frames) if region is None else None
    if motion is None:
        return _labelled(frames, region, support_z, crop)
    singles = _labelled(frames, motion.region, support_z, False)
    resting = np.mean([s.support is not None and motion.rests_on(s.support) for s in singles])
    if support_z is None and resting <= 0.8 and (support := motion.support()) is not None:
        # One frame can take a small table for part of the object, but a table does not turn.
        T_level_world = np.eye(4)
        T_level_world[:3, :3], T_level_world[2, 3] = turn_from_z(support.normal).T, -support.offset
        level = [replace(f, T_world_camera=T_level_world @ f.T_world_camera) for f in frames]
        region = Region.around(transform_points(T_level_world, motion.moving))
        singles = _labelled(level, region, 0.0, False)
        singles = [_posed(single, frames[0].T_world_camera, support) for single in singles]
    singles = _made_alike(singles, motion)
    trimmed = without_backdrop([single.observations[0] for single in singles])
    return [replace(s, observations=[seen]) for s, seen in zip(singles, trimmed, strict=True)]


def _made_alike(singles: list[Placement], motion: Motion) -> list[Placement]:
    """A turning object sweeps an upright cylinder: all inside it is object, and nothing far out.

    That mends a frame in which a limb looks like a separate thing, or a wall like part of it.
    """
    found = [s for s in singles if s.support is not None and s.observations[0].on_object.any()]
    if not found:
        return singles
    up = unit_vectors(np.median([s.support.normal for s in found if s.support], axis=0))
    level = turn_from_z(up)[:, :2]
    axis = np.mean(np.quantile(motion.moving @ level, (0.01, 0.99), axis=0), axis=0)

    def radii(points: FloatArray) -> FloatArray:
        return np.linalg.norm(points @ level - axis, axis=1)

    swept = np.quantile(radii(motion.moving), 0.97)
    objects = [seen.frame.world_points(seen.on_object) for s in found for seen in s.observations]
    widest = max(swept, np.quantile([radii(points).max() for points in objects], 0.7))
    top = np.median([(points @ up).max() for points in objects])
    alike = []
    for single in singles:
        (seen,), support = single.observations, single.support
        if support is not None:
            labels, measured = seen.labels.copy(), seen.frame.measured
            points = seen.frame.world_points(measured)
            away, found_here = radii(points), labels[measured]
            inside = (away < swept) & (points @ up < top)
            inside &= (
                support.heights(points) > _LOW * support.heights(motion.moving).max() + 0.05 * swept
            )
            found_here[(away > 1.2 * widest) & (found_here == Label.OBJECT)] = Label.OTHER
            found_here[inside & (seen.frame.mask is None)] = Label.OBJECT
            labels[measured] = found_here
            single = replace(single, observations=[replace(seen, labels=labels)])
        alike.append(single)
    return alike


def _posed(single: Placement, pose: FloatArray, support: Plane) -> Placement:
    (seen,) = single.observations
    seen = replace(seen, frame=replace(seen.frame, T_world_camera=pose), reported=pose)
    note = "The support is the plane that stayed still under the object; all below it was cut."
    return Placement([seen], support, notes=(note,))


def _labelled(
    frames: Sequence[DepthFrame], region: Region | None, support_z: float | None, crop: bool
) -> list[Placement]:
    singles, errors = [], []
    for frame in counted(frames, "Finding the object"):
        try:
            estimate = track([frame], region, support_z=support_z, refine_poses=False, crop=crop)
            singles.append(_without_mat(estimate.placements[0]))
        except InputError as error:
            errors.append(error)
            labels = np.zeros(frame.depth.shape, np.uint8)
            singles.append(Placement([Observation(frame, labels, frame.T_world_camera)]))
    if len(errors) == len(frames):
        raise errors[0]
    return singles


def _without_mat(single: Placement) -> Placement:
    """A sheet or mat that the object is turned on curls up. Its low, loose patches are support."""
    (seen,), support = single.observations, single.support
    on_object = seen.on_object
    if support is None or not on_object.any():
        return single
    patches = ndimage.label(on_object, np.ones((3, 3)))[0][on_object]
    tops = np.zeros(patches.max() + 1)
    np.maximum.at(tops, patches, support.heights(seen.frame.world_points(on_object)))
    labels = seen.labels.copy()
    labels[on_object] = np.where(tops[patches] < _LOW * tops.max(), Label.SUPPORT, Label.OBJECT)
    return replace(single, observations=[replace(seen, labels=labels)])
