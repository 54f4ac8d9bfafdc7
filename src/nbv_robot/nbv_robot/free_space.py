"""Which joint positions are safe, for one keep-out, and paths that stay among them."""

import math
from itertools import pairwise

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import MoveError
from nbv_robot import cells
from nbv_robot.keep_out import EMPTY_CELL_M, KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.losses import Loss

CHECK_STEP_RAD = 0.02  # about a centimetre at the wrist
_LIMIT_TOLERANCE_RAD = 1e-3
_TREE_STEP_RAD = 0.5
_TREE_ROUNDS = 300
_ESCAPE_STEP_RAD = 0.04
_ESCAPE_STEPS = 60
_ESCAPE_TRIES = 40
_ESCAPE_SLACK_M = 0.001
_OWN_LOSSES = np.array([Loss.CABLES, Loss.TIPPING, Loss.TABLE, Loss.NONE])
_KEEP_OUT_LOSSES = np.array([Loss.TABLE, Loss.OBJECT, Loss.OBSTACLE, Loss.NONE])


class Margins:
    """How far each body of the arm stays from the floor and the keep-out, and from tipping."""

    def __init__(self, kinematics: Kinematics, clearance: float, tipping: float) -> None:
        self.kinematics, self.clearance, self._tipping = kinematics, clearance, tipping
        headroom = kinematics.collisions.headroom
        # A shoulder that is built close to the table cannot keep the whole clearance from it.
        self.floor = np.where(headroom > 0, np.minimum(clearance, headroom / 2), -np.inf)
        # The first body turns on the spot, perhaps between the clamps that hold the robot.
        self._bodies = np.where(np.arange(len(headroom)) > 1, clearance, 0.0)

    def own(self, q: FloatArray) -> FloatArray:
        """(N, 3) how far (N, joints) go past the cable limits, the tipping margin and the floor."""
        kinematics = self.kinematics
        low, high = kinematics.cable_limits
        lowest = kinematics.collisions.shape.lowest(kinematics.body_poses(q))
        depths = [
            np.maximum(low - q, q - high).max(axis=1) - _LIMIT_TOLERANCE_RAD,
            self._tipping - kinematics.tipping_margin(q),
            (self.floor - lowest).max(axis=1),
        ]
        return np.maximum(np.column_stack(depths), 0)

    def against(
        self, keep_out: KeepOut, T_world_base: FloatArray, q: FloatArray, exact: bool = False
    ) -> FloatArray:
        """(N, 3) how far (N, joints) go into the margins of the support, object and obstacles."""
        poses = T_world_base.reshape(-1, 1, 4, 4) @ self.kinematics.body_poses(q)
        things = (keep_out.to_support, keep_out.to_object, keep_out.to_obstacles)
        return self.kinematics.collisions.shape.skin.intrusions(poses, things, self._bodies, exact)

    def own_losses(self, q: FloatArray) -> IntArray:
        return _first_loss(self.own(q), _OWN_LOSSES)

    def losses(self, keep_out: KeepOut, T_world_base: FloatArray, q: FloatArray) -> IntArray:
        return _first_loss(self.against(keep_out, T_world_base, q), _KEEP_OUT_LOSSES)


class FreeSpace:
    def __init__(self, margins: Margins, keep_out: KeepOut, T_world_base: FloatArray) -> None:
        self._margins, self._keep_out, self._base = margins, keep_out, T_world_base
        self._kinematics = margins.kinematics

    def holds(self, q: FloatArray) -> bool:
        """Whether all of (N, joints) are safe."""
        return not (
            self._margins.own(q).any()
            or self._margins.against(self._keep_out, self._base, q).any()
            or any(map(self._kinematics.collisions.touches, q))
        )

    def holds_path(self, path: FloatArray) -> bool:
        """Whether the straight lines between waypoints are safe. A quick, coarse test comes
        first."""
        steps = along(path)
        return self.holds(steps[len(steps) // 2 % 8 :: 8]) and self.holds(steps)

    def depths(self, q: FloatArray) -> FloatArray:
        """(N, 7) how far each of (N, joints) is past each margin, self-collision last."""
        overlaps = [self._kinematics.collisions.overlap(row)[0] for row in q]
        against = self._margins.against(self._keep_out, self._base, q, exact=True)
        return np.column_stack([self._margins.own(q), against, overlaps])

    def fault(self, q: FloatArray) -> str:
        """What is wrong with one position that is not safe."""
        words = (
            "is past a joint or cable limit",
            "would tip the robot",
            "is too near the floor or the table",
            "is too near the support",
            "is too near the object",
            "is too near an obstacle",
            f"has {self._kinematics.collisions.overlap(q)[1]} touching",
        )
        return words[self.depths(q[None])[0].argmax()]

    def unseen_volume(self, path: FloatArray) -> float:
        """About how many cubic metres of what the path sweeps have not been seen to be empty."""
        poses = self._base @ self._kinematics.body_poses(along(path, 4 * CHECK_STEP_RAD))
        keys = cells.keys_of(self._kinematics.collisions.shape.skin.centers(poses), EMPTY_CELL_M)
        swept = np.setdiff1d(keys, keys[0])
        return float((~cells.contains(self._keep_out.empty, swept)).sum() * EMPTY_CELL_M**3)

    def way_out(self, start: FloatArray) -> FloatArray:
        """Waypoints from `start` to a safe position, none of them deeper in any margin than the
        one before. An arm may be parked too close to something, or the keep-out grow round it."""
        rng, path = np.random.default_rng(0), [start]
        if self.holds(start[None]):
            return np.array(path)
        first = depth = self.depths(start[None])[0]
        heading = np.zeros(len(start))
        for _ in range(_ESCAPE_STEPS):
            steps = np.vstack([np.eye(len(start)), -np.eye(len(start))])
            steps = np.vstack([steps, heading + rng.normal(0, 0.4, (_ESCAPE_TRIES, len(start)))])
            steps /= np.linalg.norm(steps, axis=1, keepdims=True)
            depths = self.depths(path[-1] + _ESCAPE_STEP_RAD * steps)
            no_deeper = (depths <= np.minimum(first, depth + _ESCAPE_SLACK_M)).all(axis=1)
            best = np.where(no_deeper, depths.sum(axis=1), np.inf).argmin()
            if no_deeper[best]:
                heading, depth = steps[best], depths[best]
                path.append(path[-1] + _ESCAPE_STEP_RAD * heading)
            if not depth.any():
                return self._straightened(np.array(path), first)
        raise MoveError(f"the arm {self.fault(start)}, and has no safe way out: move it by hand")

    def find_path(self, start: FloatArray, goal: FloatArray, seed: int) -> FloatArray | None:
        """Waypoints by RRT-Connect, along which no joint goes through more than half a turn."""
        rng, (low, high) = np.random.default_rng(seed), self._kinematics.cable_limits
        middle = (start + goal) / 2
        low, high = np.maximum(low, middle - math.pi / 2), np.minimum(high, middle + math.pi / 2)
        trees = _Tree(start), _Tree(goal)
        for round_ in range(_TREE_ROUNDS):
            one, other = trees[round_ % 2], trees[1 - round_ % 2]
            if self._grow(one, rng.uniform(low, high), _TREE_STEP_RAD):
                while self._grow(other, one.nodes[-1], 2 * _TREE_STEP_RAD):
                    if np.allclose(other.nodes[-1], one.nodes[-1]):
                        return self._shortened([*trees[0].branch()[::-1], *trees[1].branch()[1:]])
        return None

    def _grow(self, tree: "_Tree", target: FloatArray, step: float) -> bool:
        distances = np.linalg.norm(np.array(tree.nodes) - target, axis=1)
        nearest = int(distances.argmin())
        node = tree.nodes[nearest]
        reached = node + (target - node) * step / max(step, distances[nearest])
        if is_free := self.holds_path(np.array([node, reached])):
            tree.nodes.append(reached)
            tree.parents.append(nearest)
        return is_free

    def _shortened(self, path: list[FloatArray]) -> FloatArray:
        kept = [0]
        while (last := kept[-1]) < len(path) - 1:
            ends = range(len(path) - 1, last + 1, -1)
            free = (k for k in ends if self.holds_path(np.array([path[last], path[k]])))
            kept.append(next(free, last + 1))
        return np.array(path)[kept]

    def _straightened(self, path: FloatArray, deepest: FloatArray) -> FloatArray:
        """One straight line in place of `path`, if it goes no deeper into any margin.

        The arm rests at each waypoint, so one line is much quicker than many.
        """
        line = path[[0, -1]]
        return line if (self.depths(along(line)) <= deepest + 1e-9).all() else path


class _Tree:
    def __init__(self, root: FloatArray) -> None:
        self.nodes, self.parents = [root], [-1]

    def branch(self) -> list[FloatArray]:
        """From the newest node back to the root."""
        index, nodes = len(self.nodes) - 1, []
        while index >= 0:
            nodes.append(self.nodes[index])
            index = self.parents[index]
        return nodes


def along(path: FloatArray, step: float = CHECK_STEP_RAD) -> FloatArray:
    """Positions at most `step` apart on the straight lines between waypoints."""
    lines = (np.linspace(a, b, int(math.dist(a, b) / step) + 2)[1:] for a, b in pairwise(path))
    return np.vstack([path[:1], *lines])


def _first_loss(depths: FloatArray, losses: IntArray) -> IntArray:
    return losses[np.column_stack([depths > 0, np.ones(len(depths), bool)]).argmax(axis=1)]
