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

_PROBES_PER_MEASUREMENT = 20  # neighbouring residuals are far from independent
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
        self, poses: FloatArray, gates: Sequence[float], hold_scale: bool = False
    ) -> FloatArray:
        """One robust Gauss-Newton step for each gate: the farthest match allowed, in widths.

        `hold_scale` forbids a shift that all cameras share in their own frames.
        """
        for gate in gates:
            poses = self._step(poses, gate, hold_scale)
        return poses

    def is_plausible(self, poses: FloatArray) -> bool:
        """False if a frame has run so far from its reported pose that its fit may be chance."""
        cosines = (
            np.einsum("nij,nij->n", poses[self.moving, :3, :3], self._reported[:, :3, :3]) - 1
        ) / 2
        shifts = np.linalg.norm(self._own_shifts(poses), axis=1) / self._focus.width
        return bool(cosines.min() > np.cos(_FARTHEST) and shifts.max() < _FARTHEST)

    def shares_a_shift(self, poses: FloatArray) -> bool:
        """Whether the cameras have all stepped one way in their own frames, beyond chance."""
        shifts = self._own_shifts(poses)
        if len(shifts) < 3:
            return False
        return bool(
            np.linalg.norm(shifts.mean(axis=0))
            > 2 * np.sqrt(shifts.var(axis=0).sum() / len(shifts))
        )

    def _own_shifts(self, poses: FloatArray) -> FloatArray:
        """(N, 3) how far each moving frame's view of the focus has moved, along its own axes."""
        seen_at = np.linalg.inv(self._reported) @ np.append(self._focus.center, 1)
        shifts = np.einsum("nij,nj->ni", poses[self.moving, :3], seen_at) - self._focus.center
        return np.einsum("nij,ni->nj", self._reported[:, :3, :3], shifts)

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

    def _step(self, poses: FloatArray, gate: float, hold_scale: bool) -> FloatArray:
        """Each unknown is a turn about the focus, then a shift, both along the world's axes."""
        center, width, count = self._focus.center, self._focus.width, len(self.moving)
        window, every = (2, 3) if gate > _JUDGING_GATE else (1, 2) if gate > 0.012 else (0, 1)
        to_camera = _twist_to_camera(poses, center)
        H, g = np.zeros((count, 6, count, 6)), np.zeros((count, 6))
        for i, j, system, _ in self._matches(poses, gate, window, every):
            system *= every / _PROBES_PER_MEASUREMENT
            block = to_camera[j].T @ system[:6, :6] @ to_camera[j]
            pull = to_camera[j].T @ system[:6, 6]
            ends = [(self._slot[k], sign) for k, sign in ((i, 1), (j, -1)) if k in self._slot]
            for a, sign in ends:
                g[a] += sign * pull
                for b, other_sign in ends:
                    H[a, :, b] += sign * other_sign * block
        moved, reported = poses[self.moving], self._reported
        turns = Rotation.from_matrix(moved[:, :3, :3] @ reported[:, :3, :3].swapaxes(1, 2))
        errors = np.hstack([turns.as_rotvec(), moved[:, :3, 3] - reported[:, :3, 3]])
        J = np.tile(np.eye(6), (count, 1, 1))
        J[:, 3:, :3] = -_cross_matrices(moved[:, :3, 3] - center)
        sureness = np.repeat([1, 1 / width**2], 3) / max(_PRIOR, gate) ** 2
        H[range(count), :, range(count)] += J.swapaxes(1, 2) * sureness @ J
        g += np.einsum("nij,ni->nj", J, errors * sureness)
        matrix, gradient = H.reshape(6 * count, -1), g.ravel()
        if hold_scale:
            # Weighted by how firmly each frame is held, or the loosest would take the whole strain.
            R, own_blocks = reported[:, :3, :3], H[range(count), :, range(count)]
            firmness = R.swapaxes(1, 2) @ np.linalg.inv(np.linalg.inv(own_blocks)[:, 3:, 3:])
            rows = np.hstack(list(np.pad(firmness, ((0, 0), (0, 0), (3, 0)))))
            shared = np.einsum("nij,njk,nk->i", firmness, R, self._own_shifts(poses))
            stiffness = 100 * np.linalg.inv((firmness @ R).sum(axis=0))
            matrix += rows.T @ stiffness @ rows
            gradient += rows.T @ stiffness @ shared
        twists = -np.linalg.solve(matrix, gradient).reshape(count, 6)
        steps = np.tile(np.eye(4), (count, 1, 1))
        steps[:, :3, :3] = Rotation.from_rotvec(twists[:, :3]).as_matrix()
        steps[:, :3, 3] = center - steps[:, :3, :3] @ center + twists[:, 3:]
        poses = poses.copy()
        poses[self.moving] = steps @ moved
        return poses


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
