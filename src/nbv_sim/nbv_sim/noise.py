"""What real sensors and real robots add to exact depth and exact poses."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame

_PATCH_GRID = 12  # missing patches are about this many to the image's height
_EDGE_JUMP = 0.04  # of the depth
_STRAY_RANGE = (0.2, 8.0)  # times the median depth


class CameraNoise(Protocol):
    def spoil(self, exact: DepthFrame, rng: np.random.Generator) -> DepthFrame:
        """The frame as a real camera gives it. `exact` carries the camera's true pose."""


@dataclass(frozen=True)
class DepthNoise:
    """Independent faults, each with its own setting, for trying one kind at a time."""

    sigma_m: float = 0.001  # along the ray
    missing_share: float = 0.02  # of the image, lost in patches
    stray_share: float = 0.001  # of the image, given a reading at a random range
    phantom_share: float = 0.3  # of the pixels on a depth edge, strung between its two sides
    reference_m: float | None = None  # if given, σ is `sigma_m` here and grows with depth squared
    min_range_m: float = 0.0

    def __post_init__(self) -> None:
        shares = (self.missing_share, self.stray_share, self.phantom_share)
        if not (self.sigma_m >= 0 and all(0 <= share <= 1 for share in shares)):
            raise InputError(f"sigma_m must be at least 0 and each share from 0 to 1: {self}")

    def apply(self, depth: FloatArray, rng: np.random.Generator) -> FloatArray:
        """A noisy copy of an exact depth image, with NaN where the reading is lost."""
        noisy = np.array(depth, np.float32, order="C")
        flat = noisy.ravel()
        hits = np.flatnonzero((flat > 0) & (flat < np.inf))
        if self.phantom_share:
            string_phantoms(noisy, self.phantom_share, rng)
        z = flat[hits]
        sigma = self.sigma_m * (1 if self.reference_m is None else (z / self.reference_m) ** 2)
        noisy_z = z + sigma * rng.standard_normal(len(z), np.float32)
        flat[hits] = np.where(z < self.min_range_m, np.nan, noisy_z)
        if self.missing_share:
            noisy[_patches(noisy.shape, self.missing_share, rng)] = np.nan
        strays = rng.integers(flat.size, size=round(self.stray_share * flat.size))
        typical = np.median(z[::64]) if len(z) else 1.0
        nearest, farthest = np.log(_STRAY_RANGE)
        flat[strays] = typical * np.exp(rng.uniform(nearest, farthest, len(strays)))
        return noisy

    def spoil(self, exact: DepthFrame, rng: np.random.Generator) -> DepthFrame:
        return replace(exact, depth=self.apply(exact.depth, rng))


def string_phantoms(depth: FloatArray, share: float, rng: np.random.Generator) -> None:
    """Move that share of the pixels on depth edges to somewhere between the two sides."""
    for first, second in ((depth[:, :-1], depth[:, 1:]), (depth[:-1], depth[1:])):
        with np.errstate(invalid="ignore"):
            jump = np.abs(second - first)
            edges = np.flatnonzero((jump > _EDGE_JUMP * first) & (jump < np.inf))
        at = np.unravel_index(edges[rng.random(len(edges)) < share], jump.shape)
        first[at] += rng.random(len(at[0])) * (second[at] - first[at])


def _patches(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> BoolArray:
    """Where a smooth random field is in its lowest `share`."""

    def blend(size: int) -> FloatArray:
        knots = np.arange(size * _PATCH_GRID // shape[0] + 2) * shape[0] / _PATCH_GRID
        distance = (np.arange(size)[:, None] - knots) * _PATCH_GRID / shape[0]
        return np.exp(-2 * distance**2).astype(np.float32)

    rows, columns = blend(shape[0]), blend(shape[1])
    field = rows @ rng.standard_normal((rows.shape[1], columns.shape[1]), np.float32) @ columns.T
    return field < np.quantile(field[::6, ::6], share)


def pose_error(rng: np.random.Generator, offset_m: float, angle_rad: float) -> FloatArray:
    """A pose exactly that far from the identity, in a random direction about a random axis."""
    direction, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    T = np.eye(4)
    T[:3, :3] = Rotation.from_rotvec(angle_rad * axis).as_matrix()
    T[:3, 3] = offset_m * direction
    return T


class PoseDrift:
    """What a robot believes its camera's pose to be: a fixed hand-eye error, and odometry that
    wanders in the floor's plane with the distance travelled."""

    def __init__(
        self,
        seed: int = 0,
        hand_eye_m: float = 0.005,
        hand_eye_rad: float = np.radians(1.0),
        slip_m: float = 0.004,  # σ after one metre; it grows with the root of the distance
        slip_rad: float = np.radians(0.4),
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._T_camera_believed = pose_error(self._rng, hand_eye_m, hand_eye_rad)
        self._slip = np.array([slip_m, slip_m, slip_rad])
        self._T_odometry_world = np.eye(4)
        self._position: FloatArray | None = None

    def report(self, T_world_camera: FloatArray, base_xy: FloatArray | None = None) -> FloatArray:
        """The believed pose for this true one. Call it once a view, in order.

        Odometry slips as `base_xy` moves; without a base, as the camera does.
        """
        position = np.array(T_world_camera[:2, 3] if base_xy is None else base_xy[:2])
        if self._position is not None:
            travelled = np.linalg.norm(position - self._position)
            x, y, yaw = self._rng.normal(size=3) * self._slip * np.sqrt(travelled)
            slip = np.eye(4)
            slip[:3, :3] = Rotation.from_rotvec([0, 0, yaw]).as_matrix()
            slip[:2, 3] = position - slip[:2, :2] @ position + (x, y)
            self._T_odometry_world = self._T_odometry_world @ slip
        self._position = position
        return self._T_odometry_world @ T_world_camera @ self._T_camera_believed
