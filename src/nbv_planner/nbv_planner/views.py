"""Candidate camera poses."""

from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import UP, as_numbers, checked_pose, look_at, turn_from_z, unit_vectors
from nbv_planner.perception.estimate import Plane
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor

MAX_VIEWS = 10_000
SAME_POSITION = 0.05  # of the diagonal; neighbours on the top ring are 0.10 apart
SAME_AXIS_RAD = np.radians(5.0)
AROUND_VIEWS = 240
LOWEST_ELEVATION_RAD = np.radians(7.0)  # above a support, as seen from the foot of the object
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def even_directions(count: int, lowest: float | FloatArray = -1.0) -> FloatArray:
    """(count, 3) unit vectors on a spiral that evenly covers the sphere above height `lowest`."""
    steps = np.arange(count)
    height = 1 - (1 - lowest) * (steps + 0.5) / count
    level, azimuth = np.sqrt(1 - height**2), GOLDEN_ANGLE * steps
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), height])


def _rings(elevations_rad: FloatArray, azimuth_count: int) -> FloatArray:
    azimuths = np.arange(azimuth_count) * 2 * np.pi / azimuth_count
    up, around = np.meshgrid(elevations_rad, azimuths, indexing="ij")
    xyz = [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    return np.stack(xyz, axis=-1).reshape(-1, 3)


AZIMUTH_STEPS = {"sphere": 8, "ring": 30}
STANDARD_DIRECTIONS: dict[str, FloatArray] = {
    "sphere": np.vstack(
        [(0, 0, 1), _rings(np.radians([60.0, 30.0, 0.0, -30.0]), AZIMUTH_STEPS["sphere"])]
    ),
    "ring": _rings(np.arcsin(np.linspace(-0.5, np.sqrt(0.75), 8)), AZIMUTH_STEPS["ring"]),
}


class ViewSpace:
    """The views a planner may choose from: `poses` is (N, 4, 4), each a T_world_camera.

    With a `sensor`, the planner knows what each view would take in. Without, it learns the field
    of view from the frames.
    """

    def __init__(self, region: Region, poses: ArrayLike, sensor: Sensor | None = None) -> None:
        stack = as_numbers(poses, "poses")
        if stack.ndim != 3 or not 0 < len(stack) <= MAX_VIEWS:
            raise InputError(
                f"poses must be (N, 4, 4) with N from 1 to {MAX_VIEWS:,}, not {stack.shape}"
            )
        self.region, self.sensor = region, sensor
        self._fitted = False  # True for the views of `around`
        self._support: Plane | None = None
        self.poses = np.stack([checked_pose(pose, f"poses[{i}]") for i, pose in enumerate(stack)])
        self.unit_positions = region.to_unit(self.positions)
        self.directions = unit_vectors(self.unit_positions)

    @classmethod
    def around(cls, region: Region, sensor: Sensor, support: Plane | None = None) -> "ViewSpace":
        """240 views from all sides, at the distances that suit this object and this camera.

        Half are at the usual distance, a quarter further off, and a quarter are close-ups. A view
        that cannot hold the whole object aims off its centre. All are above the `support`, which
        by default is the region's `support_z`.
        """
        if support is None and region.support_z is not None:
            support = Plane(UP, region.support_z)
        close_up, usual, further = sensor.distances_for(region.diagonal)
        distances = np.resize([usual, close_up, usual, further], AROUND_VIEWS)
        lowest: float | FloatArray = -1.0
        if support is not None:
            center_height = float(support.heights(np.array(region.center)))
            lowest = np.clip(np.sin(LOWEST_ELEVATION_RAD) - center_height / distances, -1, 0.9)
        directions = even_directions(AROUND_VIEWS, lowest)
        # Aim as far aside as it takes to bring the object's edge into the image.
        aside = np.maximum(0.45 * region.diagonal - distances * min(sensor.field_of_view), 0)
        scattered = even_directions(AROUND_VIEWS)[np.arange(AROUND_VIEWS) * 77 % AROUND_VIEWS]
        aims = aside[:, None] * np.cross(directions, scattered)
        eyes = distances[:, None] * directions
        T_world_upright = np.eye(4)
        T_world_upright[:3, :3] = turn_from_z(UP if support is None else support.normal)
        T_world_upright[:3, 3] = region.center
        views = cls(region, T_world_upright @ np.array(list(map(look_at, eyes, aims))), sensor)
        views._fitted, views._support = True, support
        return views

    def following(self, region: Region, support: Plane | None = None) -> "ViewSpace":
        """The views for a corrected region. Those of `around` move with it; all others stay."""
        if self._fitted and self.sensor:
            given = self._support if region.support_z is None else None
            return self.around(region, self.sensor, support or given)
        views = copy(self)
        views.region, views.unit_positions = region, region.to_unit(self.positions)
        views.directions = unit_vectors(views.unit_positions)
        vars(views).pop("traits", None)
        return views

    @classmethod
    def standard(cls, name: str, region: Region, distance: float | None = None) -> "ViewSpace":
        """`sphere` or `ring`, with cameras `distance` metres out: by default, one diagonal."""
        if name not in STANDARD_DIRECTIONS:
            raise InputError(f"unknown view space {name!r}; choose sphere or ring")
        if distance is not None and not distance > 0:
            raise InputError(f"the cameras' distance must be above zero, not {distance}")
        eyes = region.center + STANDARD_DIRECTIONS[name] * (distance or region.diagonal)
        return cls(region, [look_at(eye, region.center) for eye in eyes])

    @classmethod
    def sphere(cls, region: Region, distance: float | None = None) -> "ViewSpace":
        """33 views: the pole, then rings of 8 at 60°, 30°, 0° and −30°."""
        return cls.standard("sphere", region, distance)

    @classmethod
    def ring(cls, region: Region, distance: float | None = None) -> "ViewSpace":
        """240 views: 8 rings of 30 from −30° up to 60°. View 30 r + a is at azimuth 12° a."""
        return cls.standard("ring", region, distance)

    def __len__(self) -> int:
        return len(self.poses)

    @property
    def positions(self) -> FloatArray:
        """(N, 3) camera positions in the world."""
        return self.poses[:, :3, 3]

    def matching(self, T_world_camera: FloatArray) -> BoolArray:
        """The candidate with this position and optical axis, whatever the roll, and its twins."""
        offset = np.linalg.norm(self.positions - T_world_camera[:3, 3], axis=1)
        angle = np.arccos(np.clip(self.poses[:, :3, 2] @ T_world_camera[:3, 2], -1, 1))
        miss = np.maximum(offset / (SAME_POSITION * self.region.diagonal), angle / SAME_AXIS_RAD)
        return miss <= min(1.0, miss.min() + 1e-3)

    @cached_property
    def traits(self) -> FloatArray:
        """(N, 7) side, aim and distance of each view: views with like traits see like things."""
        distances = np.linalg.norm(self.unit_positions, axis=1, keepdims=True)
        return np.hstack([self.directions, self.poses[:, :3, 2] / 2, np.log(distances + 0.01) / 3])

    def differences(self, these: IntArray, those: IntArray) -> FloatArray:
        """(these, those) how unlike each pair of views is, roughly in radians."""
        return cdist(self.traits[these], self.traits[those])

    def closest_space(self) -> str:
        """The standard space whose directions lie nearest to these; `sphere` on a tie."""

        def misfit(name: str) -> float:
            cosines = (self.directions @ STANDARD_DIRECTIONS[name].T).max(axis=1)
            return round(float(1 - cosines.mean()), 6)

        return min(STANDARD_DIRECTIONS, key=misfit)
