"""What each candidate view would see of the probes, by depth buffers rendered from it."""

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.geometry import unit_vectors
from nbv_planner.planning.belief import GRID, SIDES, VOXEL, voxel_centers
from nbv_planner.planning.evidence.probes import GUESS, INTERIOR, MEASURED, RIM, Probes

BUFFER = GRID * 17 // 12  # pixels a side; at most 255
PIXEL = 0.95 * VOXEL  # at the region's centre; a 2×2 splat then leaves no gaps
NORMAL_LIFT = 1.2 * VOXEL  # keeps a slanted sheet from hiding its own probes
FAR = np.float32(1e9)
GRID_DEPTH = 2 * GRID  # voxels; a longer gap means that nothing is behind

# Sums over a cell's probes, for one view.
(
    IN_SIGHT,  # frontier that is the first thing on its ray
    FACING,  # the same, by how squarely it faces the camera
    RIM_IN_SIGHT,
    BACKED_NEAR,  # in sight, with measured surface close behind
    BACKED_FAR,
    VEILED,  # frontier behind other hidden space
    GRAZED,  # frontier just behind measured surface
    GUESS_IN_SIGHT,
    GUESS_FACING,
    GUESS_BEHIND_GUESS,
    INSIDE,  # interior that nothing measured blocks
    INSIDE_SHALLOW,
    INSIDE_BACKED,
    REAR,  # the back of measured surface
    REAR_SHALLOW,
    MISSED_ONCE,  # frontier in sight where a frame has already read nothing
    MISSED_TWICE,
    SQUARELY,  # frontier in sight that is not too steep for a stereo camera
    RIM_SQUARELY,
    EDGE,  # measured surface where it ends, which finds gaps that are too thin for hidden space
    EDGE_NEW_ANGLE,  # the same, where no frame saw it from near this side
    OTHER_SIDE,  # measured surface that was seen only from behind, as a thin wall is
) = range(22)
SIGHT_FEATURES = 15  # the first sums, which visibility-net reads
SIGHT_EXTRAS = 7  # Bayesian PC-NBV also reads the rest
NEW_ANGLE, SAME_SIDE = np.cos(np.radians([45.0, 95.0]))
SQUARE_ENOUGH = 0.35  # cosine between a normal and the line of sight


def sightlines(
    probes: Probes,
    cell_of_probe: IntArray,
    cell_count: int,
    unit_poses: FloatArray,
    field_of_view: tuple[float, float],
    unit_range: tuple[float, float],
) -> FloatArray:
    """(views, cells, sums), in voxel faces. `unit_range` is the nearest and farthest reading."""
    lift = np.where(probes.kinds == MEASURED, 0, NORMAL_LIFT).astype(np.float32)[:, None]
    lifted = voxel_centers(probes.voxels) + lift * probes.normals
    blockers = [probes.solid, probes.frontier, probes.guessed]
    sums = np.zeros((len(unit_poses), cell_count, SIGHT_FEATURES + SIGHT_EXTRAS), np.float32)
    nearness = unit_vectors(unit_poses[:, :3, 3]) @ SIDES.T
    near_sides = (nearness[:, None] > [[NEW_ANGLE], [SAME_SIDE]]) @ (1 << np.arange(len(SIDES)))
    _sum_sightlines(
        np.ascontiguousarray(voxel_centers(np.concatenate(blockers)).T),
        np.cumsum([0, *map(len, blockers)]),
        np.ascontiguousarray(lifted.T),
        probes.normals,
        probes.kinds,
        probes.weights,
        probes.misses,
        probes.seen_from,
        probes.on_edge,
        near_sides,
        cell_of_probe,
        unit_poses.astype(np.float32),
        np.array(field_of_view, np.float32),
        np.array(unit_range, np.float32) / np.float32(VOXEL),
        sums,
    )
    return sums


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _project(
    points: FloatArray, pose: FloatArray, field: FloatArray, pixels: IntArray, depths: FloatArray
) -> None:
    """Buffer index and depth in voxels of (3, M) points; index 0 takes those out of view."""
    rx, dx, ax, ex = pose[0, 0], pose[0, 1], pose[0, 2], pose[0, 3]
    ry, dy, ay, ey = pose[1, 0], pose[1, 1], pose[1, 2], pose[1, 3]
    rz, dz, az, ez = pose[2, 0], pose[2, 1], pose[2, 2], pose[2, 3]
    x0, y0 = -(rx * ex + ry * ey + rz * ez), -(dx * ex + dy * ey + dz * ez)
    z0 = -(ax * ex + ay * ey + az * ez)
    distance = max(z0, np.float32(0.6))
    focal = np.float32(distance / PIXEL)
    u0 = np.float32(BUFFER / 2 - x0 / distance * focal)
    v0 = np.float32(BUFFER / 2 - y0 / distance * focal)
    wide, high = field[0], field[1]
    xs, ys, zs = points[0], points[1], points[2]
    for n in range(len(xs)):
        z = ax * xs[n] + ay * ys[n] + az * zs[n] + z0
        across = (rx * xs[n] + ry * ys[n] + rz * zs[n] + x0) / z
        below = (dx * xs[n] + dy * ys[n] + dz * zs[n] + y0) / z
        u, v = across * focal + u0, below * focal + v0
        seen = (z > 0) & (abs(across) < wide) & (abs(below) < high)
        seen &= (u >= 2) & (u < BUFFER - 2) & (v >= 2) & (v < BUFFER - 2)
        # Doubled, the index says which corner of its pixel the point is nearest.
        doubled = np.int32(v + v) * np.int32(2 * 256) + np.int32(u + u)
        pixels[n] = doubled if seen else 0
        depths[n] = z * np.float32(1 / VOXEL)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sum_sightlines(
    blockers: FloatArray,
    layer_starts: IntArray,
    points: FloatArray,
    normals: FloatArray,
    kinds: IntArray,
    weights: FloatArray,
    misses: ByteArray,
    seen_from: IntArray,
    on_edge: BoolArray,
    near_sides: IntArray,
    cells: IntArray,
    poses: FloatArray,
    field: FloatArray,
    depth_range: FloatArray,
    sums: FloatArray,
) -> None:
    most = max(blockers.shape[1], points.shape[1])
    pixels, depths = np.empty(most, np.int32), np.empty(most, np.float32)
    corners = np.empty((3, BUFFER * BUFFER), np.float32)
    for view in range(len(poses)):
        pose, out = poses[view], sums[view]
        _project(blockers, pose, field, pixels, depths)
        corners[:] = FAR
        for layer in range(3):
            for n in range(layer_starts[layer], layer_starts[layer + 1]):
                at = ((pixels[n] >> 9) + 1 >> 1) * BUFFER + ((pixels[n] & 511) + 1 >> 1)
                corners[layer, at] = min(corners[layer, at], depths[n])
        _project(points, pose, field, pixels, depths)
        for n in range(points.shape[1]):
            if pixels[n] == 0 or not depth_range[0] < depths[n] < depth_range[1]:
                continue
            at = (pixels[n] >> 10) * BUFFER + ((pixels[n] & 511) >> 1)
            gap = _nearest(corners, 0, at) - depths[n]  # to measured surface behind the probe
            if gap < -2.5:
                continue
            veil = depths[n] - _nearest(corners, 1, at)  # hidden space before the probe
            kind, weight, cell = kinds[n], weights[n], cells[n]
            facing = -(
                normals[n, 0] * pose[0, 2] + normals[n, 1] * pose[1, 2] + normals[n, 2] * pose[2, 2]
            )
            if kind == MEASURED:
                if facing < 0.1 and veil > 1:
                    out[cell, REAR] += weight
                    out[cell, REAR_SHALLOW] += weight * 4 / (4 + veil)
                if on_edge[n] and facing > -0.3:
                    out[cell, EDGE] += weight
                    out[cell, EDGE_NEW_ANGLE] += weight * (seen_from[n] & near_sides[view, 0] == 0)
                if facing < SQUARE_ENOUGH and seen_from[n] & near_sides[view, 1] == 0:
                    out[cell, OTHER_SIDE] += weight
            elif gap < -0.5:
                out[cell, GRAZED] += weight * (kind <= RIM)
            elif kind == GUESS:
                if depths[n] - _nearest(corners, 2, at) < 1.5:
                    out[cell, GUESS_IN_SIGHT] += weight
                    out[cell, GUESS_FACING] += weight * max(facing, 0)
                else:
                    out[cell, GUESS_BEHIND_GUESS] += weight
            elif kind == INTERIOR:
                out[cell, INSIDE] += weight
                out[cell, INSIDE_SHALLOW] += weight * 4 / (4 + max(veil, 0))
                out[cell, INSIDE_BACKED] += weight * (gap < GRID_DEPTH)
            elif veil < 1:
                out[cell, IN_SIGHT] += weight
                out[cell, FACING] += weight * max(facing, 0)
                out[cell, RIM_IN_SIGHT] += weight * (kind == RIM)
                out[cell, BACKED_NEAR] += weight * (gap < 6)
                out[cell, BACKED_FAR] += weight * (6 <= gap < GRID_DEPTH)
                out[cell, MISSED_ONCE] += weight * (misses[n] >= 1)
                out[cell, MISSED_TWICE] += weight * (misses[n] >= 2)
                out[cell, SQUARELY] += weight * (facing > SQUARE_ENOUGH)
                out[cell, RIM_SQUARELY] += weight * (facing > SQUARE_ENOUGH) * (kind == RIM)
            else:
                out[cell, VEILED] += weight * 8 / (8 + veil)


@numba.njit(inline="always")
def _nearest(corners: FloatArray, layer: int, at: int) -> float:
    """The nearest depth splatted on any of a pixel's four corners."""
    above = min(corners[layer, at], corners[layer, at + 1])
    return min(above, corners[layer, at + BUFFER], corners[layer, at + BUFFER + 1])
