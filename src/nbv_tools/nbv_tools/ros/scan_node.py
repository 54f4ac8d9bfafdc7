"""nbv_scan: the /scan action, which runs the scan loop over the other nodes."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

from nbv_msgs.action import Scan
from pydantic import Field
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from nbv_planner.errors import Cancelled, InputError
from nbv_planner.region import Region
from nbv_planner.ros import convert
from nbv_planner.ros.node import Job, NbvNode, run
from nbv_planner.ros.status import StatusError, status_of
from nbv_planner.scan import MAX_FRAMES, Rig, Step
from nbv_robot.circuit import CIRCLE_RADIUS_M, Circuit, CircuitName
from nbv_robot.description import Description
from nbv_robot.driving import DriveLimits
from nbv_robot.faults import Fault, RobotError
from nbv_robot.keep_out import KeepOut
from nbv_robot.rigs import FixedArm
from nbv_robot.settings import ArmLimits, Settings
from nbv_tools.job.log import ScanLog
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings
from nbv_tools.ros.remote import Clients, RemotePlanner, RemoteRobot


class ScanNodeSettings(Settings):
    out: Path = Path("scan")
    object: str = "object"  # its name in the report
    world_frame: str = "odom"
    mobile: bool = True
    circuit: CircuitName = "adaptive"
    circle_radius: float = Field(default=CIRCLE_RADIUS_M, gt=0)
    center: tuple[float, float, float] | None = None  # by default, above what the laser finds
    center_height: float = 0.6
    diagonal: float = Field(default=0.45, gt=0)
    support_z: float | None = None  # by default, found in the frames
    support_radius: float | None = Field(default=None, gt=0)  # the laser may widen it
    confirm_moves: bool = False
    check_at_start: bool = True
    timeout: float = Field(default=10.0, gt=0)


class ScanNode(NbvNode):
    needs_clock = False

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_scan", **options)
        self._settings, self._limits = self.settings(ScanNodeSettings), self.settings(DriveLimits)
        self._robot, self._arm_limits = self.settings(Description), self.settings(ArmLimits)
        # Longer than the other nodes' own waits, so that their more exact errors come first.
        self._remote = Clients(self, 3 * self._settings.timeout + 20, self._settings.mobile)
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

        announce("checking")
        self.check(job.cancel)
        robot = RemoteRobot(self._remote, job.cancel, announce)
        site = self._site(robot, goal, scan.saved)
        planner = RemotePlanner(self._remote, job.cancel, site.region)
        circuit = self._settings.circuit if self._settings.mobile else None
        rig: Rig = FixedArm(robot, site)
        if circuit:
            rig = Circuit(
                robot,
                site,
                self._robot,
                circuit,
                self._settings.circle_radius,
                self._limits,
                self._arm_limits,
            )
        settings = ScanSettings(
            object=Path(self._settings.object).stem,
            rig="ros",
            circuit=circuit,
            method=planner.method,
            seed=planner.seed,
            views=goal.views or None,
        )
        log = scan.run(Setup(settings, rig, planner), on_view, job.cancel)
        result.views, result.stop = len(log.steps), log.stop
        result.completeness = math.nan if log.completeness is None else log.completeness

    def _site(self, robot: RemoteRobot, goal: Any, before: ScanLog | None) -> KeepOut:
        """A support radius of zero leaves it to the arm's own parameter."""
        settings, region = self._settings, None
        if before and before.region:
            region = before.region.to_region()
        elif goal.region.diagonal:
            region = convert.region_from(goal.region)
        elif settings.center:
            region = Region(settings.center, settings.diagonal, settings.support_z)
        if not settings.mobile:
            if region is None:
                raise InputError("a fixed arm has no laser: give the goal's region, or set center")
            return KeepOut(region, settings.support_radius or 0.0)
        support = robot.find_support(region.center if region else None)
        if before and not support.radius:
            raise RobotError(
                Fault.NO_OBJECT,
                "cannot resume: the object is not where it was. Was odometry reset?",
            )
        region = region or Region(
            (support.x, support.y, settings.center_height), settings.diagonal, settings.support_z
        )
        return KeepOut(region, max(support.radius, settings.support_radius or 0.0))

    def _await_confirmation(self, phase: str, job: Job) -> None:
        self._confirmed = confirmed = Event()
        job.publish_feedback(Scan.Feedback(phase="confirm", views=job.result.views))
        self.get_logger().info(f"next: {phase}. Call {self.get_fully_qualified_name()}/confirm")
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
