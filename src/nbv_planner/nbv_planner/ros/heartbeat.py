"""Noticing that a node has died, which DDS alone takes tens of seconds to do."""

import itertools
import time
import uuid
from collections.abc import Iterable
from threading import Event

from rclpy.node import Node
from std_msgs.msg import String

# Each message costs a Python listener a millisecond, so only who must stop a robot hears them all.
_QUICK_TOPIC, _SLOW_TOPIC = "nbv_heartbeat", "nbv_heartbeat_slow"
_PERIOD_S = 0.1
_SLOW_EVERY = 10
_PRESENT_BEATS = 5


def beat_until(node: Node, stopping: Event) -> None:
    """Publish the node's name until `stopping`, with an id that a restart changes."""
    quick, slow = (node.create_publisher(String, name, 1) for name in (_QUICK_TOPIC, _SLOW_TOPIC))
    beat = String(data=f"{node.get_name()} {uuid.uuid4().hex}")
    for count in itertools.count():
        if stopping.wait(_PERIOD_S):
            return
        quick.publish(beat)
        if count % _SLOW_EVERY == 0:
            slow.publish(beat)


class Peers:
    """The other nbv nodes in this namespace."""

    def __init__(self, node: Node, quick: bool = False) -> None:
        self._own_name = node.get_name()
        self._present_s = _PRESENT_BEATS * _PERIOD_S * (1 if quick else _SLOW_EVERY)
        self._heard: dict[str, float] = {}
        node.create_subscription(String, _QUICK_TOPIC if quick else _SLOW_TOPIC, self._on_beat, 20)

    def present(self, name: str = "") -> list[str]:
        """Those alive now whose name starts with `name`."""
        since, heard = time.monotonic() - self._present_s, self._heard.copy()
        return [peer for peer in heard if peer.startswith(name) and heard[peer] > since]

    def twin(self) -> str | None:
        """A name that two living nodes share."""
        names = [peer.split()[0] for peer in self.present()]
        return next((name for name in names if names.count(name) > 1), None)

    def lost(self, peers: Iterable[str], after_s: float) -> str | None:
        """The name of one of `peers` that has been silent for `after_s`."""
        silent = (peer for peer in peers if time.monotonic() - self._heard[peer] > after_s)
        return next((peer.split()[0] for peer in silent), None)

    def _on_beat(self, beat: String) -> None:
        if beat.data.partition(" ")[0] != self._own_name:
            self._heard[beat.data] = time.monotonic()
