"""What can stop a robot's scan. `nbv_msgs/Status` has a code of the same name for each."""

from enum import StrEnum, auto

from nbv_planner.errors import NbvError


class Fault(StrEnum):
    BUSY = auto()
    NODE_LOST = auto()
    NO_DEPTH = auto()
    NO_POSE = auto()
    CLOCK_OFFSET = auto()
    NOT_STILL = auto()
    NO_BASE = auto()
    NO_LASER = auto()
    NO_OBJECT = auto()
    BLOCKED = auto()
    NO_ARM = auto()
    ARM_STUCK = auto()


class RobotError(NbvError):
    """The robot cannot go on. Unlike a MoveError, another view would not help."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault
