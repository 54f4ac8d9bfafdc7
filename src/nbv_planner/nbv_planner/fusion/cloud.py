"""One even cloud from the object's pixels in every frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.fusion.cells import Cells
from nbv_planner.fusion.free_space import times_seen_through
from nbv_planner.fusion.grid import Grid
from nbv_planner.geometry import transform_points, unit_vectors
from nbv_planner.perception.estimate import Observation, Plane
from nbv_planner.perception.surfels import normals_at

# In voxels.
LONGEST_REACH = 5.0  # how far apart two frames may put one surface
_SHORTEST_REACH = 1.5
_GHOST_MARGIN = 2.5  # how deep inside another frame's free space a false reading lies
_DOUBTFUL_HEIGHT = 8.0
_NORMAL_RADIUS = 2.5  # a wider fit would blur the walls of a groove into each other
_LONELY = 0.3  # cells to a unit of area: one with hardly a neighbour is a stray reading
_STEEP = 0.35  # the cosine between a normal and its ray
_LEAST_WEIGHT = 0.15  # of a reading at a slant, or without a normal


class Cloud(NamedTuple):
    points: FloatArray  # (M, 3)
    normals: FloatArray  # (M, 3) unit, outwards
    colors: ByteArray | None  # (M, 3)
    first_view: IntArray  # (M,) the index of the frame that first saw each point


class Readings(NamedTuple):
    """Every frame's readings as one thin layer of cells."""

    cells: Cells
    spread: FloatArray  # for each cell, in voxels: how widely the readings there were scattered


def fuse_readings(
    observations: dict[int, Observation], supports: Sequence[Plane | None], grid: Grid
) -> Readings:
    """Average the readings, draw them onto one surface, and drop those that others saw through.

    The keys are the frames' indices, by which `supports` gives the plane that each saw.
    """
    scatter = Cells(grid.shape)
    for index, seen in observations.items():
        at, normals, weights = weighted_readings(seen, grid)
        if (support := supports[index]) is not None:
            # Just above the support, a reading may be of a crease in a mat or of a squashed foot.
            heights = support.heights(grid.to_world(at)) / grid.voxel
            weights = weights * np.clip(heights / _DOUBTFUL_HEIGHT, 0.3, 1) ** 2
        scatter.add(at, normals, weights, np.full(len(at), index))
    # Neighbours in memory are then neighbours in space, which makes every search faster.
    order = np.argsort(np.ravel_multi_index(tuple(scatter.at.T.astype(np.intp)), grid.shape))
    at, normals = scatter.at[order], scatter.normals[order]
    spread = np.quantile(scatter.fit(at[::50], normals[::50], LONGEST_REACH).spread, 0.8)
    reach = float(np.clip(5 * spread, _SHORTEST_REACH, LONGEST_REACH))
    fit = scatter.fit(at, normals, reach)
    at = at + np.clip(fit.height, -reach, reach)[:, None] * normals
    against = times_seen_through(at, grid, list(observations.values()), _GHOST_MARGIN)
    kept = (against <= fit.support + 0.6) & (fit.crowding > _LONELY)
    cells, which = Cells(grid.shape), order[kept]
    into = cells.add(at[kept], fit.normals[kept], scatter.weights[which], scatter.first_view[which])
    return Readings(cells, np.bincount(into, fit.spread[kept]) / np.bincount(into))


def weighted_readings(
    seen: Observation, grid: Grid, stride: int = 1
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Positions in voxels, normals and weights, for the object's pixels in every `stride`-th row.

    One frame that faces a surface from the usual distance gives it a weight of one to a voxel.
    """
    frame, pixels = seen.frame, seen.on_object
    pixels[np.arange(len(pixels)) % stride > 0] = False
    points = frame.camera_points(pixels)
    to_camera, places = -unit_vectors(points), np.flatnonzero(pixels)
    radius = _NORMAL_RADIUS * grid.voxel / grid.pixel
    normals = normals_at(frame, places, radius)
    # A narrow fit takes the smear beside an outline for a steep wall, which would dig a trench.
    steep = np.einsum("ij,ij->i", normals, to_camera) < _STEEP
    normals[steep] = normals_at(frame, places[steep], 2 * radius)
    facing = np.einsum("ij,ij->i", normals, to_camera)
    normals[facing == 0] = to_camera[facing == 0]
    nearness = grid.pixel * frame.K[0, 0] / points[:, 2]
    weights = np.maximum(facing, _LEAST_WEIGHT) * (nearness * grid.pixel / grid.voxel) ** 2
    # A pixel covers a strip of a surface that it sees at a slant, so it stands for several points.
    lengths = grid.pixel / (grid.voxel * nearness * np.where(facing, np.maximum(facing, 0.2), 1))
    counts = np.clip(np.rint(lengths / 1.3), 1, 4).astype(np.intp)
    strips = unit_vectors(to_camera - facing[:, None] * normals) * lengths.clip(0, 5)[:, None]
    pixel = np.repeat(np.arange(len(counts)), counts)
    along = (np.cumsum(counts)[pixel] - np.arange(len(pixel)) - 0.5) / counts[pixel] - 0.5
    points = points[pixel] + (grid.voxel * along)[:, None] * strips[pixel]
    at = grid.to_voxels(transform_points(frame.T_world_camera, points))
    return at, normals[pixel] @ frame.T_world_camera[:3, :3].T, (weights / counts)[pixel]


def frame_residuals(
    observations: Sequence[Observation], readings: Readings, grid: Grid
) -> list[float | None]:
    """Metres: the RMS distance of each frame's readings from the fused surface, if it has any."""
    residuals: list[float | None] = []
    for seen in observations:
        heights: FloatArray = np.zeros(0)
        if seen.left_out is None:
            stride = 1 + int(np.count_nonzero(seen.on_object)) // 1500
            at, normals, _ = weighted_readings(seen, grid, stride)
            fit = readings.cells.fit(at, normals, LONGEST_REACH)
            heights = fit.height[fit.support > 0]
        residuals.append(grid.voxel * float(np.sqrt(np.mean(heights**2))) if len(heights) else None)
    return residuals
