"""A turntable's axis, from a camera that stood still while the table turned by known angles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import transform_points, turn_from_z, unit_vectors
from nbv_planner.perception.estimate import Plane
from nbv_robot.faults import Fault, RobotError

_SAMPLES, _PROBES = 4000, 500
_NEIGHBOURS = 16
_ROUNDS = 25
_AGREES = 0.02  # of the object's diagonal
_LEAST_AGREEMENT = 0.4
_UNMOVED, _ROUND = 0.95, 0.8  # shares of the object's points
_REVERSAL_GAIN = 0.05  # of agreement: a round object fits both ways, and then it does not matter
_POINT_WEIGHT = 0.05  # of a pull along the surface, which is all that holds a flat object
_LEAST_OVERLAP, _WORST_HAND_RAD = 0.25, np.radians(25)
_HELD = 0.3  # of the diagonal: the lever with which a hand's angle is held at the one asked for


@dataclass(frozen=True, eq=False)
class Axis:
    """A turntable's axis, through `foot` on the plate.

    `sense` is 1 if a positive angle turns the table anticlockwise about `up`, and otherwise −1.
    """

    foot: FloatArray
    up: FloatArray
    sense: int = 1

    def turn(self, angle: float) -> FloatArray:
        """T_world_table, when the table is at `angle`. At zero the two frames are the same."""
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_rotvec(self.sense * angle * self.up).as_matrix()
        pose[:3, 3] = self.foot - pose[:3, :3] @ self.foot
        return pose

    def heights(self, points: FloatArray) -> FloatArray:
        return (points - self.foot) @ self.up

    def radii(self, points: FloatArray) -> FloatArray:
        return np.linalg.norm(np.cross(points - self.foot, self.up), axis=-1)


class Surface:
    """A sample of (M, 3) points, with normals that face the camera that saw each."""

    def __init__(self, points: FloatArray, normals: FloatArray) -> None:
        self.points, self.normals = points, normals
        self.diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @classmethod
    def seen_from(cls, eye: FloatArray, cloud: FloatArray) -> "Surface":
        points = np.random.default_rng(0).permutation(cloud)[:_SAMPLES]
        near = points[KDTree(points).query(points, min(_NEIGHBOURS, len(points)))[1]]
        near -= near.mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(near.swapaxes(1, 2) @ near)[1][..., 0]
        return cls(points, normals * np.sign(((eye - points) * normals).sum(1, keepdims=True)))

    @classmethod
    def joined(cls, parts: Sequence["Surface"]) -> "Surface":
        return cls(np.vstack([p.points for p in parts]), np.vstack([p.normals for p in parts]))

    def moved(self, pose: FloatArray, count: int | None = None) -> "Surface":
        points, normals = self.points[:count], self.normals[:count]
        return Surface(transform_points(pose, points), normals @ pose[:3, :3].T)

    def matches(self, other: "Surface", reach: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The points of `other` that are within `reach` of a like-facing point here; and for each,
        the way to that point and its normal."""
        distances, nearest = self.tree.query(other.points, distance_upper_bound=reach)
        found = np.flatnonzero(distances < reach)
        found = found[(self.normals[nearest[found]] * other.normals[found]).sum(axis=1) > 0.7]
        points = other.points[found]
        return points, self.points[nearest[found]] - points, self.normals[nearest[found]]


def fit_axis(
    surfaces: Sequence[Surface], angles: Sequence[float], plate: Plane, by_hand: bool
) -> tuple[Axis, FloatArray]:
    """The axis about which the object's `surfaces` agree best, and the table's angle in each.

    The angles are fitted too if the table was turned `by_hand`, since a person only comes near
    them.
    """
    middle, size = np.vstack([s.points for s in surfaces]).mean(axis=0), surfaces[0].diagonal
    up = plate.normal
    middle -= up * plate.heights(middle)
    across = turn_from_z(up)[:, :2]
    starts = middle + 0.25 * size * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]) @ across.T
    fits = [
        _refined(surfaces, Axis(start, up, sense), np.array(angles), by_hand)
        for sense, start in product((1, -1), starts)
    ]
    agreement, axis, turned = max(
        fits, key=lambda fit: fit[0] + _REVERSAL_GAIN * (fit[1].sense > 0)
    )
    first = surfaces[0]
    if len(first.matches(surfaces[-1], _AGREES * size)[0]) > _UNMOVED * len(surfaces[-1].points):
        # Only what is round about the axis looks the same after a turn.
        around = unit_vectors(np.cross(up, first.points - axis.foot))
        sides = (np.abs((around * first.normals).sum(axis=1)) < 0.3)[abs(first.normals @ up) < 0.9]
        agreement = agreement if sides.sum() >= _ROUND * len(sides) else 0.0
    is_astray = axis.radii(middle) > size or np.abs(turned - angles).max() > _WORST_HAND_RAD
    if agreement < _LEAST_AGREEMENT or is_astray:
        raise RobotError(
            Fault.NO_OBJECT,
            "the frames show no axis: the object does not fit a turn of "
            f"{np.degrees(angles[1] - angles[0]):.0f}°. Did the table turn by that, with the "
            "object on it, and the camera still and looking down at the plate?",
        )
    return axis, turned


def fit_angle(known: Surface, seen: Surface, axis: Axis, asked: float) -> float:
    """The true angle of a table that was turned by hand.

    It aligns what is `seen` in the world with what is `known` in the table's frame. If they do not
    overlap, the angle that was `asked` for is returned.
    """
    angle, size = asked, known.diagonal
    for reach in size * np.geomspace(0.15, _AGREES / 2, _ROUNDS):
        points, offsets, normals = known.matches(seen.moved(axis.turn(-angle)), reach)
        misses = (normals * offsets).sum(axis=1)
        # A point past the edge of what is known has its match beside it, not in front of it.
        is_match = np.linalg.norm(offsets, axis=1) < 1.3 * np.abs(misses) + _AGREES / 2 * size
        slopes = -axis.sense * (normals * np.cross(axis.up, points - axis.foot)).sum(axis=1)
        slopes, held = slopes * is_match, (_HELD * size) ** 2
        angle += (slopes @ misses + held * (asked - angle)) / (slopes @ slopes + held)
    overlaps = is_match.sum() > _LEAST_OVERLAP * len(seen.points)
    is_sure = overlaps and abs(angle - asked) < _WORST_HAND_RAD
    return float(angle) if is_sure else asked


def _refined(
    surfaces: Sequence[Surface], axis: Axis, asked: FloatArray, by_hand: bool
) -> tuple[float, Axis, FloatArray]:
    """Point-to-plane ICP of every pair of frames, over the axis's place and perhaps the angles."""
    across, size, angles = turn_from_z(axis.up)[:, :2], surfaces[0].diagonal, asked.astype(float)
    for reach in size * np.geomspace(0.3, 1.5 * _AGREES, _ROUNDS):
        rows, misses, agreements = [], [], []
        for a, b in combinations(range(len(surfaces)), 2):
            turn = axis.turn(angles[a] - angles[b])
            moved, offsets, normals = surfaces[a].matches(surfaces[b].moved(turn, _PROBES), reach)
            agreeing = np.sum(np.linalg.norm(offsets, axis=1) < _AGREES * size)
            agreements.append(agreeing / min(_PROBES, len(surfaces[b].points)))
            slopes = np.zeros((len(moved), 3, 2 + len(angles)))
            slopes[..., :2] = (np.eye(3) - turn[:3, :3]) @ across
            slopes[..., 2 + a] = axis.sense * np.cross(axis.up, moved - axis.foot) * by_hand
            slopes[..., 2 + b] = -slopes[..., 2 + a]
            for way in (normals, _POINT_WEIGHT * unit_vectors(offsets)):
                rows.append(np.einsum("ni,nij->nj", way, slopes))
                misses.append((way * offsets).sum(axis=1))
        # The angles are held near those asked for, and the first is the table's zero.
        held = (
            _HELD
            * size
            * np.eye(2 + len(angles))[2:]
            * np.r_[1e3, np.ones(len(angles) - 1)][:, None]
        )
        step = np.linalg.lstsq(
            np.vstack([*rows, held]), np.concatenate([*misses, held[:, 2:] @ (asked - angles)])
        )[0]
        axis, angles = replace(axis, foot=axis.foot + across @ step[:2]), angles + step[2:]
    return float(np.mean(agreements)), axis, angles
