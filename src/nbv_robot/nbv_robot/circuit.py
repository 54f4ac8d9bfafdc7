"""The rigs of a robot: one clockwise lap of a mobile base, or an arm that stays where it is."""

import math
from typing import Literal, Protocol

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError, MoveError
from nbv_planner.frames import Frame
from nbv_planner.scan import Reach
from nbv_planner.views import AZIMUTH_STEPS, ViewSpace
from nbv_robot.arm import Survey
from nbv_robot.driving import BasePose, Circle, DriveLimits
from nbv_robot.workspace import Site

CircuitName = Literal["adaptive", "fixed"]
STOP_COUNTS = {"adaptive": AZIMUTH_STEPS["ring"], "fixed": 10}
CIRCLE_RADIUS_M = 0.65


class Robot(Protocol):
    """What a simulated and a real robot have in common. A stop is a T_world_base."""

    def base_pose(self) -> BasePose: ...

    def survey(self, site: Site, poses: FloatArray, stops: FloatArray | None) -> Survey:
        """The arm's reach from each stop or, with none, from where it stands."""

    def drive(self, circle: Circle, azimuth: float) -> None: ...

    def aim(self, site: Site, pose: FloatArray, stop: FloatArray | None) -> None: ...

    def stow(self, site: Site) -> None: ...

    def capture(self) -> Frame: ...


class _ArmRig:
    """The site grows as the region is corrected, perhaps round the arm itself. So the arm always
    leaves by the site that it came in by."""

    def __init__(self, robot: Robot, site: Site) -> None:
        self._robot = robot
        self._first_site = self._entered_site = self._site = site

    def capture(self) -> Frame:
        return self._robot.capture()

    def _survey(self, views: ViewSpace, stops: FloatArray | None) -> Survey:
        self._site = self._first_site.grown_to_hold(views.region)
        return self._robot.survey(self._site, views.poses, stops)

    def _aim(self, pose: FloatArray, stop: FloatArray | None) -> None:
        if self._site != self._entered_site:
            self._stow()
        self._robot.aim(self._site, pose, stop)

    def _stow(self) -> None:
        self._robot.stow(self._entered_site)
        self._entered_site = self._site


class FixedArm(_ArmRig):
    """Scans from one place."""

    def reachable(self, views: ViewSpace) -> Reach:
        seconds = self._survey(views, None).from_here_s
        return Reach(np.isfinite(seconds), seconds)

    def move(self, views: ViewSpace, view: int) -> None:
        self._aim(views.poses[view], None)

    def finish(self) -> None:
        self._stow()


class Circuit(_ArmRig):
    """One clockwise lap, which ends where it began. The arm is stowed whenever the base drives.

    `fixed` is the DB-NBV paper's circuit: ten stops, one view at each. `adaptive` offers every
    view in reach of any stop still ahead, and takes the chosen one from the first such stop.
    """

    def __init__(
        self,
        robot: Robot,
        site: Site,
        name: CircuitName = "adaptive",
        radius: float = CIRCLE_RADIUS_M,
        limits: DriveLimits | None = None,
    ) -> None:
        if name not in STOP_COUNTS:
            raise InputError(f"unknown circuit {name!r}; choose {' or '.join(STOP_COUNTS)}")
        super().__init__(robot, site)
        self._is_adaptive, self._limits = name == "adaptive", limits or DriveLimits()
        self._circle = Circle(*site.region.center[:2], radius)
        # Stops in step with the ring of views all have the same reach.
        ring_step = math.tau / AZIMUTH_STEPS["ring"]
        start = round(self._circle.azimuth_of(robot.base_pose()) / ring_step) * ring_step
        self._step = math.tau / STOP_COUNTS[name]
        self._azimuths = start - self._step * np.arange(STOP_COUNTS[name])
        self._stops = np.array([self._circle.stop(a).matrix() for a in self._azimuths])
        self._at: int | None = None  # the stop where the base stands
        self._first_open = 0
        self._stop_of_view = np.empty(0, int)

    def reachable(self, views: ViewSpace) -> Reach:
        ahead = np.arange(self._first_open, len(self._stops))
        if len(ahead) == 0:
            return Reach(np.zeros(len(views), bool))
        survey = self._survey(views, self._stops[ahead])
        arcs = (ahead - (self._at or 0)) * self._step * self._circle.radius
        seconds = survey.to_stow_s + self._limits.drive_s(arcs)[:, None] + survey.from_stow_s
        if self._at == ahead[0]:
            seconds[0] = survey.from_here_s
        in_reach = np.isfinite(seconds)
        if not self._is_adaptive:  # only the next stop that has any view at all
            in_reach &= (ahead == ahead[in_reach.any(axis=1).argmax()])[:, None]
        first, is_open = in_reach.argmax(axis=0), in_reach.sum(axis=0) > 0
        self._stop_of_view = np.where(is_open, ahead[first], -1)
        travel_s = np.where(is_open, seconds[first, np.arange(len(views))], np.inf)
        # Times tell the planner that no other view will open later.
        return Reach(is_open, travel_s if self._is_adaptive else None)

    def move(self, views: ViewSpace, view: int) -> None:
        if len(self._stop_of_view) != len(views):
            self.reachable(views)
        stop = int(self._stop_of_view[view])
        if stop < self._first_open:
            raise MoveError(f"view {view} is out of reach of every stop that is open")
        self._drive_to(stop)
        self._aim(views.poses[view], self._stops[stop])
        self._first_open = stop if self._is_adaptive else stop + 1

    def finish(self) -> None:
        self._stow()
        if self._at:
            self._drive_to(0)

    def _drive_to(self, stop: int) -> None:
        if stop != self._at:
            self._stow()
            self._robot.drive(self._circle, float(self._azimuths[stop]))
            self._at = self._first_open = stop
