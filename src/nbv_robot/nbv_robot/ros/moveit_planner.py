"""Planning the arm's path with MoveIt, among the user's own obstacles as well as ours."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from geometry_msgs.msg import Pose
from moveit.core.robot_state import RobotState
from moveit.planning import MoveItPy
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from nbv_planner.arrays import BoolArray, FloatArray
from nbv_planner.errors import MoveError
from nbv_planner.ros.convert import point_msg
from nbv_planner.ros.node import NbvNode
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.ros.convert import trajectory_from
from nbv_robot.trajectory import Trajectory
from nbv_robot.workspace import Obstacle, Site

_DEFAULTS = Path(__file__).with_name("moveit.yaml")
_INSIDE_LIMIT = 1e-4  # MoveIt refuses a start that is a hair outside
_ERROR_NAMES = {getattr(MoveItErrorCodes, n): n for n in dir(MoveItErrorCodes) if n.isupper()}


class MoveItPlanner:
    """`overrides` is a ROS parameter file that is read after our defaults."""

    def __init__(
        self, node: NbvNode, robot: Description, arm: Arm, joint_states: str, overrides: Path | None
    ) -> None:
        self._arm, self._group = arm, robot.group
        namespace = node.get_namespace()
        # A file for every node name: `use_sim_time` in `config_dict` aborts the process.
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            yaml.dump(
                {"/**": {"ros__parameters": self._parameters(node, robot, joint_states)}}, file
            )
            file.flush()
            self._moveit = MoveItPy(
                "nbv_moveit",
                name_space=namespace,
                launch_params_filepaths=[file.name, *([str(overrides)] if overrides else [])],
                provide_planning_service=False,
                remappings={
                    topic: node.resolve_topic_name(topic) for topic in ("/tf", "/tf_static")
                },
            )
        self._monitor = self._moveit.get_planning_scene_monitor()
        self._component = self._moveit.get_planning_component(robot.group)

    def are_free(self, site: Site, T_world_base: FloatArray, goals: FloatArray) -> BoolArray:
        """Which of the (N, joints) goals touch nothing in MoveIt's scene."""
        self._set_obstacles(site, T_world_base)
        states = [self._state(q) for q in goals]
        with self._monitor.read_only() as scene:
            return np.array([not scene.is_state_colliding(s, self._group) for s in states], bool)

    def plan(
        self, site: Site, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """A trajectory that has also passed our own checks, which include tipping."""
        kinematics = self._arm.kinematics
        self._set_obstacles(site, T_world_base)
        start = np.clip(start, kinematics.lower + _INSIDE_LIMIT, kinematics.upper - _INSIDE_LIMIT)
        self._component.set_start_state(robot_state=self._state(start))
        self._component.set_goal_state(robot_state=self._state(goal))
        result = self._component.plan()
        if not result:  # a failure can still carry a trajectory
            raise MoveError(f"MoveIt found no path: {_ERROR_NAMES.get(result.error_code.val)}")
        message = result.trajectory.get_robot_trajectory_msg().joint_trajectory
        trajectory = trajectory_from(message, kinematics.joints)
        # MoveIt rounds corners after its checks, so a path may cut a little into the clearance.
        clearance = self._arm.limits.clearance / 2
        self._arm.collisions.set_obstacles(site.obstacles(T_world_base, clearance))
        if not self._arm.is_safe_path(trajectory.positions):
            raise MoveError("MoveIt's path would touch something or tip the robot")
        return trajectory

    def _parameters(self, node: NbvNode, robot: Description, joint_states: str) -> dict[str, Any]:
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
        parameters["planning_scene_monitor_options"]["joint_state_topic"] = joint_states
        parameters["ompl"][robot.group] = parameters["ompl"].pop("GROUP")
        return parameters | {
            "use_sim_time": node.get_parameter("use_sim_time").value,
            "robot_description": robot.urdf_xml(),
            "robot_description_semantic": robot.srdf_xml(),
            "robot_description_planning": {"joint_limits": limits},
        }

    def _set_obstacles(self, site: Site, T_world_base: FloatArray) -> None:
        header = Header(frame_id=self._arm.kinematics.base_link)
        for obstacle in site.obstacles(T_world_base, self._arm.limits.clearance):
            self._monitor.process_collision_object(_collision_object(obstacle, header))

    def _state(self, q: FloatArray) -> RobotState:
        with self._monitor.read_only() as scene:
            state = scene.current_state.__copy__()  # keeps other joints, and what is attached
        state.joint_positions = dict(zip(self._arm.kinematics.joints, q.tolist(), strict=True))
        state.update()
        return state


def _collision_object(obstacle: Obstacle, header: Header) -> CollisionObject:
    size = obstacle.size[::-1] if obstacle.shape == "cylinder" else obstacle.size  # height first
    shape = SolidPrimitive(type=getattr(SolidPrimitive, obstacle.shape.upper()), dimensions=size)
    return CollisionObject(
        header=header,
        id=f"nbv_{obstacle.name}",
        pose=Pose(position=point_msg(obstacle.center)),
        primitives=[shape],
        primitive_poses=[Pose()],
        operation=CollisionObject.ADD,
    )
