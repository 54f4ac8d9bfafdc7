"""Compile the tracker's kernels before the robot is waiting for one."""

from functools import cache

import numpy as np

from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import look_at
from nbv_planner.perception.tracker import Tracker
from nbv_planner.region import Region


@cache
def warm_up_tracker() -> None:
    """Two noisy frames of a block on a floor reach every kernel."""
    depth = np.random.default_rng(0).normal(1, 0.002, (48, 64))
    depth[18:30, 26:38] -= 0.1
    K = np.array([[64, 0, 31.5], [0, 64, 23.5], [0, 0, 1]])
    tracker = Tracker(Region((0, 0, 0.05), 0.3))
    for _ in range(2):
        tracker.add(DepthFrame(depth, K, look_at((0, 0, 1), (0, 0, 0))))
