"""The robot's joints and odometry, now and a moment ago."""

from collections.abc import Callable
from threading import Event
from typing import Any, Literal

import numpy as np
from nav_msgs.msg import Odometry
from pydantic import Field
from sensor_msgs.msg import JointState

from nbv_planner.common.arrays import FloatArray
from nbv_planner.ros.convert import pose_from
from nbv_planner.ros.node import NbvNode
from nbv_robot.faults import Fault
from nbv_robot.ros.streams import Sample, Stream
from nbv_robot.settings import Settings

_HISTORY = 400  # samples: two seconds of the fastest common joint states
_STILL = 0.0015  # the most that a joint or the base may shift, in radians or metres


class GraphSettings(Settings):
    """What the arm, base and camera nodes need to know of the robot's graph."""

    world_frame: str = "odom"
    pose_source: Literal["tf", "urdf"] = "tf"
    joint_states_topic: str = "joint_states"
    odom_topic: str = "odom"
    timeout: float = Field(default=10.0, gt=0)  # wall seconds, for whatever is silent
    max_clock_offset: float = Field(default=2.0, gt=0)


class RobotState:
    """Follows `joints` if there are any, and odometry if `mobile`."""

    def __init__(
        self, node: NbvNode, graph: GraphSettings, joints: list[str], mobile: bool
    ) -> None:
        self._graph, self._names = graph, joints
        self._readers: dict[Stream, Callable[[Any], FloatArray]] = {}
        self.mobile = mobile
        if joints:
            # A base and an arm often share the topic, each sending only its own joints.
            self.joints = Stream(
                node, JointState, graph.joint_states_topic, Fault.NO_ARM, _HISTORY, self._has_joints
            )
            self._readers[self.joints] = self.positions
        if mobile:
            self.odometry = Stream(node, Odometry, graph.odom_topic, Fault.NO_BASE, _HISTORY)
            self._readers[self.odometry] = lambda odometry: pose_from(odometry.pose.pose)

    def check(self, cancel: Event | None = None) -> None:
        for stream in self._readers:
            stream.require(self._graph.timeout, cancel)
            stream.require_clock(self._graph.max_clock_offset)

    def positions(self, state: JointState) -> FloatArray:
        return np.array([state.position[state.name.index(name)] for name in self._names])

    def q(self, stamp: float | None = None) -> FloatArray:
        """The joints nearest to `stamp`; by default, the latest."""
        return self.positions(_nearest(self.joints, stamp).message)

    def T_odom_base(self, stamp: float | None = None) -> FloatArray:
        if not self.mobile:
            return np.eye(4)
        return pose_from(_nearest(self.odometry, stamp).message.pose.pose)

    def was_still(self, start: float, end: float) -> bool:
        """Whether samples from before `start` to after `end` all agree."""
        for stream, read in self._readers.items():
            samples = stream.samples()
            before = [i for i, sample in enumerate(samples) if sample.stamp <= start]
            after = [i for i, sample in enumerate(samples) if sample.stamp >= end]
            if not (before and after and before[-1] <= after[0]):
                return False
            values = [read(sample.message) for sample in samples[before[-1] : after[0] + 1]]
            if np.ptp(values, axis=0).max() > _STILL:
                return False
        return True

    def _has_joints(self, state: JointState) -> bool:
        return set(self._names) <= set(state.name[: len(state.position)])


def _nearest(stream: Stream, stamp: float | None) -> Sample:
    samples = stream.samples()
    return samples[-1] if stamp is None else min(samples, key=lambda s: abs(s.stamp - stamp))
