"""Finding what the object stands on: a floor, a table or the top of a pedestal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.perception.column import column_top
from nbv_planner.perception.surfels import Surfels
from nbv_planner.region import Region

# Lengths are shares of the region's diagonal.
_CLEARANCE = 0.004  # above the plane and its noise, where the object begins
_POSE_ERROR = 0.045  # how far a frame's support may be from the known height
_CAP_ERROR = 0.025  # the same, where an object's own foot could be mistaken for it
_BEYOND_ANY_OBJECT = 0.72
_AIM_ERROR = 0.1  # twice how far the cameras may aim above or below the middle
_LEAST_SLACK = 0.02
_BELOW_ANY_OBJECT = 0.6
_FACING_UP = 0.85
_MAX_TILT = 0.1
_FEWEST_POINTS = 25
_MAX_LEVELS = 4


class Level(NamedTuple):
    """A nearly horizontal plane in the region's unit space: z = a x + b y + c."""

    coefficients: FloatArray
    spread: float  # σ of its points about it
    points: FloatArray

    @classmethod
    def at(cls, z: float) -> "Level":
        return cls(np.array([0.0, 0.0, z]), 0.0, np.empty((0, 3)))

    @property
    def z(self) -> float:
        return float(self.coefficients[2])

    @property
    def margin(self) -> float:
        return _CLEARANCE + 3 * self.spread

    @property
    def cut(self) -> FloatArray:
        """(4,) whose product with (x, y, z, 1) is above zero for points clear of the plane."""
        a, b, c = self.coefficients
        return np.array([-a, -b, 1.0, -c - self.margin])

    def cut_seen_from(self, eye: FloatArray) -> FloatArray:
        """From below, the plane is no support's top but an underside that overhangs it."""
        return self.cut + np.array([0, 0, 0, 2 * self.margin * (self.above(eye) < -_POSE_ERROR)])

    def under(self, region: Region) -> Region:
        """The region that this level was found in, standing on it."""
        return replace(region, support_z=region.center[2] + self.z * region.diagonal)

    def distance(self, unit_points: FloatArray) -> FloatArray:
        return np.abs(unit_points[:, 2] - unit_points[:, :2] @ self.coefficients[:2] - self.z)

    def above(self, unit_points: FloatArray) -> FloatArray:
        return unit_points @ self.cut[:3] + self.cut[3]


def find_support(surfels: Surfels, region: Region, object_radius: float = 0.0) -> Level | None:
    """The support among world surfels, or None if the object seems to float.

    Whatever lies wholly within `object_radius` diagonals of the centre is taken to be the object.
    """
    points = region.to_unit(surfels.points)
    nearby = np.einsum("ij,ij->i", points, points) < 1.2**2
    facing_up = surfels.normals[:, 2] > _FACING_UP
    far_below = np.count_nonzero(facing_up & ~nearby & (points[:, 2] < -1)) >= _FEWEST_POINTS
    scene, facing_up = Surfels(points, surfels.normals).where(nearby), facing_up[nearby]
    points = scene.points
    if region.support_z is not None:
        z = (region.support_z - region.center[2]) / region.diagonal
        return _near_known_height(points, points[facing_up], z)
    levels = _levels(points[facing_up & (points[:, 2] < 2 * _POSE_ERROR)], points)
    ground = next((level for level in reversed(levels) if _is_wide(level)), None)
    if ground is not None:
        scene = scene.where(ground.above(points) > 0)
        levels = [level for level in levels if level.z > ground.z + _POSE_ERROR]
    scene = scene.where(np.hypot(scene.points[:, 0], scene.points[:, 1]) < 0.55)
    if len(scene.points) < _FEWEST_POINTS:
        return ground
    ground_z = ground.z if ground else -np.inf if far_below else None
    top = float(np.quantile(scene.points[:, 2], 0.998))
    stand = next((x for x in levels if _is_stand(x, scene.points, object_radius, ground_z)), None)
    column = _top_of_column(scene, top, object_radius, ground_z)
    if stand is None or column is None:
        return stand or column or ground
    return stand if _is_table(stand, column, scene.points, top) else column


def _near_known_height(points: FloatArray, facing_up: FloatArray, z: float) -> Level:
    """The plane as this frame saw it, pose error included; failing that, as it is known."""
    levels = _levels(facing_up[np.abs(facing_up[:, 2] - z) < 2 * _POSE_ERROR], points)
    for level in levels:
        tolerance = _CAP_ERROR if _caps_a_column(level, points) else _CLEARANCE
        is_flat = not _is_dished(level, np.zeros(2))
        trusted = _is_wide(level) or (is_flat and _surrounds_a_foot(level, points))
        if abs(level.z - z) < (_POSE_ERROR if trusted else tolerance):
            return level
    return Level.at(z)


def _caps_a_column(level: Level, points: FloatArray) -> bool:
    """Whether the level is no wider than what is under it, as a pedestal's top between legs is."""
    height = level.above(points)
    column = points[(height < -_POSE_ERROR) & (height > -0.5)]
    if len(column) < _FEWEST_POINTS or np.count_nonzero(height > 0.1) < _FEWEST_POINTS:
        return False
    level_width, column_width = _width(level.points), _width(column)
    return bool(level_width < 1.25 * column_width < 2 * level_width)


def _surrounds_a_foot(level: Level, points: FloatArray) -> bool:
    """False for the top of a slab or the inside of a plate, either of which may hide its stand."""
    height = level.above(points)
    foot = points[(height > 0.005) & (height < 0.06)]
    if not 5 <= len(foot) < 2 * len(level.points):  # far sparser, it is a hoop or a rim
        return False
    level_radius, foot_radius = (np.quantile(np.hypot(*p.T[:2]), 0.9) for p in (level.points, foot))
    return bool(level_radius > 0.9 * foot_radius)


def _levels(points: FloatArray, scene: FloatArray) -> list[Level]:
    """The fullest few planes among the upward-facing `points` of `scene`, lowest first."""
    levels = []
    for _ in range(_MAX_LEVELS):
        if len(points) < _FEWEST_POINTS:
            break
        heights = np.sort(points[:, 2])
        counts = np.searchsorted(heights, heights + 0.02) - np.arange(len(heights))
        level = _fit_level(points, heights[counts.argmax() + counts.max() // 2])
        tilt = np.hypot(*level.coefficients[:2])
        # A slice through walls has a few points that face up by noise, and many that do not.
        in_slice = np.count_nonzero(level.distance(scene) < 3 * level.spread)
        if len(level.points) >= max(_FEWEST_POINTS, 0.2 * in_slice) and tilt < _MAX_TILT:
            levels.append(level)
        points = points[level.distance(points) > 2 * _CLEARANCE + 3 * level.spread]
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


def _is_stand(
    level: Level, points: FloatArray, object_radius: float, ground_z: float | None
) -> bool:
    """Whether this is a pedestal or small table, and not a seat, a saucer or the soil in a pot.

    The cameras aim at the middle of the object, so a stand's top is about as far below the centre
    as the object's top is above it, and the stand goes on down.
    """
    height = level.above(points)
    upper, lower = points[height > 0.005], points[height < -0.03]
    if len(upper) < _FEWEST_POINTS:
        return False
    if (
        ground_z is None
        and np.linalg.norm(np.vstack([lower, level.points]), axis=1).max() < object_radius
    ):
        return False
    top = float(np.quantile(upper[:, 2], 0.998))
    axis = (upper[:, :2].min(axis=0) + upper[:, :2].max(axis=0)) / 2
    level_radius, upper_radius = (
        np.quantile(np.linalg.norm(part[:, :2] - axis, axis=1), 0.99)
        for part in (level.points, upper)
    )
    if _is_dished(level, axis):
        return False
    beyond = level.points[:, :2] - axis
    wider = _sectors(beyond[np.linalg.norm(beyond, axis=1) > 1.3 * upper_radius]).mean() > 0.4
    encircles = _sectors(beyond).mean() > 0.55 and _surrounds_a_foot(level, points)
    fits = ground_z is not None and encircles and level_radius > 0.9 * upper_radius
    mirrored = _is_mirrored(level.z, top)
    if len(lower) < _FEWEST_POINTS or lower[:, 2].min() > level.z - 0.08:  # a board, as far as seen
        raised = ground_z is None or level.z - ground_z > top - level.z
        more_than_a_knob = max(top - level.z, upper_radius) > 0.25 * level_radius
        return bool(raised and more_than_a_knob and (wider or (fits and mirrored)))
    carries = wider or fits or (encircles and _is_walled(lower))
    return bool(mirrored and carries and _goes_on_down(lower, top, ground_z))


def _is_dished(level: Level, axis: FloatArray) -> bool:
    """Whether the level rises or falls towards its edge, as a saucer or a lamp's foot does."""
    radii = np.linalg.norm(level.points[:, :2] - axis, axis=1)
    slope = np.cov(radii, level.above(level.points))[0, 1] / max(radii.var(), 1e-12)
    return bool(abs(slope) > 0.06)


def _top_of_column(
    scene: Surfels, top: float, object_radius: float, ground_z: float | None
) -> Level | None:
    deep = scene.points[scene.points[:, 2] < -abs(top)]
    if len(deep) < _FEWEST_POINTS or not _goes_on_down(deep, top, ground_z):
        return None
    if ground_z is None and np.linalg.norm(deep, axis=1).max() < object_radius:
        return None
    z = column_top(scene, -abs(top))
    slack = _AIM_ERROR if deep[:, 2].min() < -_BELOW_ANY_OBJECT else _LEAST_SLACK
    return Level.at(z) if z is not None and _is_mirrored(z, top, slack) else None


def _is_table(stand: Level, column: Level, points: FloatArray, top: float) -> bool:
    """Whether a level above a column is a table on its leg, and not soil in a pot on a pedestal."""
    upper = points[stand.above(points) > 0.005]
    width, upper_width = _width(stand.points), _width(upper)
    is_board = stand.z - column.z < 0.15 * width and width > upper_width  # unlike a basket's floor
    return bool(is_board or abs(top + stand.z) + _AIM_ERROR < abs(top + column.z))


def _is_mirrored(z: float, top: float, slack: float = _LEAST_SLACK) -> bool:
    return bool(top - z > 0.05 and abs(top + z) < 0.35 * (top - z) + slack)


def _goes_on_down(points: FloatArray, top: float, ground_z: float | None) -> bool:
    """Nothing floats, so over a ground that is seen, what is not seen must reach it."""
    lowest = points[:, 2].min() if ground_z is None else ground_z
    return bool(lowest < -max(1.3 * top + 0.03, 0.35))


def _is_walled(points: FloatArray) -> bool:
    """Whether the lower half of these points is walls, and not legs. One view shows a third."""
    filled = _sectors(points[points[:, 2] <= np.median(points[:, 2]), :2])
    return bool(np.convolve(np.tile(filled, 2), np.ones(8), "valid").max() == 8)


def _width(points: FloatArray) -> float:
    return float(np.ptp(points[:, :2], axis=0).max())


def _sectors(xy: FloatArray) -> BoolArray:
    """Which of 36 sectors about the origin hold any of these points."""
    return np.histogram(np.arctan2(xy[:, 1], xy[:, 0]), 36, (-np.pi, np.pi))[0] > 0
