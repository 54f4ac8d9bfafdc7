"""Which voxels are inside the object. Lengths are in voxels.

The winding number of a point is the share of all directions in which it sees the back of the
surface. It is one inside and zero outside, and its half level spans any hole like a soap film.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import fft, ndimage, special

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.fusion.cells import Cells
from nbv_planner.fusion.free_space import times_seen_through
from nbv_planner.fusion.grid import Grid
from nbv_planner.perception.estimate import Observation, Plane
from nbv_planner.views import even_directions

OUTSIDE = -0.5
_COARSE = 4  # voxels to one of the grid on which distant surface is summed
# Variances: a quadratic spline's is 1/4, linear interpolation's 1/6.
_FINE_BLUR = 0.2
_COARSE_BLUR = _COARSE**2 * (1 + 1 / 4 + 1 / 6) - 1 / 4
_SHEET_RADIUS, _SHEET_HALF_THICKNESS = 1.9, 0.95
_DEPTHS_PROBED = (1.0, 2.5, 4.0)
_FAINT = 0.3  # of the usual weight of readings to a unit of area
_FRAYED = (3.0, 6.0)  # how far from such a reading the solid is looked for
_FIRM = 0.3  # of the field, which is a half deep inside a closed surface
_HIGHEST_FOOT = 7.0  # an object whose readings end this near its support is taken down to it
_FOOT_LAYER = 1.5


class Solid(NamedTuple):
    field: FloatArray  # above zero inside
    thin: BoolArray  # for each cell, whether it is on a sheet with no inside of its own


def solid_of(
    cells: Cells, grid: Grid, observations: Sequence[Observation], support: Plane | None
) -> Solid:
    """Inside the readings, above the support, and not where a camera saw through."""
    at, normals = cells.at, cells.normals
    fit = cells.fit(at, normals, 1.5)
    dipoles = normals / np.maximum(fit.crowding, 0.1)[:, None]
    sources = np.column_stack([at, dipoles])
    if support is not None:
        support = Plane(support.normal, -float(support.heights(grid.origin)) / grid.voxel)
        sources = np.vstack([sources, *_foot(sources, support)])
    field = _winding_number(sources.astype(np.float32), grid.shape)
    field -= 0.5

    doubtful = np.flatnonzero((field > 0) & (field < 0.4))
    places = np.column_stack(np.unravel_index(doubtful, grid.shape)).astype(np.float32)
    empty = times_seen_through(places, grid, observations, 2.0) > 0.05 * len(observations)
    field.ravel()[doubtful[empty]] *= -1

    # A reading that hovers just over the solid is a frame's error, not a sheet of its own.
    thin = np.ones(len(at), bool)
    for depth in _DEPTHS_PROBED:
        thin[thin] = ndimage.map_coordinates(field, (at - depth * normals)[thin].T, order=1) < 0.1
    # Nor is a faint one beside the solid: depth cameras fray an object's outline.
    faint = thin & (fit.support < _FAINT * np.median(fit.support))
    thin[faint] = ~_beside_solid(at[faint], field)
    centres = np.clip(at - 0.3 * normals, 2, np.array(grid.shape, np.float32) - 4)
    _add_sheets(np.column_stack([centres, normals])[thin], field)
    if support is not None:
        x, y, z = (
            (np.arange(size) * slope).astype(np.float32)
            for size, slope in zip(grid.shape, support.normal, strict=True)
        )
        for layer, height in zip(field, x - np.float32(support.offset), strict=True):
            np.minimum(layer, 0.5 * (height + y[:, None] + z), out=layer)
    for axis in range(3):
        np.moveaxis(field, axis, 0)[[0, -1]] = OUTSIDE
    return Solid(field, thin)


def _beside_solid(at: FloatArray, field: FloatArray) -> BoolArray:
    around = np.vstack([reach * even_directions(14) for reach in _FRAYED])
    places = np.moveaxis(at[:, None] + around, 2, 0)
    return (ndimage.map_coordinates(field, places, order=0) > _FIRM).any(axis=1)


def _foot(sources: FloatArray, support: Plane) -> list[FloatArray]:
    """Copies of the lowest walls, down through the support, which hides its last millimetres."""
    heights = support.heights(sources[:, :3])
    lowest = np.quantile(heights, 0.003)
    if lowest > _HIGHEST_FOOT:
        return []
    walls = sources[heights < lowest + _FOOT_LAYER].copy()
    walls[:, 3:] -= np.outer(walls[:, 3:] @ support.normal, support.normal)
    down = np.r_[support.normal, 0, 0, 0]
    return [walls - drop * down for drop in np.arange(_FOOT_LAYER, lowest + 2.5, _FOOT_LAYER)]


def _winding_number(sources: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Near surface is summed on the grid, and distant surface on a coarse one with room round it.

    A Fourier transform repeats its grid, and the copies would bend the film over a large hole.
    """
    spectrum = fft.rfftn(_divergence(sources, shape))
    waves = [fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2])]
    x, y, z = (((2 * np.pi * wave) ** 2).astype(np.float32) for wave in waves)
    across = y[:, None] + z + np.float32(1e-9)
    fine, coarse = np.exp(-across * _FINE_BLUR / 2), np.exp(-across * _COARSE_BLUR / 2)
    for layer, along in zip(spectrum, x, strict=True):
        near = fine * np.exp(-along * _FINE_BLUR / 2) - coarse * np.exp(-along * _COARSE_BLUR / 2)
        layer *= near / (across + along)
    field = fft.irfftn(spectrum, shape, overwrite_x=True)
    del spectrum

    padded = tuple(fft.next_fast_len(2 * (size // _COARSE + 2), real=True) for size in shape)
    steps = np.meshgrid(
        *(fft.fftfreq(n, 1 / n).astype("f4") for n in padded), indexing="ij", sparse=True
    )
    radii = np.maximum(np.sqrt(sum(step**2 for step in steps)), np.float32(1e-3))
    potential = special.erf(radii * np.float32(0.5**0.5)) / (np.float32(4 * np.pi) * radii)
    scale = np.repeat(np.array([_COARSE, _COARSE**2], np.float32), 3)
    far = fft.rfftn(_divergence(sources / scale, padded)) * fft.rfftn(potential)
    far = fft.irfftn(far, padded)[tuple(slice(size // _COARSE + 2) for size in shape)]
    for size in shape:  # each product enlarges the first axis and makes it the last
        shares = 1 - np.abs(np.arange(size) / _COARSE - np.arange(len(far))[:, None])
        far = np.tensordot(far, np.maximum(shares, 0).astype(np.float32), (0, 0))
    field += far
    return field


def _divergence(sources: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    grid = np.zeros(shape, np.float32)
    inside = ((sources[:, :3] >= 0.5) & (sources[:, :3] < np.array(shape) - 1.5)).all(axis=1)
    _spread_dipoles(sources[inside], grid, np.empty((2, 3, 3)))
    return grid


@numba.njit(cache=True, nogil=True)
def _spread_dipoles(sources: FloatArray, grid: FloatArray, spline: FloatArray) -> None:
    """Add the slope, along each source's vector, of a quadratic spline round its position."""
    value, slope = spline[0], spline[1]
    for source in sources:
        for axis in range(3):
            t, size = source[axis] - int(source[axis] + 0.5), source[3 + axis]
            value[axis, 0], value[axis, 2] = (0.5 - t) ** 2 / 2, (0.5 + t) ** 2 / 2
            value[axis, 1] = 0.75 - t * t
            slope[axis, 0], slope[axis, 2] = (0.5 - t) * size, -(0.5 + t) * size
            slope[axis, 1] = 2 * t * size
        x, y, z = int(source[0] - 0.5), int(source[1] - 0.5), int(source[2] - 0.5)
        for i in range(3):
            for j in range(3):
                both = value[0, i] * value[1, j]
                sloped = slope[0, i] * value[1, j] + value[0, i] * slope[1, j]
                for k in range(3):
                    grid[x + i, y + j, z + k] += sloped * value[2, k] + both * slope[2, k]


@numba.njit(cache=True, nogil=True)
def _add_sheets(discs: FloatArray, field: FloatArray) -> None:
    """Make a small disc solid at each position and normal, for the two sides of a leaf cancel."""
    for disc in discs:
        for x in range(int(disc[0]) - 1, int(disc[0]) + 3):
            for y in range(int(disc[1]) - 1, int(disc[1]) + 3):
                for z in range(int(disc[2]) - 1, int(disc[2]) + 3):
                    dx, dy, dz = x - disc[0], y - disc[1], z - disc[2]
                    along = (dx * disc[3] + dy * disc[4] + dz * disc[5]) ** 2
                    across = dx * dx + dy * dy + dz * dz - along
                    outside = np.sqrt(along / _SHEET_HALF_THICKNESS**2 + across / _SHEET_RADIUS**2)
                    field[x, y, z] = max(field[x, y, z], 0.5 * (1 - outside))
