"""Joint positions in time."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from nbv_planner.common.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Points joined by cubics, as a joint trajectory controller joins them."""

    times: FloatArray  # (W,) rising from zero
    positions: FloatArray  # (W, joints)
    velocities: FloatArray

    @classmethod
    def through(cls, path: FloatArray, speeds: FloatArray, acceleration: float) -> "Trajectory":
        """A trajectory that rests at each waypoint, and so keeps to the lines that were checked."""
        durations = move_duration(np.diff(path, axis=0), speeds, acceleration)
        return cls(np.r_[0, np.cumsum(np.maximum(durations, 0.05))], path, np.zeros_like(path))

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def sampled(self, step_s: float) -> "Trajectory":
        """The same motion with a point at least every `step_s`."""
        times = np.linspace(0, self.duration, int(self.duration / step_s) + 2)
        spline = CubicHermiteSpline(self.times, self.positions, self.velocities)
        return Trajectory(times, spline(times), spline(times, 1))


def move_duration(change: FloatArray, speeds: FloatArray, acceleration: float) -> FloatArray:
    """Seconds for a rest-to-rest cubic over each (…, joints) change, within both limits."""
    distance = np.abs(change)
    return np.maximum(1.5 * distance / speeds, np.sqrt(6 * distance / acceleration)).max(axis=-1)
