"""The robot's joints and odometry, now and a moment ago."""

import time
from collections.abc import Callable, Sequence
from threading import Event
from typing import Any, Literal, Protocol

import numpy as np
from nav_msgs.msg import Odometry
from pydantic import Field
from sensor_msgs.msg import JointState

from nbv_planner.common.arrays import FloatArray
from nbv_planner.ros.convert import pose_from
from nbv_planner.ros.node import NbvNode
from nbv_robot.contradictions import MEMORY_S, has_two_counters, jumping_joint
from nbv_robot.faults import Fault, RobotError
from nbv_robot.ros.streams import Sample, Stream
from nbv_robot.settings import Settings

_HISTORY = 3000  # samples: three seconds of a Franka's joint states
_STILL_BASE = 0.0015  # the most that it may shift, in metres or radians
_STILL_JOINT_RAD = 0.0035  # a 12-bit encoder may flicker by one count to either side
_LISTEN_S = 0.6  # long enough to hear a second publisher at 10 Hz several times
_FASTEST_JOINT = 6.0  # radians a second, where the description gives no lower limit


class GraphSettings(Settings):
    """What the arm, base and camera nodes need to know of the robot's graph."""

    world_frame: str = "odom"
    pose_source: Literal["tf", "urdf"] = "tf"
    joint_states_topic: str = "joint_states"
    odom_topic: str = "odom"
    timeout: float = Field(default=10.0, gt=0)  # wall seconds, for whatever is silent
    max_clock_offset: float = Field(default=2.0, gt=0)


class Joints(Protocol):
    @property
    def speed_limits(self) -> FloatArray: ...

    def unwrapped(self, q: FloatArray) -> FloatArray:
        """The positions with any wrapping of continuous joints by the driver undone."""


class RobotState:
    """Follows `joints` if there are any, and odometry if `mobile`. Times are the node's own."""

    def __init__(
        self,
        node: NbvNode,
        graph: GraphSettings,
        joints: Sequence[str],
        mobile: bool,
        arm: Joints | None = None,
    ) -> None:
        self._node, self._graph, self._names = node, graph, joints
        self._arm = arm
        self._speed_limits = np.minimum(arm.speed_limits if arm else np.inf, _FASTEST_JOINT)
        self._readers: dict[Stream, tuple[Callable[[Any], FloatArray], float]] = {}
        self.mobile = mobile
        if joints:
            # A base and an arm often share the topic, each sending only its own joints.
            self.joints = Stream(
                node, JointState, graph.joint_states_topic, Fault.NO_ARM, _HISTORY, self._has_joints
            )
            self._readers[self.joints] = self.positions, _STILL_JOINT_RAD
        if mobile:
            self.odometry = Stream(node, Odometry, graph.odom_topic, Fault.NO_BASE, _HISTORY // 10)
            self._readers[self.odometry] = lambda odom: pose_from(odom.pose.pose), _STILL_BASE

    def check(self, cancel: Event | None = None) -> None:
        for stream in self._readers:
            stream.require(self._graph.timeout, cancel)
        if self._names:
            first = self.joints.samples()[0].heard
            self._node.wait_for(lambda: time.monotonic() > first + _LISTEN_S, _LISTEN_S, cancel)
            self.require_one_publisher()
        for stream in self._readers:
            stream.require_clock(self._graph.max_clock_offset)

    def require_one_publisher(self) -> None:
        """Raise if two nodes publish the arm's joints. They may agree only until it moves."""
        samples, cause = self.joints.recent(MEMORY_S), None
        if len(samples) < 3:
            return
        times = np.array([(sample.stamp, sample.heard) for sample in samples])
        q = np.array([self.positions(sample.message) for sample in samples])
        steps_s = np.abs(np.diff(times, axis=0)).max(axis=1)
        if (joint := jumping_joint(steps_s, q, self._speed_limits)) is not None:
            cause = f"{self._names[joint]} leaps to and fro by {np.ptp(q[:, joint]):.2f} rad"
        elif has_two_counters([sample.number for sample in samples]):
            cause = "two publishers send the arm's joints"
        if cause:
            publishers = self._node.get_publishers_info_by_topic(self.joints.topic)
            names = ", ".join(sorted(publisher.node_name for publisher in publishers))
            raise RobotError(
                Fault.NO_ARM,
                f"on {self.joints.topic}, {cause}. Of its publishers ({names}), stop the one that "
                "is not the arm's driver, such as a joint_state_publisher",
            )

    def offsets(self) -> tuple[float, float]:
        """How far the clocks of the base and of the arm are behind the node's."""
        base = self.odometry.offset() if self.mobile else 0.0
        return base, self.joints.offset() if self._names else 0.0

    def positions(self, state: JointState) -> FloatArray:
        return self._arm.unwrapped(self._reported(state)) if self._arm else self._reported(state)

    def whole_turns(self) -> FloatArray:
        """What to add to unwrapped positions to get those that the controller reports."""
        state = self.joints.samples()[-1].message
        return self._reported(state) - self.positions(state)

    def q(self, moment: float | None = None) -> FloatArray:
        """The joints nearest to that moment; by default, the latest."""
        return self.positions(_nearest(self.joints, moment).message)

    def T_odom_base(self, moment: float | None = None) -> FloatArray:
        if not self.mobile:
            return np.eye(4)
        return pose_from(_nearest(self.odometry, moment).message.pose.pose)

    def was_still(self, start: float, end: float) -> bool:
        """Whether samples from before `start` to after `end` all agree."""
        for stream, (read, most) in self._readers.items():
            samples, offset = stream.samples(), stream.offset()
            stamps = np.array([sample.stamp for sample in samples]) + offset
            before, after = np.flatnonzero(stamps <= start), np.flatnonzero(stamps >= end)
            if not (len(before) and len(after) and before[-1] <= after[0]):
                return False
            values = [read(sample.message) for sample in samples[before[-1] : after[0] + 1]]
            if np.ptp(values, axis=0).max() > most:
                return False
        return True

    def _reported(self, state: JointState) -> FloatArray:
        return np.array([state.position[state.name.index(name)] for name in self._names])

    def _has_joints(self, state: JointState) -> bool:
        is_whole = set(self._names) <= set(state.name[: len(state.position)])
        return is_whole and bool(np.isfinite(self._reported(state)).all())


def _nearest(stream: Stream, moment: float | None) -> Sample:
    samples = stream.samples()
    if moment is None:
        return samples[-1]
    stamp = moment - stream.offset()
    return min(samples, key=lambda sample: abs(sample.stamp - stamp))
