"""The recent messages of a sensor's topic, and whether they can be trusted."""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple

from rclpy.qos import QoSProfile, ReliabilityPolicy

from nbv_planner.ros.convert import seconds
from nbv_planner.ros.node import NbvNode
from nbv_robot.faults import Fault, RobotError

SILENCE_S = 1.0


class Sample(NamedTuple):
    stamp: float
    message: Any
    heard: float  # on the wall clock
    lag: float  # of the stamp behind the node's clock, on arrival
    number: int  # in its publisher's count; zero if the middleware has none

    @property
    def arrival(self) -> float:
        """When the message arrived, on the node's clock."""
        return self.stamp + self.lag

    @property
    def taken(self) -> float:
        """When it was measured, on the node's clock. A stamp from the future counts as the
        arrival."""
        return min(self.stamp, self.arrival)


class Stream:
    """The last `length` messages of a topic that pass `keep`. Silence is reported as `fault`."""

    def __init__(
        self,
        node: NbvNode,
        kind: Any,
        topic: str,
        fault: Fault,
        length: int,
        keep: Callable[[Any], bool] = lambda message: True,
    ) -> None:
        self._node, self._kind, self._fault, self._keep = node, kind, fault, keep
        self.topic = node.resolve_topic_name(topic)
        self._samples: deque[Sample] = deque(maxlen=length)
        self._subscription: Any = None
        self._subscribe(ReliabilityPolicy.BEST_EFFORT)  # hears either kind of publisher

    def match_publishers(self) -> None:
        """Be reliable when all publishers are, since best effort drops most large messages."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        is_reliable = offered == {ReliabilityPolicy.RELIABLE}
        wanted = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        if offered and wanted != self._subscription.qos_profile.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)

    def samples(self) -> list[Sample]:
        return list(self._samples.copy())

    def recent(self, within_s: float) -> list[Sample]:
        samples = self.samples()
        since = time.monotonic() - within_s
        return samples[bisect_left(samples, since, key=lambda sample: sample.heard) :]

    def offset(self) -> float:
        """How far the publisher's clock is behind the node's, if its messages travel quickly."""
        return min((sample.lag for sample in self.samples()[-20:]), default=0.0)

    def fresh(self, within_s: float = SILENCE_S) -> Sample | None:
        """The last sample, unless the topic has been silent since."""
        last = self._samples[-1] if self._samples else None
        return last if last and time.monotonic() - last.heard <= within_s else None

    def require(self, timeout_s: float, cancel: Event | None = None) -> Sample:
        sample = self._node.wait_for(self.fresh, timeout_s, cancel)
        if sample is None:
            raise self.silence(timeout_s)
        return sample

    def silence(self, waited_s: float) -> RobotError:
        has_publisher = self._node.count_publishers(self.topic) > 0
        cause = "is silent or unusable" if has_publisher else "has no publisher"
        return RobotError(
            self._fault,
            f"{self.topic} {cause} (waited {waited_s:g} s for {self._kind.__name__}): "
            "start its driver, or set the topic's parameter",
        )

    def require_clock(self, max_offset_s: float) -> None:
        """Refuse stamps far from the node's clock."""
        lag = min((sample.lag for sample in self.samples()[-5:]), key=abs, default=0.0)
        if abs(lag) <= max_offset_s:
            return
        if self._node.now_s() == 0:
            raise RobotError(Fault.CLOCK_OFFSET, "use_sim_time is set, but /clock is silent")
        raise self.off_the_clock(lag)

    def off_the_clock(self, lag: float) -> RobotError:
        return RobotError(
            Fault.CLOCK_OFFSET,
            f"{self.topic} is stamped {abs(lag):.1f} s {'behind' if lag > 0 else 'ahead of'} "
            "this node's clock: synchronise the computers' clocks, and check use_sim_time",
        )

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        qos = QoSProfile(depth=2, reliability=reliability)
        self._subscription = self._node.create_subscription(self._kind, self.topic, self._add, qos)

    def _add(self, message: Any, info: dict[str, Any]) -> None:
        if self._keep(message):
            stamp, number = seconds(message.header.stamp), info.get("publication_sequence_number")
            lag = self._node.now_s() - stamp
            self._samples.append(Sample(stamp, message, time.monotonic(), lag, number or 0))
