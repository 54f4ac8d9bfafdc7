"""TF, refused where it contradicts itself. tf2 alone would blend two publishers' values."""

import time
from functools import partial
from threading import Event
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.ros.node import NbvNode
from nbv_robot.contradictions import MEMORY_S, TransformRecord
from nbv_robot.faults import Fault, RobotError

_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Transforms:
    def __init__(self, node: NbvNode, timeout_s: float) -> None:
        try:
            import tf2_ros
            import tf_transformations
            from tf2_msgs.msg import TFMessage
        except ImportError as error:
            raise InputError(f"{error}: install it, or set pose_source to urdf") from error
        self._node, self._timeout_s = node, timeout_s
        self._quaternion_matrix = tf_transformations.quaternion_matrix
        self._buffer, self._record = tf2_ros.Buffer(), TransformRecord()
        node.create_subscription(TFMessage, "/tf", partial(self._add, False), 100)
        node.create_subscription(TFMessage, "/tf_static", partial(self._add, True), _STATIC)

    def find(self, target: str, source: str, stamp: float | None = None) -> FloatArray | None:
        """T_target_source, if it is known now; by default, the latest."""
        query = (target, source, Time(seconds=max(stamp or 0, 0)))
        if target == source:
            return np.eye(4)
        if not self._buffer.can_transform(*query):
            return None
        x, y, z, *turn = _numbers(self._buffer.lookup_transform(*query))
        pose = np.array(self._quaternion_matrix(turn))
        pose[:3, 3] = x, y, z
        return pose

    def require(
        self, target: str, source: str, stamp: float | None = None, cancel: Event | None = None
    ) -> FloatArray:
        """T_target_source, waited for on the wall clock: tf2's timeout hangs if the node's is
        paused."""

        def is_known() -> bool:
            return self.find(target, source, stamp) is not None

        self._node.wait_for(is_known, self._timeout_s, cancel)
        self.require_agreement([target, source], cancel)
        if (pose := self.find(target, source, stamp)) is None:
            query = (target, source, Time(seconds=max(stamp or 0, 0)))
            _, cause = self._buffer.can_transform(*query, return_debug_tuple=True)
            raise RobotError(Fault.NO_POSE, f"TF cannot place {source} in {target}: {cause}")
        return pose

    def require_agreement(self, frames: list[str], cancel: Event | None = None) -> None:
        """Raise if TF goes on contradicting itself. A sway after a stop soon dies away."""

        def contradiction() -> str | None:
            return self._record.contradiction(frames, time.monotonic())

        self._node.wait_for(lambda: not contradiction(), 2 * MEMORY_S, cancel)
        if cause := contradiction():
            raise RobotError(
                Fault.NO_POSE,
                f"TF contradicts itself: {cause}. Stop one publisher (a second "
                "robot_state_publisher, or a driver's own TF), and start nbv again",
            )

    def _add(self, is_static: bool, message: Any) -> None:
        store = self._buffer.set_transform_static if is_static else self._buffer.set_transform
        heard = None if is_static else time.monotonic()
        for stamped in message.transforms:
            store(stamped, "tf")
            parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
            self._record.add(parent, child, _numbers(stamped), heard)


def _numbers(stamped: Any) -> tuple[float, ...]:
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w
