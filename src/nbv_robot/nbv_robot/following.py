"""Watching the arm follow a trajectory, at whatever pace its controller sets."""

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_robot.faults import Fault, RobotError
from nbv_robot.trajectory import Trajectory

BRAKING_S = 0.2
_STEP_S = 0.005
_ADVANCE_RAD = 0.004  # more than an encoder's flicker
_SLOWEST_PACE = 0.05  # of the planned speed, as with a pendant's slider at 5%
_STALL_S = 0.4
_SETTLING_RAD = 0.03  # this near to its goal, a servo may creep
_LEAD_S = 0.3  # how much further along the arm may be than the time since its last sample allows


class Follower:
    """Checks that the arm follows a trajectory.

    Each joint state is compared with the nearest point of the path, whatever its time, so a slow
    arm is no fault. `start_s` is how long the arm may take to get going, and to settle within
    `tolerance`.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        joints: list[str],
        tolerance: float,
        path_tolerance: float,
        start_s: float,
    ) -> None:
        dense = trajectory.sampled(_STEP_S)
        self._times, self._path, self._joints = dense.times, dense.positions, joints
        self._tolerance, self._path_tolerance, self._start_s = tolerance, path_tolerance, start_s
        steps = np.abs(np.diff(self._path, axis=0)).max(axis=1)
        self._covered = np.r_[0, np.cumsum(steps)]
        self._at = self._advanced_to = 0  # indices into the path
        self._q = self._path[0]
        self._began = self._stamp = self._advanced = np.nan

    def has_arrived(self, stamp: float, q: FloatArray) -> bool:
        """Take in the next joint state. Raises if the arm has left its path or stopped short."""
        if np.isnan(self._began):
            self._began = self._stamp = self._advanced = stamp
        # The first state may come late, so the arm may be anywhere that it has had time to reach.
        reach_s = self._times[self._at] + stamp - self._stamp + _LEAD_S
        end = len(self._times) if stamp == self._began else self._index_at(reach_s) + 1
        misses = np.abs(self._path[self._at : end] - q)
        nearest = int(np.linalg.norm(misses, axis=1).argmin())
        if misses[nearest].max() > self._path_tolerance:
            raise self._fault(misses[nearest], "is {:.2f} rad off its path")
        self._at, self._stamp, self._q = self._at + nearest, stamp, q
        if self._covered[self._at] - self._covered[self._advanced_to] >= _ADVANCE_RAD:
            self._advanced_to, self._advanced = self._at, stamp
        short = np.abs(self._path[-1] - q)
        if short.max() <= self._tolerance and self._left() < _SETTLING_RAD + self._tolerance:
            return bool(stamp - self._began >= self._times[-1] - _LEAD_S / 2)
        if stamp - self._advanced > self._patience_s():
            if not self._advanced_to:
                raise touched(f"no joint had started to move after {stamp - self._began:.1f} s")
            raise self._fault(short, "stopped {:.3f} rad short of its goal")
        return False

    def hold(self, silent_s: float) -> Trajectory:
        """A trajectory that stops the arm where it should be now, `silent_s` after its last state.

        The arm may have travelled meanwhile, so the stop is given that much longer and is never a
        jump.
        """
        elapsed = self._stamp - self._began
        pace = min(self._times[self._at] / elapsed, 1.0) if elapsed > _LEAD_S else 1.0
        is_moving = not self._stamp - self._advanced > _STALL_S
        now = self._index_at(self._times[self._at] + pace * silent_s * is_moving)
        q = self._q + self._path[now] - self._path[self._at]
        return Trajectory(np.array([BRAKING_S + silent_s]), q[None], np.zeros((1, len(q))))

    def _left(self) -> float:
        return float(self._covered[-1] - self._covered[self._at])

    def _patience_s(self) -> float:
        """How long the next advance may take."""
        if self._left() < _SETTLING_RAD:
            slack_s = self._start_s
        else:
            slack_s = _STALL_S if self._advanced_to else self._start_s
        # Flicker may have put the arm a little further along than it is, so count from behind.
        ends = self._covered[self._advanced_to] + np.array([-_ADVANCE_RAD, _ADVANCE_RAD])
        planned_s = np.ptp(np.interp(ends, self._covered, self._times))
        return slack_s + float(planned_s) / _SLOWEST_PACE

    def _index_at(self, time: float) -> int:
        return min(int(np.searchsorted(self._times, time)), len(self._times) - 1)

    def _fault(self, misses: FloatArray, words: str) -> RobotError:
        what = f"{self._joints[misses.argmax()]} {words.format(misses.max())}"
        return touched(what)


def touched(what: str) -> RobotError:
    return RobotError(
        Fault.ARM_STUCK,
        f"{what}, so the arm may have touched something. Nothing moves until a new goal: "
        "check the arm, its controller and what is round it",
    )
