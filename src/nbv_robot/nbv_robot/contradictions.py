"""Telling when two publishers disagree about the same joints, or the same transform."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from nbv_planner.common.arrays import FloatArray

_JUMP_RAD = 0.05  # beyond twice what a joint's speed limit allows
_SAME_POSE = 0.003  # in metres, and in the parts of a quaternion: about 0.35°
_RETURNS = 3
MEMORY_S = 1.5


def jumping_joint(steps_s: FloatArray, q: FloatArray, speed_limits: FloatArray) -> int | None:
    """A joint that leaps, more than once, further than it can move between (N, joints) states."""
    leaps = np.abs(np.diff(q, axis=0)) > 2 * speed_limits * steps_s[:, None] + _JUMP_RAD
    counts = leaps.sum(axis=0)
    return int(counts.argmax()) if counts.max() > 1 else None


def has_two_counters(numbers: Sequence[int]) -> bool:
    """Whether message sequence numbers come from two publishers.

    One publisher's numbers rise, and fall only once if it restarts.
    """
    steps = np.diff(numbers)
    return bool(np.any(numbers) and (steps <= 0).sum() > 1)


class TransformRecord:
    """The recent values of each frame's transform, as x, y, z and a quaternion."""

    def __init__(self) -> None:
        self._static: dict[str, dict[tuple[str, tuple[float, ...]], None]] = defaultdict(dict)
        self._moving: dict[str, deque[tuple[float, str, tuple[float, ...]]]] = defaultdict(deque)

    def add(self, parent: str, child: str, pose: tuple[float, ...], heard: float | None) -> None:
        """`heard` is None for a static transform, which never expires."""
        if heard is None:
            self._static[child][parent, pose] = None
            return
        recent = self._moving[child]
        recent.append((heard, parent, pose))
        while recent[0][0] < heard - MEMORY_S:
            recent.popleft()

    def contradiction(self, frames: Sequence[str], now: float) -> str | None:
        """Describe the first conflicting transform between these frames and the root, if any."""
        pending, seen = list(frames), set()
        while pending:
            if (child := pending.pop()) in seen:
                continue
            seen.add(child)
            static = list(self._static.get(child, {}).copy())
            recent = self._moving.get(child, deque()).copy()
            moving = [(parent, pose) for heard, parent, pose in recent if heard > now - MEMORY_S]
            parents = sorted({parent for parent, _ in static + moving})
            if len(parents) > 1:
                return f"{child} has two parents, {parents[0]} and {parents[1]}"
            if parents and (gap := _disagreement(static + moving, bool(static))):
                return f"two publishers put {child} {gap} apart in {parents[0]}"
            pending += parents
        return None


def _disagreement(values: list[tuple[str, tuple[float, ...]]], is_static: bool) -> str | None:
    """How far apart a transform's values are, if they must come from two publishers.

    That is so if a static transform has two values, or a moving one keeps leaping to and fro.
    """
    poses = np.array([pose for _, pose in values])
    poses[poses[:, 3:] @ poses[0, 3:] < 0, 3:] *= -1
    steps = np.diff(poses, axis=0)
    steps = steps[np.abs(steps).max(axis=1, initial=0) > _SAME_POSE]
    returns = (np.einsum("ij,ij->i", steps[1:], steps[:-1]) < 0).sum()
    if not len(steps) or not (is_static or returns >= _RETURNS):
        return None
    shift, turn = (np.linalg.norm(part, axis=1).max() for part in (steps[:, :3], steps[:, 3:]))
    return f"{1000 * shift:.0f} mm and {np.degrees(2 * turn):.1f}°"
