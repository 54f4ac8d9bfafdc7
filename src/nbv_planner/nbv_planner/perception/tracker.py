"""Frames in, estimate out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.perception.cleaning import observe, with_seen_support
from nbv_planner.perception.estimate import Estimate, Label, Observation, Placement, Plane
from nbv_planner.perception.locating import check_region, locate
from nbv_planner.perception.registration import Patch, register
from nbv_planner.region import Region


def track(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
    crop: bool = True,
) -> Estimate:
    """The estimate of one placement. Without `crop`, the region only says where to look."""
    region = region if crop else None
    reported = [frame.T_world_camera for frame in frames]
    if not frames:
        raise InputError("there are no frames to fuse")
    images = [frame.as_depth() for frame in frames]
    if region is not None:
        region = region if support_z is None else replace(region, support_z=support_z)
        check_region(images, region)
    found = region or locate(images, support_z)
    if refine_poses and (refined := _registered(images, found)):
        images = refined
        found = region or locate(images, support_z)
    found = with_seen_support(images, found)
    cleaned = [observe(image, found) for image in images]
    observations = [
        Observation(frame, on_object * np.uint8(Label.OBJECT), pose)
        for (frame, on_object), pose in zip(cleaned, reported, strict=True)
    ]
    support = None if found.support_z is None else Plane(np.array([0, 0, 1.0]), found.support_z)
    return Estimate([Placement(observations, support)], found)


def _registered(images: Sequence[DepthFrame], region: Region) -> list[DepthFrame] | None:
    """The frames at better poses, or None if there are none."""
    poses = register([Patch.of(observe(image, region), region) for image in images], region)
    pairs = list(zip(images, poses, strict=True))
    if all(np.array_equal(image.T_world_camera, pose) for image, pose in pairs):
        return None
    return [replace(image, T_world_camera=pose) for image, pose in pairs]
