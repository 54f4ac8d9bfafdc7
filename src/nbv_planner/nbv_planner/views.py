"""Candidate camera poses."""

import numpy as np
from numpy.typing import ArrayLike

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import as_numbers, checked_pose, look_at, unit_vectors
from nbv_planner.region import Region

MAX_VIEWS = 10_000
SAME_POSITION = 0.05  # of the diagonal; neighbours on the top ring are 0.10 apart
SAME_AXIS_RAD = np.radians(5.0)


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
    """The views a planner may choose from: `poses` is (N, 4, 4), each a T_world_camera."""

    def __init__(self, region: Region, poses: ArrayLike) -> None:
        stack = as_numbers(poses, "poses")
        if stack.ndim != 3 or not 0 < len(stack) <= MAX_VIEWS:
            raise InputError(
                f"poses must be (N, 4, 4) with N from 1 to {MAX_VIEWS:,}, not {stack.shape}"
            )
        self.region = region
        self.poses = np.stack([checked_pose(pose, f"poses[{i}]") for i, pose in enumerate(stack)])
        self.unit_positions = region.to_unit(self.positions)
        self.directions = unit_vectors(self.unit_positions)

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

    def nearest_standard(self, name: str) -> IntArray:
        """For each view, the index of the standard space's view that is nearest in direction."""
        return np.argmax(self.directions @ STANDARD_DIRECTIONS[name].T, axis=1)

    def closest_space(self) -> str:
        """The standard space whose directions lie nearest to these; `sphere` on a tie."""

        def misfit(name: str) -> float:
            cosines = (self.directions @ STANDARD_DIRECTIONS[name].T).max(axis=1)
            return round(float(1 - cosines.mean()), 6)

        return min(STANDARD_DIRECTIONS, key=misfit)
