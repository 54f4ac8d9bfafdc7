"""The rig of a mobile robot: one clockwise lap round the object."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import InputError, MoveError
from nbv_planner.scan import Reach
from nbv_planner.views import AZIMUTH_STEPS, ViewSpace
from nbv_robot.arm import Survey
from nbv_robot.description import Description
from nbv_robot.driving import BasePose, Circle, DriveLimits
from nbv_robot.faults import Fault, RobotError
from nbv_robot.footprint import ROUTE_STEP_M, Footprint, route_to
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.locating import roof_height
from nbv_robot.losses import Loss
from nbv_robot.rigs import ArmRig, Robot
from nbv_robot.settings import ArmLimits
from nbv_robot.stability import require_stable

CircuitName = Literal["adaptive", "fixed"]
STOP_COUNTS = {"adaptive": AZIMUTH_STEPS["ring"], "fixed": 10}
CIRCLE_RADIUS_M = 0.65
_WIDENINGS_M = np.arange(25) * 0.05  # a smaller step the base would not leave its place for
_RECENTER_M = 0.08
_EASY_REACH_M = 0.2  # from the base's axis to a view
_AT_STOP_RAD = 0.06
CLEAR_AT_START_M = 0.3  # round the robot, where its camera cannot look before it first moves
_SHORTEST_DRIVE_M = 0.06
_NEXT_STRETCH_M, _LOOKS_CLOSE_AHEAD = 0.8, 8
_ANY_POINT = 0.1  # below the weight of any one point, so each unseen point earns a look
_UNSEEN_WAY = "the camera cannot see the way ahead of the base"
_UNSEEN_REMEDY = "set `sensor` to its model, and start on a floor that is not black or shiny"


class Circuit(ArmRig):
    """One clockwise lap, which ends where it began. The arm is stowed whenever the base drives.

    `fixed` is the DB-NBV paper's circuit: ten stops, one view at each. `adaptive` offers every
    view in reach of any stop still ahead, and takes the chosen one from the first such stop.

    `radius` is the least. The circle widens to clear the keep-out; where no circle that has views
    in reach can, the lap ends before the obstacle. It also ends where the camera cannot see ahead.
    """

    def __init__(
        self,
        robot: Robot,
        keep_out: KeepOut,
        description: Description,
        name: CircuitName = "adaptive",
        radius: float = CIRCLE_RADIUS_M,
        limits: DriveLimits | None = None,
        arm_limits: ArmLimits | None = None,
    ) -> None:
        if name not in STOP_COUNTS:
            raise InputError(f"unknown circuit {name!r}; choose {' or '.join(STOP_COUNTS)}")
        kinematics = Kinematics(description)
        require_stable(description, kinematics, (arm_limits or ArmLimits()).tipping_margin)
        super().__init__(robot, replace(keep_out, boxes=(*keep_out.boxes, *description.boxes)))
        self._footprint = Footprint(kinematics)
        self._is_adaptive, self._limits = name == "adaptive", limits or DriveLimits()
        self.circle = Circle(*keep_out.region.center[:2], radius)
        # Stops in step with the ring of views all have the same reach.
        ring_step = math.tau / AZIMUTH_STEPS["ring"]
        self._start = robot.base_pose()
        start = round(self.circle.azimuth_of(self._start) / ring_step) * ring_step
        self._step = math.tau / STOP_COUNTS[name]
        self._azimuths = start - self._step * np.arange(STOP_COUNTS[name])
        self._at: tuple[Circle, int] | None = None  # the stop where the base stands
        self._first_open = 0
        self._last_progress = 0.0  # where the last drive ended
        self._unseen_progress = math.inf  # the camera could not see all the way to there
        self._stop_of_view = np.empty(0, int)
        self._poses: FloatArray | None = None
        self._is_cut_short = False

    def reachable(self, views: ViewSpace) -> Reach:
        self._take_in(views)
        self._follow(views)
        ahead, survey = self._fit_circle(views)
        if survey is None:
            self._stop_of_view = np.full(len(views), -1)
            return Reach(np.zeros(len(views), bool))
        self._require_a_view()
        arcs = np.maximum(ahead * self._step - self._progress(self.circle), 0) * self.circle.radius
        seconds = survey.to_stow_s + self._limits.drive_s(arcs)[:, None] + survey.from_stow_s
        if self._at == (self.circle, ahead[0]):
            seconds[0] = np.minimum(survey.from_here_s, survey.to_stow_s + survey.from_stow_s[0])
        in_reach = np.isfinite(seconds)
        if not self._is_adaptive:  # only the next stop that has any view at all
            in_reach &= (ahead == ahead[in_reach.any(axis=1).argmax()])[:, None]
        first, is_open = in_reach.argmax(axis=0), in_reach.sum(axis=0) > 0
        self._stop_of_view = np.where(is_open, ahead[first], -1)
        travel_s = np.where(is_open, seconds[first, np.arange(len(views))], np.inf)
        # Giving times also tells the planner that every view which will ever open is open now.
        return Reach(is_open, travel_s + self._look_s(views) if self._is_adaptive else None)

    def move(self, views: ViewSpace, view: int) -> None:
        if len(self._stop_of_view) != len(views):
            self.reachable(views)
        self._take_in(views)
        stop = int(self._stop_of_view[view])
        if stop < self._first_open:
            raise MoveError(f"view {view} is out of reach of every stop that is open")
        if self._at != (self.circle, stop):
            self._drive(stop * self._step)
            self._at, self._first_open = (self.circle, stop), stop
            self.capture()  # the stowed camera faces the object, from a side that is new
            if not self._has_aimed:
                self._check_place()
        self._aim(views.poses[view], by_stow=True)
        self._first_open = stop if self._is_adaptive else stop + 1

    def finish(self) -> None:
        """Back to the first stop, if the way there is clear."""
        self._stow()
        if self._last_progress > 0 and not self._is_cut_short:
            try:
                self._drive(math.tau)
            except MoveError:
                self._stow()

    def least_distance(self) -> float:
        """How far out the views must be when the circle has to widen, as round a table."""
        # Ask for a quarter of a lap: it must clear a table's corner, but not a shelf further round.
        circles = self._narrowest_circles().items()
        radii = (circle.radius for count, circle in circles if count > len(self._azimuths) / 4)
        radius = min(radii, default=self.circle.radius)
        return radius - _EASY_REACH_M if radius > self.circle.radius else 0.0

    def explain(self) -> str:
        circle = f"the base keeps {self.circle.radius:.2f} m from the centre"
        cause = "a way that it cannot see" if self._unseen_progress < math.tau else "an obstacle"
        cut = f", and {cause} cuts its lap short" if self._is_cut_short else ""
        return f"{circle}{cut}; {super().explain()}"

    def _check_place(self) -> None:
        if (height := roof_height(self.keep_out)) is not None:
            raise RobotError(
                Fault.NO_OBJECT,
                f"the place to scan is under something wide, {height:.2f} m up, such as a table "
                "top: give the object's `center`, and the table's `support_radius`",
            )

    def _follow(self, views: ViewSpace) -> None:
        """Recentre the circle on views that have moved, and widen it to stay outside them."""
        have_moved = self._poses is not None and not np.array_equal(self._poses, views.poses)
        self._poses, (x, y, _) = views.poses, views.region.center
        if have_moved and math.dist((x, y), (self.circle.x, self.circle.y)) > _RECENTER_M:
            self.circle = replace(self.circle, x=x, y=y)
            self._first_open = max(self._first_open, self._stops_passed())
        spread = np.linalg.norm(views.positions[:, :2] - (self.circle.x, self.circle.y), axis=1)
        if (outer := float(np.quantile(spread, 0.75))) > self.circle.radius - _EASY_REACH_M / 2:
            self.circle = replace(self.circle, radius=round(outer + _EASY_REACH_M, 2))

    def _fit_circle(self, views: ViewSpace) -> tuple[IntArray, Survey | None]:
        """Choose the circle with the most stops that the base can get to and a view in reach.

        Returns the indices of those stops, and the arm's survey from them.
        """
        remaining = len(self._azimuths) - self._first_open
        narrowest = self._narrowest_circles()
        if not narrowest and not self._has_aimed:
            if math.isfinite(self._unseen_progress):
                raise RobotError(Fault.BLOCKED, f"{_UNSEEN_WAY}: {_UNSEEN_REMEDY}")
            raise RobotError(
                Fault.BLOCKED,
                "the base has no clear way to a circle round the object: move the robot further "
                "from what is near it, or clear the way",
            )
        ahead, survey = np.empty(0, int), None
        for count in sorted(narrowest, reverse=True):
            ahead, self.circle = self._first_open + np.arange(count), narrowest[count]
            stops = np.array([self.circle.stop(a).matrix() for a in self._azimuths[ahead]])
            stops[:, 2, 3] = self.keep_out.floor_z
            survey, self._is_cut_short = self._survey(views, stops), count < remaining
            if (survey.lost == Loss.NONE).any():
                break
        return ahead, survey

    def _narrowest_circles(self) -> dict[int, Circle]:
        """For each number of stops that the base could get to, the narrowest such circle."""
        remaining = len(self._azimuths) - self._first_open
        narrowest: dict[int, Circle] = {}
        for widening in _WIDENINGS_M:
            circle = replace(self.circle, radius=self.circle.radius + float(widening))
            count = self._free_stops(circle)
            if count > max(narrowest, default=0):
                narrowest[count] = circle
            if count == remaining:
                break
        return narrowest

    def _free_stops(self, circle: Circle) -> int:
        """How many stops in a row, from the first that is open, the base can drive to."""
        azimuths = self._azimuths[self._first_open :]
        if len(azimuths) == 0:
            return 0
        route = self._route(circle, (len(self._azimuths) - 1) * self._step)
        stops = np.array([circle.stop(azimuth)[:2] for azimuth in azimuths])
        places = np.linalg.norm(route[::-1] - stops[:, None], axis=2).argmin(axis=1)
        is_free = self._footprint.passable(self.keep_out, route)[::-1][places]
        is_free &= self._azimuths[0] - azimuths < self._unseen_progress - self._step / 2
        return int(np.logical_and.accumulate(is_free).sum())

    def _progress(self, circle: Circle) -> float:
        """The angle by which the base has gone round from the first stop."""
        turned = self._azimuths[0] - circle.azimuth_of(self._robot.base_pose())
        return self._last_progress + math.remainder(turned - self._last_progress, math.tau)

    def _stops_passed(self) -> int:
        """How many stops lie behind the base. None does until it has joined the circle."""
        if self._last_progress < self._step / 2:
            return 0
        return math.ceil((self._progress(self.circle) - _AT_STOP_RAD) / self._step)

    def _route(self, circle: Circle, progress: float) -> FloatArray:
        begun = min(self._progress(circle), progress)
        return route_to(
            self._robot.base_pose(), circle, self._azimuths[0] - begun, progress - begun
        )

    def _drive(self, progress: float) -> None:
        """Drive to the angle `progress` round the lap, in stretches that the camera has looked at.

        The laser sees only one plane, so it cannot show by itself that the way is clear.
        """
        has_arrived = False
        while not has_arrived:
            route = self._route(self.circle, progress)
            count = self._seen_places(route)
            if not self._footprint.passable(self.keep_out, route)[-1]:
                raise MoveError("something is in the way of the base")
            x, y = route[count - 1]
            has_arrived, end = count == len(route), BasePose(x, y, 0.0)
            if not has_arrived and math.dist(route[0], end[:2]) < _SHORTEST_DRIVE_M:
                self._unseen_progress = progress
                raise MoveError(_UNSEEN_WAY)
            # A place on the way to the circle is a stop on a wider or narrower one.
            radius = self.circle.radius + self.circle.distance_outside(end)
            self._stow()
            with self._moving():
                self._robot.drive(replace(self.circle, radius=radius), self.circle.azimuth_of(end))
            still_to_go = 0.0 if has_arrived else self._angle_along(route[count - 1 :])
            self._at, self._last_progress = None, progress - still_to_go
            self._first_open = max(self._first_open, self._stops_passed())

    def _angle_along(self, route: FloatArray) -> float:
        x, y = (route - (self.circle.x, self.circle.y)).T
        return float(np.ptp(np.unwrap(np.arctan2(y, x))))

    def _seen_places(self, route: FloatArray) -> int:
        """Look along a route, and count the places from its start that the base may drive to."""
        points, met_at = self._footprint.swept(route, self.keep_out.floor_z)
        # A camera of short range cannot look all the way down, which is left to the laser.
        depths = self.keep_out.floor_z + self._footprint.heights.max() - points[:, 2]
        is_open = (depths < self._lookout.far / 2) & self._lookout.could_hide(points, self.keep_out)
        points, met_at = points[is_open], met_at[is_open]
        from_start = np.linalg.norm(points[:, :2] - self._start[:2], axis=1)
        is_needed = from_start > self._footprint.radii.max() + CLEAR_AT_START_M
        if is_needed.any():
            self._stow()
            self.capture()
            is_next = is_needed & (met_at * ROUTE_STEP_M < _NEXT_STRETCH_M)
            self._look_at_most_of(points, least=1)
            self._look_at_most_of(points[is_next], _LOOKS_CLOSE_AHEAD, _ANY_POINT)
        unseen_at = met_at[is_needed & self._lookout.could_hide(points, self.keep_out)]
        if len(unseen_at) == 0:
            return len(route)
        # Stop short of the unseen space, so that it is in the camera's range for the next look.
        return max(1, int(unseen_at.min() - self._lookout.near / ROUTE_STEP_M))
