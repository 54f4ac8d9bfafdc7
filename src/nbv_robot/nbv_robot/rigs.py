"""What every rig with an arm does, and the rig of an arm that stays where it is."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import MoveError, NbvError
from nbv_planner.frames import Frame
from nbv_planner.region import Region
from nbv_planner.scan import Reach
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace
from nbv_robot.arm import Survey
from nbv_robot.driving import BasePose, Circle
from nbv_robot.faults import Fault, RobotError
from nbv_robot.keep_out import KeepOut
from nbv_robot.locating import located
from nbv_robot.lookout import Lookout, points_near
from nbv_robot.losses import Loss, explain_losses

LOOK_S = 2.0  # about what it takes to turn the camera and take a frame
_ROUND_CAMERA_M = 0.25  # the wrist and the gripper are within this of the camera
_LOOKS_ROUND, _LOOKS_AHEAD = 12, 2
_WORTH_A_LOOK = 3.0  # points of the lookout's grid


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
        self._lookout = Lookout(keep_out.floor_z)
        self._has_begun = self._has_aimed = False
        self._lost: IntArray = np.empty(0, int)
        self._located: Region | None = None
        self._halted: RobotError | None = None

    def capture(self) -> Frame:
        frame = self._robot.capture()
        self.keep_out = self.keep_out.with_frame(frame)
        self._lookout.note(frame)
        return frame

    def locate(self, sensor: Sensor | None) -> Region:
        """Look at the object, once, and return the region to plan the first view for."""
        if self._located is None:
            self._lookout.use(sensor)
            stated, frame = self.keep_out.region, self.capture()
            frame = self._look(np.array(stated.center)) or frame
            self._located = located(self.keep_out, frame)
            self._check_place()
            self.keep_out = self.keep_out.grown_to_hold(self._located)
        return self._located

    def least_distance(self) -> float:
        """How far from the object's centre the views must be for this rig to reach them."""
        return 0.0

    def explain(self) -> str:
        """Why the views of the last survey were out of reach."""
        return explain_losses(self._lost)

    def _check_place(self) -> None:
        """Raise if what has been seen shows that the stated place cannot be right."""

    def _look_round(self, views: ViewSpace) -> None:
        """Look at the space that the robot will move through, before the first view."""

    def _take_in(self, views: ViewSpace) -> None:
        self.keep_out = self.keep_out.grown_to_hold(views.region)
        if not self._has_begun:
            self._has_begun = True
            self.locate(views.sensor)
            self._look_round(views)

    def _survey(self, views: ViewSpace, stops: FloatArray | None) -> Survey:
        survey = self._robot.survey(self.keep_out, views.poses, stops)
        self._lost = survey.lost
        return survey

    def _require_a_view(self) -> None:
        if not self._has_aimed and not (self._lost == Loss.NONE).any():
            raise NbvError(f"no view could be reached: {self.explain()}")

    def _look_s(self, views: ViewSpace) -> FloatArray:
        """The seconds added to each view in unseen space, for the look that it may need first."""
        return LOOK_S * ~self.keep_out.is_empty(views.positions)

    def _look(self, point: FloatArray) -> Frame | None:
        """Turn the camera to a point and take a frame. None if it cannot be turned there safely."""
        with suppress(MoveError):
            with self._moving():
                self._robot.look(self.keep_out, point)
            return self.capture()
        return None

    def _look_at_most_of(
        self, points: FloatArray, looks: int = _LOOKS_AHEAD, least: float = _WORTH_A_LOOK
    ) -> None:
        for _ in range(looks):
            if (target := self._lookout.next_target(points, least, self.keep_out)) is None:
                return
            self._look(target)

    def _aim(self, pose: FloatArray, by_stow: bool = False) -> None:
        way = np.linspace(self._lookout.eye, pose[:3, 3], 10)
        self._look_at_most_of(points_near(way, _ROUND_CAMERA_M, self.keep_out.floor_z))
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
        """Guard a move. Once one has stopped short, and may have touched something, refuse all."""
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
        """Go to a view, by way of the stow pose if the direct move is unsafe or over half a
        turn."""
        if len(self._lost) != len(views):
            self.reachable(views)
        self._take_in(views)
        self._aim(views.poses[view], by_stow=bool(self._lost[view] == Loss.NONE))

    def finish(self) -> None:
        self._stow()

    def _look_round(self, views: ViewSpace) -> None:
        """Look wherever the wrist may go, and round the base, where the elbow will swing."""
        base, floor_z = self._robot.base_pose(), self.keep_out.floor_z
        half_span = math.dist(base[:2], views.region.center[:2]) / 2 + _ROUND_CAMERA_M
        elbow = points_near(
            np.array([[base.x, base.y, floor_z + half_span / 2]]), half_span, floor_z
        )
        wrist = points_near(views.positions, _ROUND_CAMERA_M, floor_z)
        self._look_at_most_of(np.vstack([wrist, elbow]), _LOOKS_ROUND, 2 * _WORTH_A_LOOK)
