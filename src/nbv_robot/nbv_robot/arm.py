"""Which views the arm can safely take, and how it gets to them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.errors import MoveError
from nbv_planner.geometry import invert_pose
from nbv_robot.description import Description
from nbv_robot.faults import Fault, RobotError
from nbv_robot.free_space import FreeSpace, Margins
from nbv_robot.goals import Goals, effort, is_short_way
from nbv_robot.keep_out import KeepOut, Obstacle
from nbv_robot.kinematics import LIMIT_MARGIN, Kinematics
from nbv_robot.settings import ArmLimits
from nbv_robot.stability import require_stable
from nbv_robot.trajectory import Trajectory, move_duration

# Goals keep this much more clearance, so they stay safe when the base parks a little off.
PARKING_SLACK_M = 0.01
_UNSEEN_S_PER_M3 = 100.0  # a detour of a second is worth ten litres less of unseen space
_GOALS_COMPARED = 5
_PATH_ATTEMPTS = 2
_LOOK_TRIES = 24
_WOUND_UP_RAD = math.pi + 0.1


class Survey(NamedTuple):
    """The seconds of arm motion to each view, which are infinite for a view out of reach."""

    from_stow_s: FloatArray  # (stops, views)
    from_here_s: FloatArray  # (views,) at the first stop, from the arm's present position
    to_stow_s: float
    lost: IntArray  # (views,) the `Loss` of each at its best stop


class Arm:
    """Finds the views that an arm can safely take, and plans its moves.

    Joint positions are taken and returned as the robot reports them, so a continuous joint may be
    any number of turns from zero.
    """

    def __init__(self, description: Description, limits: ArmLimits) -> None:
        self.description, self.limits = description, limits
        self.kinematics = Kinematics(description)
        self.collisions, self.stow = self.kinematics.collisions, self.kinematics.stow
        fastest = np.minimum(limits.joint_speed, self.kinematics.speed_limits)
        self.speeds = fastest * limits.speed_scale
        self.acceleration = limits.joint_acceleration * limits.speed_scale**2
        slack = PARKING_SLACK_M if description.mobile else 0.0
        self._margins = Margins(self.kinematics, limits.clearance, limits.tipping_margin)
        self._goals = Goals(
            Margins(self.kinematics, limits.clearance + slack, limits.tipping_margin)
        )

    def require_stable(self) -> None:
        """Raise, saying what to fit, if the robot as declared could tip."""
        require_stable(self.description, self.kinematics, self.limits.tipping_margin)

    def joint_goals(
        self, keep_out: KeepOut, poses: FloatArray, T_world_base: FloatArray
    ) -> FloatArray:
        """(views, joints) for camera poses in the world; NaN for those out of safe reach."""
        keep_out = self._with_boxes(keep_out)
        return self._goals.best(keep_out, poses, T_world_base[None], self.stow[None])[0][0, 0]

    def survey(
        self,
        keep_out: KeepOut,
        poses: FloatArray,
        stops: FloatArray,
        q: FloatArray,
        allowed: Callable[[FloatArray], BoolArray] | None = None,
    ) -> Survey:
        """The times to camera poses from each T_world_base of `stops`, for an arm now at `q`.

        `allowed` has the last word on (N, joints) goals, for a planner that knows more obstacles.
        """
        self.require_stable()
        keep_out, stow, q = self._with_boxes(keep_out), self.stow, self._unwound(q)
        goals, lost = self._goals.best(keep_out, poses, stops, np.array([stow, q]), allowed)
        changes = (goals[0] - stow, goals[1, 0] - q, stow - q)
        first, second, to_stow = (np.nan_to_num(self._seconds(c), nan=np.inf) for c in changes)
        return Survey(first, second, float(to_stow), lost.max(axis=0))

    def goal_for(
        self,
        keep_out: KeepOut,
        pose: FloatArray,
        T_world_base: FloatArray,
        q: FloatArray,
        allowed: Callable[[FloatArray], BoolArray] | None = None,
    ) -> FloatArray:
        """The joint positions for a view, from where the base really stands.

        Of the safe ones, these are the quickest from `q` and pass through the least unseen space.
        """
        start, space = self._unwound(q), self._space(keep_out, T_world_base)
        goals = self._goals.near(invert_pose(T_world_base) @ pose)
        goals = goals[is_short_way(self.kinematics, goals - start)]
        if allowed and (is_allowed := allowed(goals)).any():  # if none is, its planner says why
            goals = goals[is_allowed]
        safe = (q for q in goals[np.argsort(effort(goals - start))] if space.holds(q[None]))
        lines = [np.array([start, goal]) for goal in islice(safe, _GOALS_COMPARED)]
        if not lines:
            raise MoveError("the view is out of the arm's safe reach from where the base stands")
        lines.sort(key=lambda line: self._cost(space, line))
        return next(filter(space.holds_path, lines), lines[0])[-1] + q - start

    def goal_facing(
        self, keep_out: KeepOut, point: FloatArray, T_world_base: FloatArray, q: FloatArray
    ) -> FloatArray:
        """The joints that turn the camera to a point of the world. The space round the arm may be
        unseen, so the wrist does it alone if it can. The first joint helps where it cannot, or
        where the arm would be in its own camera's way."""
        kinematics, space = self.kinematics, self._space(keep_out, T_world_base)
        present = self._unwound(q)
        start, count = space.way_out(present)[-1], len(q)
        target = np.tile(np.eye(4), (_LOOK_TRIES, 1, 1))
        target[:, :, 3] = invert_pose(T_world_base) @ np.r_[point, 1]
        wrist, (low, high) = np.arange(count) >= count - 3, kinematics.cable_limits
        spread = np.linspace(0, 1.5, _LOOK_TRIES)[:, None]
        starts = start + spread * np.random.default_rng(0).normal(size=(_LOOK_TRIES, count))
        for free in (wrist, wrist | (np.arange(count) == 0)):
            ends = (
                np.where(free, low + LIMIT_MARGIN, start),
                np.where(free, high - LIMIT_MARGIN, start),
            )
            goals = kinematics.solve(target, starts, ends, aim_only=True)
            goals = goals[is_short_way(kinematics, goals - present)]
            for goal in goals[np.argsort(effort(goals - start))]:
                is_hidden = self.collisions.hides(target[0, :3, 3], goal)
                if not is_hidden and space.holds_path(np.array([start, goal])):
                    return goal + q - present
        raise MoveError("the camera cannot be turned that way safely")

    def plan(
        self, keep_out: KeepOut, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """A checked trajectory, in which no joint turns by more than half a turn."""
        self.require_stable()
        first, last = self._unwound(start), self.kinematics.unwrapped(goal)
        space = self._space(self._admitting_stow(keep_out, T_world_base, last), T_world_base)
        if not space.holds(last[None]):
            raise MoveError(f"at its goal the arm {space.fault(last)}")
        way_out = space.way_out(first)
        for path in self._paths(space, way_out[-1], last):
            whole = np.vstack([way_out[:-1], path])
            if is_short_way(self.kinematics, np.ptp(whole, axis=0)):
                return Trajectory.through(whole + start - first, self.speeds, self.acceleration)
        raise MoveError("every path found for the arm would touch something or tip the robot")

    def is_safe_path(
        self, keep_out: KeepOut, T_world_base: FloatArray, path: FloatArray, share: float = 1.0
    ) -> bool:
        """Whether another planner's waypoints keep that share of the clearance."""
        margins = Margins(
            self.kinematics, share * self.limits.clearance, self.limits.tipping_margin
        )
        space = FreeSpace(margins, self._with_boxes(keep_out), T_world_base)
        path = path + self.kinematics.unwrapped(path[0]) - path[0]
        return bool(is_short_way(self.kinematics, np.ptp(path, axis=0))) and space.holds_path(path)

    def obstacles(self, keep_out: KeepOut, T_world_base: FloatArray) -> tuple[Obstacle, ...]:
        """The stated obstacles, enlarged by the clearance, as solids for MoveIt."""
        floor = max(float(self._margins.floor.min()), 0.0)
        return self._with_boxes(keep_out).obstacles(T_world_base, self.limits.clearance, floor)

    def _paths(self, space: FreeSpace, start: FloatArray, goal: FloatArray) -> Iterator[FloatArray]:
        """Safe paths, the cheapest first: straight, drawn in or by the stow pose, then detours."""
        stow, line = self.stow, np.array([start, goal])
        drawn_in = (start + goal) / 2
        drawn_in[1:] = (drawn_in[1:] + stow[1:]) / 2
        simple = [line, np.array([start, drawn_in, goal]), np.array([start, stow, goal])]
        yield from filter(space.holds_path, sorted(simple, key=lambda p: self._cost(space, p)))
        for seed in range(_PATH_ATTEMPTS):
            if (path := space.find_path(start, goal, seed)) is not None:
                yield path

    def _cost(self, space: FreeSpace, path: FloatArray) -> float:
        seconds = self._seconds(np.diff(path, axis=0)).sum()
        return float(
            seconds + _UNSEEN_S_PER_M3 / self.limits.speed_scale * space.unseen_volume(path)
        )

    def _seconds(self, change: FloatArray) -> FloatArray:
        return move_duration(change, self.speeds, self.acceleration)

    def _space(self, keep_out: KeepOut, T_world_base: FloatArray) -> FreeSpace:
        return FreeSpace(self._margins, self._with_boxes(keep_out), T_world_base)

    def _with_boxes(self, keep_out: KeepOut) -> KeepOut:
        boxes = tuple(dict.fromkeys((*keep_out.boxes, *self.description.boxes)))
        return keep_out if boxes == keep_out.boxes else replace(keep_out, boxes=boxes)

    def _admitting_stow(
        self, keep_out: KeepOut, T_world_base: FloatArray, goal: FloatArray
    ) -> KeepOut:
        """For a move to the stow pose, the keep-out without any grown region that holds that pose.

        A grown region is only a sphere round an estimate of the object. The arm still stays clear
        of everything that was stated or seen.
        """
        if not (keep_out.grown and np.allclose(goal, self.stow)):
            return keep_out
        grown = tuple(
            region
            for region in keep_out.grown
            if not self._margins.against(KeepOut(region, 0.0), T_world_base, goal[None]).any()
        )
        return keep_out if grown == keep_out.grown else replace(keep_out, grown=grown)

    def _unwound(self, q: FloatArray) -> FloatArray:
        kinematics = self.kinematics
        q = kinematics.unwrapped(q)
        if (wound := kinematics.turns & (np.abs(q - kinematics.stow) > _WOUND_UP_RAD)).any():
            k = wound.argmax()
            raise RobotError(
                Fault.ARM_STUCK,
                f"{kinematics.joints[k]} is at {q[k]:.2f} rad, over half a turn from its stow "
                f"position {kinematics.stow[k]:.2f}: jog it back, or set `stow` in the profile",
            )
        return q
