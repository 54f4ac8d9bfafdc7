"""A robot without ROS or physics: the real kinematics, arm planning and steering."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.geometry import transform_points
from nbv_planner.sensor import Sensor
from nbv_robot.arm import Arm, Survey
from nbv_robot.driving import BasePose, Circle, DriveLimits, Driver
from nbv_robot.keep_out import KeepOut
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.noise import CameraNoise, PoseDrift
from nbv_sim.robot_rig_scene import Scene

CONTROL_STEP_S = 0.05
CAPTURE_S = 0.5  # to settle, and to wait for the next image


class EmbeddedRobot:
    """A robot with no physics: it moves at once, and counts the time that would take."""

    def __init__(
        self,
        scene: Scene,
        noise: CameraNoise | None = None,
        drift: PoseDrift | None = None,
        seed: Sequence[int] = (0,),
    ) -> None:
        self.scene, self.arm = scene, Arm(scene.robot, scene.profile.limits)
        self.q, self.pose = self.arm.kinematics.stow, scene.start
        self.elapsed_s = self.driven_m = 0.0
        self.arm_paths: list[tuple[BasePose, FloatArray]] = []  # the waypoints of every move
        self.places: list[BasePose] = [scene.start]  # everywhere that the base has been
        self.world, self._noise, self._drift = scene.everything(), noise, drift
        self._rng = np.random.default_rng(seed)
        self._parts = self._visible_parts()

    def base_pose(self) -> BasePose:
        return self.pose

    def survey(self, keep_out: KeepOut, poses: FloatArray, stops: FloatArray | None) -> Survey:
        bases = self.pose.matrix()[None] if stops is None else stops
        return self.arm.survey(keep_out, poses, bases, self.q)

    def drive(self, circle: Circle, azimuth: float) -> None:
        driver = Driver(circle, azimuth, DriveLimits(), self.pose)
        while (velocity := driver.command(self.pose, CONTROL_STEP_S)) is not None:
            step, turn = velocity.forward * CONTROL_STEP_S, velocity.turn * CONTROL_STEP_S
            x, y, yaw = self.pose
            heading = yaw + turn / 2
            self.pose = BasePose(
                x + step * math.cos(heading), y + step * math.sin(heading), yaw + turn
            )
            self.places.append(self.pose)
            self.elapsed_s += CONTROL_STEP_S
            self.driven_m += step

    def aim(self, keep_out: KeepOut, pose: FloatArray) -> None:
        self._move_arm(keep_out, self.arm.goal_for(keep_out, pose, self.pose.matrix(), self.q))

    def look(self, keep_out: KeepOut, point: FloatArray) -> None:
        self._move_arm(keep_out, self.arm.goal_facing(keep_out, point, self.pose.matrix(), self.q))

    def stow(self, keep_out: KeepOut) -> None:
        if not np.allclose(self.q, self.arm.kinematics.stow):
            self._move_arm(keep_out, self.arm.kinematics.stow)

    def capture(self) -> Frame:
        """A frame in which the robot hides what is behind it and is then masked out, as on
        hardware."""
        self.elapsed_s += CAPTURE_S
        kinematics, base = self.arm.kinematics, self.pose.matrix()
        bodies = base @ kinematics.body_poses(self.q[None])[0]
        own = [part.transformed(bodies[body]) for body, part in self._parts]
        T_world_camera = base @ kinematics.camera_pose(self.q)
        frame = self.scene.camera.render(merge_meshes([self.world, *own]), T_world_camera, True)
        frame = as_sensed(frame, self.scene.sensor, self._noise, self._rng)
        if self._drift is not None:
            believed = self._drift.report(T_world_camera, np.array(self.pose[:2]))
            frame = replace(frame, T_world_camera=believed)
        return self.arm.collisions.without_robot(frame, self.q)

    def _move_arm(self, keep_out: KeepOut, goal: FloatArray) -> None:
        trajectory = self.arm.plan(keep_out, self.pose.matrix(), self.q, goal)
        self.arm_paths.append((self.pose, trajectory.positions))
        self.elapsed_s += trajectory.duration
        self.q = goal

    def _visible_parts(self) -> list[tuple[int, Mesh]]:
        """The hulls of the links, but for one that holds the lens itself."""
        lens_body, T_body_lens = self.arm.kinematics.placement(self.arm.kinematics.camera_link)
        lens, parts = transform_points(T_body_lens, np.array([0, 0, -0.001])), []
        for part in self.arm.collisions.shape.parts:
            if part.at_rest is not None:
                hull = ConvexHull(part.at_rest, qhull_options="QJ")
                if part.body != lens_body or (hull.equations @ (*lens, 1)).max() > 0.002:
                    parts.append((part.body, Mesh(hull.points, hull.simplices)))
        return parts


def as_sensed(
    exact: DepthFrame, sensor: Sensor, noise: CameraNoise | None, rng: np.random.Generator
) -> DepthFrame:
    """An exact frame as the sensor would give it: with noise, and nothing outside its range."""
    frame = exact if noise is None else noise.spoil(exact, rng)
    in_range = (frame.depth >= sensor.near) & (frame.depth <= sensor.far)
    return replace(frame, depth=np.where(in_range, frame.depth, np.nan))
