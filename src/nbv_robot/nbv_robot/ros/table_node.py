"""nbv_table: turns a turntable that is one joint of a trajectory controller."""

import math
from typing import Any

import numpy as np
from nbv_msgs.action import TurnTable
from pydantic import Field

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.ros.node import Job, run
from nbv_robot.ros.mover import Mover
from nbv_robot.ros.node import RobotNode
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.settings import Settings
from nbv_robot.trajectory import Trajectory
from nbv_robot.turntable import TABLE_SPEED

_ACCELERATION = 0.8  # gentle, since the object only stands on the plate
_AT_LAST_GOAL_RAD = 0.015


class TableSettings(Settings):
    table_controller: str = "turntable_controller"
    table_joint: str = "turntable_joint"
    table_speed: float = Field(default=TABLE_SPEED, gt=0)


class _Plate:
    """The table's joint. Its driver may wrap the angle, so readings are unwrapped near `about`."""

    speed_limits = np.array([np.inf])

    def __init__(self) -> None:
        self.about = 0.0

    def unwrapped(self, q: FloatArray) -> FloatArray:
        return q - math.tau * np.round((q - self.about) / math.tau)


class TableNode(RobotNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_table", **options)
        self._settings, self._plate = self.settings(TableSettings), _Plate()
        joints = [self._settings.table_joint]
        self._state = RobotState(self, self.settings(GraphSettings), joints, False, self._plate)
        self._mover = Mover(self, self._settings.table_controller, joints, self._state)
        self._last_goal = math.inf
        self.serve_action(TurnTable, "turn_table", self._turn)

    def check(self) -> None:
        self._state.check()
        self._mover.require_controller()

    def _turn(self, job: Job) -> None:
        if not abs(job.goal.angle) <= math.pi + 1e-6:
            raise InputError(f"turn by at most half a turn, not by {job.goal.angle} rad")
        self._state.check(job.cancel)
        self._mover.require_controller(job.cancel)
        (start,) = self._state.q()
        # Counted from the last goal, so that small misses do not add up.
        is_at_goal = abs(start - self._last_goal) < _AT_LAST_GOAL_RAD
        self._last_goal = goal = (self._last_goal if is_at_goal else start) + job.goal.angle
        self._plate.about = (start + goal) / 2
        speed = np.array([self._settings.table_speed])
        trajectory = Trajectory.through(np.array([[start], [goal]]), speed, _ACCELERATION)
        job.publish_feedback(TurnTable.Feedback(phase="turning"))
        self._mover.run(trajectory, job.cancel)


def main() -> None:
    run(TableNode)


if __name__ == "__main__":
    main()
