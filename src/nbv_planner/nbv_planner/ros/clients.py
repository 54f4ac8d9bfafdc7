"""Calling other nodes from a worker thread, with no wait that lasts forever."""

import math
import time
import uuid
from collections.abc import Callable
from threading import Event
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from unique_identifier_msgs.msg import UUID

from nbv_planner.errors import Cancelled
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.node import NbvNode
from nbv_planner.ros.status import StatusError, raise_for

_STOP_WAIT_S = 3.0
_DEAD_AFTER_S = 15.0  # MoveIt holds the interpreter while it plans, for 5 s and more
_FIRST_REPEAT_S, _SLOWEST_REPEAT_S = 1.0, 15.0


class _Question:
    """A request. DDS can lose it, or its reply, while two nodes are discovering each other.

    With `repeat`, it is asked again at doubling intervals, and the first reply counts.
    """

    def __init__(self, name: str, ask: Callable[[], Any], repeat: bool = True) -> None:
        self._name, self._ask = name, ask
        self._answered = Event()
        self._interval_s = _FIRST_REPEAT_S if repeat else math.inf
        self.futures: list[Any] = []
        self._send()

    def reply(self, timeout_s: float, cancel: Event, is_alive: Callable[[], bool]) -> Any:
        deadline = time.monotonic() + timeout_s
        while not self._answered.wait(0.05):
            if cancel.is_set():
                raise Cancelled("cancelled")
            if time.monotonic() > deadline or not is_alive():
                raise StatusError(
                    "NODE_LOST", f"{self._name} stopped answering: is its node still running?"
                )
            if time.monotonic() > self._due:
                self._send()
        return next(future for future in self.futures if future.done()).result()

    def _send(self) -> None:
        self._due = time.monotonic() + self._interval_s
        self._interval_s = min(2 * self._interval_s, _SLOWEST_REPEAT_S)
        self.futures.append(self._ask())
        self.futures[-1].add_done_callback(lambda _: self._answered.set())


class Caller:
    """A client of a service that replies with a `status`.

    Set `repeat` for the first service called on a node, if it is harmless to call twice.
    """

    def __init__(self, node: NbvNode, kind: Any, name: str, repeat: bool = False) -> None:
        self._node, self._name, self._repeat = node, node.resolve_service_name(name), repeat
        self._client = node.create_client(kind, name)

    def is_ready(self) -> bool:
        return bool(self._client.service_is_ready())

    def __call__(self, timeout_s: float, cancel: Event | None = None, **fields: Any) -> Any:
        """The response; or raises the error that its status names."""
        cancel = cancel or self._node.stopping
        if not self._node.wait_for(self.is_ready, timeout_s, cancel):
            raise StatusError("NODE_LOST", f"nothing offers {self._name}: start its node")
        request = self._client.srv_type.Request(**fields)
        question = _Question(self._name, lambda: self._client.call_async(request), self._repeat)
        try:
            # A repeated request outlasts the flicker of a restarted node replacing a dead one.
            response = question.reply(timeout_s, cancel, lambda: self._repeat or self.is_ready())
        finally:
            for future in question.futures:
                self._client.remove_pending_request(future)
        raise_for(response.status)
        return response


class Commander:
    """A client of an action whose result has a `status`, and which the node `server` offers."""

    def __init__(self, node: NbvNode, kind: Any, name: str, peers: Peers, server: str) -> None:
        self._peers, self._server = peers, server
        self._node, self._kind, self._name = node, kind, node.resolve_service_name(name)
        self._client = ActionClient(node, kind, name)

    def __call__(self, timeout_s: float, cancel: Event | None = None, **goal: Any) -> Any:
        """The result; or raises the error that its status names."""
        result = self.send(self._kind.Goal(**goal), timeout_s, cancel or self._node.stopping)
        raise_for(result.status)
        return result

    def send(
        self,
        goal: Any,
        timeout_s: float,
        cancel: Event,
        on_feedback: Callable[[Any], None] = lambda feedback: None,
        stop_wait_s: float = _STOP_WAIT_S,
    ) -> Any:
        """`timeout_s` is for the server to take the goal; the goal itself may run for longer."""
        if not self._node.wait_for(self._client.server_is_ready, timeout_s, cancel):
            raise StatusError("NODE_LOST", f"nothing offers {self._name}: start its node")
        handle = self._hand_over(goal, timeout_s, cancel, on_feedback, stop_wait_s)
        ending, is_alive = _Question(self._name, handle.get_result_async), self._liveness()
        try:
            ended = ending.reply(math.inf, cancel, is_alive)
        except Cancelled:
            cancelling = _Question(self._name, handle.cancel_goal_async)
            try:
                cancelling.reply(stop_wait_s, Event(), is_alive)
                ended = ending.reply(stop_wait_s, Event(), is_alive)
            except StatusError:
                raise Cancelled("cancelled") from None
        if ended.status == GoalStatus.STATUS_UNKNOWN:  # its result is blank, which would read as OK
            raise StatusError("NODE_LOST", f"{self._name} lost its goal: was its node restarted?")
        return ended.result

    def _hand_over(
        self,
        goal: Any,
        timeout_s: float,
        cancel: Event,
        on_feedback: Callable[[Any], None],
        stop_wait_s: float,
    ) -> Any:
        """The goal's handle. A server runs each id once; refusing a repeat is a receipt too."""
        goal_id = UUID(uuid=list(uuid.uuid4().bytes))

        def ask() -> Any:
            return self._client.send_goal_async(goal, lambda m: on_feedback(m.feedback), goal_id)

        taking = _Question(self._name, ask)
        try:
            return taking.reply(timeout_s, cancel, lambda: True)
        except Cancelled:  # the goal is on its way, and can only be cancelled once it is there
            return taking.reply(stop_wait_s, Event(), lambda: True)

    def _liveness(self) -> Callable[[], bool]:
        """Whether the server still beats. After a restart, it is the newest one that counts."""
        newest: list[str] = []

        def is_alive() -> bool:
            newest[:] = self._peers.present(self._server)[-1:] or newest
            if newest:
                return not self._peers.lost(newest, _DEAD_AFTER_S)
            return bool(self._client.server_is_ready())

        return is_alive
