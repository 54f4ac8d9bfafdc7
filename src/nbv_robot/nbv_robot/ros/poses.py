"""Where a frame of the robot is: from TF, or from odometry, joint states and the URDF."""

from threading import Event
from typing import Protocol

import numpy as np
from rclpy.time import Time

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.ros.node import NbvNode
from nbv_robot.faults import Fault, RobotError
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.state import GraphSettings, RobotState


class Poses(Protocol):
    def in_world(
        self, link: str, stamp: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        """T_world_link at `stamp`; by default, the latest."""

    def in_base(self, link: str, cancel: Event | None = None) -> FloatArray:
        """T_base_link, of a link that the arm does not move."""


class UrdfPoses:
    def __init__(self, kinematics: Kinematics, state: RobotState) -> None:
        self._kinematics, self._state = kinematics, state

    def in_world(
        self, link: str, stamp: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        T_base_link = self._kinematics.link_pose(self._state.q(stamp), link)
        return self._state.T_odom_base(stamp) @ T_base_link

    def in_base(self, link: str, cancel: Event | None = None) -> FloatArray:
        return self._kinematics.link_pose(self._kinematics.stow, link)


class TfPoses:
    def __init__(self, node: NbvNode, graph: GraphSettings, base_link: str) -> None:
        try:
            import tf2_ros
            import tf_transformations
        except ImportError as error:
            raise InputError(f"{error}: install it, or set pose_source to urdf") from error
        self._node, self._graph, self._base_link = node, graph, base_link
        self._quaternion_matrix = tf_transformations.quaternion_matrix
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)

    def in_world(
        self, link: str, stamp: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        return self._look_up(self._graph.world_frame, link, stamp, cancel)

    def in_base(self, link: str, cancel: Event | None = None) -> FloatArray:
        return self._look_up(self._base_link, link, None, cancel)

    def _look_up(
        self, target: str, source: str, stamp: float | None, cancel: Event | None
    ) -> FloatArray:
        query = (target, source, Time(seconds=stamp or 0))

        def is_known() -> bool:  # tf2's own timeout runs on the node's clock, which may be paused
            return bool(self._buffer.can_transform(*query))

        if not self._node.wait_for(is_known, self._graph.timeout, cancel):
            _, cause = self._buffer.can_transform(*query, return_debug_tuple=True)
            raise RobotError(Fault.NO_POSE, f"TF cannot place {source} in {target}: {cause}")
        transform = self._buffer.lookup_transform(*query).transform
        turn, shift = transform.rotation, transform.translation
        pose = np.array(self._quaternion_matrix([turn.x, turn.y, turn.z, turn.w]))
        pose[:3, 3] = shift.x, shift.y, shift.z
        return pose


def make_poses(
    node: NbvNode, graph: GraphSettings, kinematics: Kinematics, state: RobotState
) -> Poses:
    if graph.pose_source == "tf":
        return TfPoses(node, graph, kinematics.base_link)
    return UrdfPoses(kinematics, state)
