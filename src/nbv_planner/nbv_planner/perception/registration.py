"""Refining camera poses against each other, with the reported poses as a prior.

Two things are minimised together: each point's distance from like surface in other frames, and
its depth inside space that they saw to be empty. The second holds flat, round and thin things,
on which surfaces alone would slide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.perception.cleaning import Observation
from nbv_planner.perception.matching import SPIRAL, free_space_offsets, surface_offsets
from nbv_planner.perception.surfels import camera_normals
from nbv_planner.region import Region

# Lengths are shares of the cameras' distance from the region.
_PRIOR_SHIFT = 0.015
_PRIOR_TURN_RAD = 0.01
_GATES = np.concatenate([np.geomspace(0.07, 0.008, 20), np.full(4, 0.008)])
_WIDE_GATES = np.concatenate([np.geomspace(0.25, 0.07, 8), _GATES])  # for a frame still astray
_KERNEL = 0.2  # the residual that counts for a quarter, as a share of the gate
_CHECK_GATE = 0.03
_ALIGNED_RESIDUAL = 0.001
_ALIGNED_TRESPASS = 0.02  # the share of points that may lie in free space

_OBJECT_POINTS, _SCENE_POINTS = 1000, 250
_NEIGHBOURS = 9
_POINTS_PER_MEASUREMENT = 20  # neighbouring residuals are far from independent
_WORTHWHILE = 0.9  # of the misfit as reported
_WORKING_FOCAL = 700.0


@dataclass(frozen=True, eq=False)
class Patch:
    """One frame, ready to be matched. Arrays are in its camera's frame."""

    reported: FloatArray  # T_world_camera
    depth: FloatArray
    K: FloatArray
    normal_map: FloatArray
    points: FloatArray
    normals: FloatArray

    @classmethod
    def of(cls, observation: Observation, region: Region) -> "Patch":
        full, stride = observation.frame, int(np.ceil(observation.frame.K[0, 0] / _WORKING_FOCAL))
        K = np.diag([1 / stride, 1 / stride, 1]) @ full.K
        frame = type(full)(full.depth[::stride, ::stride], K, full.T_world_camera)
        distance = np.linalg.norm(frame.T_world_camera[:3, 3] - region.center)
        even = frame.measured & (frame.depth < distance + region.diagonal)
        even[1::2] = even[:, 1::2] = False
        points, normals = frame.camera_points(even), camera_normals(frame, even)
        normal_map = np.zeros((*even[::2, ::2].shape, 3), np.float32)
        normal_map[even[::2, ::2]] = normals
        on_object = observation.on_object[::stride, ::stride][even]
        radii = np.linalg.norm(
            region.to_unit(transform_points(full.T_world_camera, points)), axis=1
        )
        rng = np.random.default_rng(0)
        chosen = np.concatenate(
            [
                rng.permutation(np.flatnonzero(on_object))[:_OBJECT_POINTS],
                rng.permutation(np.flatnonzero(~on_object & (radii < 0.8)))[:_SCENE_POINTS],
            ]
        )
        chosen = rng.permutation(chosen)
        return cls(full.T_world_camera, frame.depth, K, normal_map, points[chosen], normals[chosen])


def register(
    patches: Sequence[Patch], region: Region, settled: Sequence[FloatArray] = ()
) -> list[FloatArray]:
    """A pose for each patch. The first ones keep the `settled` poses, if any are given.

    Poses that already agree, or that cannot be bettered, come back exactly as reported.
    """
    start = [*settled, *(patch.reported for patch in patches[len(settled) :])]
    problem = _Problem(patches, region, len(settled))
    if not problem.pairs:
        return start
    misfit, aligned = problem.judge(start)
    if aligned:
        return start
    best = start
    for gates in (_GATES, _WIDE_GATES):
        poses = best
        for gate in gates:
            poses = problem.step(poses, gate * problem.scale)
        new_misfit, aligned = problem.judge(poses)
        if new_misfit < _WORTHWHILE * misfit:
            best, misfit = poses, new_misfit
        if aligned:
            break
    return best


def neighbours(poses: Sequence[FloatArray], center: FloatArray, count: int) -> list[list[int]]:
    """For each camera, up to `count` others, from the most alike in direction to the least."""
    directions = unit_vectors(np.array(poses)[:, :3, 3] - center)
    likeness = directions @ directions.T
    np.fill_diagonal(likeness, np.inf)
    others = len(poses) - 1
    ranks = np.arange(others)
    if others > count:  # mostly close ones, and a few far ones that close the loop
        ranks = np.arange(count) + (np.geomspace(1, others - count + 1, count) - 1).astype(int)
    return np.argsort(-likeness, axis=1)[:, 1 + ranks].tolist()


class _Problem:
    def __init__(self, patches: Sequence[Patch], region: Region, settled: int) -> None:
        self.patches, self.settled = patches, settled
        self.center = np.array(region.center)
        reported = [patch.reported for patch in patches]
        self.scale = float(np.median([np.linalg.norm(T[:3, 3] - self.center) for T in reported]))
        near = neighbours(reported, self.center, _NEIGHBOURS)
        pairs = {(i, j) for i in range(settled, len(patches)) for j in near[i]}
        self.pairs = sorted(pairs | {(j, i) for i, j in pairs if j < settled})

    def _offsets(
        self, poses: Sequence[FloatArray], gate: float
    ) -> Iterator[tuple[int, int, FloatArray, FloatArray, FloatArray]]:
        """For each pair: i's points in j's camera, and their surface and free-space offsets."""
        every = 3 if gate > _CHECK_GATE * self.scale else 1  # wide searches cost more and need less
        for i, j in self.pairs:
            source, target = self.patches[i], self.patches[j]
            T = invert_pose(poses[j]) @ poses[i]
            points = transform_points(T, source.points[::every])
            normals = source.normals[::every] @ T[:3, :3].T
            surface = surface_offsets(
                points, normals, target.depth, target.normal_map, target.K, gate
            )
            free = free_space_offsets(points, target.depth, target.K, gate, SPIRAL)
            free[:, 3] -= points[:, 2] / target.K[0, 0]  # an outline is known only to a pixel
            yield i, j, points, surface, free

    def judge(self, poses: Sequence[FloatArray]) -> tuple[float, bool]:
        """The misfit, and whether every frame already agrees with the others."""
        fine = _KERNEL * _GATES[-1] * self.scale
        residuals: dict[int, list[FloatArray]] = {}
        trespasses: dict[int, list[FloatArray]] = {}
        for i, j, _, surface, free in self._offsets(poses, _CHECK_GATE * self.scale):
            mover = i if i >= self.settled else j
            residuals.setdefault(mover, []).append(np.abs(surface[np.isfinite(surface[:, 3]), 3]))
            trespasses.setdefault(mover, []).append(free[:, 3] > fine)
        misfit, aligned = 0.0, True
        for mover, parts in residuals.items():
            misses, trespassing = np.concatenate(parts), np.concatenate(trespasses[mover])
            trespass = trespassing.mean() if len(trespassing) else 0.0
            misfit += trespass
            aligned &= bool(trespass < _ALIGNED_TRESPASS)
            if len(misses) >= 30:
                misfit += np.mean(misses**2 / (misses**2 + fine**2))
                aligned &= bool(np.median(misses) < _ALIGNED_RESIDUAL * self.scale)
        return float(misfit), aligned

    def step(self, poses: Sequence[FloatArray], gate: float) -> list[FloatArray]:
        """One reweighted Gauss-Newton step. Each twist is (turn about the centre, shift)."""
        count, kernel = len(poses), _KERNEL * gate
        H, g = np.zeros((count, 6, count, 6)), np.zeros((count, 6))
        for i, j, points, surface, free in self._offsets(poses, gate):
            matched, trespassing = np.isfinite(surface[:, 3]), free[:, 3] > 0
            offsets = np.vstack([surface[matched], free[trespassing]])
            arms = transform_points(poses[j], np.vstack([points[matched], points[trespassing]]))
            directions, residuals = offsets[:, :3] @ poses[j][:3, :3].T, offsets[:, 3]
            J = np.hstack([np.cross(arms - self.center, directions), directions])
            weights = (kernel / (kernel**2 + residuals**2)) ** 2 / _POINTS_PER_MEASUREMENT
            block, pull = J.T * weights @ J, J.T @ (weights * residuals)
            for a, b, sign in ((i, i, 1), (j, j, 1), (i, j, -1), (j, i, -1)):
                H[a, :, b] += sign * block
            g[i] += pull
            g[j] -= pull
        for i in range(self.settled, count):
            J, residual = self._prior(poses[i], self.patches[i].reported)
            H[i, :, i] += J.T @ J
            g[i] += J.T @ residual
        first = 6 * self.settled
        twists = -np.linalg.solve(H.reshape(6 * count, -1)[first:, first:], g.ravel()[first:])
        moving = zip(poses[self.settled :], twists.reshape(-1, 6), strict=True)
        return [*poses[: self.settled], *(self._moved(pose, twist) for pose, twist in moving)]

    def _prior(self, pose: FloatArray, reported: FloatArray) -> tuple[FloatArray, FloatArray]:
        turn = Rotation.from_matrix(pose[:3, :3] @ reported[:3, :3].T).as_rotvec()
        J = np.eye(6)
        J[3:, :3] = np.cross(np.eye(3), pose[:3, 3] - self.center).T
        sigmas = np.repeat([_PRIOR_TURN_RAD, _PRIOR_SHIFT * self.scale], 3)
        return J / sigmas[:, None], np.append(turn, pose[:3, 3] - reported[:3, 3]) / sigmas

    def _moved(self, pose: FloatArray, twist: FloatArray) -> FloatArray:
        T = np.eye(4)
        T[:3, :3] = Rotation.from_rotvec(twist[:3]).as_matrix()
        T[:3, 3] = self.center - T[:3, :3] @ self.center + twist[3:]
        return T @ pose
