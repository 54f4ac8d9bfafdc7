"""A node that knows which robot it serves."""

from typing import Any

from nbv_planner.ros.node import NbvNode
from nbv_planner.ros.parameters import refuse_unknown
from nbv_robot.profile import load_profile
from nbv_robot.settings import Settings


class _Choice(Settings):
    robot: str | None = None


class RobotNode(NbvNode):
    """Parameters that are not given come from the profile that `robot` names."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        if robot := self.settings(_Choice).robot:
            self.defaults = load_profile(robot).parameters()
            refuse_unknown(self.defaults)
