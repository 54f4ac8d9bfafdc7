"""A mesh of what was seen, by TSDF fusion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import open3d as o3d
from scipy import ndimage
from scipy.spatial import KDTree

from nbv_planner.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.fusion.cloud import Cloud
from nbv_planner.geometry import invert_pose
from nbv_planner.perception.cleaning import Observation
from nbv_planner.region import Region

# Lengths in voxels.
_TRUNCATION = 3.0
_FARTHEST_FROM_CLOUD = 0.6


class Surface(NamedTuple):
    vertices: FloatArray  # (V, 3)
    faces: IntArray  # (F, 3), anticlockwise from outside
    colors: ByteArray | None  # (V, 3)
    first_view: IntArray  # (V,) the index of the frame that first saw each vertex

    def with_faces(self, kept: BoolArray) -> "Surface":
        """Only those faces, and the vertices that they use."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces[kept]] = True
        colors = None if self.colors is None else self.colors[used]
        faces = (np.cumsum(used) - 1)[self.faces[kept]]
        return Surface(self.vertices[used], faces, colors, self.first_view[used])


def painted(vertices: FloatArray, faces: IntArray, cloud: Cloud, nearest: IntArray) -> Surface:
    """A surface whose vertices take colour and first view from those points of the cloud."""
    colors = None if cloud.colors is None else cloud.colors[nearest]
    return Surface(vertices, faces, colors, cloud.first_view[nearest])


def fuse_surface(
    observations: Sequence[Observation], region: Region, voxel: float, cloud: Cloud
) -> Surface:
    """The TSDF's zero level, held to the cloud.

    A TSDF swells leaves and rims by its truncation distance and keeps ghosts that the cloud has
    dropped, so vertices are pulled back to the cloud, and faces far from it are removed.
    """
    vertices, faces = _zero_level(observations, region, voxel)
    reach = _TRUNCATION * voxel
    tree = KDTree(cloud.points, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(vertices, distance_upper_bound=reach)
    nearest = np.minimum(nearest, len(cloud.points) - 1)
    slack = _FARTHEST_FROM_CLOUD * voxel
    anchors = cloud.points[nearest]
    vertices = anchors + (vertices - anchors) * (slack / np.maximum(distances, slack))[:, None]
    return painted(vertices, faces, cloud, nearest).with_faces(
        (distances < reach)[faces].all(axis=1)
    )


def _zero_level(
    observations: Sequence[Observation], region: Region, voxel: float
) -> tuple[FloatArray, IntArray]:
    """Fused in unit space, because Open3D's float32 would blur a region far from the origin."""
    integration = o3d.pipelines.integration
    size = voxel / region.diagonal
    volume = integration.ScalableTSDFVolume(
        size, _TRUNCATION * size, integration.TSDFVolumeColorType.NoColor, depth_sampling_stride=3
    )
    for observation in observations:
        frame = observation.frame
        if not observation.on_object.any():
            continue
        image = o3d.geometry.RGBDImage()
        image.depth = o3d.geometry.Image(_widened(observation, voxel) / np.float32(region.diagonal))
        T_unit_camera = frame.T_world_camera.copy()
        T_unit_camera[:3, 3] = region.to_unit(T_unit_camera[:3, 3])
        camera = o3d.camera.PinholeCameraIntrinsic(*frame.depth.shape[::-1], frame.K)
        volume.integrate(image, camera, invert_pose(T_unit_camera))
    mesh = volume.extract_triangle_mesh()
    return region.to_world(np.asarray(mesh.vertices)), np.array(mesh.triangles)


def _widened(observation: Observation, voxel: float) -> FloatArray:
    """The object's depth, 0 elsewhere, grown by half a voxel so that stems cannot fall between."""
    frame, on_object = observation
    depth = np.where(on_object, frame.depth, np.float32(np.inf))
    pixels = max(1, round(0.5 * voxel * frame.K[0, 0] / np.median(frame.depth[on_object])))
    depth = np.where(on_object, depth, ndimage.minimum_filter(depth, 2 * pixels + 1))
    return np.nan_to_num(depth, posinf=0)
