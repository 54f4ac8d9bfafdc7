"""What the base learns from its laser: where the object's support is, and what is in the way."""

from itertools import combinations

import numpy as np
from pydantic import Field
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import transform_points
from nbv_robot.driving import Circle
from nbv_robot.faults import Fault, RobotError
from nbv_robot.settings import Settings

_GAP_M = 0.08  # between neighbouring returns of different things
_FEWEST_RETURNS = 3
_WIDEST_LEG_M = 0.15
_LONGEST_TABLE_M = 2.0  # from corner to corner


class LaserSettings(Settings):
    body_radius: float = Field(default=0.164, gt=0)  # returns inside it are its own posts
    side_margin: float = Field(default=0.04, ge=0)
    stop_distance: float = Field(default=0.2, gt=0)  # ahead of the body
    search_range: float = Field(default=2.5, gt=0)
    search_angle: float = Field(default=0.8, gt=0, le=np.pi)  # to either side of straight ahead
    widest_support: float = Field(default=0.7, gt=0)  # anything wider is taken for a wall


def laser_points(
    ranges: FloatArray, angles: FloatArray, T_base_laser: FloatArray, settings: LaserSettings
) -> FloatArray:
    """(M, 2) returns in the base's frame, without the robot's own."""
    hit = np.isfinite(ranges) & (ranges > 0)
    rays = np.column_stack([np.cos(angles[hit]), np.sin(angles[hit]), np.zeros(hit.sum())])
    points = transform_points(T_base_laser, rays * ranges[hit, None])[:, :2]
    return points[np.linalg.norm(points, axis=1) > settings.body_radius]


def gap_ahead(points: FloatArray, settings: LaserSettings) -> float:
    """How far the body can go straight on before it comes within its margin of a return."""
    radius = settings.body_radius + settings.side_margin
    x, y = points[(points[:, 0] > 0) & (np.abs(points[:, 1]) < radius)].T
    return float(np.min(x - np.sqrt(radius**2 - y**2), initial=np.inf))


def find_support(points: FloatArray, settings: LaserSettings) -> Circle:
    """A circle, in the base's frame, round the nearest narrow thing ahead."""
    everything = _things(points)
    things = [thing for thing in everything if _could_be_support(thing, settings)]
    if not things:
        raise RobotError(
            Fault.NO_OBJECT,
            f"the laser sees nothing under {settings.widest_support} m wide within "
            f"{settings.search_range} m ahead: face the robot to the object, or give its centre",
        )
    nearest = min(things, key=lambda thing: np.linalg.norm(thing, axis=1).min())
    if _is_a_leg(nearest, everything):
        raise RobotError(
            Fault.NO_OBJECT,
            "the laser sees several like legs, as of a table, and cannot tell where the object "
            "is or how wide the top: set center, and support_radius to the top's furthest corner",
        )
    return _circle_round(nearest)


def support_about(x: float, y: float, points: FloatArray, settings: LaserSettings) -> Circle:
    """The circle about a known centre that holds the returns near it. With none, its radius is
    0."""
    distances = np.linalg.norm(points - (x, y), axis=1)
    return Circle(x, y, float(distances[distances < settings.widest_support / 2].max(initial=0)))


def _things(points: FloatArray) -> list[FloatArray]:
    """Runs of neighbouring returns, in order of bearing."""
    points = points[np.argsort(np.arctan2(points[:, 1], points[:, 0]))]
    gaps = np.flatnonzero(np.linalg.norm(np.diff(points, axis=0), axis=1) > _GAP_M) + 1
    return [thing for thing in np.split(points, gaps) if len(thing)]


def _width(thing: FloatArray) -> float:
    return float(np.linalg.norm(thing[-1] - thing[0]))


def _is_a_leg(leg: FloatArray, things: list[FloatArray]) -> bool:
    """Whether two more things, as thin, stand with it as the legs of a table or a stool do."""
    others = [
        thing.mean(axis=0)
        for thing in things
        if len(thing) > 1
        and abs(_width(thing) - _width(leg)) < 0.03 + 0.2 * _width(leg)
        and _GAP_M < np.linalg.norm(thing[0] - leg[0]) < _LONGEST_TABLE_M
    ]
    for pair in combinations(others if _width(leg) <= _WIDEST_LEG_M else [], 2):
        a, b, c = np.sort(pdist([leg.mean(axis=0), *pair]))
        if a > 0.25 * c and (abs(np.hypot(a, b) - c) < 0.05 * c or a > 0.9 * c):
            return True
    return False


def _could_be_support(thing: FloatArray, settings: LaserSettings) -> bool:
    if len(thing) < _FEWEST_RETURNS:
        return False
    x, y = thing.mean(axis=0)
    return bool(
        np.hypot(x, y) <= settings.search_range
        and abs(np.arctan2(y, x)) <= settings.search_angle
        and _width(thing) <= settings.widest_support
    )


def _circle_round(outline: FloatArray) -> Circle:
    """The circle round a support's returns, taking it to be as deep as it is wide."""
    half_width = _width(outline) / 2
    middle = outline.mean(axis=0)
    guess = middle * (1 + half_width / np.linalg.norm(middle))
    fit = least_squares(
        lambda circle: np.linalg.norm(outline - circle[:2], axis=1) - circle[2],
        [*guess, half_width],
    ).x
    is_round = fit[2] < 1.3 * half_width and np.linalg.norm(fit[:2]) > np.linalg.norm(middle)
    center = fit[:2] if is_round else guess
    radius = np.linalg.norm(outline - center, axis=1).max()
    return Circle(float(center[0]), float(center[1]), float(radius))
