"""The reference robot without ROS or physics: the real kinematics, steering and circuit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.scan import Reach
from nbv_planner.views import ViewSpace
from nbv_robot.arm import Arm, ArmLimits, Survey
from nbv_robot.circuit import Circuit, CircuitName, FixedArm
from nbv_robot.driving import BasePose, Circle, DriveLimits, Driver
from nbv_robot.workspace import Site
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh
from nbv_sim.noise import CameraNoise, PoseDrift
from nbv_sim.robot_rig_scene import Scene

CONTROL_STEP_S = 0.05
CAPTURE_S = 0.5  # to settle, and to wait for the next image


class EmbeddedRobot:
    """Moves at once, and counts the time that the moves would take."""

    def __init__(
        self, scene: Scene, noise: CameraNoise | None, drift: PoseDrift | None, seed: Sequence[int]
    ) -> None:
        self.arm = Arm(scene.robot, ArmLimits())
        self.q, self.pose = self.arm.kinematics.stow, scene.start
        self.elapsed_s = self.driven_m = 0.0
        self._world, self._noise, self._drift = scene.everything(), noise, drift
        self._rng = np.random.default_rng(seed)

    def base_pose(self) -> BasePose:
        return self.pose

    def survey(self, site: Site, poses: FloatArray, stops: FloatArray | None) -> Survey:
        bases = self.pose.matrix()[None] if stops is None else stops
        goals = np.array([self.arm.joint_goals(site, poses, base) for base in bases])
        return self.arm.survey(goals, self.q)

    def drive(self, circle: Circle, azimuth: float) -> None:
        driver = Driver(circle, azimuth, DriveLimits(), self.pose)
        while (velocity := driver.command(self.pose, CONTROL_STEP_S)) is not None:
            step, turn = velocity.forward * CONTROL_STEP_S, velocity.turn * CONTROL_STEP_S
            x, y, yaw = self.pose
            heading = yaw + turn / 2
            self.pose = BasePose(
                x + step * math.cos(heading), y + step * math.sin(heading), yaw + turn
            )
            self.elapsed_s += CONTROL_STEP_S
            self.driven_m += step

    def aim(self, site: Site, pose: FloatArray, stop: FloatArray | None) -> None:
        base = self.pose.matrix()
        self._move_arm(site, self.arm.goal_for(site, pose, base if stop is None else stop, base))

    def stow(self, site: Site) -> None:
        if not np.array_equal(self.q, self.arm.kinematics.stow):
            self._move_arm(site, self.arm.kinematics.stow)

    def capture(self) -> Frame:
        self.elapsed_s += CAPTURE_S
        T_world_camera = self.pose.matrix() @ self.arm.kinematics.camera_pose(self.q)
        frame = DepthCamera().render(self._world, T_world_camera, color=True)
        if self._noise is not None:
            frame = self._noise.spoil(frame, self._rng)
        if self._drift is not None:
            believed = self._drift.report(T_world_camera, np.array(self.pose[:2]))
            frame = replace(frame, T_world_camera=believed)
        return frame

    def _move_arm(self, site: Site, goal: FloatArray) -> None:
        self.elapsed_s += self.arm.plan(site, self.pose.matrix(), self.q, goal).duration
        self.q = goal


class RobotRig:
    """An embedded robot's circuit, with its tally of time and distance."""

    def __init__(self, robot: EmbeddedRobot, route: Circuit | FixedArm) -> None:
        self.robot, self._route = robot, route

    @property
    def elapsed_s(self) -> float:
        """Robot time so far: the approach, each drive, arm move and capture, and the return."""
        return self.robot.elapsed_s

    def summary(self) -> dict[str, float]:
        return {"robot_s": round(self.elapsed_s, 2), "driven_m": round(self.robot.driven_m, 3)}

    def reachable(self, views: ViewSpace) -> Reach:
        return self._route.reachable(views)

    def move(self, views: ViewSpace, view: int) -> None:
        self._route.move(views, view)

    def capture(self) -> Frame:
        return self._route.capture()

    def finish(self) -> None:
        self._route.finish()


def build_rig(
    mesh: Mesh,
    kind: str = "turtlebot",
    circuit: CircuitName = "adaptive",
    noise: CameraNoise | None = None,
    drift: PoseDrift | None = None,
    seed: int = 0,
    earlier: Sequence[Frame] = (),
) -> tuple[RobotRig, ViewSpace, Mesh]:
    """A `turtlebot` or `arm` rig, its views, and the mesh as it stands on the pedestal.

    A scan that resumes after `earlier` frames starts a new lap.
    """
    if kind not in ("turtlebot", "arm"):
        raise InputError(f"unknown robot {kind!r}; choose turtlebot or arm")
    scene = Scene.around(mesh, mobile=kind == "turtlebot")
    robot = EmbeddedRobot(scene, noise, drift, (seed, len(earlier)))
    route = (
        Circuit(robot, scene.site, circuit) if kind == "turtlebot" else FixedArm(robot, scene.site)
    )
    return RobotRig(robot, route), ViewSpace.ring(scene.site.region), scene.mesh
