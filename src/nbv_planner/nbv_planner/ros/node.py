"""What all nbv nodes share: parameters, work on threads, a heartbeat and a safe exit.

Each node spins one single-threaded executor, whose callbacks only store messages. Services and
actions run on worker threads, and every wait is on the wall clock, so nothing hangs with `/clock`.
"""

import dataclasses
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock, Thread
from typing import Any, NamedTuple, NoReturn

from nbv_msgs.srv import Check
from pydantic import TypeAdapter, ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from nbv_planner.errors import Cancelled, InputError, MoveError, NbvError
from nbv_planner.ros.heartbeat import beat_until
from nbv_planner.ros.middleware import end_ros, init_ros
from nbv_planner.ros.parameters import refuse_unknown
from nbv_planner.ros.status import StatusError, status_of

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
POLL_S = 0.02


class Job(NamedTuple):
    """An action's goal while it runs. Its handler fills `result`, or raises."""

    goal: Any
    result: Any
    cancel: Event
    publish_feedback: Callable[[Any], None]


class NbvNode(Node):
    """`options` go to rclpy's Node."""

    is_vital = True  # it has a heartbeat, without which the base stops
    needs_clock = True  # if not, it is spared the cost of listening to /clock

    def __init__(self, name: str, **options: Any) -> None:
        if not self.needs_clock:
            overrides = options.get("parameter_overrides", [])
            options["parameter_overrides"] = [*overrides, Parameter("use_sim_time", value=False)]
        super().__init__(name, **options)
        try:
            refuse_unknown(self._parameter_overrides)
        except InputError:
            self.destroy_node()
            raise
        self.defaults: dict[str, Any] = {}  # of parameters that are not given
        self.stopping = Event()
        self.exit_code = 0
        self._workers = ThreadPoolExecutor(max_workers=8)
        self._cancels: dict[bytes, Event] = {}
        self._one_goal = Lock()
        self._concurrent = ReentrantCallbackGroup()
        self._spinner = SingleThreadedExecutor(context=self.context)
        self._spinning = Thread(target=self._spin, daemon=True)
        self._halted = Event()
        self._beating = Thread(target=beat_until, args=(self, self.stopping), daemon=True)
        self._checking: Future | None = None
        self.create_service(Check, "~/check", self._answer_check, callback_group=self._concurrent)

    def check(self) -> None:
        """Raise, saying what is not alive, unless the node is fit to work."""

    def start(self) -> None:
        self._spinner.add_node(self)
        self._spinning.start()
        if self.is_vital:
            self._beating.start()

    def close(self) -> None:
        """Cancel all work, and wait for it to stop the robot and save what it has."""
        self.stopping.set()
        for cancel in list(self._cancels.values()):
            cancel.set()
        self._workers.shutdown()
        time.sleep(0.1)  # for the last commands and results to leave
        self._spinner.create_task(self._halted.set)
        self._spinning.join()
        self._spinner.shutdown(0)
        # rclpy leaves actions out, and they would keep the node in the graph.
        for waitable in list(self.waitables):
            if isinstance(waitable, ActionServer | ActionClient):
                waitable.destroy()
        self.destroy_node()

    def settings[T](self, kind: type[T]) -> T:
        """A dataclass or pydantic model, each of whose fields is a parameter of this node."""
        is_plain = dataclasses.is_dataclass(kind)
        names = [f.name for f in dataclasses.fields(kind)] if is_plain else kind.model_fields  # type: ignore[arg-type, attr-defined]
        descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
        given = {name: self.defaults[name] for name in names if name in self.defaults}
        for name in names:
            if not self.has_parameter(name):
                self.declare_parameter(name, None, descriptor)
            if (value := self.get_parameter_or(name).value) not in (None, ""):
                given[name] = value
        try:
            return TypeAdapter(kind).validate_python(given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            where = f"parameter {first['loc'][0]}={first['input']!r}: " if first["loc"] else ""
            raise InputError(where + cause) from None

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer on the wall clock."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds) * 1e-9

    def wait_for[T](
        self, probe: Callable[[], T | None], timeout_s: float, cancel: Event | None = None
    ) -> T | None:
        """The first true answer of `probe`, or None after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while not (answer := probe()):
            if time.monotonic() > deadline:
                return None
            self.pause(cancel)
        return answer

    def pause(self, cancel: Event | None = None) -> None:
        if (cancel or self.stopping).wait(POLL_S):
            raise Cancelled("cancelled")

    def between_callbacks(self, work: Callable[[], None]) -> None:
        """Run `work` on the executor's thread, so that it cannot race with a callback."""
        self._spinner.create_task(work)

    def in_background(self, work: Callable[[], object]) -> None:
        if not self.stopping.is_set():
            self._workers.submit(self._attempt, work)

    def serve(self, kind: Any, name: str, handle: Callable[[Any, Any], None]) -> None:
        """A service whose handler fills the response, or raises for its `status`."""

        async def respond(request: Any, response: Any) -> Any:
            response.status = status_of(await self._on_thread(lambda: handle(request, response)))
            return response

        self.create_service(kind, name, respond, callback_group=self._concurrent)

    def serve_action(
        self,
        kind: Any,
        name: str,
        handle: Callable[[Job], None],
        report: Callable[[Any, Exception | None], None] | None = None,
    ) -> None:
        """An action. The node runs one goal at a time, and aborts another as BUSY.

        `report` writes the outcome into a result that has no `status`.
        """

        def cancel_event(goal_handle: Any) -> Event:
            return self._cancels.setdefault(bytes(goal_handle.goal_id.uuid), Event())

        def on_cancel(goal_handle: Any) -> CancelResponse:
            cancel_event(goal_handle).set()
            return CancelResponse.ACCEPT

        async def execute(goal_handle: Any) -> Any:
            cancel = cancel_event(goal_handle)
            job = Job(goal_handle.request, kind.Result(), cancel, goal_handle.publish_feedback)
            error = await self._on_thread(lambda: self._alone(handle, job))
            del self._cancels[bytes(goal_handle.goal_id.uuid)]
            if report is None:
                job.result.status = status_of(error)
            else:
                report(job.result, error)
            if error is None:
                goal_handle.succeed()
            elif goal_handle.is_cancel_requested:
                goal_handle.canceled()
            else:
                goal_handle.abort()
            return job.result

        ActionServer(
            self, kind, name, execute, cancel_callback=on_cancel, callback_group=self._concurrent
        )

    def _alone(self, handle: Callable[[Job], None], job: Job) -> None:
        if not self._one_goal.acquire(blocking=False):
            raise StatusError("BUSY", f"{self.get_name()} is running another goal: cancel it first")
        try:
            handle(job)
        finally:
            self._one_goal.release()

    async def _answer_check(self, request: Any, response: Any) -> Any:
        """Callers repeat this request, so those that arrive during a check share its outcome."""
        if self._checking is None or self._checking.done():
            self._checking = self._on_thread(self.check)
        response.status = status_of(await self._checking)
        return response

    def _on_thread(self, work: Callable[[], None]) -> Future:
        """A future whose result is the work's error, or None."""
        finished = Future()

        def attempt() -> None:
            finished.set_result(self._attempt(work))
            self._spinner.wake()

        if self.stopping.is_set():
            finished.set_result(Cancelled(f"{self.get_name()} is shutting down"))
        else:
            self._workers.submit(attempt)
        return finished

    def _attempt(self, work: Callable[[], object]) -> Exception | None:
        try:
            work()
        except (NbvError, OSError) as error:
            if isinstance(error, MoveError):  # routine: the caller tries another way or view
                self.get_logger().info(str(error))
            elif not isinstance(error, Cancelled):
                self.get_logger().warning(str(error))
            return error
        except Exception as error:  # a bug: the caller must still get an answer
            self.get_logger().error(traceback.format_exc())
            return error
        return None

    def _spin(self) -> None:
        while not self._halted.is_set():
            if self._attempt(self._spinner.spin_once):
                time.sleep(0.1)  # an error that repeats must not flood the log


def run(make_node: Callable[[], NbvNode]) -> NoReturn:
    """Run a node until it stops itself, or SIGINT or SIGTERM arrives."""
    init_ros()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        node = make_node()
    except NbvError as error:
        print(f"error: {error}", file=sys.stderr)
        _leave(1)
    except KeyboardInterrupt:
        _leave(0)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):  # only now: MoveIt installs its own
        signal.signal(number, lambda received, frame: signals.append(received))
    node.start()
    while not signals and not node.stopping.wait(0.05):
        pass
    node.close()
    _leave(node.exit_code)


def _leave(exit_code: int) -> NoReturn:
    end_ros()
    sys.stdout.flush()
    os._exit(exit_code)  # MoveIt's destructors are known to crash
