"""Where a frame of the robot is: from TF, or from odometry, joint states and the URDF."""

from threading import Event
from typing import Protocol

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import invert_pose
from nbv_planner.ros.node import NbvNode
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.ros.transforms import Transforms


class Poses(Protocol):
    def in_world(
        self, link: str, moment: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        """T_world_link at a moment on the node's clock; by default, the latest."""

    def between(self, parent: str, link: str, cancel: Event | None = None) -> FloatArray:
        """T_parent_link, of two links that are fixed to each other."""


class UrdfPoses:
    def __init__(self, kinematics: Kinematics, state: RobotState) -> None:
        self._kinematics, self._state = kinematics, state

    def in_world(
        self, link: str, moment: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        T_base_link = self._kinematics.link_pose(self._state.q(moment), link)
        return self._state.T_odom_base(moment) @ T_base_link

    def between(self, parent: str, link: str, cancel: Event | None = None) -> FloatArray:
        stow, pose_of = self._kinematics.stow, self._kinematics.link_pose
        return invert_pose(pose_of(stow, parent)) @ pose_of(stow, link)


class TfPoses:
    def __init__(
        self, node: NbvNode, graph: GraphSettings, base_link: str, state: RobotState
    ) -> None:
        self._world_frame, self._base_link, self._state = graph.world_frame, base_link, state
        self._transforms = Transforms(node, graph.timeout)

    def in_world(
        self, link: str, moment: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        """In two steps, since the base and the arm may each stamp with a clock of its own."""
        base, arm = (
            None if moment is None else moment - behind for behind in self._state.offsets()
        )
        T_world_base = self._transforms.require(self._world_frame, self._base_link, base, cancel)
        return T_world_base @ self._transforms.require(self._base_link, link, arm, cancel)

    def between(self, parent: str, link: str, cancel: Event | None = None) -> FloatArray:
        return self._transforms.require(parent, link, None, cancel)


def make_poses(
    node: NbvNode, graph: GraphSettings, kinematics: Kinematics, state: RobotState
) -> Poses:
    if graph.pose_source == "tf":
        return TfPoses(node, graph, kinematics.base_link, state)
    return UrdfPoses(kinematics, state)
