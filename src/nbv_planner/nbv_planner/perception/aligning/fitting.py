"""Moving one body onto another from many starts at once, and settling many bodies together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.perception.aligning.comparing import Tally, compare
from nbv_planner.perception.aligning.sights import Sights
from nbv_planner.views import even_directions

ANY_MOTION, ON_THE_TABLE = [0, 1, 2, 3, 4, 5], [2, 3, 4]  # of turns about, then shifts along x y z
_FARTHEST = 0.6  # of the object's size, between the origins of two bodies
_DAMPING = 2e-4


class Body(NamedTuple):
    """Frames that move as one. Its origin is near the object."""

    frames: IntArray  # (N,) rows of the sights
    cameras: FloatArray  # (N, 4, 4) T_body_camera
    samples: FloatArray  # (S, M, 9) sets of points in the body's frame, each in random order

    def thinned(self, frames: int, points: int) -> "Body":
        return Body(self.frames[:frames], self.cameras[:frames], self.samples[:, :points])


class Fits(NamedTuple):
    poses: FloatArray  # (H, 4, 4) T_fixed_moving
    tally: Tally

    def where(self, kept: IntArray | Sequence[int]) -> "Fits":
        return Fits(self.poses[kept], Tally(*(column[kept] for column in self.tally)))

    def distinct(self, most: int, size: float) -> "Fits":
        """The cheapest, in order, without those that are near a cheaper one."""
        left = np.argsort(self.tally.cost, kind="stable")
        kept: list[int] = []
        while len(left) and len(kept) < most:
            kept.append(left[0])
            left = left[separations(self.poses[left], self.poses[left[0]], size) > 0.03]
        return self.where(kept)


def separations(poses: FloatArray, pose: FloatArray, size: float) -> FloatArray:
    """About how far an object's surface is moved between poses, as a share of its size."""
    shifts = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1) / size
    return np.hypot(shifts, 0.3 * angles_between(poses, pose))


def angles_between(poses: FloatArray, pose: FloatArray) -> FloatArray:
    return np.arccos(
        np.clip((np.einsum("hij,ij->h", poses[:, :3, :3], pose[:3, :3]) - 1) / 2, -1, 1)
    )


def even_turns(tilts: int, yaws: int) -> FloatArray:
    """(tilts, yaws, 4, 4): each takes another direction to z. The first two are z and -z."""
    ups = np.vstack([(0, 0, 1), (0, 0, -1), even_directions(tilts - 2)])
    angles = np.column_stack([-np.arctan2(ups[:, 1], ups[:, 0]), -np.arccos(ups[:, 2])])
    about_z = Rotation.from_euler("z", np.arange(yaws)[:, None] * 2 * np.pi / yaws).as_matrix()
    turns = np.tile(np.eye(4), (tilts, yaws, 1, 1))
    turns[..., :3, :3] = about_z @ Rotation.from_euler("zy", angles).as_matrix()[:, None]
    return turns


def fit(
    sights: Sights,
    fixed: Body,
    moving: Body,
    starts: FloatArray,
    tolerances: FloatArray,
    size: float,
    motions: Sequence[int] = ANY_MOTION,
) -> Fits:
    """From each start, take one step for each tolerance but the last, and tally with the last."""
    poses, count = starts, len(starts)
    for step, tolerance in enumerate(tolerances, 1):
        last, tallies, sums = step == len(tolerances), np.zeros((count, 4)), np.zeros((count, 7, 7))
        for source, target in ((moving, fixed), (fixed, moving)):
            sets, frames = np.indices((len(source.samples), len(target.frames))).reshape(2, -1)
            T_samples, T_camera = poses[:, None], target.cameras[frames]
            if source is fixed:
                T_samples, T_camera = np.eye(4), poses[:, None] @ T_camera
            shape = (count, len(sets), 4, 4)
            found, equations = compare(
                sights,
                source.samples,
                np.tile(np.column_stack([sets, target.frames[frames]]), (count, 1)),
                np.broadcast_to(T_samples, shape).reshape(-1, 4, 4),
                np.broadcast_to(T_camera, shape).reshape(-1, 4, 4),
                tolerance,
                not last,
            )
            tallies += found.reshape(count, -1, 4).mean(axis=1) / 2
            if not last:
                equations[:, :, 6] *= -1 if source is fixed else 1
                sums += equations.reshape(count, -1, 7, 7).mean(axis=1)
        if not last:
            system = (sums[:, :6, :6] + _DAMPING * _stiffness(size))[:, motions][:, :, motions]
            twists = np.zeros((count, 6))
            twists[:, motions] = -np.linalg.solve(system, sums[:, motions, 6:])[..., 0]
            poses = _motions(twists) @ poses
    # Nothing contradicts a body that has drifted out of sight.
    tallies[:, 2] += np.maximum(np.linalg.norm(poses[:, :3, 3], axis=1) / size - _FARTHEST, 0)
    return Fits(poses, Tally(*tallies.T))


def settle(
    sights: Sights,
    cameras: FloatArray,
    bodies: IntArray,
    pairs: IntArray,
    points: int,
    tolerances: FloatArray,
    size: float,
    levelling: float = 0.0,
) -> tuple[FloatArray, FloatArray]:
    """Move all bodies but number zero, so that the (P, 2) `pairs` of frames agree.

    `cameras` holds each sight's T_world_camera, and `bodies` the body that it belongs to.
    `levelling` is the stiffness with which bodies keep their tilt and height.
    Returns each body's motion, and each pair's tally.
    """
    count = int(bodies.max()) + 1
    moves, travelled = np.tile(np.eye(4), (count, 1, 1)), np.zeros((count, 6))
    source, target = bodies[pairs.T]
    rows, columns = np.r_[source, target, source, target], np.r_[source, target, target, source]
    within = np.indices((6, 6))
    places = (
        (6 * rows[:, None, None] + within[0]).ravel(),
        (6 * columns[:, None, None] + within[1]).ravel(),
    )
    held = levelling * np.diag(_stiffness(size)) * (1, 1, 0, 0, 0, 1)
    diagonal = np.tile(held + _DAMPING * np.diag(_stiffness(size)), count)
    samples = np.ascontiguousarray(sights.samples[:, :points])
    for tolerance in tolerances:
        T_source, T_target = (moves[bodies] @ cameras)[pairs.T]
        tallies, sums = compare(sights, samples, pairs, T_source, T_target, tolerance)
        blocks, gradient = sums[:, :6, :6], held * travelled
        np.add.at(gradient, source, sums[:, :6, 6])
        np.add.at(gradient, target, -sums[:, :6, 6])
        values = np.r_[np.r_[blocks, blocks, -blocks, -blocks].ravel(), diagonal]
        system = coo_array((values, [np.r_[at, : 6 * count] for at in places])).tocsc()
        twists = np.r_[np.zeros(6), -spsolve(system[6:, 6:], gradient.ravel()[6:])].reshape(-1, 6)
        moves, travelled = _motions(twists) @ moves, travelled + twists
    return moves, tallies


def _stiffness(size: float) -> FloatArray:
    """Weighs a turn as the shift that it gives the object's surface."""
    return np.diag(np.repeat([(0.3 * size) ** 2, 1], 3))


def _motions(twists: FloatArray) -> FloatArray:
    moves = np.tile(np.eye(4), (len(twists), 1, 1))
    moves[:, :3, :3], moves[:, :3, 3] = (
        Rotation.from_rotvec(twists[:, :3]).as_matrix(),
        twists[:, 3:],
    )
    return moves
