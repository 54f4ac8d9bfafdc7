"""A mesh of what was seen, by TSDF fusion."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import open3d as o3d
from scipy import ndimage
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.fusion.cloud import Cloud
from nbv_planner.fusion.surface import Surface, smoothed
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.perception.estimate import Observation
from nbv_planner.region import Region

_ANCHOR_POINTS = 9
# Lengths in voxels.
_BLOCK = 8
_TRUNCATION = 5.0  # less leaves holes where the surface is seen at a slant
_BAND = 3.0  # only voxels this close to a point are kept
_THIN = 2.5
_FARTHEST_FROM_CLOUD = 0.6
_HALF_THICKNESS = 0.3  # so that the two sides of a leaf stay apart
_SOLID = 0.2  # how far below zero; the TSDF runs from -1 inside to 1 outside


def fuse_surface(
    observations: Sequence[Observation], region: Region, voxel: float, cloud: Cloud
) -> Surface:
    """The TSDF's zero level, held to the cloud.

    A TSDF swells rims by its truncation distance and keeps ghosts that the cloud has dropped, so
    vertices are pulled back to the cloud, and faces far from it are removed.
    """
    vertices, faces = _zero_level(observations, region, voxel, cloud)
    vertices = smoothed(vertices, faces)
    reach = _TRUNCATION * voxel
    tree = KDTree(cloud.points, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(vertices, distance_upper_bound=reach)
    nearest = np.minimum(nearest, len(cloud.points) - 1)
    slack = _FARTHEST_FROM_CLOUD * voxel
    # The nearest point to a swollen surface is the noisiest; the mean around it is not.
    _, around = tree.query(cloud.points, range(1, min(_ANCHOR_POINTS, tree.n) + 1))
    anchors = cloud.points[around].mean(axis=1)[nearest]
    normals = cloud.normals[nearest]
    heights = np.where(distances < reach, np.einsum("ij,ij->i", vertices - anchors, normals), 0)
    swelling = heights - np.clip(heights, -_HALF_THICKNESS * voxel, _HALF_THICKNESS * voxel)
    # Smoothed, the pull takes out the swelling without bringing back the cloud's noise.
    offsets = vertices - smoothed(swelling[:, None] * normals, faces) - anchors
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    vertices = anchors + offsets * slack / np.maximum(lengths, slack)
    surface = Surface.on_cloud(vertices, faces, cloud, nearest)
    return surface.with_faces((distances < reach)[faces].all(axis=1)).without_crumbs()


def _zero_level(
    observations: Sequence[Observation], region: Region, voxel: float, cloud: Cloud
) -> tuple[FloatArray, IntArray]:
    """Fused in unit space, because Open3D's float32 would blur a region far from the origin."""
    size, tensor = voxel / region.diagonal, o3d.core.Tensor.from_numpy
    voxel_points = region.to_unit(cloud.points) / size
    blocks = tensor(_blocks_around(voxel_points))
    grid = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight"),
        (o3d.core.float32,) * 2,
        [o3d.core.SizeVector([1])] * 2,
        size,
        _BLOCK,
        len(blocks),
    )
    for observation in observations:
        frame = observation.frame
        if not observation.on_object.any():
            continue
        depth = _widened(observation, voxel) / np.float32(region.diagonal)
        T_unit_camera, K = frame.T_world_camera.copy(), frame.K.copy()
        T_unit_camera[:3, 3] = region.to_unit(T_unit_camera[:3, 3])
        K[:2, 2] += 0.5  # Open3D rounds pixel positions down
        grid.integrate(
            blocks,
            o3d.t.geometry.Image(tensor(depth)),
            tensor(K),
            tensor(invert_pose(T_unit_camera)),
            depth_scale=1.0,
            depth_max=np.inf,
            trunc_voxel_multiplier=_TRUNCATION,
        )
    thin = _seen_from_behind(cloud, observations, _THIN * voxel)
    _restore_sheets(grid, voxel_points[thin], cloud.normals[thin])
    mesh = grid.extract_triangle_mesh(weight_threshold=0.5)  # one view is enough
    vertices, faces = mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy()
    # Threads number the vertices differently on every run; sorting makes the output repeatable.
    order = np.lexsort(vertices.T)
    faces = np.argsort(order)[faces]
    return region.to_world(vertices[order]), faces[np.lexsort(faces.T)]


def _seen_from_behind(
    cloud: Cloud, observations: Sequence[Observation], within: float
) -> BoolArray:
    """The points that have a measured surface close by on their other side."""
    thin = np.zeros(len(cloud.points), bool)
    offsets = np.einsum("ij,ij->i", cloud.normals, cloud.points)
    for frame in (seen.frame for seen in observations):
        eye = frame.T_world_camera[:3, 3]
        away = np.flatnonzero((cloud.normals @ eye < offsets) & ~thin)
        local = transform_points(invert_pose(frame.T_world_camera), cloud.points[away])
        columns, rows = np.rint(local @ frame.K[:2].T / np.maximum(local[:, 2:], 1e-9)).T
        at = np.ravel_multi_index(
            (rows.astype(int), columns.astype(int)), frame.depth.shape, "clip"
        )
        thin[away] = np.abs(frame.depth.ravel()[at] - local[:, 2]) < within
    return thin


def _restore_sheets(grid: Any, voxel_points: FloatArray, normals: FloatArray) -> None:
    """The two sides of a leaf cancel in a TSDF. Mark as solid the points with nothing behind."""
    active = grid.hashmap().active_buf_indices().numpy()
    blocks = grid.hashmap().key_tensor().numpy()[active]
    origin = blocks.min(axis=0)
    slots = np.zeros(blocks.max(axis=0) - origin + 1, np.intp)
    slots[tuple((blocks - origin).T)] = active
    tsdf = grid.attribute("tsdf").numpy()  # a view, indexed by slot, z, y, x

    def index(points: FloatArray) -> tuple[Any, ...]:
        block, inner = np.divmod(np.rint(points).astype(np.intp), _BLOCK)
        return slots[tuple((block - origin).T)], *inner.T[::-1], 0

    behind = np.min([tsdf[index(voxel_points - step * normals)] for step in (1, 2)], axis=0)
    hollow = behind > -_SOLID
    for step in (-0.5, 0, 0.5, 1):  # a sheet one voxel thick would have pinholes
        sheets = index(voxel_points[hollow] - step * normals[hollow])
        tsdf[sheets] = np.minimum(tsdf[sheets], -_SOLID)


def _blocks_around(voxel_points: FloatArray) -> IntArray:
    """The blocks within the band round any point."""
    origin = np.floor((voxel_points.min(axis=0) - _BAND) / _BLOCK).astype(np.int32)
    local = voxel_points / _BLOCK - origin
    margin = _BAND / _BLOCK
    touched = np.zeros((local.max(axis=0) + margin + 2).astype(int), bool)
    for corner in product((-margin, margin), repeat=3):
        touched[tuple((local + corner).astype(np.intp).T)] = True
    return np.ascontiguousarray(np.argwhere(touched) + origin, np.int32)


def _widened(observation: Observation, voxel: float) -> FloatArray:
    """The object's depth, 0 elsewhere, grown by half a voxel so that stems cannot fall between."""
    frame, on_object = observation.frame, observation.on_object
    depth = np.where(on_object, frame.depth, np.float32(np.inf))
    pixels = max(1, round(0.5 * voxel * frame.K[0, 0] / np.median(frame.depth[on_object])))
    depth = np.where(on_object, depth, ndimage.minimum_filter(depth, 2 * pixels + 1))
    return np.nan_to_num(depth, posinf=0)
