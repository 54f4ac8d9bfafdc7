"""Running one trajectory, and believing the joint states rather than the controller."""

import time
from dataclasses import replace
from threading import Event
from typing import Literal

import numpy as np
from pydantic import Field

from nbv_planner.ros.node import NbvNode
from nbv_robot.following import Follower, touched
from nbv_robot.ros.controller import ActionController, TopicController
from nbv_robot.ros.state import RobotState
from nbv_robot.settings import Settings
from nbv_robot.trajectory import Trajectory

_BACKLOG_S = 0.1  # joint states that queued up during planning are old
_AT_START_RAD = 0.01  # beyond the arrival tolerance, by which the last move may still settle
_BASE_SHIFT = 0.015  # in metres or radians; a base rocks on its casters by a tenth of this


class MoveSettings(Settings):
    send_by: Literal["action", "topic"] = "action"
    arrival_tolerance: float = Field(default=0.01, gt=0)  # of each joint
    arrival_time: float = Field(default=3.0, gt=0)  # to get going, and to settle at the goal
    path_tolerance: float = Field(default=0.15, gt=0)  # of each joint, from the path
    timeout: float = Field(default=10.0, gt=0)


class Mover:
    """Runs trajectories. Whatever ends a move early, the joints are told to stop where they are."""

    def __init__(
        self, node: NbvNode, controller: str, joints: list[str], state: RobotState
    ) -> None:
        self.settings = node.settings(MoveSettings)
        self._node, self._joints, self._state = node, joints, state
        sender = ActionController if self.settings.send_by == "action" else TopicController
        self._controller = sender(node, controller, joints)

    def require_controller(self, cancel: Event | None = None) -> None:
        self._controller.require(self.settings.timeout, cancel)

    def run(self, trajectory: Trajectory, cancel: Event) -> None:
        self._require_at(trajectory, cancel)
        settings, T_odom_base = self.settings, self._state.T_odom_base()
        follower = Follower(
            trajectory,
            self._joints,
            settings.arrival_tolerance,
            settings.path_tolerance,
            settings.arrival_time,
        )
        believed, turns = time.monotonic(), self._state.whole_turns()
        self._controller.send(replace(trajectory, positions=trajectory.positions + turns))
        try:
            while True:
                self._node.pause(cancel)
                sample = self._state.joints.require(settings.timeout, cancel)
                has_arrived = follower.has_arrived(
                    sample.stamp, self._state.positions(sample.message)
                )
                believed = sample.heard
                if np.abs(self._state.T_odom_base() - T_odom_base).max() > _BASE_SHIFT:
                    raise touched("the base shifted or tilted while the arm moved")
                if has_arrived:
                    return
                if failure := self._controller.failure():
                    raise touched(failure)
        except Exception:
            stop = follower.hold(time.monotonic() - believed)
            self._controller.hold(replace(stop, positions=stop.positions + turns))
            raise

    def _require_at(self, trajectory: Trajectory, cancel: Event) -> None:
        """Raise unless the arm is at the path's start, to which a controller might otherwise
        leap."""
        asked = time.monotonic()
        while self._state.joints.require(self.settings.timeout, cancel).heard < asked + _BACKLOG_S:
            self._node.pause(cancel)
        self._state.require_one_publisher()
        gap = np.abs(self._state.q() - trajectory.positions[0]).max()
        if gap > self.settings.arrival_tolerance + _AT_START_RAD:
            raise touched(f"a joint moved by {gap:.2f} rad while its path was planned")
