"""Calling other nodes from a worker thread, with no wait that lasts forever."""

import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from threading import Event
from typing import Any

from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle

from nbv_planner.errors import Cancelled
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.node import NbvNode
from nbv_planner.ros.status import StatusError, raise_for

_STOP_WAIT_S = 3.0
_DEAD_AFTER_S = 15.0  # MoveIt holds the interpreter while it plans, for 5 s and more


def _await(
    future: Any, timeout_s: float, cancel: Event, is_alive: Callable[[], bool], name: str
) -> Any:
    done, deadline = Event(), time.monotonic() + timeout_s
    future.add_done_callback(lambda _: done.set())
    while not done.wait(0.05):
        if cancel.is_set():
            raise Cancelled("cancelled")
        if time.monotonic() > deadline or not is_alive():
            raise StatusError("NODE_LOST", f"{name} stopped answering: is its node still running?")
    return future.result()


class Caller:
    """A client of a service that replies with a `status`."""

    def __init__(self, node: NbvNode, kind: Any, name: str) -> None:
        self._node, self._name = node, node.resolve_service_name(name)
        self._client = node.create_client(kind, name)

    def is_ready(self) -> bool:
        return bool(self._client.service_is_ready())

    def __call__(self, timeout_s: float, cancel: Event | None = None, **request: Any) -> Any:
        """The response; or raises the error that its status names."""
        cancel = cancel or self._node.stopping
        if not self._node.wait_for(self.is_ready, timeout_s, cancel):
            raise StatusError("NODE_LOST", f"nothing offers {self._name}: start its node")
        future = self._client.call_async(self._client.srv_type.Request(**request))
        try:
            response = _await(future, timeout_s, cancel, self.is_ready, self._name)
        finally:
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
        server = self._peers.present(self._server)[-1:]  # the newest, if it was just restarted

        def is_alive() -> bool:
            server[:] = server or self._peers.present(self._server)[-1:]
            if server:  # discovery flickers while a restarted node replaces a dead one
                return not self._peers.lost(server, _DEAD_AFTER_S)
            return bool(self._client.server_is_ready())

        sent = self._send_goal(goal, on_feedback)
        try:
            handle = _await(sent, timeout_s, cancel, is_alive, self._name)
        except Cancelled:  # the goal is on its way, and can only be cancelled once it is there
            handle = _await(sent, stop_wait_s, Event(), is_alive, self._name)
        ended = handle.get_result_async()
        try:
            return _await(ended, float("inf"), cancel, is_alive, self._name).result
        except Cancelled:
            handle.cancel_goal_async()
            try:
                return _await(ended, stop_wait_s, Event(), is_alive, self._name).result
            except StatusError:
                raise Cancelled("cancelled") from None

    def _send_goal(self, goal: Any, on_feedback: Callable[[Any], None]) -> Future[Any]:
        """The goal's handle. DDS can lose the reply to a new client, so feedback also gives it."""
        taken: Future[Any] = Future()

        def take(handle: Any) -> None:
            with suppress(InvalidStateError):
                taken.set_result(handle)

        def hear(message: Any) -> None:
            accepted = self._kind.Impl.SendGoalService.Response(accepted=True)
            take(ClientGoalHandle(self._client, message.goal_id, accepted))
            on_feedback(message.feedback)

        self._client.send_goal_async(goal, hear).add_done_callback(lambda sent: take(sent.result()))
        return taken
