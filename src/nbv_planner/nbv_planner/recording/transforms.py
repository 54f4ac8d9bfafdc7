"""TF without ROS: where a frame was at a given time."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose

_LONGEST_HOLD_S = 0.05  # beyond a transform's first or last sample


def seconds(stamp: Any) -> float:
    return stamp.sec + 1e-9 * stamp.nanosec


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._samples: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._static: set[str] = set()
        self._tracks: dict[str, FloatArray] = {}

    def add(self, stamped: Any, static: bool) -> None:
        """Take in a geometry_msgs/TransformStamped."""
        child = stamped.child_frame_id.lstrip("/")
        p, q = stamped.transform.translation, stamped.transform.rotation
        self._parents[child] = stamped.header.frame_id.lstrip("/")
        time = seconds(stamped.header.stamp)
        self._samples[child].append((time, p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        self._tracks.pop(child, None)
        if static:
            self._static.add(child)

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent and so on up to the root."""
        names = [frame.lstrip("/")]
        while (parent := self._parents.get(names[-1])) is not None:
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
            self._tracks[child] = np.array(sorted(self._samples[child], key=lambda row: row[0]))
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
