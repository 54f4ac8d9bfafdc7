"""Noticing that a node has died, which DDS alone takes tens of seconds to do."""

import time
import uuid
from threading import Event

from rclpy.node import Node
from std_msgs.msg import String

_TOPIC = "nbv_heartbeat"
_PERIOD_S = 0.1
_PRESENT_S = 1.0


def beat_until(node: Node, stopping: Event) -> None:
    """The id tells a restarted node from the one that held a goal."""
    publisher = node.create_publisher(String, _TOPIC, 1)
    beat = String(data=f"{node.get_name()} {uuid.uuid4().hex}")
    while not stopping.wait(_PERIOD_S):
        publisher.publish(beat)


class Peers:
    """The other nbv nodes in this namespace."""

    def __init__(self, node: Node) -> None:
        self._own_name = node.get_name()
        self._heard: dict[str, float] = {}
        node.create_subscription(String, _TOPIC, self._on_beat, 20)

    def present(self, name: str = "") -> list[str]:
        """Those alive now whose name starts with `name`."""
        now, heard = time.monotonic(), self._heard.copy()
        return [peer for peer in heard if peer.startswith(name) and now - heard[peer] < _PRESENT_S]

    def lost(self, peers: list[str], after_s: float) -> str | None:
        """The name of one of `peers` that has been silent for `after_s`."""
        silent = (peer for peer in peers if time.monotonic() - self._heard[peer] > after_s)
        return next((peer.split()[0] for peer in silent), None)

    def _on_beat(self, beat: String) -> None:
        if beat.data.partition(" ")[0] != self._own_name:
            self._heard[beat.data] = time.monotonic()
