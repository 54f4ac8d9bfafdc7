"""nbv_arm: says which views are in reach, and takes the camera to one."""

from importlib.util import find_spec
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from nbv_msgs.action import MoveCamera
from nbv_msgs.srv import ReachableViews
from pydantic import Field, FilePath

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError, MoveError
from nbv_planner.ros.convert import doubles, pose_from, pose_msg, poses_from
from nbv_planner.ros.node import Job, run
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.faults import Fault, RobotError
from nbv_robot.ros.convert import site_from
from nbv_robot.ros.mover import Mover
from nbv_robot.ros.node import RobotNode
from nbv_robot.ros.poses import make_poses
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.settings import ArmLimits, Settings
from nbv_robot.trajectory import Trajectory

if TYPE_CHECKING:
    from nbv_robot.ros.moveit_planner import MoveItPlanner

STOWED_RAD = 0.05  # an arm this near to its stow pose is not moved there


class ArmSettings(Settings):
    motion_planner: Literal["auto", "moveit", "embedded"] = "auto"
    moveit_params: FilePath | None = None
    controller: str = "arm_controller"
    support_radius: float | None = Field(default=None, ge=0)  # where a request gives none


class ArmNode(RobotNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_arm", **options)
        self._settings, self._graph = self.settings(ArmSettings), self.settings(GraphSettings)
        robot = self.settings(Description)
        self._arm = Arm(robot, self.settings(ArmLimits))
        kinematics = self._arm.kinematics
        self._state = RobotState(self, self._graph, kinematics.joints, robot.mobile, kinematics)
        self._poses = make_poses(self, self._graph, kinematics, self._state)
        self._mover = Mover(self, self._settings.controller, kinematics.joints, self._state)
        self._moveit = self._start_moveit(robot, self._settings.moveit_params)
        self._lock = Lock()
        self._parked: FloatArray = np.zeros((4, 4))
        self.serve(ReachableViews, "reachable_views", self._reachable_views)
        self.serve_action(MoveCamera, "move_camera", self._move_camera)
        planner = "MoveIt" if self._moveit else "the embedded planner"
        self.get_logger().info(
            f"planning with {planner}; sending by {self._mover.settings.send_by}"
        )

    def check(self) -> None:
        self._arm.require_stable()
        with self._lock:
            self._base_pose(None)
        self._mover.require_controller()

    def _start_moveit(self, robot: Description, overrides: Path | None) -> "MoveItPlanner | None":
        choice, is_installed = self._settings.motion_planner, find_spec("moveit") is not None
        if choice == "moveit" and not is_installed:
            raise InputError("moveit_py is missing: install it, or set motion_planner to embedded")
        if choice == "embedded" or not is_installed:
            return None
        from nbv_robot.ros.moveit_planner import MoveItPlanner

        return MoveItPlanner(self, robot, self._arm, self._graph, overrides)

    def _base_pose(self, cancel: Event | None) -> FloatArray:
        self._state.check(cancel)
        return self._poses.in_world(self._arm.kinematics.base_link, None, cancel)

    def _steadied(self, T_world_base: FloatArray) -> FloatArray:
        """The base's pose without its jitter while it stands, so that cached solutions are
        reused."""
        if not np.allclose(T_world_base, self._parked, atol=0.002):
            self._parked = T_world_base
        return self._parked

    def _reachable_views(self, request: Any, response: Any) -> None:
        with self._lock:
            here = self._base_pose(None)
            response.base_pose = pose_msg(here)
            if not request.poses:
                return
            site = site_from(request.site, self._settings.support_radius, here)
            poses = poses_from(request.poses)
            stops = poses_from(request.stops) if request.stops else [self._steadied(here)]
            allowed = None
            if self._moveit and not request.stops:  # its scene is of where the base is now
                allowed = self._moveit.are_free
            survey = self._arm.survey(site, poses, np.array(stops), self._state.q(), allowed)
        response.lost = survey.lost.tolist()
        response.reachable = np.isfinite(survey.from_here_s).tolist()
        response.from_here_s = doubles(survey.from_here_s)
        response.from_stow_s, response.to_stow_s = doubles(survey.from_stow_s), survey.to_stow_s

    def _move_camera(self, job: Job) -> None:
        self._mover.require_controller(job.cancel)
        job.publish_feedback(MoveCamera.Feedback(phase="planning"))
        try:
            with self._lock:
                trajectory = self._plan(job)
        except MoveError as error:
            self._state.require_one_publisher()  # or the start may have been a false one
            if job.goal.stow:
                raise RobotError(Fault.ARM_STUCK, f"the arm cannot be stowed: {error}") from error
            raise
        if trajectory is not None:
            job.publish_feedback(MoveCamera.Feedback(phase="moving"))
            self._mover.run(trajectory, job.cancel)

    def _plan(self, job: Job) -> Trajectory | None:
        here = self._base_pose(job.cancel)
        site = site_from(job.goal.site, self._settings.support_radius, here)
        start, goal = self._state.q(), self._arm.kinematics.stow
        if job.goal.look_at:
            point = job.goal.look_at[0]
            goal = self._arm.goal_facing(site, np.array([point.x, point.y, point.z]), here, start)
        elif not job.goal.stow:
            allowed = self._moveit.are_free if self._moveit else None
            goal = self._arm.goal_for(site, pose_from(job.goal.camera_pose), here, start, allowed)
        tolerance = STOWED_RAD if job.goal.stow else self._mover.settings.arrival_tolerance
        if np.abs(goal - start).max() <= tolerance:
            return None
        if self._moveit and job.goal.look_at:  # a detour could go where nothing has been seen yet
            return self._moveit.plan_embedded(site, here, start, goal)
        return (self._moveit or self._arm).plan(site, here, start, goal)


def main() -> None:
    run(ArmNode)


if __name__ == "__main__":
    main()
