"""Compile the perception kernels before the robot is waiting for one."""

from functools import cache

import numpy as np

from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import look_at
from nbv_planner.perception.cleaning import Observation, observe
from nbv_planner.perception.registration import Patch, register
from nbv_planner.region import Region

_REGION = Region((0, 0, 0), 1, support_z=-0.4)


@cache
def warm_up_cleaning() -> Observation:
    """Clean a noisy frame with a support, which takes every path."""
    depth = np.random.default_rng(0).normal(1, 0.002, (48, 64))
    K = np.array([[64, 0, 31.5], [0, 64, 23.5], [0, 0, 1]])
    return observe(DepthFrame(depth, K, look_at((1, 0, 0), (0, 0, 0))), _REGION)


@cache
def warm_up_registration() -> None:
    register([Patch.of(warm_up_cleaning(), _REGION)] * 2, _REGION)
