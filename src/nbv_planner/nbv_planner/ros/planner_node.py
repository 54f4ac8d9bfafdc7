"""nbv_planner: takes in posed frames, and says where to look next."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nbv_msgs import msg, srv
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from nbv_planner.common.arrays import FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.planner import Planner
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.planning.options import Options
from nbv_planner.planning.view_spaces import views_for
from nbv_planner.region import Region
from nbv_planner.ros import convert
from nbv_planner.ros.clients import Caller
from nbv_planner.ros.goal import GoalTopic
from nbv_planner.ros.markers import decision_markers
from nbv_planner.ros.node import LATCHED, NbvNode, run
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace

ARM_TIMEOUT_S = 60.0
_REPLY_FIRST_S = 0.02
_MISSING_POINTS = 400


@dataclass(frozen=True)
class PlannerSettings:
    method: str = DEFAULT_METHOD
    seed: int = 0
    world_frame: str = "odom"
    sensor: str = "d435"
    view_space: str = "ring"  # or sphere; or around, at the distances that suit the sensor
    view_distance: float | None = None  # by default, one diagonal
    center: tuple[float, float, float] = (0.0, 0.0, 0.6)
    diagonal: float = 0.45
    support_z: float | None = None
    correct_region: bool = True


class PlannerNode(NbvNode):
    usual_view_space = "ring"

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_planner", **options)
        self.defaults["view_space"] = self.usual_view_space
        self._settings, self._options = self.settings(PlannerSettings), self.settings(Options)
        self._lock = Lock()
        self._sensor = Sensor.named(self._settings.sensor)
        self._start_over(None)
        self._goal = GoalTopic(self)
        self._decision = self.create_publisher(msg.Decision, "~/decision", LATCHED)
        self._cloud = self.create_publisher(PointCloud2, "~/cloud", LATCHED)
        self._markers = self.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._arm = Caller(self, srv.ReachableViews, "reachable_views", repeat=True)
        self.create_subscription(msg.PosedFrame, "posed_frame", self._on_posed_frame, 20)
        self.serve(srv.NextBestView, "next_best_view", self._next_best_view)
        self.serve(srv.AddFrame, "~/add_frame", self._add_frame)
        self.serve(srv.ResetPlanner, "~/reset", self._reset)
        self.serve(srv.SetGoal, "~/set_goal", self._set_goal)
        self.get_logger().info(f"{self._settings.method} over {len(self._planner.views)} views")

    def _start_over(
        self, region: Region | None, poses: FloatArray | None = None, nearest: float = 0.0
    ) -> None:
        settings = self._settings
        sensor = replace(self._sensor, near=max(self._sensor.near, nearest))
        region = region or Region(settings.center, settings.diagonal, settings.support_z)
        make_views: Callable[[Region], ViewSpace]
        make_views = partial(views_for, settings.view_space, region, sensor, settings.view_distance)
        if poses is not None:
            make_views = ViewSpace(region, poses, self._sensor).following
        self._planner = Planner(
            make_views(region),
            method=settings.method,
            seed=settings.seed,
            correct_region=settings.correct_region,
            make_views=make_views,
            **asdict(self._options),
        )
        self._heard: list[msg.PosedFrame] = []
        self._added_ids: set[str] = set()
        self._refused: list[int] = []
        self._views_msg = convert.views_msg(self._planner.views)

    def _reset(self, request: Any, response: Any) -> None:
        with self._lock:
            self._start_over(
                convert.region_from(request.region) if request.region.diagonal else None,
                convert.poses_from(request.poses) if request.poses else None,
                request.nearest,
            )
            self._goal.show(None)
            response.views = self._views_msg
            response.method, response.seed = self._settings.method, self._settings.seed
            self._publish_cloud()

    def _on_posed_frame(self, posed: msg.PosedFrame) -> None:
        self._heard.append(posed)
        self.in_background(self._catch_up)

    def _catch_up(self) -> None:
        """Add the frames heard so far, in order, whichever thread comes first."""
        with self._lock:
            while self._heard:
                try:
                    self._add(self._heard.pop(0))
                except InputError as error:
                    self.get_logger().error(f"a frame was left out: {error}")

    def _add_frame(self, request: Any, response: Any) -> None:
        self._catch_up()
        with self._lock:
            if request.id:
                response.unheard = request.id not in self._added_ids
            else:
                self._add(request.frame)
            response.views = self._views_msg

    def _add(self, posed: msg.PosedFrame) -> None:
        if posed.header.frame_id not in ("", self._settings.world_frame):
            raise InputError(
                f"the frame is posed in {posed.header.frame_id!r}, "
                f"but the planner's world_frame is {self._settings.world_frame!r}"
            )
        if posed.id and posed.id in self._added_ids:
            return
        self._planner.add(convert.frame_from(posed))
        self._added_ids.add(posed.id)
        self._views_msg = convert.views_msg(self._planner.views)
        self._publish_cloud()

    def _next_best_view(self, request: Any, response: Any) -> None:
        self._catch_up()
        with self._lock:
            reachable = request.reachable or self._ask_arm()
            decision = self._planner.decide(
                None if reachable is None else np.array(reachable), request.travel_s or None
            )
            views, (points, shares) = self._planner.views, self._planner.missing_surface()
            if not decision.accepted and decision.proposed is not None:
                self._refused.append(decision.proposed)
        response.decision = convert.decision_msg(decision, views, self._header())
        likeliest = np.argsort(-shares)[:_MISSING_POINTS]
        response.missing = convert.doubles(np.c_[points[likeliest], shares[likeliest]])
        self._decision.publish(response.decision)
        if not request.keep_goal:
            is_meant = decision.view is not None and not decision.done
            self._goal.show(response.decision.goal if is_meant else None)
        self.in_background(lambda: self._draw(decision, views))

    def _set_goal(self, request: Any, response: Any) -> None:
        goals = (PoseStamped(header=self._header(), pose=pose) for pose in request.pose)
        self._goal.show(next(goals, None))

    def _ask_arm(self) -> list[bool] | None:
        if not self._arm.is_ready():
            return None
        site = msg.Site(region=self._views_msg.region)
        return list(self._arm(ARM_TIMEOUT_S, poses=self._views_msg.poses, site=site).reachable)

    def _draw(self, decision: Decision, views: ViewSpace) -> None:
        time.sleep(_REPLY_FIRST_S)
        self._markers.publish(decision_markers(decision, views, self._refused, self._header()))

    def _publish_cloud(self) -> None:
        self._cloud.publish(convert.cloud_msg(self._planner.belief.points(), self._header()))

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.world_frame)


def main() -> None:
    run(PlannerNode)


if __name__ == "__main__":
    main()
