"""Finding what the object stands on: a floor, a table or the top of a pedestal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbv_planner.arrays import FloatArray
from nbv_planner.perception.surfels import Surfels
from nbv_planner.region import Region

# Lengths are shares of the region's diagonal.
_CLEARANCE = 0.004  # above the plane and its noise, where the object begins
_POSE_ERROR = 0.045  # how far a frame's support may be from the known height
_BEYOND_ANY_OBJECT = 0.72
_FACING_UP = 0.85
_MAX_TILT = 0.1
_FEWEST_POINTS = 25
_MAX_LEVELS = 4


class Level(NamedTuple):
    """A nearly horizontal plane in the region's unit space: z = a x + b y + c."""

    coefficients: FloatArray
    spread: float  # σ of its points about it
    points: FloatArray

    @property
    def z(self) -> float:
        return float(self.coefficients[2])

    @property
    def cut(self) -> FloatArray:
        """(4,) whose product with (x, y, z, 1) is above zero for points clear of the plane."""
        a, b, c = self.coefficients
        return np.array([-a, -b, 1.0, -c - _CLEARANCE - 3 * self.spread])

    def under(self, region: Region) -> Region:
        """The region that this level was found in, standing on it."""
        return replace(region, support_z=region.center[2] + self.z * region.diagonal)

    def above(self, unit_points: FloatArray) -> FloatArray:
        return unit_points @ self.cut[:3] + self.cut[3]


def find_support(surfels: Surfels, region: Region, object_radius: float = 0.0) -> Level | None:
    """The support among world surfels, or None if the object seems to float.

    Whatever lies wholly within `object_radius` diagonals of the centre is taken to be the object.
    """
    points = region.to_unit(surfels.points)
    nearby = np.einsum("ij,ij->i", points, points) < 1.2**2
    points, facing_up = points[nearby], surfels.normals[nearby, 2] > _FACING_UP
    if region.support_z is not None:
        z = (region.support_z - region.center[2]) / region.diagonal
        return _near_known_height(points, points[facing_up], z)
    levels = _levels(points[facing_up & (points[:, 2] < 2 * _POSE_ERROR)])
    ground = next((level for level in reversed(levels) if _is_wide(level)), None)
    if ground is not None:
        points = points[ground.above(points) > 0]
        levels = [level for level in levels if level.z > ground.z + _POSE_ERROR]
    points = points[np.hypot(points[:, 0], points[:, 1]) < 0.55]
    for level in levels:
        if _is_stand(level, points, object_radius, ground):
            return level
    return ground


def _near_known_height(points: FloatArray, facing_up: FloatArray, z: float) -> Level:
    """The plane as this frame saw it, pose error included; failing that, as it is known."""
    levels = _levels(facing_up[np.abs(facing_up[:, 2] - z) < 2 * _POSE_ERROR])
    for level in levels:
        trusted = _is_wide(level) or _surrounds_a_foot(level, points)
        if abs(level.z - z) < (_POSE_ERROR if trusted else _CLEARANCE):
            return level
    return Level(np.array([0.0, 0.0, z]), 0.0, points[:0])


def _surrounds_a_foot(level: Level, points: FloatArray) -> bool:
    """False for the top of a slab or the inside of a plate, either of which may hide its stand."""
    height = level.above(points)
    foot = points[(height > 0.005) & (height < 0.06)]
    if len(foot) < 5:
        return False
    level_radius, foot_radius = (np.quantile(np.hypot(*p.T[:2]), 0.9) for p in (level.points, foot))
    return bool(level_radius > 0.9 * foot_radius)


def _levels(points: FloatArray) -> list[Level]:
    """The fullest few planes among upward-facing points, lowest first."""
    levels = []
    for _ in range(_MAX_LEVELS):
        if len(points) < _FEWEST_POINTS:
            break
        heights = np.sort(points[:, 2])
        counts = np.searchsorted(heights, heights + 0.02) - np.arange(len(heights))
        level = _fit_level(points, heights[counts.argmax() + counts.max() // 2])
        tilt = np.hypot(*level.coefficients[:2])
        if len(level.points) >= _FEWEST_POINTS and tilt < _MAX_TILT:
            levels.append(level)
        off_plane = np.abs(level.above(points) + _CLEARANCE + 3 * level.spread)
        points = points[off_plane > 2 * _CLEARANCE + 3 * level.spread]
    return sorted(levels, key=lambda level: level.z)


def _fit_level(points: FloatArray, z: float) -> Level:
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    coefficients, tolerance = np.array([0.0, 0.0, z]), 0.015
    misses = np.abs(points[:, 2] - z)
    for _ in range(4):
        inliers = misses <= tolerance
        rows = design[inliers]
        stay_level = np.diag([1e-4, 1e-4, 0]) * len(rows)  # a small patch says little of its tilt
        coefficients = np.linalg.solve(rows.T @ rows + stay_level, rows.T @ points[inliers, 2])
        misses = np.abs(design @ coefficients - points[:, 2])
        spread = 1.48 * float(np.median(misses[inliers]))
        tolerance = max(3 * spread, 0.002)
    return Level(coefficients, spread, points[misses <= tolerance])


def _is_wide(level: Level) -> bool:
    beyond = np.count_nonzero(np.linalg.norm(level.points, axis=1) > _BEYOND_ANY_OBJECT)
    return bool(beyond >= max(_FEWEST_POINTS, 0.03 * len(level.points)))


def _is_stand(level: Level, points: FloatArray, object_radius: float, ground: Level | None) -> bool:
    """Whether this is a pedestal or small table, and not a seat, a saucer or the soil in a pot.

    The cameras aim at the middle of the object, so a stand's top is about as far below the centre
    as the object's top is above it, and the stand goes on down.
    """
    height = level.above(points)
    upper, lower = points[height > 0.005], points[height < -0.03]
    if len(upper) < _FEWEST_POINTS:
        return False
    if np.linalg.norm(np.vstack([lower, level.points]), axis=1).max() < object_radius:
        return False
    top = np.quantile(upper[:, 2], 0.998)
    axis = (upper[:, :2].min(axis=0) + upper[:, :2].max(axis=0)) / 2
    level_radius, upper_radius = (
        np.quantile(np.linalg.norm(part[:, :2] - axis, axis=1), 0.99)
        for part in (level.points, upper)
    )
    wider = bool(level_radius > 1.4 * upper_radius)
    if len(lower) < _FEWEST_POINTS:  # seen from above only, or a bare board
        return wider and (ground is None or level.z - ground.z > top - level.z)
    centred = abs(top + level.z) < 0.35 * (top - level.z) + 0.02
    goes_on_down = lower[:, 2].min() < min(level.z, -top) - 0.15 * (top - level.z) - 0.03
    return bool(centred and goes_on_down and (wider or _is_solid(lower, level)))


def _is_solid(lower: FloatArray, level: Level) -> bool:
    """Whether walls, and not legs, go down from the level. One view shows a third of them."""
    deep = lower[lower[:, 2] < np.median(lower[:, 2])]
    x, y = (deep[:, :2] - level.points[:, :2].mean(axis=0) / 2).T
    sectors, _ = np.histogram(np.arctan2(y, x), 36, (-np.pi, np.pi))
    filled = np.tile(sectors > 0, 2)
    return bool(np.convolve(filled, np.ones(8), "valid").max() == 8)
