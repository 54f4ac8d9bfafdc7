"""The robot and the planner as the scan loop knows them, each behind other nodes."""

from collections.abc import Callable
from threading import Event
from typing import Any

import numpy as np
from nbv_msgs import action, srv
from std_msgs.msg import Header

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import MoveError
from nbv_planner.frames import Frame
from nbv_planner.region import Region
from nbv_planner.ros import convert
from nbv_planner.ros.clients import Caller, Commander
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.node import NbvNode
from nbv_robot.arm import Survey
from nbv_robot.driving import BasePose, Circle
from nbv_robot.keep_out import KeepOut
from nbv_robot.ros.convert import site_msg


class Clients:
    """Clients of the nodes in `names`. They are made once, and shared by every scan."""

    def __init__(self, node: NbvNode, timeout_s: float, names: list[str]) -> None:
        self.timeout_s = timeout_s
        self.reset = Caller(node, srv.ResetPlanner, "nbv_planner/reset")
        self.add_frame = Caller(node, srv.AddFrame, "nbv_planner/add_frame")
        self.next_best_view = Caller(node, srv.NextBestView, "next_best_view")
        self.set_goal = Caller(node, srv.SetGoal, "nbv_planner/set_goal")
        self.reachable_views = Caller(node, srv.ReachableViews, "reachable_views")
        self.capture = Caller(node, srv.Capture, "capture")
        self.peers = peers = Peers(node)
        self.move_camera = Commander(node, action.MoveCamera, "move_camera", peers, "nbv_arm")
        self.find_object = Commander(node, action.FindObject, "find_object", peers, "nbv_base")
        self.drive_to_stop = Commander(node, action.DriveToStop, "drive_to_stop", peers, "nbv_base")
        self.turn_table = Commander(node, action.TurnTable, "turn_table", peers, "nbv_table")
        # Made last, so a node that answers its check has discovered every client above.
        self.checks = {
            name: Caller(node, srv.Check, f"{name}/check", repeat=True) for name in names
        }
        self.capture_id = ""  # of the last capture, until the planner has it


class RemoteRobot:
    """The robot behind its nodes.

    `announce(phase, moves)` is called before each step, and may wait for the user.
    """

    def __init__(
        self, clients: Clients, cancel: Event, announce: Callable[[str, bool], None]
    ) -> None:
        self._clients, self._announce = clients, announce
        self._wait = (clients.timeout_s, cancel)
        self._is_stowed = self._is_at_view = False
        self.publishes_frames = True  # false where the rig changes them before the planner has them

    def find_support(self, center: tuple[float, ...] | None) -> Circle:
        """Find the support with the laser: ahead of the robot, or about a known centre."""
        self._announce("finding", False)
        known = [] if center is None else [convert.point_msg(center)]
        found = self._clients.find_object(*self._wait, center=known)
        return Circle(found.center.x, found.center.y, found.support_radius)

    def base_pose(self) -> BasePose:
        return BasePose.of(self.T_world_base())

    def T_world_base(self) -> FloatArray:
        return convert.pose_from(self._clients.reachable_views(*self._wait).base_pose)

    def survey(self, keep_out: KeepOut, poses: FloatArray, stops: FloatArray | None) -> Survey:
        self._announce("planning", False)
        reach = self._clients.reachable_views(
            *self._wait,
            poses=convert.pose_msgs(poses),
            site=site_msg(keep_out),
            stops=[] if stops is None else convert.pose_msgs(stops),
        )
        from_stow_s = np.reshape(reach.from_stow_s, (-1, len(poses)))
        lost = np.array(reach.lost, int)
        return Survey(from_stow_s, np.array(reach.from_here_s), reach.to_stow_s, lost)

    def drive(self, circle: Circle, azimuth: float) -> None:
        self._announce("driving", True)
        center = convert.point_msg((circle.x, circle.y, 0))
        self._clients.drive_to_stop(
            *self._wait, center=center, radius=circle.radius, azimuth=azimuth
        )

    def turn_table(self, angle: float) -> None:
        self._announce("turning", True)
        self._clients.turn_table(*self._wait, angle=float(angle))

    def aim(self, keep_out: KeepOut, pose: FloatArray) -> None:
        self._clients.set_goal(*self._wait, pose=[convert.pose_msg(pose)])
        try:
            self._move_camera("aiming", keep_out, camera_pose=convert.pose_msg(pose))
        except MoveError:
            self._clients.set_goal(*self._wait)
            raise
        self._is_at_view = self.publishes_frames

    def look(self, keep_out: KeepOut, point: FloatArray) -> None:
        self._move_camera("looking", keep_out, look_at=[convert.point_msg(point.tolist())])

    def _move_camera(self, phase: str, keep_out: KeepOut, **goal: Any) -> None:
        self._announce(phase, True)
        self._is_stowed = False
        self._clients.move_camera(*self._wait, site=site_msg(keep_out), **goal)

    def stow(self, keep_out: KeepOut) -> None:
        if not self._is_stowed:
            self._announce("stowing", True)
            self._clients.move_camera(*self._wait, stow=True, site=site_msg(keep_out))
            self._is_stowed = True

    def capture(self) -> Frame:
        """A frame that is taken only to look round is kept from the planner."""
        self._announce("capturing", False)
        posed = self._clients.capture(*self._wait, unpublished=not self._is_at_view).frame
        self._clients.capture_id, self._is_at_view = posed.id if self._is_at_view else "", False
        return convert.frame_from(posed)


class RemoteTable:
    """A turntable, for which `turn_by` either drives a motor or asks a person."""

    def __init__(self, camera: RemoteRobot, turn_by: Callable[[float], None]) -> None:
        self._camera, self._turn_by, self._angle = camera, turn_by, 0.0

    def turn_to(self, angle: float) -> None:
        self._turn_by(angle - self._angle)
        self._angle = angle

    def capture(self) -> Frame:
        return self._camera.capture()


class RemotePlanner:
    """The planner behind its node. Making one resets that node."""

    def __init__(
        self,
        clients: Clients,
        cancel: Event,
        region: Region,
        poses: FloatArray | None = None,
        nearest: float = 0.0,
    ) -> None:
        self._clients, self._wait = clients, (clients.timeout_s, cancel)
        clients.capture_id = ""
        fresh = clients.reset(
            *self._wait,
            region=convert.region_msg(region),
            poses=[] if poses is None else convert.pose_msgs(poses),
            nearest=nearest,
        )
        self.views = convert.views_from(fresh.views)
        self.method: str = fresh.method
        self.seed: int = fresh.seed
        self._missing: FloatArray = np.empty((0, 4))

    def add(self, frame: Frame) -> None:
        """Add a frame. The node hears captures on a topic, so it is sent only if that was
        missed."""
        frame_id, self._clients.capture_id = self._clients.capture_id, ""
        reply = self._clients.add_frame(*self._wait, id=frame_id) if frame_id else None
        if reply is None or reply.unheard:
            posed = convert.frame_msg(frame, Header(), frame_id)
            reply = self._clients.add_frame(*self._wait, frame=posed)
        self.views = convert.views_from(reply.views)

    def decide(
        self, reachable: BoolArray | None = None, travel_s: FloatArray | None = None
    ) -> Decision:
        reply = self._clients.next_best_view(
            *self._wait,
            reachable=[] if reachable is None else reachable.tolist(),
            travel_s=convert.doubles(travel_s),
            keep_goal=True,
        )
        self._missing = np.reshape(reply.missing, (-1, 4))
        return convert.decision_from(reply.decision)

    def missing_surface(self) -> tuple[FloatArray, FloatArray]:
        return self._missing[:, :3], self._missing[:, 3]
