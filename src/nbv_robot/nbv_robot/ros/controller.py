"""Sending a trajectory to the arm's controller: by its action, or on its topic."""

from threading import Event
from typing import Any

from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectory

from nbv_planner.errors import InputError
from nbv_planner.ros.node import NbvNode
from nbv_robot.faults import Fault, RobotError
from nbv_robot.ros.convert import trajectory_msg
from nbv_robot.trajectory import Trajectory

_SEND_S = 30.0


class TopicController:
    """Sends trajectories on the topic of the controller `name`, which reports nothing back."""

    def __init__(self, node: NbvNode, name: str, joints: list[str]) -> None:
        self._node, self._name, self._joints = node, node.resolve_topic_name(name), joints
        self._publisher = node.create_publisher(JointTrajectory, f"{name}/joint_trajectory", 2)

    def require(self, timeout_s: float, cancel: Event | None = None) -> None:
        if not self._node.wait_for(self._is_ready, timeout_s, cancel):
            raise RobotError(
                Fault.NO_ARM,
                f"no trajectory controller at {self._name}: start it, or set controller",
            )

    def send(self, trajectory: Trajectory) -> None:
        self._publisher.publish(trajectory_msg(trajectory, self._joints))

    def failure(self) -> str | None:
        """Why the controller gave up the last trajectory, if it has."""
        return None

    def hold(self, stop: Trajectory) -> None:
        """Replace the running trajectory with `stop`. The controller would ignore an empty one."""
        self._publisher.publish(trajectory_msg(stop, self._joints))

    def _is_ready(self) -> bool:
        return bool(self._publisher.get_subscription_count())


class ActionController(TopicController):
    """Through FollowJointTrajectory. MoveIt's own `execute` would hang on a dead controller."""

    def __init__(self, node: NbvNode, name: str, joints: list[str]) -> None:
        super().__init__(node, name, joints)
        try:
            from control_msgs.action import FollowJointTrajectory
        except ImportError as error:
            raise InputError(f"{error}: install it, or set send_by to topic") from error
        self._goal_type = FollowJointTrajectory.Goal
        self._client = ActionClient(node, FollowJointTrajectory, f"{name}/follow_joint_trajectory")
        self._sent: Any = None
        self._ended: Any = None

    def send(self, trajectory: Trajectory) -> None:
        goal = self._goal_type(trajectory=trajectory_msg(trajectory, self._joints))
        has_left = Event()

        def leave() -> None:  # from another thread, rclpy can miss a quick reply
            self._sent, self._ended = self._client.send_goal_async(goal), None
            has_left.set()

        self._node.between_callbacks(leave)
        if not has_left.wait(_SEND_S):
            raise RobotError(Fault.NO_ARM, f"the trajectory could not be sent to {self._name}")

    def failure(self) -> str | None:
        if not self._sent.done():
            return None
        if not self._sent.result().accepted:
            raise RobotError(
                Fault.NO_ARM,
                f"{self._name} rejected the trajectory: is it active, and its program running?",
            )
        self._ended = self._ended or self._sent.result().get_result_async()
        if self._ended.done() and (result := self._ended.result().result).error_code:
            return f"the controller gave up: {result.error_string or result.error_code}"
        return None

    def hold(self, stop: Trajectory) -> None:
        # A goal still on its way is cancelled as soon as it is accepted.
        self._sent.add_done_callback(_cancel)
        super().hold(stop)

    def _is_ready(self) -> bool:
        return bool(self._client.server_is_ready())


def _cancel(sent: Any) -> None:
    if sent.result().accepted:
        sent.result().cancel_goal_async()
