"""Frames in, model out: locate, clean, register, fuse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbv_planner.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.fusion.cloud import Cloud, fuse_cloud
from nbv_planner.fusion.surface import Surface
from nbv_planner.fusion.tsdf import fuse_surface
from nbv_planner.perception.checks import describe_miss
from nbv_planner.perception.cleaning import Observation, observe, with_seen_support
from nbv_planner.perception.locating import check_region, locate
from nbv_planner.perception.registration import Patch, register
from nbv_planner.region import Region

VOXELS_ACROSS = 256
_CLOUD_SPACING = 0.8  # voxels


@dataclass(frozen=True, eq=False)
class Model:
    region: Region
    observations: list[Observation]  # cleaned, at their refined poses
    cloud: Cloud
    surface: Surface
    voxel: float

    @property
    def poses(self) -> list[FloatArray]:
        """The refined T_world_camera of each frame."""
        return [observation.frame.T_world_camera for observation in self.observations]


def reconstruct(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
) -> Model:
    """The model of the object in `region`, or else of whatever the cameras aim at."""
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
    observations = [observe(image, found) for image in images]
    voxel = max(found.diagonal / VOXELS_ACROSS, _pixel_size(images, found))
    cloud = fuse_cloud(observations, found, _CLOUD_SPACING * voxel)
    if len(cloud.points) == 0:
        raise InputError(describe_miss(images, found))
    surface = fuse_surface(observations, found, voxel, cloud)
    if len(surface.faces) == 0:
        raise InputError(f"only {len(cloud.points)} points land in the region: too few for a mesh")
    return Model(found, observations, cloud, surface, voxel)


def _registered(images: Sequence[DepthFrame], region: Region) -> list[DepthFrame] | None:
    """The frames at better poses, or None if there are none."""
    poses = register([Patch.of(observe(image, region), region) for image in images], region)
    pairs = list(zip(images, poses, strict=True))
    if all(np.array_equal(image.T_world_camera, pose) for image, pose in pairs):
        return None
    return [replace(image, T_world_camera=pose) for image, pose in pairs]


def _pixel_size(images: Sequence[DepthFrame], region: Region) -> float:
    """How wide a pixel is at the region; finer voxels would only add holes."""
    sizes = [np.linalg.norm(f.T_world_camera[:3, 3] - region.center) / f.K[0, 0] for f in images]
    return min(float(np.median(sizes)), region.diagonal / 16)
