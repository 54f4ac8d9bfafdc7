"""Where the camera has looked so far, and where it should look before the robot moves there."""

import math

import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.sensor import Sensor
from nbv_robot import cells
from nbv_robot.keep_out import CELL_M, KeepOut

SPACING_M = 0.08
_USUAL_RANGE_M = (0.2, 2.0)
_LEAST_ROOM_RANGE_M = 1.0  # a camera of less range gets no readings from the floor
_BELOW_AXIS = 0.1  # as a tangent
_KEPT_WIDTH = 100  # pixels
_RAY_CELL = 0.03  # as a tangent; a little wider than a pixel that is kept
_IN_ONE_LOOK, _STRAIGHT_AHEAD = math.cos(math.radians(30)), math.cos(math.radians(18))
_SAME_PLACE_M = 0.2
_LOW_M, _HIGH_WEIGHT = 0.4, 0.25  # most obstacles stand on the table, and so show low down
_MOST_TARGETS = 400
_SIGHT_STEPS = 16


class Lookout:
    """Remembers where the camera has looked.

    A point counts as *looked at* if an obstacle there would have shown in some frame. It need not
    have been seen to be empty, which also takes a reading from something behind it.
    """

    def __init__(self, floor_z: float) -> None:
        self._floor_z, (self.near, self.far) = floor_z, _USUAL_RANGE_M
        self._frames: list[DepthFrame] = []
        self._open_rays: IntArray = np.empty(0, np.int64)
        self._tried: list[tuple[FloatArray, FloatArray]] = []  # from where, and which way

    @property
    def eye(self) -> FloatArray:
        """Where the last frame was taken from."""
        return self._frames[-1].T_world_camera[:3, 3]

    def use(self, sensor: Sensor | None) -> None:
        if sensor is not None:
            self.near, self.far = sensor.near, min(sensor.far, _USUAL_RANGE_M[1])

    def note(self, frame: Frame) -> None:
        image = frame.as_depth()
        coarse = cells.coarsened(image, image.depth.shape[1] // _KEPT_WIDTH + 1)
        self._frames.append(coarse)
        rows, columns = np.nonzero(coarse.depth > 0)
        pixels = np.column_stack([columns, rows, np.ones(len(rows))]).astype(float)
        rays = pixels @ np.linalg.inv(coarse.K).T
        self._open_rays = np.union1d(self._open_rays, _ray_keys(rays))

    def unlooked(self, points: FloatArray, keep_out: KeepOut) -> BoolArray:
        """Which of the (M, 3) world points no frame has looked at."""
        unlooked = np.ones(len(points), bool)
        for frame in self._frames:
            eye = frame.T_world_camera[:3, 3]
            rest = np.flatnonzero(unlooked & keep_out.watches(points, eye))
            inside, depths, readings = cells.readings_at(frame, points[rest])
            height, drops = eye[2] - self._floor_z, eye[2] - points[rest[inside], 2]
            # A ray that would meet the floor in range, and has no reading, was blocked.
            is_blocked = depths * height < self.far * drops
            # So was one that has never had a reading in any frame, as where the gripper is.
            rays = transform_points(invert_pose(frame.T_world_camera), points[rest[inside]])
            is_open = cells.contains(self._open_rays, _ray_keys(rays))
            if self.far < _LEAST_ROOM_RANGE_M:  # it may have read nothing yet; a hand is below it
                is_open |= rays[:, 1] < _BELOW_AXIS * rays[:, 2]
            is_blocked |= ~is_open
            is_blocked = np.where(readings > 0, readings < depths - SPACING_M, is_blocked)
            in_range = (depths > self.near) & (depths < self.far)
            unlooked[rest[inside][in_range & ~is_blocked]] = False
        return unlooked

    def could_hide(self, points: FloatArray, keep_out: KeepOut) -> BoolArray:
        """Which of the (M, 3) points could hold an unseen obstacle. Nothing floats, so one whose
        neighbours on the grid have all been looked at cannot."""
        steps = SPACING_M * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        unlooked = self.unlooked((points + steps[:, None]).reshape(-1, 3), keep_out)
        itself, *neighbours = unlooked.reshape(len(steps), len(points))
        return itself & np.any(neighbours, axis=0)

    def next_target(self, points: FloatArray, least: float, keep_out: KeepOut) -> FloatArray | None:
        """The point to face so as to see most of the (M, 3) `points` that are not yet looked at.

        None if no look would show `least` of them. No direction is given twice from one place.
        """
        points = points[self.unlooked(points, keep_out) & keep_out.watches(points, self.eye)]
        ranges, ways = np.linalg.norm(points - self.eye, axis=1), unit_vectors(points - self.eye)
        is_open = (ranges > 1.2 * self.near + SPACING_M) & (ranges < self.far)
        for eye, way in self._tried:
            if math.dist(eye, self.eye) < _SAME_PLACE_M:
                is_open &= ways @ way < _STRAIGHT_AHEAD
        points, ways = points[is_open], ways[is_open]
        sight_lines = np.linspace(self.eye, points, _SIGHT_STEPS)[1:].reshape(-1, 3)
        is_clear = keep_out.to_obstacles(sight_lines, CELL_M) > CELL_M / 2
        in_sight = is_clear.reshape(_SIGHT_STEPS - 1, len(points)).all(axis=0)
        points, ways = points[in_sight], ways[in_sight]
        weights = np.where(points[:, 2] - self._floor_z < _LOW_M, 1.0, _HIGH_WEIGHT)
        targets = np.arange(0, len(points), len(points) // _MOST_TARGETS + 1)
        gains = (ways[targets] @ ways.T > _IN_ONE_LOOK) @ weights
        if gains.max(initial=0) < least:
            return None
        # Of those that gain about as much, the one that is the shortest turn away.
        nearness = ways[targets] @ self._frames[-1].T_world_camera[:3, 2]
        best = targets[np.argmax((gains >= least) * gains * (1.5 + nearness))]
        self._tried.append((self.eye, ways[best]))
        return points[best]


def _ray_keys(rays: FloatArray) -> IntArray:
    """The same key for (M, 3) rays of the camera's frame that point about the same way."""
    return cells.keys_of(rays / rays[:, 2:] * (1, 1, 0), _RAY_CELL)


def points_near(path: FloatArray, radius: float, floor_z: float) -> FloatArray:
    """(M, 3) a grid of points above the floor and within `radius` of any of (K, 3) points."""
    low, high = path.min(axis=0) - radius, path.max(axis=0) + radius
    low[:2] = np.floor(low[:2] / SPACING_M) * SPACING_M  # the same points for every path
    low[2] = floor_z + SPACING_M * max(1, math.floor((low[2] - floor_z) / SPACING_M))
    axes = (np.arange(a, b, SPACING_M) for a, b in zip(low, high, strict=True))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    return grid[KDTree(path).query(grid)[0] < radius]
