"""Frames in, model out: locate, clean, register, fuse."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.fusion.cloud import Cloud, fuse_cloud
from nbv_planner.fusion.surface import Surface
from nbv_planner.fusion.tsdf import fuse_surface
from nbv_planner.perception.checks import describe_miss
from nbv_planner.perception.estimate import Estimate, Observation
from nbv_planner.perception.tracker import track
from nbv_planner.region import Region

VOXELS_ACROSS = 256
_CLOUD_SPACING = 0.8  # voxels


@dataclass(frozen=True, eq=False)
class Model:
    estimate: Estimate
    cloud: Cloud
    surface: Surface
    voxel: float

    @property
    def region(self) -> Region:
        return self.estimate.region

    @property
    def observations(self) -> list[Observation]:
        """The frames that the model is made of."""
        return self.estimate.placed

    @property
    def poses(self) -> list[FloatArray]:
        """The refined T_world_camera of each frame."""
        return [observation.frame.T_world_camera for observation in self.estimate.observations]


def reconstruct(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
) -> Model:
    """The model of the object in `region`, or else of whatever the cameras aim at."""
    return fuse(track(frames, region, support_z=support_z, refine_poses=refine_poses))


def fuse(estimate: Estimate) -> Model:
    """The cloud and the mesh of the pixels that the estimate calls the object."""
    observations, found = estimate.placed, estimate.region
    images = [observation.frame for observation in observations]
    voxel = max(found.diagonal / VOXELS_ACROSS, _pixel_size(images, found))
    cloud = fuse_cloud(observations, found, _CLOUD_SPACING * voxel)
    if len(cloud.points) == 0:
        raise InputError(describe_miss(images, found))
    surface = fuse_surface(observations, found, voxel, cloud)
    if len(surface.faces) == 0:
        raise InputError(f"only {len(cloud.points)} points land in the region: too few for a mesh")
    return Model(estimate, cloud, surface, voxel)


def _pixel_size(images: Sequence[DepthFrame], region: Region) -> float:
    """How wide a pixel is at the region; finer voxels would only add holes."""
    sizes = [np.linalg.norm(f.T_world_camera[:3, 3] - region.center) / f.K[0, 0] for f in images]
    return min(float(np.median(sizes)), region.diagonal / 16)
