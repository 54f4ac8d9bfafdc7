"""Least squares on camera poses, with the reported poses as a prior.

Two things are minimised together: each point's distance from like surface in other frames, and
its depth inside space that they saw to be empty. The second holds flat, round and thin things,
on which surfaces alone would slide.
"""

from collections.abc import Iterator, Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.matching import SPIRAL, match
from nbv_planner.perception.probes import Probes

# Lengths are in widths of the view.
_PRIOR = 0.015  # σ of a reported pose's shift, and of its turn in radians
_FARTHEST = 0.35  # that a frame may move, and turn in radians
_JUDGING_GATE = 0.03
_WIDE_GATE = 0.061
FAR_OFF = 0.012  # beyond the noise: more than a real sensor is warped

_PROBES_PER_MEASUREMENT = 10  # neighbouring residuals are far from independent
_FEWEST_PROBES, _FEWEST_MATCHES = 200, 25


class Verdict(NamedTuple):
    """How a frame sits among the others. All are zero for one that shares nothing with them."""

    misfit: float = 0.0  # metres: the median distance from its typical neighbour's surface
    conflict: float = 0.0  # the share of those distances that are far off
    cost: float = 0.0  # from 0 to 1, rising smoothly with the distances


def neighbours(
    poses: FloatArray, center: FloatArray, of: int, among: Sequence[int], count: int
) -> list[int]:
    """Mostly the cameras that look from a like direction, and a few far ones to close the loop."""
    others = [index for index in among if index != of]
    if len(others) <= count:
        return others
    directions = unit_vectors(poses[:, :3, 3] - center)
    ranks = np.arange(count) + (np.geomspace(1, len(others) - count + 1, count) - 1).astype(int)
    return [others[at] for at in np.argsort(-directions[others] @ directions[of])[ranks]]


class Alignment:
    """The `moving` frames, each matched against its neighbours `among` the given ones."""

    def __init__(
        self,
        frames: Sequence[CleanFrame],
        probes: Sequence[Probes],
        focus: Focus,
        poses: FloatArray,
        moving: Sequence[int],
        among: Sequence[int],
        neighbour_count: int = 6,
    ) -> None:
        self._frames, self._probes, self._focus = frames, probes, focus
        self.moving = list(moving)
        self._reported = np.array([frames[index].image.T_world_camera for index in moving])
        self._slot = {index: slot for slot, index in enumerate(moving)}
        pairs = {
            (i, j)
            for i in moving
            for j in neighbours(poses, focus.center, i, among, neighbour_count)
        }
        self._pairs = sorted(pairs | {(j, i) for i, j in pairs if j not in self._slot})

    def solve(
        self, poses: FloatArray, gates: Sequence[float], hold_size: bool = False
    ) -> FloatArray:
        """One robust Gauss-Newton step for each gate: the farthest match allowed, in widths.

        `hold_size` forbids the frames to move outwards or inwards as a whole.
        """
        stride = np.inf
        for number, gate in enumerate(gates):
            # Poses that have settled within a wide gate go straight on to the narrow ones.
            if number < len(gates) - 2 and gate < _WIDE_GATE and stride < gate / 6:
                continue
            before, poses = poses, self._step(poses, gate, hold_size)
            moves = self._surface_centers(poses[self.moving]) - self._surface_centers(
                before[self.moving]
            )
            stride = np.abs(moves).max() / self._focus.width
        return poses

    def is_plausible(self, poses: FloatArray) -> bool:
        """False if a frame has run so far from its reported pose that its fit may be chance."""
        cosines = (
            np.einsum("nij,nij->n", poses[self.moving, :3, :3], self._reported[:, :3, :3]) - 1
        ) / 2
        shifts = np.linalg.norm(self._shifts(poses), axis=1) / self._focus.width
        return bool(cosines.min() > np.cos(_FARTHEST) and shifts.max() < _FARTHEST)

    def changes_size(self, poses: FloatArray) -> bool:
        """Whether the frames' surfaces have all moved outwards, or inwards, beyond chance."""
        outwards = self._outwards(poses)
        growth = np.einsum("ij,ij->i", outwards - outwards.mean(axis=0), self._shifts(poses))
        return len(growth) > 2 and bool(
            abs(growth.mean()) > 2 * growth.std() / np.sqrt(len(growth))
        )

    def _outwards(self, poses: FloatArray) -> FloatArray:
        """(N, 3) from the focus towards each moving camera: the way that its surface faces."""
        return unit_vectors(poses[self.moving, :3, 3] - self._focus.center)

    def _shifts(self, poses: FloatArray) -> FloatArray:
        """(N, 3) how far each moving frame's surface is from where it was reported."""
        return self._surface_centers(poses[self.moving]) - self._surface_centers(self._reported)

    def _surface_centers(self, moving_poses: FloatArray) -> FloatArray:
        centers = np.array([self._probes[index].center for index in self.moving])
        return np.einsum("nij,nj->ni", moving_poses[:, :3, :3], centers) + moving_poses[:, :3, 3]

    def judge(self, poses: FloatArray) -> dict[int, Verdict]:
        shared: dict[int, dict[int, list[FloatArray]]] = {index: {} for index in self.moving}
        for i, j, _, misses in self._matches(poses, _JUDGING_GATE, 1, 2):
            rows = np.column_stack([misses, self._probes[i].on_shape[: len(misses)]])
            matched = rows[misses[:, 0] >= 0]
            for own, other in ((i, j), (j, i)):
                if own in shared:
                    shared[own].setdefault(other, []).append(matched)
        return {
            index: self._verdict([np.concatenate(both_ways) for both_ways in by_frame.values()])
            for index, by_frame in shared.items()
        }

    def _verdict(self, by_neighbour: list[FloatArray]) -> Verdict:
        """Each array has rows of distance, σ, and 1 for a probe on the shape."""
        on_shape = [rows[rows[:, 2] > 0] for rows in by_neighbour]
        telling = [rows for rows in on_shape if len(rows) >= _FEWEST_MATCHES]
        telling = telling or [rows for rows in by_neighbour if len(rows) >= _FEWEST_MATCHES]
        if not telling:
            return Verdict()
        far_off = FAR_OFF * self._focus.width
        misses, sigmas, _ = np.concatenate(by_neighbour).T
        return Verdict(
            median_low(float(np.sort(rows[:, 0])[len(rows) // 2]) for rows in telling),
            median_low(float(np.mean(rows[:, 0] > 2 * rows[:, 1] + far_off)) for rows in telling),
            float(np.mean(misses**2 / (misses**2 + sigmas**2))),
        )

    def _matches(
        self, poses: FloatArray, gate: float, window: int, every: int
    ) -> Iterator[tuple[int, int, FloatArray, FloatArray]]:
        inverses = np.linalg.inv(poses)
        for i, j in self._pairs:
            rows, target = self._probes[i].rows, self._frames[j]
            source = rows[: max(len(rows) // every, _FEWEST_PROBES)]
            landmarks = self._probes[j].landmarks[: None if gate > _WIDE_GATE else 0]
            system, misses = np.zeros((7, 7)), np.empty((len(source), 2))
            match(
                source, inverses[j] @ poses[i], target.image.depth, target.image.K, target.stride,
                target.sample_at, target.points, target.normals, target.noise, landmarks,
                gate * self._focus.width, window, SPIRAL, system, misses,
            )  # fmt: skip
            yield i, j, system, misses

    def _step(self, poses: FloatArray, gate: float, hold_size: bool) -> FloatArray:
        """Each unknown is a turn about the focus, then a shift, both along the world's axes."""
        center, count = self._focus.center, len(self.moving)
        H, g = (
            a + b
            for a, b in zip(
                self._data_term(poses, gate), self._prior_term(poses, gate), strict=True
            )
        )
        if count > 1:  # nothing else holds the model as a whole, so it stays where it was reported
            turns = Rotation.from_matrix(
                (poses[self.moving] @ np.linalg.inv(self._reported))[:, :3, :3]
            )
            units = np.repeat([1, self._focus.width], 3) * _PRIOR * np.sqrt(count) / 10
            rows = np.tile(np.diag(1 / units), count)
            drift = (
                np.append(turns.as_rotvec().sum(axis=0), self._shifts(poses).sum(axis=0)) / units
            )
            H, g = H + rows.T @ rows, g + drift @ rows
        if hold_size:
            row, growth = self._size_constraint(poses, H)
            H, g = H + np.outer(row, row), g + growth * row
        twists = -np.linalg.solve(H, g).reshape(count, 6)
        steps = np.tile(np.eye(4), (count, 1, 1))
        steps[:, :3, :3] = Rotation.from_rotvec(twists[:, :3]).as_matrix()
        steps[:, :3, 3] = center - steps[:, :3, :3] @ center + twists[:, 3:]
        poses = poses.copy()
        poses[self.moving] = steps @ poses[self.moving]
        return poses

    def _data_term(self, poses: FloatArray, gate: float) -> tuple[FloatArray, FloatArray]:
        window, every = (2, 3) if gate > _JUDGING_GATE else (1, 3) if gate > 0.012 else (0, 1)
        to_camera, count = _twist_to_camera(poses, self._focus.center), len(self.moving)
        H, g = np.zeros((count, 6, count, 6)), np.zeros((count, 6))
        for i, j, system, _ in self._matches(poses, gate, window, every):
            in_world = to_camera[j].T @ system[:6] * (every / _PROBES_PER_MEASUREMENT)
            block, pull = in_world[:, :6] @ to_camera[j], in_world[:, 6]
            ends = [(self._slot[k], sign) for k, sign in ((i, 1), (j, -1)) if k in self._slot]
            for a, sign in ends:
                g[a] += sign * pull
                for b, other_sign in ends:
                    H[a, :, b] += sign * other_sign * block
        return H.reshape(6 * count, -1), g.ravel()

    def _prior_term(self, poses: FloatArray, gate: float) -> tuple[FloatArray, FloatArray]:
        """Each pose has an error of its own, and all share one more: that of the camera's mount."""
        count, moved = len(self.moving), poses[self.moving]
        changes = np.linalg.inv(self._reported) @ moved
        sigmas = max(_PRIOR, gate) * np.repeat([1, self._focus.width], 3)
        turns = Rotation.from_matrix(changes[:, :3, :3]).as_rotvec()
        errors = np.hstack([turns, changes[:, :3, 3]]) / sigmas
        J = _twist_to_camera(moved, self._focus.center) / sigmas[:, None]
        side_by_side = np.hstack(list(J))
        H = -side_by_side.T @ side_by_side / (count + 1)
        H.reshape(count, 6, count, 6)[range(count), :, range(count)] += J.swapaxes(1, 2) @ J
        return H, np.einsum("nij,ni->nj", J, errors - errors.sum(axis=0) / (count + 1)).ravel()

    def _size_constraint(self, poses: FloatArray, H: FloatArray) -> tuple[FloatArray, float]:
        """The slope and value of the mean outward shift, scaled to be far stiffer than `H`."""
        count, outwards = len(self.moving), self._outwards(poses)
        give = np.linalg.inv(H.reshape(count, 6, count, 6)[range(count), :, range(count)])[
            :, 3:, 3:
        ]
        # Weighted by how firmly each frame is held, or the loosest would take the whole strain;
        # and less their mean, since a shift of the whole model is no change of size.
        firmness = 1 / np.einsum("ni,nij,nj->n", outwards, give, outwards)
        slopes = firmness[:, None] * (outwards - firmness @ outwards / firmness.sum())
        slopes *= 10 / np.sqrt(np.sum(slopes**2 / firmness[:, None]))
        arms = self._surface_centers(poses[self.moving]) - self._focus.center
        row = np.hstack([np.cross(arms, slopes), slopes]).ravel()
        return row, float(np.sum(slopes * self._shifts(poses)))


def _twist_to_camera(poses: FloatArray, center: FloatArray) -> FloatArray:
    """(N, 6, 6) from a turn about `center` and a shift in the world, to those in each camera."""
    R_camera_world = poses[:, :3, :3].swapaxes(1, 2)
    A = np.zeros((len(poses), 6, 6))
    A[:, :3, :3] = A[:, 3:, 3:] = R_camera_world
    A[:, 3:, :3] = -R_camera_world @ _cross_matrices(poses[:, :3, 3] - center)
    return A


def _cross_matrices(vectors: FloatArray) -> FloatArray:
    """(N, 3, 3) that multiply as the cross product with each vector does."""
    matrices = np.zeros((len(vectors), 3, 3))
    matrices[:, (2, 0, 1), (1, 2, 0)], matrices[:, (1, 2, 0), (2, 0, 1)] = vectors, -vectors
    return matrices
