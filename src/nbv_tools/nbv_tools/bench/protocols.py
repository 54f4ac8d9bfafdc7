"""The protocols that methods are compared under, and what counts as a right choice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.views import AZIMUTH_STEPS
from nbv_sim.mesh import Mesh
from nbv_tools.bench.stages import Stage, objview_stage, standard_stage, table_stage

SCAN_VIEWS = 10
RIGHT_BAND = 0.15  # of the range of gains, below the best
MATTERS = 0.005  # a decision matters when its best gain is over this
AZIMUTHS_PER_STOP = 3
OPEN_AZIMUTHS_EACH_SIDE = 2


@dataclass(frozen=True)
class Protocol:
    description: str
    stage: Callable[[Mesh, int], Stage] | None  # from a mesh and a seed; None for a recording
    space: str  # the standard view space that it uses, or "any"
    views: int = SCAN_VIEWS  # in a scan, the first included
    stops_per_step: int | None = None  # None: every view is open. Else only those near a stop
    of_outer_surface: bool = False  # whether coverage leaves out faces that nothing could see

    def reachable(self, count: int, step: int, first_stop: int = 0) -> BoolArray:
        """(count,) every view, or the 40 nearest in azimuth to the stop. Stops go clockwise."""
        if self.stops_per_step is None:
            return np.ones(count, bool)
        stop = first_stop + step * self.stops_per_step
        offsets = np.arange(count) + AZIMUTHS_PER_STOP * stop + OPEN_AZIMUTHS_EACH_SIDE
        return offsets % AZIMUTH_STEPS["ring"] <= 2 * OPEN_AZIMUTHS_EACH_SIDE


_SPHERE, _RING = partial(standard_stage, "sphere"), partial(standard_stage, "ring")
PROTOCOLS = {
    "sphere": Protocol("a floating object, and 33 views around it", _SPHERE, "sphere"),
    "circuit": Protocol(
        "a floating object, and a lap with 40 views open at each stop", _RING, "ring", 10, 1
    ),
    "arm": Protocol("a floating object, and 40 views on one side of it", _RING, "ring", 10, 0),
    "table": Protocol(
        "a 0.2 m object on a table, and 60 views from a stereo camera", table_stage, "any", 8
    ),
    "sparse": Protocol("the table, with only 15 views", partial(table_stage, count=15), "any", 8),
    "objview": Protocol(
        "a floating object, and 128 views evenly around it", objview_stage, "any", 6, None, True
    ),
    "replay": Protocol("a recording, whose own poses are the views to choose from", None, "any", 8),
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def is_right(gains: FloatArray, open_views: BoolArray, view: int) -> bool:
    """Whether a view's true gain is within the band below the best open view's."""
    best, worst = gains[open_views].max(), gains[open_views].min()
    return bool(gains[view] >= best - RIGHT_BAND * (best - worst))


def auc(coverage: FloatArray) -> FloatArray:
    """The area under coverage curves along the last axis, the final view counting half."""
    return (coverage.sum(axis=-1) - coverage[..., -1] / 2) / coverage.shape[-1]
