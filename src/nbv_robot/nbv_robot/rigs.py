"""What every rig with an arm does, and the rig of an arm that stays where it is."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import MoveError, NbvError
from nbv_planner.frames import Frame
from nbv_planner.scan import Reach
from nbv_planner.views import ViewSpace
from nbv_robot.arm import Survey
from nbv_robot.driving import BasePose, Circle
from nbv_robot.faults import Fault, RobotError
from nbv_robot.keep_out import KeepOut
from nbv_robot.losses import Loss, explain_losses

LOOK_S = 2.0  # about what it takes to turn the camera and take a frame
_LOOKS_ROUND_RAD = np.radians([75, 150, -75, -150])  # from the direction of the object
_LOOK_DISTANCE_M, _LOOK_DROP_M = 0.6, 0.15


class Robot(Protocol):
    """What a simulated and a real robot have in common. A stop is a T_world_base.

    A move raises MoveError only if nothing has moved. One that stops short raises RobotError.
    """

    def base_pose(self) -> BasePose: ...

    def survey(self, keep_out: KeepOut, poses: FloatArray, stops: FloatArray | None) -> Survey:
        """The arm's reach from each stop or, with none, from where it stands."""

    def drive(self, circle: Circle, azimuth: float) -> None: ...

    def aim(self, keep_out: KeepOut, pose: FloatArray) -> None: ...

    def look(self, keep_out: KeepOut, point: FloatArray) -> None:
        """Turn the camera to a point of the world, moving as little as will do."""

    def stow(self, keep_out: KeepOut) -> None: ...

    def capture(self) -> Frame:
        """A frame that says nothing of the robot itself."""


class ArmRig:
    """Holds the keep-out, which takes in every frame and every region, and hands it to each move.

    Before anything moves, it takes a frame from where the camera is.
    """

    def __init__(self, robot: Robot, keep_out: KeepOut) -> None:
        self._robot, self.keep_out = robot, keep_out
        self._eye: FloatArray | None = None  # where the last frame was taken from
        self._has_begun = self._has_aimed = False
        self._lost: IntArray = np.empty(0, int)
        self._halted: RobotError | None = None

    def capture(self) -> Frame:
        frame = self._robot.capture()
        self.keep_out, self._eye = self.keep_out.with_frame(frame), frame.T_world_camera[:3, 3]
        return frame

    def explain(self) -> str:
        """Why the views of the last survey were out of reach."""
        return explain_losses(self._lost)

    def _look_round(self) -> None:
        """What else there is to see before the first view."""

    def _take_in(self, views: ViewSpace) -> None:
        self.keep_out = self.keep_out.grown_to_hold(views.region)
        if not self._has_begun:
            self._has_begun = True
            self.capture()
            self._look(np.array(self.keep_out.region.center))
            self._look_round()

    def _survey(self, views: ViewSpace, stops: FloatArray | None) -> Survey:
        survey = self._robot.survey(self.keep_out, views.poses, stops)
        self._lost = survey.lost
        return survey

    def _require_a_view(self) -> None:
        if not self._has_aimed and not (self._lost == Loss.NONE).any():
            raise NbvError(f"no view could be reached: {self.explain()}")

    def _look_s(self, views: ViewSpace) -> FloatArray:
        """A view in unseen space costs a look first, so those in empty space are preferred."""
        return LOOK_S * ~self.keep_out.is_empty(views.positions)

    def _look(self, point: FloatArray) -> None:
        """A look that cannot be taken is done without."""
        with suppress(MoveError):
            with self._moving():
                self._robot.look(self.keep_out, point)
            ArmRig.capture(self)

    def _aim(self, pose: FloatArray, by_stow: bool = False) -> None:
        if not self.keep_out.is_empty(pose[:3, 3]):
            self._look(pose[:3, 3])
        with self._moving():
            try:
                self._robot.aim(self.keep_out, pose)
            except MoveError:
                if not by_stow:
                    raise
                self._stow()
                self._robot.aim(self.keep_out, pose)
        self._has_aimed = True

    def _stow(self) -> None:
        with self._moving():
            try:
                self._robot.stow(self.keep_out)
            except MoveError as error:
                raise RobotError(Fault.ARM_STUCK, f"the arm cannot be stowed: {error}") from error

    @contextmanager
    def _moving(self) -> Iterator[None]:
        """A move that stopped short may have touched something, so no other follows it."""
        if self._halted:
            raise RobotError(self._halted.fault, f"nothing moves after a fault: {self._halted}")
        try:
            yield
        except RobotError as error:
            self._halted = self._halted or error
            raise


class FixedArm(ArmRig):
    """Scans from one place."""

    def reachable(self, views: ViewSpace) -> Reach:
        self._take_in(views)
        survey = self._survey(views, None)
        self._require_a_view()
        seconds = np.minimum(survey.from_here_s, survey.to_stow_s + survey.from_stow_s[0])
        return Reach(np.isfinite(seconds), seconds + self._look_s(views))

    def move(self, views: ViewSpace, view: int) -> None:
        """By the stow pose if need be, as when a joint would have to go the long way round."""
        if len(self._lost) != len(views):
            self.reachable(views)
        self._take_in(views)
        self._aim(views.poses[view], by_stow=bool(self._lost[view] == Loss.NONE))

    def finish(self) -> None:
        self._stow()

    def _look_round(self) -> None:
        """To both sides and behind, where the elbow will go."""
        assert self._eye is not None
        base, eye = self._robot.base_pose(), self._eye
        x, y, _ = self.keep_out.region.center
        for angle in math.atan2(y - base.y, x - base.x) + _LOOKS_ROUND_RAD:
            way = _LOOK_DISTANCE_M * np.array([math.cos(angle), math.sin(angle)])
            self._look(np.r_[base[:2] + way, eye[2] - _LOOK_DROP_M])
