"""Planning the arm's path with MoveIt, among the user's own obstacles as well as ours."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from geometry_msgs.msg import Pose, Quaternion
from moveit.core.robot_state import RobotState
from moveit.planning import MoveItPy
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from moveit_msgs.srv import GetPlanningScene
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import MoveError
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.ros.convert import doubles, point_msg
from nbv_planner.ros.node import NbvNode
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.driving import BasePose
from nbv_robot.keep_out import KeepOut, Obstacle
from nbv_robot.ros.convert import trajectory_from
from nbv_robot.ros.state import GraphSettings
from nbv_robot.trajectory import Trajectory

_DEFAULTS = Path(__file__).with_name("moveit.yaml")
_CHECK_STEP_RAD = 0.02
_HAND_M = 0.3  # how far past the camera a gripper may reach
_WORKSPACE_M = 10.0  # unused for joint goals, but MoveIt warns without one
_ATTEMPTS = 3  # its paths are random, and it knows nothing of tipping
_INSIDE_LIMIT = 1e-4  # MoveIt refuses a start that is a hair outside


class MoveItPlanner:
    """Plans with moveit_py. `overrides` is a ROS parameter file, read after our defaults."""

    def __init__(
        self,
        node: NbvNode,
        robot: Description,
        arm: Arm,
        graph: GraphSettings,
        overrides: Path | None,
    ) -> None:
        self._arm, self._group = arm, robot.group
        self._logger, self._shown = node.get_logger(), list[str]()
        bodies = arm.kinematics.body_poses(arm.kinematics.stow[None])[0, 1:, :3, 3]
        self._reach_m = np.linalg.norm(np.diff(bodies, axis=0), axis=1).sum() + _HAND_M
        self._reach_m += np.linalg.norm(bodies[0, :2])
        self._move_group_scene = node.create_client(GetPlanningScene, "get_planning_scene")
        # MoveIt takes no parameters for its topics.
        remappings = {name: node.resolve_topic_name(name) for name in ("/tf", "/tf_static")} | {
            "joint_states": node.resolve_topic_name(graph.joint_states_topic),
            "monitored_planning_scene": "nbv_moveit/planning_scene",
        }
        parameters = self._parameters(robot, graph.world_frame)
        parameters["use_sim_time"] = node.get_parameter("use_sim_time").value
        # A file for every node name: `use_sim_time` in `config_dict` aborts the process.
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            yaml.dump({"/**": {"ros__parameters": parameters}}, file)
            file.flush()
            self._moveit = MoveItPy(
                "nbv_moveit",
                name_space=node.get_namespace(),
                launch_params_filepaths=[file.name, *([str(overrides)] if overrides else [])],
                provide_planning_service=False,
                remappings=remappings,
            )
        self._monitor = self._moveit.get_planning_scene_monitor()
        self._component = self._moveit.get_planning_component(robot.group)
        self._component.set_workspace(*[-_WORKSPACE_M] * 3, *[_WORKSPACE_M] * 3)

    def are_free(self, goals: FloatArray) -> BoolArray:
        """Which of the (N, joints) goals touch none of the user's own obstacles."""
        self._set_scene([])
        states = [self._state(q) for q in goals]
        with self._monitor.read_only() as scene:
            return np.array([not scene.is_state_colliding(s, self._group) for s in states], bool)

    def plan(
        self, keep_out: KeepOut, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """A trajectory that has passed both MoveIt's checks and our own, which include tipping.

        MoveIt cannot start inside a margin, as when the keep-out has grown round the arm. The
        embedded planner can, so its path is taken then, if it clears the user's obstacles.
        """
        try:
            return self._own_plan(keep_out, T_world_base, start, goal)
        except MoveError as error:
            try:
                trajectory = self.plan_embedded(keep_out, T_world_base, start, goal)
            except MoveError as other:
                raise MoveError(f"{error}; {other}") from other
            self._logger.info(f"{error}, so the embedded planner's is taken")
            return trajectory

    def plan_embedded(
        self, keep_out: KeepOut, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """The embedded planner's path, checked against the user's scene."""
        trajectory = self._arm.plan(keep_out, T_world_base, start, goal)
        if not self._clears_users_scene(trajectory):
            raise MoveError("the embedded planner's path touches something in MoveIt's scene")
        return trajectory

    def _clears_users_scene(self, trajectory: Trajectory) -> bool:
        """Whether a trajectory touches nothing in the user's planning scene.

        MoveIt's own ValidateSolution holds Python's lock for a whole path, which stops the
        heartbeat.
        """
        step_s = _CHECK_STEP_RAD / self._arm.speeds.max()
        return bool(self.are_free(trajectory.sampled(step_s).positions).all())

    def _own_plan(
        self, keep_out: KeepOut, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        kinematics = self._arm.kinematics
        self._set_scene(ours := self._objects(keep_out, T_world_base))
        inside = np.clip(start, kinematics.lower + _INSIDE_LIMIT, kinematics.upper - _INSIDE_LIMIT)
        first, last = self._state(inside), self._state(goal)
        with self._monitor.read_only() as scene:  # asked here, since its planner logs an error
            if any(scene.is_state_colliding(state, self._group) for state in (first, last)):
                raise MoveError("MoveIt found no path: an end of it is too near something")
        self._component.set_start_state(robot_state=first)
        self._component.set_goal_state(robot_state=last)
        for _ in range(_ATTEMPTS):
            result = self._component.plan()
            if not result:  # a failure can still carry a trajectory
                raise MoveError(f"MoveIt found no path: {_error_name(result.error_code)}")
            message = result.trajectory.get_robot_trajectory_msg().joint_trajectory
            trajectory = trajectory_from(message, kinematics.joints)
            turns = math.tau * np.round((start - trajectory.positions[0]) / math.tau)
            path = trajectory.positions + turns
            # It rounds corners after its checks, so a path may cut a little into the clearance.
            is_safe = self._arm.is_safe_path(keep_out, T_world_base, path, share=0.5)
            trajectory = replace(trajectory, positions=path)
            if is_safe and np.allclose(path[-1], goal, atol=0.01):
                if self._clears_users_scene(trajectory):
                    return trajectory
                self._set_scene(ours)
        raise MoveError("MoveIt found no path that keeps its distance and its balance")

    def _parameters(self, robot: Description, world_frame: str) -> dict[str, Any]:
        parameters: dict[str, Any] = yaml.safe_load(_DEFAULTS.read_text())
        joints = self._arm.kinematics.joints
        limits = {
            name: {
                "has_velocity_limits": True,
                "max_velocity": speed,
                "has_acceleration_limits": True,
                "max_acceleration": self._arm.acceleration,
            }
            for name, speed in zip(joints, self._arm.speeds.tolist(), strict=True)
        }
        srdf = ElementTree.fromstring(self._arm.collisions.srdf)
        if robot.mobile and srdf.find("virtual_joint") is None:
            # Without it, the user's obstacles would ride along with the base.
            ends = {"parent_frame": world_frame, "child_link": self._arm.kinematics.base_link}
            ElementTree.SubElement(srdf, "virtual_joint", ends, name="odometry", type="planar")
        parameters["ompl"][robot.group] = parameters["ompl"].pop("GROUP")
        parameters["moveit_simple_controller_manager"] = {
            "controller_names": ["unused"],
            "unused": {"type": "FollowJointTrajectory", "action_ns": "unused", "joints": joints},
        }
        return parameters | {
            "robot_description": self._arm.collisions.padded_urdf,
            "robot_description_semantic": ElementTree.tostring(srdf, "unicode"),
            "robot_description_planning": {"joint_limits": limits},
        }

    def _objects(self, keep_out: KeepOut, T_world_base: FloatArray) -> list[CollisionObject]:
        """The stated solids, and as one object all that was seen within the arm's reach."""
        groups = {solid.name: [solid] for solid in self._arm.obstacles(keep_out, T_world_base)}
        centers, sizes = keep_out.columns()
        T_base_world, more = invert_pose(T_world_base), 2 * self._arm.limits.clearance
        in_base, yaw = transform_points(T_base_world, centers), BasePose.of(T_base_world).yaw
        ends = (centers + way * sizes * (0, 0, 0.5) for way in (1, -1))
        is_covered = np.all(
            [np.minimum(keep_out.to_object(end), keep_out.to_support(end)) < 0 for end in ends], 0
        )
        matters = (np.linalg.norm(in_base[:, :2], axis=1) < self._reach_m) & ~is_covered
        if matters.any():
            groups["seen"] = [
                Obstacle("seen", "box", tuple(size), tuple(center), yaw)
                for center, size in zip(in_base[matters], sizes[matters] + more, strict=True)
            ]
        header = Header(frame_id=self._arm.kinematics.base_link)
        return [_collision_object(name, solids, header) for name, solids in groups.items()]

    def _set_scene(self, objects: list[CollisionObject]) -> None:
        """Make the planning scene the user's, plus these objects of ours."""
        while self._shown:
            gone = CollisionObject(id=self._shown.pop(), operation=CollisionObject.REMOVE)
            self._monitor.process_collision_object(gone)
        service = self._move_group_scene
        if service.service_is_ready() and not self._monitor.request_planning_scene_state(
            service.srv_name
        ):
            raise MoveError("move_group is running, but did not send its planning scene")
        for added in objects:
            self._monitor.process_collision_object(added)
            self._shown.append(added.id)

    def _state(self, q: FloatArray) -> RobotState:
        q = np.where(self._arm.kinematics.is_endless, (q + math.pi) % math.tau - math.pi, q)
        with self._monitor.read_only() as scene:
            state = scene.current_state.__copy__()  # keeps other joints, and what is attached
        state.joint_positions = dict(zip(self._arm.kinematics.joints, q.tolist(), strict=True))
        state.update()
        return state


def _error_name(code: MoveItErrorCodes) -> str:
    names = (name for name in dir(code) if name.isupper() and getattr(code, name) == code.val)
    return next(names, str(code.val))


def _collision_object(name: str, solids: list[Obstacle], header: Header) -> CollisionObject:
    added = CollisionObject(header=header, id=f"nbv_{name}", operation=CollisionObject.ADD)
    for solid in solids:
        size = solid.size[::-1] if solid.shape == "cylinder" else solid.size  # height first
        kind = getattr(SolidPrimitive, solid.shape.upper())
        turn = Quaternion(z=math.sin(solid.yaw / 2), w=math.cos(solid.yaw / 2))
        added.primitives.append(SolidPrimitive(type=kind, dimensions=doubles(size)))
        added.primitive_poses.append(Pose(position=point_msg(solid.center), orientation=turn))
    return added
