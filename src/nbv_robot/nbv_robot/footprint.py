"""The room that a mobile robot needs to drive, with its arm stowed."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_robot.driving import BasePose, Circle
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.lookout import points_near

DRIVE_MARGIN_M = 0.05  # the base strays up to half of this from its route
ROUTE_STEP_M = 0.03
_LAYER_M = 0.05
_NO_DEEPER_M = 0.002


class Footprint:
    """A stack of balls on the base's axis that holds the robot whichever way it has turned."""

    def __init__(self, kinematics: Kinematics) -> None:
        surface = kinematics.collisions.shape.surface(kinematics.stow)
        layers, layer = np.unique(surface[:, 2] // _LAYER_M, return_inverse=True)
        self.heights, self.radii = (layers + 0.5) * _LAYER_M, np.zeros(len(layers))
        from_axis = surface - np.outer(self.heights[layer], (0, 0, 1))
        np.maximum.at(self.radii, layer, np.linalg.norm(from_axis, axis=1))

    def depths(self, keep_out: KeepOut, places: FloatArray) -> FloatArray:
        """(3, M) how far inside its margin of the support, the object and the obstacles the robot
        is at each of (M, 2) places."""
        balls = np.column_stack(
            [places.repeat(len(self.radii), axis=0), np.tile(self.heights, len(places))]
        )
        balls[:, 2] += keep_out.floor_z
        needed = self.radii + DRIVE_MARGIN_M
        things = (keep_out.to_support, keep_out.to_object, keep_out.to_obstacles)
        gaps = np.reshape([to(balls, needed.max()) for to in things], (3, len(places), -1))
        return (needed - gaps).max(axis=2, initial=0)

    def passable(self, keep_out: KeepOut, route: FloatArray) -> BoolArray:
        """The (M, 2) places of a route where the robot can stop, having come along it. It may
        start inside a margin, as when the keep-out has grown, but only to leave it."""
        depths = self.depths(keep_out, route)
        deeper = (depths > np.minimum.accumulate(depths, axis=1) + _NO_DEEPER_M).any(axis=0)
        could_touch = depths[2, 0] > DRIVE_MARGIN_M  # merely by turning on the spot
        return ~np.logical_or.accumulate(deeper | could_touch) & (
            depths.max(axis=0) <= _NO_DEEPER_M
        )

    def swept(self, route: FloatArray, floor_z: float) -> tuple[FloatArray, IntArray]:
        """(K, 3) a grid of the points that the robot passes through along (M, 2) places, and
        the index of the place at which it first meets each."""
        axis = np.column_stack([route, np.full(len(route), floor_z + self.heights.mean())])
        points = points_near(axis, math.hypot(self.radii.max(), np.ptp(self.heights) / 2), floor_z)
        heights = points[:, 2] - floor_z
        radii = np.interp(heights, self.heights, self.radii, right=-np.inf) + DRIVE_MARGIN_M
        is_inside = cdist(points[:, :2], route) < radii[:, None]
        is_met = is_inside.any(axis=1) & ~is_inside[:, 0]
        return points[is_met], is_inside[is_met].argmax(axis=1)


def route_to(pose: BasePose, circle: Circle, start: float, sweep: float) -> FloatArray:
    """(M, 2) places on the way straight to the circle at azimuth `start`, then clockwise round."""
    entry = circle.stop(start)[:2]
    approach = np.linspace(pose[:2], entry, int(math.dist(pose[:2], entry) / ROUTE_STEP_M) + 2)
    angles = start - np.linspace(0, sweep, int(sweep * circle.radius / ROUTE_STEP_M) + 2)
    arc = np.column_stack([np.cos(angles), np.sin(angles)]) * circle.radius + (circle.x, circle.y)
    return np.vstack([approach, arc])
