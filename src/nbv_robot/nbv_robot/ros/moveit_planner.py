"""Planning the arm's path with MoveIt, among the user's own obstacles as well as ours."""

import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from geometry_msgs.msg import Pose
from moveit.core.robot_state import RobotState
from moveit.planning import MoveItPy
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from moveit_msgs.srv import GetPlanningScene
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import MoveError
from nbv_planner.ros.convert import point_msg
from nbv_planner.ros.node import NbvNode
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.keep_out import KeepOut, Obstacle
from nbv_robot.ros.convert import trajectory_from
from nbv_robot.ros.state import GraphSettings
from nbv_robot.trajectory import Trajectory

_DEFAULTS = Path(__file__).with_name("moveit.yaml")
_ATTEMPTS = 3  # its paths are random, and it knows nothing of tipping
_INSIDE_LIMIT = 1e-4  # MoveIt refuses a start that is a hair outside


class MoveItPlanner:
    """`overrides` is a ROS parameter file that is read after our defaults."""

    def __init__(
        self,
        node: NbvNode,
        robot: Description,
        arm: Arm,
        graph: GraphSettings,
        overrides: Path | None,
    ) -> None:
        self._arm, self._group = arm, robot.group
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

    def are_free(self, site: KeepOut, T_world_base: FloatArray, goals: FloatArray) -> BoolArray:
        """Which of the (N, joints) goals touch nothing in MoveIt's scene."""
        self._set_obstacles(site, T_world_base)
        states = [self._state(q) for q in goals]
        with self._monitor.read_only() as scene:
            return np.array([not scene.is_state_colliding(s, self._group) for s in states], bool)

    def plan(
        self, site: KeepOut, T_world_base: FloatArray, start: FloatArray, goal: FloatArray
    ) -> Trajectory:
        """A trajectory that has also passed our own checks, which include tipping."""
        kinematics = self._arm.kinematics
        self._set_obstacles(site, T_world_base)
        start = np.clip(start, kinematics.lower + _INSIDE_LIMIT, kinematics.upper - _INSIDE_LIMIT)
        self._component.set_start_state(robot_state=self._state(start))
        self._component.set_goal_state(robot_state=self._state(goal))
        # MoveIt rounds corners after its checks, so a path may cut a little into the clearance.
        for _ in range(_ATTEMPTS):
            result = self._component.plan()
            if not result:  # a failure can still carry a trajectory
                raise MoveError(f"MoveIt found no path: {_error_name(result.error_code)}")
            message = result.trajectory.get_robot_trajectory_msg().joint_trajectory
            trajectory = trajectory_from(message, kinematics.joints)
            if self._arm.is_safe_path(site, T_world_base, trajectory.positions, share=0.5):
                return trajectory
        raise MoveError("MoveIt's paths would touch something or tip the robot")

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
        return parameters | {
            "robot_description": self._arm.collisions.padded_urdf,
            "robot_description_semantic": ElementTree.tostring(srdf, "unicode"),
            "robot_description_planning": {"joint_limits": limits},
        }

    def _set_obstacles(self, site: KeepOut, T_world_base: FloatArray) -> None:
        service = self._move_group_scene
        if service.service_is_ready() and not self._monitor.request_planning_scene_state(
            service.srv_name
        ):
            raise MoveError("move_group is running, but did not send its planning scene")
        header = Header(frame_id=self._arm.kinematics.base_link)
        for obstacle in self._arm.obstacles(site, T_world_base):
            self._monitor.process_collision_object(_collision_object(obstacle, header))

    def _state(self, q: FloatArray) -> RobotState:
        with self._monitor.read_only() as scene:
            state = scene.current_state.__copy__()  # keeps other joints, and what is attached
        state.joint_positions = dict(zip(self._arm.kinematics.joints, q.tolist(), strict=True))
        state.update()
        return state


def _error_name(code: MoveItErrorCodes) -> str:
    names = (name for name in dir(code) if name.isupper() and getattr(code, name) == code.val)
    return next(names, str(code.val))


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
