"""The sphere, circuit and arm protocols, and what counts as a right choice."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.views import AZIMUTH_STEPS, STANDARD_DIRECTIONS

SPACE_OF = {"sphere": "sphere", "circuit": "ring", "arm": "ring"}
SCAN_VIEWS = 10
RIGHT_BAND = 0.15  # of the range of gains, below the best
MATTERS = 0.005  # a decision matters when its best gain is over this
AZIMUTHS_PER_STOP = 3
OPEN_AZIMUTHS_EACH_SIDE = 2


def space_of(protocol: str) -> str:
    if protocol not in SPACE_OF:
        raise InputError(f"unknown protocol {protocol!r}; choose sphere, circuit or arm")
    return SPACE_OF[protocol]


def reachable_at(protocol: str, step: int, first_stop: int = 0) -> BoolArray:
    """All 33 views of the sphere, or the 40 nearest in azimuth to a stop.

    The circuit moves one stop clockwise at each step, and the arm stays at its first.
    """
    count = len(STANDARD_DIRECTIONS[space_of(protocol)])
    if protocol == "sphere":
        return np.ones(count, bool)
    azimuths, stop = AZIMUTH_STEPS["ring"], first_stop + step * (protocol == "circuit")
    offsets = (np.arange(count) + AZIMUTHS_PER_STOP * stop + OPEN_AZIMUTHS_EACH_SIDE) % azimuths
    return offsets <= 2 * OPEN_AZIMUTHS_EACH_SIDE


def is_right(gains: FloatArray, open_views: BoolArray, view: int) -> bool:
    """Whether a view's true gain is within the band below the best open view's."""
    best, worst = gains[open_views].max(), gains[open_views].min()
    return bool(gains[view] >= best - RIGHT_BAND * (best - worst))


def auc(coverage: FloatArray) -> FloatArray:
    """The area under coverage curves along the last axis, the final view counting half."""
    return (coverage.sum(axis=-1) - coverage[..., -1] / 2) / coverage.shape[-1]
