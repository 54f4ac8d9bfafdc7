"""What the robot keeps out of: all that was stated, and all that was seen. It only grows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.frames import Frame
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.region import Region
from nbv_robot import cells
from nbv_robot.description import Box
from nbv_robot.nearness import Nearness

CELL_M = 0.02
CELL_RADIUS_M = CELL_M * math.sqrt(3) / 2
EMPTY_CELL_M = 0.08
WATCHED_M = 1.8  # round the object; what is further off is kept only if the camera was near it
_NEAR_CAMERA_M = 1.0
_FARTHEST_READING_M = 3.0
_HIGHEST_M = 1.8
# A thing's far side is not seen, so it is taken to be this thick.
_BEHIND_M = (0.0, 0.03, 0.06)
# Readings this near the floor are the floor: noise, and the error of a degree or so in the pose.
_FLOOR_NOISE_M, _FLOOR_NOISE_PER_M = 0.012, 0.025
_FLOOR_SIZE = (6.0, 6.0, 0.2)
_SAME_REGION_M = 0.005


def _no_cells() -> IntArray:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Obstacle:
    """An upright `box` (x, y, z), `cylinder` (radius, height) or `sphere` (radius)."""

    name: str
    shape: str
    size: tuple[float, ...]
    center: tuple[float, ...]
    yaw: float = 0.0


@dataclass(frozen=True, eq=False)
class KeepOut:
    """The space that the robot must stay out of, in the world frame.

    The object's support stands within `support_radius` of the stated region's centre.
    """

    region: Region
    support_radius: float
    floor_z: float = 0.0  # the height of the robot's base
    grown: tuple[Region, ...] = ()  # where the frames have put the object since
    occupied: IntArray = field(default_factory=_no_cells)  # the keys of cells of CELL_M
    empty: IntArray = field(default_factory=_no_cells)  # of EMPTY_CELL_M, that were seen through
    boxes: tuple[Box, ...] = ()

    def grown_to_hold(self, region: Region) -> "KeepOut":
        lowest = self.region.center[2] - self.region.diagonal / 2
        bottom = region.center[2] - region.diagonal / 2
        if region.support_z is not None and max(region.support_z, bottom) < lowest:
            on_floor = region.support_z < self.floor_z + CELL_M < lowest - CELL_M
            if on_floor:  # the region takes in the pedestal, which has its own keep-out
                return self
        for known in (self.region, *self.grown):
            needed = math.dist(region.center, known.center) + region.diagonal / 2
            if needed <= known.diagonal / 2 + _SAME_REGION_M:
                return self
        return replace(self, grown=(*self.grown, region))

    def with_frame(self, frame: Frame) -> "KeepOut":
        """This keep-out plus every surface in a frame, from which the robot has been masked out."""
        image = frame.as_depth()
        eye = image.T_world_camera[:3, 3]
        points = cells.surface_points(image, CELL_M, _FARTHEST_READING_M)
        ranges = np.linalg.norm(points - eye, axis=1)
        heights = points[:, 2] - self.floor_z
        above_floor = heights > _FLOOR_NOISE_M + _FLOOR_NOISE_PER_M * ranges
        points = points[self.watches(points, eye) & above_floor & (heights < _HIGHEST_M)]
        # The object's own far side is inside its region.
        others = points[self.to_object(points) > CELL_M]
        behind = others + unit_vectors(others - eye) * np.reshape(_BEHIND_M, (-1, 1, 1))
        solid = np.vstack([points, *behind])
        solid = solid[solid[:, 2] > self.floor_z + _FLOOR_NOISE_M]
        watched = self._watched_cells()
        inside, depths, readings = cells.readings_at(image, watched)
        empty = watched[inside][readings > depths + EMPTY_CELL_M / 2]
        return replace(
            self,
            occupied=np.union1d(self.occupied, cells.keys_of(solid, CELL_M)),
            empty=np.union1d(self.empty, cells.keys_of(empty, EMPTY_CELL_M)),
        )

    def watches(self, points: FloatArray, eye: FloatArray) -> BoolArray:
        """Which of the (M, 3) points the keep-out would record, if seen from the position `eye`."""
        is_near_camera = np.linalg.norm(points - eye, axis=1) < _NEAR_CAMERA_M
        return is_near_camera | (self._off_axis(points) < WATCHED_M)

    @cached_property
    def points(self) -> FloatArray:
        """(M, 3) the centres of the occupied cells."""
        return cells.centers_of(self.occupied, CELL_M)

    def is_empty(self, points: FloatArray) -> BoolArray:
        """Which of the (…, 3) points are in space that was seen to be empty."""
        return cells.contains(self.empty, cells.keys_of(points, EMPTY_CELL_M))

    # These give the distances of (M, 3) points. One that exceeds `bound` may be overstated.

    def to_support(self, points: FloatArray, bound: float = math.inf) -> FloatArray:
        if self.support_radius <= 0 or self._support_top <= self.floor_z:
            return np.full(len(points), np.inf)
        beyond = [self._off_axis(points) - self.support_radius, points[:, 2] - self._support_top]
        return _from_faces(np.array(beyond))

    def to_object(self, points: FloatArray, bound: float = math.inf) -> FloatArray:
        offsets = ((points - r.center, r.diagonal / 2) for r in (self.region, *self.grown))
        return np.min([np.sqrt(np.einsum("ij,ij->i", d, d)) - size for d, size in offsets], axis=0)

    def to_obstacles(self, points: FloatArray, bound: float = math.inf) -> FloatArray:
        """To the boxes and to all that was seen."""
        nearest = self._nearness.distances(points, bound + CELL_RADIUS_M) - CELL_RADIUS_M
        for box in self.boxes:
            cos, sin = math.cos(box.yaw), math.sin(box.yaw)
            local = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ (points - box.center).T
            beyond = np.abs(local) - np.reshape(box.size, (3, 1)) / 2
            nearest = np.minimum(nearest, _from_faces(beyond))
        return nearest

    def obstacles(
        self, T_world_base: FloatArray, clearance: float, floor_clearance: float
    ) -> tuple[Obstacle, ...]:
        """Everything but the seen cells, as solids in the base's frame, enlarged by the
        clearance."""
        T_base_world, more = invert_pose(T_world_base), 2 * clearance
        yaw = math.atan2(T_base_world[1, 0], T_base_world[0, 0])

        def in_base(point: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(transform_points(T_base_world, np.array(point)).tolist())

        solids = [
            Obstacle("floor", "box", _FLOOR_SIZE, (0, 0, floor_clearance - _FLOOR_SIZE[2] / 2))
        ]
        if self.support_radius > 0 and self._support_top > self.floor_z:
            x, y, top = in_base((*self.region.center[:2], self._support_top + clearance))
            size = (self.support_radius + clearance, top)
            solids.append(Obstacle("support", "cylinder", size, (x, y, top / 2)))
        for k, region in enumerate((self.region, *self.grown)):
            name, radius = f"object_{k}" if k else "object", region.diagonal / 2 + clearance
            solids.append(Obstacle(name, "sphere", (radius,), in_base(region.center)))
        for k, box in enumerate(self.boxes):
            sides = tuple(side + more for side in box.size)
            solids.append(Obstacle(f"box_{k}", "box", sides, in_base(box.center), box.yaw + yaw))
        return tuple(solids)

    def columns(self) -> tuple[FloatArray, FloatArray]:
        """The occupied cells merged into vertical runs: the (M, 3) centres and sizes of those
        boxes."""
        first = np.flatnonzero(np.diff(self.occupied, prepend=self.occupied[:1] - 2) != 1)
        heights = np.diff(first, append=len(self.occupied)) * CELL_M
        sizes = np.column_stack([np.full((len(first), 2), CELL_M), heights])
        return self.points[first] + (sizes - CELL_M) / 2, sizes

    @cached_property
    def _nearness(self) -> Nearness:
        return Nearness(self.points)

    @property
    def _support_top(self) -> float:
        return self.region.center[2] if self.region.support_z is None else self.region.support_z

    def _off_axis(self, points: FloatArray) -> FloatArray:
        return np.hypot(points[:, 0] - self.region.center[0], points[:, 1] - self.region.center[1])

    def _watched_cells(self) -> FloatArray:
        x, y, _ = self.region.center
        low = np.array([x - WATCHED_M, y - WATCHED_M, self.floor_z]) // EMPTY_CELL_M
        counts = (np.array([2 * WATCHED_M, 2 * WATCHED_M, _HIGHEST_M]) / EMPTY_CELL_M).astype(int)
        centers = (np.indices(tuple(counts + 1)).reshape(3, -1).T + low + 0.5) * EMPTY_CELL_M
        return centers[self._off_axis(centers) < WATCHED_M]


def _from_faces(beyond: FloatArray) -> FloatArray:
    """The signed distance to a solid, from how far (faces, M) points are beyond its faces."""
    outside = np.sqrt((np.maximum(beyond, 0) ** 2).sum(axis=0))
    return outside + np.minimum(beyond.max(axis=0), 0)
