"""Which views the arm can safely take, and how it gets to them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import MoveError
from nbv_planner.geometry import invert_pose
from nbv_robot.collisions import CHECK_STEP_RAD, Collisions
from nbv_robot.description import Description
from nbv_robot.kinematics import Kinematics
from nbv_robot.settings import Settings
from nbv_robot.trajectory import Trajectory, move_duration
from nbv_robot.workspace import Obstacle, Site

# Goals keep this much more clearance, so they stay safe when the base parks a little off.
PARKING_SLACK_M = 0.01
_PATH_ATTEMPTS = 4
_SHORT_MOVE_RAD = 2.0
_REMEMBERED_LAYOUTS = 64


class ArmLimits(Settings):
    joint_speed: float = Field(default=1.5, gt=0)
    joint_acceleration: float = Field(default=3.0, gt=0)
    clearance: float = Field(default=0.03, ge=0)  # from the floor, the support and the region
    tipping_margin: float = Field(default=0.02, ge=0)  # of the centre of mass
    speed_scale: float = Field(default=1.0, gt=0, le=1)


class Survey(NamedTuple):
    """Seconds of arm motion; infinite for a view that is out of reach."""

    from_stow_s: FloatArray  # (stops, views)
    from_here_s: FloatArray  # (views,) at the first stop, from the arm's present position
    to_stow_s: float


class Arm:
    """Answers are kept by pose in the base's frame, so one stop's serve all round a circle."""

    def __init__(self, description: Description, limits: ArmLimits) -> None:
        self.limits = limits
        self.kinematics = Kinematics(description)
        self.collisions = Collisions(description, self.kinematics)
        fastest = np.minimum(limits.joint_speed, self.kinematics.speed_limits)
        self.speeds = fastest * limits.speed_scale
        self.acceleration = limits.joint_acceleration * limits.speed_scale**2
        self._goals: dict[tuple[Obstacle, ...], dict[bytes, FloatArray]] = {}
        self._paths: dict[bytes, FloatArray] = {}

    def joint_goals(self, site: Site, poses: FloatArray, T_world_base: FloatArray) -> FloatArray:
        """(views, joints) for camera poses in the world; NaN for those out of safe reach."""
        obstacles = site.obstacles(T_world_base, self.limits.clearance + PARKING_SLACK_M)
        if len(self._goals) > _REMEMBERED_LAYOUTS:
            self._goals.clear()
        known = self._goals.setdefault(obstacles, {})
        in_base = invert_pose(T_world_base) @ poses
        keys = [row.tobytes() for row in np.rint(in_base[:, :3, 2:] * 1e4).astype(np.int32)]
        for key, pose in zip(keys, in_base, strict=True):
            if key not in known:
                self.collisions.set_obstacles(obstacles)
                known[key] = self._safe_solution(pose)
        return np.array([known[key] for key in keys])

    def survey(self, goals: FloatArray, q: FloatArray) -> Survey:
        """The times to (stops, views, joints) `goals`, for an arm now at `q`."""

        def seconds(change: FloatArray) -> FloatArray:
            duration = move_duration(change, self.speeds, self.acceleration)
            return np.where(np.isnan(duration), np.inf, duration)

        stow = self.kinematics.stow
        return Survey(seconds(goals - stow), seconds(goals[0] - q), float(seconds(stow - q)))

    def goal_for(
        self, site: Site, pose: FloatArray, T_world_stop: FloatArray, T_world_base: FloatArray
    ) -> FloatArray:
        """The joints for a view from its planned stop, corrected for where the base really is."""
        planned = self.joint_goals(site, pose[None], T_world_stop)[0]
        self.collisions.set_obstacles(site.obstacles(T_world_base, self.limits.clearance))
        in_base = invert_pose(T_world_base) @ pose
        q = None if np.isnan(planned).any() else self.kinematics.solve(in_base, planned)
        if q is None or not self._is_safe(q):
            q = self._safe_solution(in_base)
        if np.isnan(q).any():
            raise MoveError("the view is out of the arm's safe reach from where the base stands")
        return q

    def plan(
        self, site: Site, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """A checked trajectory: straight if it can be, else a remembered or a new detour."""
        self.collisions.set_obstacles(site.obstacles(T_world_base, self.limits.clearance))
        start = np.clip(start, self.kinematics.lower, self.kinematics.upper)
        key = np.rint(np.r_[start, goal] / 0.2).astype(np.int32).tobytes()
        known = [np.empty((0, len(goal))), self._paths.get(key), self.kinematics.stow]
        for attempt in range(len(known) + _PATH_ATTEMPTS):
            if attempt < len(known):
                via = known[attempt]
            else:
                via = self._paths[key] = self.collisions.find_path(start, goal, attempt)[1:-1]
            if via is not None and self.is_safe_path(path := np.vstack([start, via, goal])):
                return Trajectory.through(path, self.speeds, self.acceleration)
        raise MoveError("every path found for the arm would touch something or tip the robot")

    def is_safe_path(self, path: FloatArray) -> bool:
        """Whether the straight lines between waypoints are safe, among the latest obstacles."""
        for a, b in pairwise(path):
            steps = int(np.linalg.norm(b - a) / CHECK_STEP_RAD) + 2
            if not all(self._is_safe(q) for q in np.linspace(a, b, steps)):
                return False
        return True

    def _is_safe(self, q: FloatArray) -> bool:
        stands = self.kinematics.tipping_margin(q) >= self.limits.tipping_margin
        return stands and not self.collisions.touches(q)

    def _safe_solution(self, T_base_camera: FloatArray) -> FloatArray:
        """The one that is quickest from the stowed arm, where a detour costs a second move."""
        stow = self.kinematics.stow
        best, least = np.full(len(stow), np.nan), np.inf
        for q in self.kinematics.solutions(T_base_camera):
            cost = float(np.abs(q - stow).max())
            if cost < least and self._is_safe(q):
                cost *= 1 if self.is_safe_path(np.array([stow, q])) else 2
                best, least = (q, cost) if cost < least else (best, least)
            if least < _SHORT_MOVE_RAD:
                break
        return best
