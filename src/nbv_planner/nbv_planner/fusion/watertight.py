"""A closed surface through the cloud. Where nothing was seen, it is a guess."""

import numpy as np
import open3d as o3d
from scipy import fft, ndimage
from scipy.spatial import KDTree

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.fusion.cloud import times_seen_through
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface, smoothed

_VOXELS_ACROSS = 192
_BORDER = 16  # voxels; room to cap an opening, and to keep the FFT's copies apart
_BLUR = 0.9
_SHELL_DENSITY = 0.5  # of the usual density of points at the surface


def watertight(model: Model) -> Surface:
    """The half level of the cloud's winding number, joined with a thin shell for leaves and rims.

    It is the level set of a grid whose border is outside, so it is closed whatever was missed.
    """
    cloud = model.cloud
    voxel = max(model.region.diagonal / _VOXELS_ACROSS, model.voxel)
    origin = cloud.points.min(axis=0) - _BORDER * voxel
    at = (cloud.points - origin) / voxel
    shape = tuple(fft.next_fast_len(int(size) + _BORDER + 1) for size in at.max(axis=0))

    inside = _winding_number(at, cloud.normals, shape)
    density = ndimage.gaussian_filter(_splat(at, np.ones(len(at)), shape), 0.5)
    inside_level, usual_density = (
        np.median(ndimage.map_coordinates(grid, at.T, order=1)) for grid in (inside, density)
    )
    spread = np.quantile(inside, 0.999) - np.median(inside)
    # A lone sheet encloses nothing, and its winding number is that of empty space.
    solid = (inside - max(inside_level, np.median(inside) + 0.25 * spread)) / spread
    guessed = np.argwhere(solid > 0)
    seen_empty = times_seen_through(origin + voxel * guessed, model.observations, voxel) > 0
    solid[tuple(guessed[seen_empty].T)] *= -1
    field = np.maximum(solid, 0.2 * (density / usual_density - _SHELL_DENSITY))
    if model.region.support_z is not None:
        field[:, :, : max(0, int((model.region.support_z - origin[2]) / voxel) + 1)] = -0.3
    field = np.pad(field[1:-1, 1:-1, 1:-1], 1, constant_values=-0.3)
    field[np.abs(field) < 1e-4] = 1e-4  # a vertex on a grid point would pinch the surface

    volume = o3d.core.Tensor.from_numpy(np.ascontiguousarray(field.T, np.float32))
    mesh = o3d.t.geometry.TriangleMesh.create_isosurfaces(volume)
    vertices = origin + voxel * mesh.vertex.positions.numpy().astype(float)
    faces = mesh.triangle.indices.numpy()
    nearest = KDTree(cloud.points, balanced_tree=False).query(vertices, eps=1)[1]
    return Surface.on_cloud(smoothed(vertices, faces), faces, cloud, nearest).without_crumbs()


def _winding_number(at: FloatArray, normals: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Up to scale and offset: the field whose gradient best matches the inward normals."""
    waves = np.meshgrid(
        *(2 * np.pi * fft.fftfreq(n) for n in shape[:2]),
        2 * np.pi * fft.rfftfreq(shape[2]),
        indexing="ij",
        sparse=True,
    )
    divergence = sum(
        1j * wave * fft.rfftn(_splat(at, component, shape))
        for wave, component in zip(waves, normals.T, strict=True)
    )
    squared = sum(wave**2 for wave in waves)
    blur = np.exp(-squared * _BLUR**2 / 2)
    return fft.irfftn(divergence * blur / np.maximum(squared, 1e-9), shape)


def _splat(at: FloatArray, values: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Each value shared among the eight grid points around it."""
    base: IntArray = at.astype(np.intp)
    grid = np.zeros(shape, np.float32)
    for corner in np.ndindex(2, 2, 2):
        weights = np.prod(1 - np.abs(at - base - corner), axis=1)
        index = np.ravel_multi_index(tuple((base + corner).T), shape)
        np.add.at(grid.ravel(), index, (weights * values).astype(np.float32))
    return grid
