"""The rig and the planner of one scan, built from the scan node's parameters."""

import math
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, Literal

from pydantic import Field

from nbv_planner.errors import InputError
from nbv_planner.region import Region
from nbv_planner.ros import convert
from nbv_planner.ros.node import NbvNode
from nbv_planner.scan import Rig
from nbv_planner.sensor import Sensor
from nbv_robot.circuit import CIRCLE_RADIUS_M, Circuit, CircuitName
from nbv_robot.description import Description
from nbv_robot.driving import DriveLimits
from nbv_robot.faults import Fault, RobotError
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.placing import held_back
from nbv_robot.rigs import FixedArm
from nbv_robot.ros.convert import floor_under
from nbv_robot.settings import ArmLimits, Settings
from nbv_robot.turntable import TurntableRig
from nbv_tools.job.log import ScanLog
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings
from nbv_tools.ros.remote import Clients, RemotePlanner, RemoteRobot, RemoteTable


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
    support_radius: float | None = Field(default=None, ge=0)  # the laser may widen it
    turntable: Literal["driven", "by_hand"] | None = None
    robot: str | None = None  # a turntable has an arm only if this or `urdf` names one
    confirm_moves: bool = False
    check_at_start: bool = True
    timeout: float = Field(default=10.0, gt=0)


class Cell:
    def __init__(self, node: NbvNode) -> None:
        self.settings = settings = node.settings(ScanNodeSettings)
        self._robot = node.settings(Description)
        self._limits = node.settings(DriveLimits), node.settings(ArmLimits)
        self._has_arm = not settings.turntable or bool(settings.robot or self._robot.urdf)
        self._has_base = self._has_arm and settings.mobile
        if settings.turntable and self._has_base:
            raise InputError("a turntable goes with a fixed camera or a fixed arm, not with a base")
        present = {"planner": True, "arm": self._has_arm, "camera": True, "base": self._has_base}
        present["table"] = settings.turntable == "driven"
        names = [f"nbv_{name}" for name, is_present in present.items() if is_present]
        # Longer than the other nodes' own waits, so that their more exact errors come first.
        self.clients = Clients(node, 3 * settings.timeout + 20, names)

    def set_up(
        self,
        goal: Any,
        scan: ScanJob,
        robot: RemoteRobot,
        ask: Callable[[str], None],
        cancel: Event,
    ) -> Setup:
        """Build one scan's rig and planner. `ask` has the user do something, and waits for it."""
        circuit, poses = self.settings.circuit if self._has_base else None, None
        rig: Rig
        nearest = 0.0
        if self.settings.turntable:
            rig = self._turntable(goal, scan, robot, ask)
            views = rig.find_axis()
            region, poses = views.region, views.poses
        else:
            keep_out = self._keep_out(robot, goal, scan)
            carrier: FixedArm | Circuit = FixedArm(robot, keep_out)
            if circuit:
                radius = self.settings.circle_radius
                carrier = Circuit(robot, keep_out, self._robot, circuit, radius, *self._limits)
            rig, region = carrier, carrier.locate(Sensor.named(self._robot.sensor))
            nearest = self._view_sensor(region.diagonal, carrier.least_distance()).near
        planner = RemotePlanner(self.clients, cancel, region, poses, nearest)
        settings = ScanSettings(
            object=Path(self.settings.object).stem,
            rig="ros",
            circuit=circuit,
            method=planner.method,
            seed=planner.seed,
            views=goal.views or None,
        )
        return Setup(settings, rig, planner, planner.views.sensor)

    def _view_sensor(self, diagonal: float, least_distance: float = 0.0) -> Sensor:
        sensor, clearance = Sensor.named(self._robot.sensor), self._limits[1].clearance
        return held_back(sensor, Kinematics(self._robot), clearance, diagonal, least_distance)

    def _turntable(
        self, goal: Any, scan: ScanJob, robot: RemoteRobot, ask: Callable[[str], None]
    ) -> TurntableRig:
        def ask_for_turn(angle: float) -> None:
            way = "anticlockwise" if angle > 0 else "clockwise"
            ask(f"turn the table by {abs(math.degrees(angle)):.0f}° {way}, as seen from above")

        if scan.earlier:  # its frames are in the table's frame, which only a return can restore
            ask("turn the table back to where it stood when this scan began")
        robot.publishes_frames, by_hand = False, self.settings.turntable == "by_hand"
        table = RemoteTable(robot, ask_for_turn if by_hand else robot.turn_table)
        arm = FixedArm(robot, self._stated(robot, goal, None)) if self._has_arm else None
        sensor = Sensor.named(self._robot.sensor)
        if arm:
            sensor = self._view_sensor(arm.keep_out.region.diagonal)
        return TurntableRig(table, arm, sensor, by_hand)

    def _keep_out(self, robot: RemoteRobot, goal: Any, scan: ScanJob) -> KeepOut:
        keep_out = self._stated(robot, goal, scan.saved)
        for frame in scan.earlier:
            keep_out = keep_out.with_frame(frame)
        return keep_out

    def _stated(self, robot: RemoteRobot, goal: Any, before: ScanLog | None) -> KeepOut:
        """The keep-out before any frame. A support radius of zero means the arm node's
        parameter."""
        settings, region = self.settings, None
        if before and before.region:
            region = before.region.to_region()
        elif goal.region.diagonal:
            region = convert.region_from(goal.region)
        elif settings.center:
            region = Region(settings.center, settings.diagonal, settings.support_z)
        floor_z = floor_under(robot.T_world_base())
        if not settings.mobile:
            if region is None:
                raise InputError("a fixed arm has no laser: give the goal's region, or set center")
            return KeepOut(region, settings.support_radius or 0.0, floor_z)
        support = robot.find_support(region.center if region else None)
        if before and not support.radius:
            raise RobotError(
                Fault.NO_OBJECT,
                "cannot resume: the object is not where it was. Was odometry reset?",
            )
        region = region or Region(
            (support.x, support.y, settings.center_height), settings.diagonal, settings.support_z
        )
        return KeepOut(region, max(support.radius, settings.support_radius or 0.0), floor_z)
