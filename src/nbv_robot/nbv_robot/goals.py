"""The joint positions that take each view, and why a view has none."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_robot.free_space import Margins
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import LIMIT_MARGIN, SOLUTIONS, Kinematics
from nbv_robot.losses import Loss

_REMEMBERED_POSES = 30_000
_SAME_POSE_M = 1e-4
_SAME_SOLUTION_RAD = 0.05
_PARKED_OFF_M = 0.05
_UNTESTED = -1


def effort(change: FloatArray) -> FloatArray:
    """The cost of (…, joints) moves: the longest turn, plus a little for the others."""
    return np.abs(change).max(axis=-1) + 0.15 * np.abs(change).sum(axis=-1)


def is_short_way(kinematics: Kinematics, change: FloatArray) -> BoolArray:
    """Whether no joint of a (…, joints) move goes over half a turn. False for NaN."""
    longest = np.where(kinematics.turns, math.pi, np.inf)
    return np.asarray((np.abs(change) <= longest).all(axis=-1))


def _repeats(q: FloatArray) -> BoolArray:
    """Which of (…, N, joints) are much the same as an earlier one."""
    alike = np.abs(q[..., None, :] - q[..., None, :, :]).max(axis=-1) < _SAME_SOLUTION_RAD
    return np.asarray(np.tril(alike, -1).any(axis=-1))


class Goals:
    """Finds safe joint positions for views.

    Inverse kinematics is cached by the camera's pose in the base's frame. So one stop's solutions
    serve every stop of a circle, and a keep-out that has grown only needs them checked again.
    """

    def __init__(self, margins: Margins) -> None:
        self._margins, self._kinematics = margins, margins.kinematics
        self._known: dict[bytes, tuple[FloatArray, IntArray]] = {}
        touches = self._kinematics.collisions.touches
        self._touches = lru_cache(_REMEMBERED_POSES)(lambda q: touches(np.frombuffer(q)))

    def best(
        self,
        keep_out: KeepOut,
        poses: FloatArray,
        stops: FloatArray,
        starts: FloatArray,
        allowed: Callable[[FloatArray], BoolArray] | None = None,
    ) -> tuple[FloatArray, IntArray]:
        """The safe joints nearest to each start, or NaN, as (starts, stops, poses, joints).

        Also returns the (stops, poses) `Loss` from the first start. The later starts are tried
        only at the first stop, and only for poses that the first start reaches.
        """
        bases = stops.repeat(len(poses), axis=0)
        in_base = (np.linalg.inv(stops)[:, None] @ poses).reshape(-1, 4, 4)
        solutions, own_losses = self._solutions(in_base)
        # Where the camera itself has no room, no solution need be tried.
        eyes = np.tile(poses[:, :3, 3], (len(stops), 1))
        is_blocked = keep_out.to_obstacles(eyes, self._margins.clearance) < self._margins.clearance
        verdicts = np.full(own_losses.shape, _UNTESTED)  # shared by the starts
        verdicts[is_blocked] = Loss.OBSTACLE
        goals = np.full((len(starts), len(bases), starts.shape[1]), np.nan)
        rows, lost = np.arange(len(bases)), []
        for start, found in zip(starts, goals, strict=True):
            changes, losses = solutions - start, own_losses.copy()
            losses[(losses == Loss.NONE) & ~is_short_way(self._kinematics, changes)] = Loss.CABLES
            order = np.argsort(np.where(losses == Loss.NONE, effort(changes), np.inf), axis=1)
            for choice in order.T:
                rows = rows[losses[rows, choice[rows]] == Loss.NONE]
                if len(new := rows[verdicts[rows, choice[rows]] == _UNTESTED]):
                    q = solutions[new, choice[new]]
                    verdicts[new, choice[new]] = self._tested(keep_out, bases[new], q, allowed)
                losses[rows, choice[rows]] = loss = verdicts[rows, choice[rows]]
                safe, rows = rows[loss == Loss.NONE], rows[loss != Loss.NONE]
                found[safe] = solutions[safe, choice[safe]]
            lost.append(np.where(in_base[:, 2, 3] <= 0, Loss.TABLE, losses.max(axis=1)))
            rows = np.flatnonzero(np.isfinite(goals[0, : len(poses), 0]))
        shape = (len(stops), len(poses))
        return goals.reshape(len(starts), *shape, starts.shape[1]), lost[0].reshape(shape)

    def near(self, T_base_camera: FloatArray) -> FloatArray:
        """(N, joints) solutions for one pose, started from those cached for poses close to it.

        So a view that a survey found in reach stays in reach when the base parks a little off.
        """
        fresh = self._solutions(T_base_camera[None])[0][0]
        keys = list(self._known)
        known = np.frombuffer(b"".join(keys), np.int32).reshape(-1, 3, 2) * _SAME_POSE_M
        misses = np.abs(known - T_base_camera[:3, 2:]).max(axis=(1, 2))
        similar = [k for k in np.argsort(misses)[:4] if misses[k] < _PARKED_OFF_M]
        starts = np.vstack([fresh, *(self._known[keys[k]][0] for k in similar)])
        starts = starts[np.isfinite(starts[:, 0])]
        low, high = self._kinematics.cable_limits
        poses, inside = np.tile(T_base_camera, (len(starts), 1, 1)), LIMIT_MARGIN / 2
        goals = self._kinematics.solve(poses, starts, (low + inside, high - inside))
        return goals[np.isfinite(goals[:, 0]) & ~_repeats(goals)]

    def _tested(
        self,
        keep_out: KeepOut,
        bases: FloatArray,
        q: FloatArray,
        allowed: Callable[[FloatArray], BoolArray] | None,
    ) -> IntArray:
        """The `Loss` of each of (N, joints), by the cheapest test that rules it out."""
        loss = self._margins.losses(keep_out, bases, q)
        free = np.flatnonzero(loss == Loss.NONE)
        loss[[k for k in free if self._touches(q[k].tobytes())]] = Loss.SELF_COLLISION
        if allowed and len(free := np.flatnonzero(loss == Loss.NONE)):
            loss[free[~allowed(q[free])]] = Loss.OBSTACLE
        return loss

    def _solutions(self, in_base: FloatArray) -> tuple[FloatArray, IntArray]:
        """The (N, SOLUTIONS, joints) solutions, and each one's `Loss` before any keep-out is
        tested."""
        if len(self._known) > _REMEMBERED_POSES:
            self._known.clear()
        rounded = np.rint(in_base[:, :3, 2:] / _SAME_POSE_M).astype(np.int32)
        keys = [row.tobytes() for row in rounded]
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            q = self._kinematics.solutions(in_base[list(new.values())])
            q[_repeats(q)] = np.nan
            losses, found = np.full(q.shape[:2], Loss.REACH), np.isfinite(q[..., 0])
            losses[found] = self._margins.own_losses(q[found])
            self._known.update(zip(new, zip(q, losses, strict=True), strict=True))
        shape = (len(keys), SOLUTIONS)
        solutions = np.reshape(
            [self._known[k][0] for k in keys], (*shape, len(self._kinematics.joints))
        )
        return solutions, np.array([self._known[k][1] for k in keys], int).reshape(shape)
