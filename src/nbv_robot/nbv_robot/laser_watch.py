"""What the laser says of a drive: whether it still sees, and whether the base really moves."""

import math

import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_robot.driving import BasePose, Circle
from nbv_robot.faults import Fault, RobotError
from nbv_robot.laser import LaserSettings

_COMPARE_AFTER_M, _COMPARE_AFTER_RAD = 0.1, 0.2
_SAME_PLACE_M = 0.02
_ELSEWHERE_M = 0.04  # beyond the spacing of the returns there
_FEWEST_VOTES = 3
_UNCONFIRMED_M = 0.35


class LaserWatch:
    """Checks the laser on drives round one centre. Points are (M, 2) returns in the base's
    frame."""

    def __init__(self, settings: LaserSettings) -> None:
        self._settings = settings
        self._support: tuple[float, float] | None = None  # where the laser has seen one
        self._earlier: tuple[FloatArray, BasePose] | None = None
        self._unconfirmed_m = 0.0

    def blindness(
        self, points: FloatArray, pose: BasePose, circle: Circle | None = None
    ) -> RobotError | None:
        """Why the scan cannot be taken for a clear way: it is empty, or lacks the support."""
        if not len(points):
            return RobotError(
                Fault.NO_LASER, "the laser sees nothing at all: is it covered, or has it stopped?"
            )
        if circle is None:
            return None
        center, reach = (circle.x, circle.y), self._settings.widest_support / 2
        if (np.linalg.norm(_in_world(points, pose) - center, axis=1) < reach).any():
            self._support = center
        elif self._support and math.dist(self._support, center) < reach:
            return RobotError(
                Fault.NO_LASER,
                "the laser no longer sees the object's support where odometry puts it: "
                "is the laser covered, or have the wheels slipped?",
            )
        return None

    def start_drive(self) -> None:
        self._earlier = None

    def require_motion(self, points: FloatArray, pose: BasePose) -> None:
        """Raise if the room has kept its place about the base while odometry moved on."""
        before, then = self._earlier = self._earlier or (points, pose)
        driven_m = math.dist(pose[:2], then[:2])
        turned = abs(math.remainder(pose.yaw - then.yaw, math.tau))
        if min(len(before), len(points)) < 2:
            self._earlier = points, pose
        elif driven_m >= _COMPARE_AFTER_M or turned >= _COMPARE_AFTER_RAD:
            self._earlier = points, pose
            fits_standing, denies_standing = _agreement(before, points)
            _, denies_moving = _agreement(_in_world(before, then), _in_world(points, pose))
            stood, moved = int((fits_standing & denies_moving).sum()), int(denies_standing.sum())
            if stood >= _FEWEST_VOTES and stood > moved:
                raise RobotError(
                    Fault.BLOCKED,
                    "the wheels turn, but the laser says that the base stands still: "
                    "something holds it, or the floor is slippery",
                )
            self._unconfirmed_m = 0.0 if moved >= _FEWEST_VOTES else self._unconfirmed_m + driven_m

    def wants_a_look_aside(self) -> bool:
        """Whether the base should turn on the spot, so that the laser can confirm that it moves.

        A lone round pedestal looks the same from all round the circle, so driving shows nothing.
        """
        if wanted := self._unconfirmed_m > _UNCONFIRMED_M:
            self._unconfirmed_m, self._earlier = -_UNCONFIRMED_M, None
        return wanted


def _agreement(before: FloatArray, now: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Which returns lie on an earlier one, and which lie well clear of them all."""
    tree = KDTree(before)
    spacing = tree.query(before, k=2)[0][:, 1]
    distances, nearest = tree.query(now)
    return distances < _SAME_PLACE_M, distances > _ELSEWHERE_M + spacing[nearest]


def _in_world(points: FloatArray, pose: BasePose) -> FloatArray:
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return points @ np.array([[cos, sin], [-sin, cos]]) + pose[:2]
