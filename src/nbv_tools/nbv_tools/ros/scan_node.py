"""nbv_scan: the /scan action, which runs the scan loop over the other nodes."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from nbv_msgs.action import Scan
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from nbv_planner.errors import Cancelled, InputError, NbvError
from nbv_planner.ros import convert
from nbv_planner.ros.node import Job, run
from nbv_planner.ros.status import StatusError, status_of
from nbv_planner.scan import MAX_FRAMES, Step
from nbv_robot.ros.node import RobotNode
from nbv_tools.job.placements import Turn, scan_placements
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.ros.cell import Cell
from nbv_tools.ros.remote import RemoteRobot

_TWIN_WAIT_S = 6.0
_WITHDRAW_S = 1.0


class ScanNode(RobotNode):
    needs_clock = False

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_scan", **options)
        self._cell = Cell(self)
        self._settings, self._remote = self._cell.settings, self._cell.clients
        self._confirmed: Event | None = None
        self.create_service(Trigger, "~/confirm", self._confirm)
        self.serve_action(Scan, "scan", self._scan)

    def start(self) -> None:
        super().start()
        if self._settings.check_at_start:
            self.in_background(self._say_if_ready)

    def check(self, cancel: Event | None = None) -> None:
        """Ask every node, and raise the first one's fault with everything that is wrong."""
        with ThreadPoolExecutor() as pool:
            calls = {
                name: pool.submit(check, self._remote.timeout_s, cancel)
                for name, check in self._remote.checks.items()
            }
        errors = {n: e for n, call in calls.items() if isinstance(e := call.exception(), Exception)}
        if (cancel or self.stopping).is_set():
            raise Cancelled("cancelled")
        if errors:
            lines = "".join(f"\n  {name}: {error}" for name, error in errors.items())
            raise StatusError(status_of(next(iter(errors.values()))).name, f"not ready:{lines}")
        # A node that was restarted has a twin only until the dead one's last beat is forgotten.
        twin = self._remote.peers.twin
        if not self.wait_for(lambda: not twin(), _TWIN_WAIT_S, cancel):
            raise StatusError(
                "BUSY",
                f"two nodes are called {twin()}, so a goal could move either's robot: "
                "give each stack its own ROS_DOMAIN_ID or namespace",
            )

    def _say_if_ready(self) -> None:
        self.check()
        self.get_logger().info("ready: topics, TF, clocks and the controller are alive")

    def _scan(self, job: Job) -> None:
        goal, result, feedback = job.goal, job.result, Scan.Feedback()
        out = Path(goal.out or self._settings.out).expanduser().resolve()
        result.out, result.completeness = str(out), math.nan
        if goal.views > MAX_FRAMES:
            raise InputError(f"ask for at most {MAX_FRAMES} views")
        scan = ScanJob(out, resume=goal.resume, overwrite=goal.overwrite)

        def announce(phase: str, moves: bool = False) -> None:
            if moves and self._settings.confirm_moves:
                self._await_confirmation(phase, job)
            feedback.phase = phase
            job.publish_feedback(feedback)

        def on_view(step: Step) -> None:
            result.views = feedback.views = step.index + 1
            header = Header(frame_id=self._settings.world_frame)
            feedback.decision = convert.decision_msg(step.decision, step.views, header)
            announce("saved")

        def set_up(placement: ScanJob, turn: Turn | None = None) -> Setup:
            ask = partial(self._await_confirmation, job=job)
            if turn:  # the robot has parked
                self._remote.set_goal(self._remote.timeout_s, job.cancel)
                ask(turn.words)
            announce("checking")
            self.check(job.cancel)
            robot = RemoteRobot(self._remote, job.cancel, announce)
            return self._cell.set_up(goal, placement, robot, ask, job.cancel)

        try:
            first = None if scan.is_turned else set_up(scan)
            log = scan_placements(scan, first, set_up, goal.placements or None, on_view, job.cancel)
        finally:
            with suppress(NbvError):  # the scan's own outcome is the one to tell
                self._remote.set_goal(_WITHDRAW_S)
        result.views, result.stop = len(log.poses), log.stop
        result.completeness = math.nan if log.completeness is None else log.completeness

    def _await_confirmation(self, request: str, job: Job) -> None:
        self._confirmed = confirmed = Event()
        job.publish_feedback(
            Scan.Feedback(phase="confirm", request=request, views=job.result.views)
        )
        self.get_logger().info(f"next: {request}. Call {self.get_fully_qualified_name()}/confirm")
        try:
            self.wait_for(confirmed.is_set, math.inf, job.cancel)
        finally:
            self._confirmed = None

    def _confirm(self, request: Any, response: Any) -> Any:
        waiting = self._confirmed
        response.success = waiting is not None
        response.message = "moving" if waiting else "no move is waiting"
        if waiting:
            waiting.set()
        return response


def main() -> None:
    run(ScanNode)


if __name__ == "__main__":
    main()
