"""The rig of a turntable, with a fixed camera or one on an arm."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import MoveError, NbvError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.perception.estimate import Plane
from nbv_planner.region import Region
from nbv_planner.scan import Reach
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace
from nbv_robot.rigs import FixedArm
from nbv_robot.turntable.axis import Surface, fit_angle, fit_axis
from nbv_robot.turntable.plate import FEWEST_POINTS, find_object

FINDING_ANGLES = (0.0, math.radians(30), math.radians(60))
TABLE_SPEED = 0.5  # rad/s, to weigh a turn against a move of the arm
STOPS, STOPS_BY_HAND = 72, 12
_LEVEL = math.cos(math.radians(2))
_GAP = 0.08  # of the diagonal: the room begins past an empty ring this wide round the object
_PLATE_NOISE = 0.03  # of the diagonal
_PLATE_KEPT = 3.0  # of the object's radius
_ARM_ELEVATION_RAD = math.radians(40)
_ARM_SIDES_RAD = np.radians([0, 60, -60, 120, -120, 180])  # from where it stood to find the axis


class Table(Protocol):
    def turn_to(self, angle: float) -> None:
        """Go to `angle` from where the table stood at the start, and come to rest."""

    def capture(self) -> Frame:
        """A frame of the fixed camera, in any world that stands still."""


class TurntableRig:
    """Views and frames are in the table's frame, which is the world until the table turns. The
    room does not turn with it, so it is taken out of each frame.

    Call `find_axis` first. With an `arm`, its camera takes the frames.
    """

    def __init__(
        self, table: Table, arm: FixedArm | None, sensor: Sensor, by_hand: bool = False
    ) -> None:
        self._table, self._arm, self._sensor, self._by_hand = table, arm, sensor, by_hand
        self._asked = 0.0
        self._seen: list[Surface] = []  # of the object, in the table's frame
        self._angles: FloatArray = np.empty(0)  # of the table, for each view

    def find_axis(self, stated: Region | None = None) -> ViewSpace:
        """Turn the table twice, find its axis, and return the views. An arm needs to be told
        roughly where the object is; a fixed camera takes what it is aimed at."""
        if self._arm:
            self._aim_arm(self._arm, stated or self._arm.keep_out.region)
        frames = []
        for angle in FINDING_ANGLES:
            self._turn_to(angle)
            frames.append((self._arm or self._table).capture().as_depth())
        clouds, plate = find_object(frames)
        self._camera = frames[0].T_world_camera
        surfaces = [Surface.seen_from(self._camera[:3, 3], cloud) for cloud in clouds]
        self.axis, angles = fit_axis(surfaces, FINDING_ANGLES, plate, self._by_hand)
        self._radius = float(np.quantile(self.axis.radii(np.vstack(clouds)), 0.99))
        self._diagonal = float(np.linalg.norm(np.ptp(np.vstack(clouds), axis=0)))
        for frame, angle in zip(frames, angles, strict=True):
            points = frame.world_points()
            seen = Surface.seen_from(self._camera[:3, 3], points[self._turning(points)[0]])
            self._seen.append(seen.moved(self.axis.turn(-angle)))
        height = float(np.quantile(self.axis.heights(Surface.joined(self._seen).points), 0.999))
        self._diagonal = math.hypot(2.4 * self._radius, height)  # of a box round the object
        foot, up = self.axis.foot, self.axis.up
        x, y, z = foot + up * height / 2
        self._swept = Region((x, y, z), self._diagonal, float(foot[2]) if up[2] > _LEVEL else None)
        if self._arm:
            return ViewSpace.around(self._swept, self._sensor, Plane(up, float(up @ foot)))
        stops = STOPS_BY_HAND if self._by_hand else STOPS
        poses = [self.axis.turn(-k * math.tau / stops) @ self._camera for k in range(stops)]
        return ViewSpace(self._swept, poses, self._sensor)

    def reachable(self, views: ViewSpace) -> Reach:
        angles = self._angles_to_face(views.positions)
        if self._arm is None:
            self._angles = angles
            return Reach(np.ones(len(views), bool), np.abs(angles - self._asked) / TABLE_SPEED)
        # Any side of the arm's will do for a view, since the table can bring the object round.
        sides = self._nearest_turn(angles + _ARM_SIDES_RAD[:, None])
        poses = [self._in_world(views.poses, side) for side in sides]
        arm = self._arm.reachable(ViewSpace(self._swept, np.concatenate(poses)))
        assert arm.travel_s is not None
        seconds = arm.travel_s.reshape(sides.shape) + np.abs(sides - self._asked) / TABLE_SPEED
        self._angles = np.take_along_axis(sides, seconds.argmin(axis=0)[None], axis=0)[0]
        return Reach(np.isfinite(seconds.min(axis=0)), seconds.min(axis=0))

    def move(self, views: ViewSpace, view: int) -> None:
        """Move the arm, then turn the table. The arm stays out of all that the object sweeps."""
        if len(self._angles) != len(views):
            self.reachable(views)
        angle = float(self._angles[view])
        if self._arm:
            self._arm.move(ViewSpace(self._swept, [self.axis.turn(angle) @ views.poses[view]]), 0)
        self._turn_to(angle)

    def capture(self) -> DepthFrame:
        frame = (self._arm or self._table).capture().as_depth()
        points, eye, angle = frame.world_points(), frame.T_world_camera[:3, 3], self._asked
        on_object, is_kept = self._turning(points)
        self._swept = replace(self._swept, diagonal=max(self._swept.diagonal, 2 * self._radius))
        if self._by_hand and on_object.sum() >= FEWEST_POINTS:
            seen = Surface.seen_from(eye, points[on_object])
            angle = fit_angle(Surface.joined(self._seen), seen, self.axis, angle)
            self._seen.append(seen.moved(self.axis.turn(-angle)))
        # A ray that ends in the room behind the object has passed it by. One that ends in front
        # says nothing.
        depth = frame.depth.copy()
        far_side = math.dist(eye, self._swept.center) + self._swept.diagonal / 2
        is_behind = np.linalg.norm(points[~is_kept] - eye, axis=1) > far_side
        depth.flat[np.flatnonzero(frame.measured)[~is_kept]] = np.where(is_behind, np.inf, np.nan)
        pose = self.axis.turn(-angle) @ frame.T_world_camera
        return replace(frame, depth=depth, T_world_camera=pose)

    def finish(self) -> None:
        """Park. A driven table returns to its first angle, so that the scan can be resumed."""
        if not self._by_hand:
            self._turn_to(float(self._nearest_turn(np.zeros(1))[0]))
        if self._arm:
            self._arm.finish()

    def explain(self) -> str:
        return self._arm.explain() if self._arm else "every angle of the turntable was used"

    def _aim_arm(self, arm: FixedArm, region: Region) -> None:
        """Aim the camera at the object from a little way off and above, so that the plate shows
        too."""
        views = ViewSpace.around(region, self._sensor)
        reach = arm.reachable(views)
        tilts = np.abs(np.arcsin(views.directions[:, 2]) - _ARM_ELEVATION_RAD)
        ranges = np.linalg.norm(views.unit_positions, axis=1)
        cost = tilts - 0.5 * ranges / ranges.max() + 0.05 * np.asarray(reach.travel_s)
        for view in np.argsort(cost)[: reach.open.sum()]:
            try:
                return arm.move(views, int(view))
            except MoveError:
                continue
        raise NbvError(f"no view could be reached: {arm.explain()}")

    def _turn_to(self, angle: float) -> None:
        if angle != self._asked:
            self._table.turn_to(angle)
            self._asked = angle

    def _nearest_turn(self, angles: FloatArray) -> FloatArray:
        return angles - math.tau * np.round((angles - self._asked) / math.tau)

    def _angles_to_face(self, positions: FloatArray) -> FloatArray:
        """The table's angles, the short way, that bring each position to the camera's side."""
        up = self.axis.up
        own, camera = (np.cross(up, p - self.axis.foot) for p in (positions, self._camera[:3, 3]))
        return self._nearest_turn(
            self.axis.sense * np.arctan2(np.cross(own, camera) @ up, own @ camera)
        )

    def _in_world(self, poses: FloatArray, angles: FloatArray) -> FloatArray:
        return np.array([self.axis.turn(angle) for angle in angles]) @ poses

    def _turning(self, points: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Two masks of world points: the object, and the object with its plate.

        A side that was hidden may reach further out than any seen so far, so the object's radius
        grows until it meets an empty ring.
        """
        radii, heights = self.axis.radii(points), self.axis.heights(points)
        gap, above = _GAP * self._diagonal, heights > _PLATE_NOISE * self._diagonal
        within = heights < 3 * self._diagonal
        outside = np.sort(radii[above & within & (radii > self._radius)])
        # The points are thinned, so that a few strays cannot bridge the empty ring.
        steps = np.r_[self._radius, outside[FEWEST_POINTS // 4 :: FEWEST_POINTS // 4], np.inf]
        self._radius = float(steps[np.argmax(np.diff(steps) > gap)])
        on_object = above & within & (radii < self._radius + gap / 2)
        on_plate = (np.abs(heights) <= _PLATE_NOISE * self._diagonal) & (
            radii < _PLATE_KEPT * self._radius
        )
        return on_object, on_object | on_plate
