"""TF without ROS: where a frame was at a given time."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose

_LONGEST_HOLD_S = 0.05  # beyond a transform's first or last sample
_LEVER_M = 0.5  # a turn counts as the distance it moves a point this far ahead
_DISAGREEMENT_M = 0.002
_FEWEST_JUMPS = 4
_SAME_MOMENT_S = 0.15  # no rig goes somewhere and back in less


def seconds(stamp: Any) -> float:
    return stamp.sec + 1e-9 * stamp.nanosec


def apart(a: FloatArray, b: FloatArray) -> float:
    """How far it is from one camera pose to another, in metres, turning included."""
    difference = a[:3] - b[:3]
    return float(np.linalg.norm(difference[:, 3]) + _LEVER_M * np.linalg.norm(difference[:, 2]))


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._other_parents: dict[str, str] = {}
        self._samples: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._static: set[str] = set()
        self._tracks: dict[str, FloatArray] = {}

    def add(self, stamped: Any, static: bool) -> None:
        """Take in a geometry_msgs/TransformStamped."""
        child = stamped.child_frame_id.lstrip("/")
        p, q = stamped.transform.translation, stamped.transform.rotation
        parent = stamped.header.frame_id.lstrip("/")
        if self._parents.setdefault(child, parent) != parent:
            self._other_parents[child] = parent
        time = seconds(stamped.header.stamp)
        self._samples[child].append((time, p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        self._tracks.pop(child, None)
        if static:
            self._static.add(child)

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent and so on up to the root."""
        names = [frame.lstrip("/")]
        while (parent := self._parents.get(names[-1])) is not None:
            if other := self._other_parents.get(names[-1]):
                raise InputError(
                    f"two publishers place {names[-1]!r}, one in {parent!r} and one in {other!r}: "
                    "record again with only one of them"
                )
            if parent in names:
                raise InputError(f"TF has a loop through {parent!r}")
            names.append(parent)
        return names

    def span(self, frame: str) -> tuple[float, float]:
        """The times between which every moving link above this frame is known."""
        moving = [self._track(c) for c in self.lineage(frame)[:-1] if c not in self._static]
        first = max((track[0, 0] for track in moving), default=-np.inf)
        return first, min((track[-1, 0] for track in moving), default=np.inf)

    def lookup(self, target: str, source: str, time: float) -> FloatArray | None:
        """T_target_source, or None if TF does not cover that time."""
        ups, downs = self.lineage(source), self.lineage(target)
        if ups[-1] != downs[-1]:
            raise InputError(
                f"TF does not link {source!r} to {target!r}; above it are {', '.join(ups[1:])}"
            )
        ends = []
        for names, others in ((downs, ups), (ups, downs)):
            T_common_end = np.eye(4)
            for child in (name for name in names if name not in others):
                if (link := self._link(child, time)) is None:
                    return None
                T_common_end = link @ T_common_end
            ends.append(T_common_end)
        return invert_pose(ends[0]) @ ends[1]

    def _track(self, child: str) -> FloatArray:
        if child not in self._tracks:
            track = np.array(sorted(self._samples[child], key=lambda row: row[0]))
            if gap := _disagreement(track, child in self._static):
                raise InputError(
                    f"two publishers give the transform from {self._parents[child]!r} to "
                    f"{child!r}, {1000 * gap:.0f} mm apart: record again with only one of them"
                )
            self._tracks[child] = track
        return self._tracks[child]

    def _link(self, child: str, time: float) -> FloatArray | None:
        track = self._track(child)
        if child in self._static:
            before = after = track[-1]
        elif track[0, 0] - _LONGEST_HOLD_S <= time <= track[-1, 0] + _LONGEST_HOLD_S:
            index = int(np.searchsorted(track[:, 0], time))
            before, after = track[max(index - 1, 0)], track[min(index, len(track) - 1)]
        else:
            return None
        share = (time - before[0]) / (after[0] - before[0]) if after[0] > before[0] else 0.0
        start, end = Rotation.from_quat([before[4:], after[4:]])
        T = np.eye(4)
        T[:3, :3] = (start * (start.inv() * end) ** share).as_matrix()
        T[:3, 3] = before[1:4] + share * (after[1:4] - before[1:4])
        return T


def _disagreement(track: FloatArray, static: bool) -> float:
    """How far apart two publishers of this transform are, or 0 if it seems to have only one."""
    axes = Rotation.from_quat(track[:, 4:]).as_matrix().reshape(-1, 9)
    times, states = track[:, 0], np.hstack([track[:, 1:4], _LEVER_M * axes / np.sqrt(2)])
    steps = np.linalg.norm(np.diff(states, axis=0), axis=1)
    at_once = steps if static else steps[np.diff(times) == 0]
    if np.count_nonzero(at_once > _DISAGREEMENT_M) >= (1 if static else _FEWEST_JUMPS):
        return float(at_once.max())
    if len(track) < 2 + _FEWEST_JUMPS:
        return 0.0
    # A second publisher's samples stand off the line through their neighbours, always as far.
    spans = np.maximum(times[2:] - times[:-2], 1e-9)
    shares = ((times[1:-1] - times[:-2]) / spans)[:, None]
    offsets = states[1:-1] - (1 - shares) * states[:-2] - shares * states[2:]
    sizes = np.linalg.norm(offsets, axis=1)
    returns = np.linalg.norm(states[2:] - states[:-2], axis=1) < sizes / 2
    # On the move they do not return, but the next sample stands off the other way.
    opposed = (offsets[:-1] * offsets[1:]).sum(axis=1) < -0.9 * sizes[:-1] * sizes[1:]
    zigzags = np.append(opposed, False) & np.append(False, opposed) & (spans < 2 * _SAME_MOMENT_S)
    zigzags &= np.minimum(steps[:-1], steps[1:]) > 0  # not a value that was only sent again
    jumps = sizes[(returns | zigzags) & (sizes > _DISAGREEMENT_M)]
    alike = np.abs(jumps / np.median(jumps) - 1) < 0.05 if len(jumps) else jumps
    is_second = np.count_nonzero(alike) >= max(_FEWEST_JUMPS, 0.4 * len(jumps))
    return float(np.median(jumps)) if is_second else 0.0
