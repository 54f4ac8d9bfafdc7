"""What a method is: belief and candidates in, scores out."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.evidence.cells import Cells, describe_cells
from nbv_planner.planning.options import Calibration, GateName, Options
from nbv_planner.views import ViewSpace


@dataclass(frozen=True)
class Situation:
    """Everything one decision may depend on."""

    belief: Belief
    views: ViewSpace
    used: BoolArray  # (N,) views already taken
    open: BoolArray  # (N,) unused and reachable; at least one is
    visited: FloatArray  # (frames, 3) unit directions from the region's centre to past cameras
    rng: np.random.Generator

    @cached_property
    def cells(self) -> Cells:
        """Evidence of unseen surface, worked out once for all the scorers that want it."""
        return describe_cells(self.belief, self.visited)

    def opening(self, open_views: BoolArray) -> "Situation":
        """The same moment with other views open."""
        other = copy(self)
        object.__setattr__(other, "open", open_views)
        return other


class Scorer:
    """Subclass this and write `score`."""

    calibration = Calibration()
    default_gate: GateName = "none"
    is_bayesian = False  # if so, `score` returns Monte Carlo passes, and a gate can judge them
    takes_weights = False
    needs_surface = True  # if so, `farthest` stands in until a frame has seen the object

    def __init__(self, views: ViewSpace, options: Options) -> None:
        self.options = options

    def score(self, situation: Situation) -> FloatArray:
        """(N,) scores, higher is better; or (passes, N) Monte Carlo samples of them.

        Entries of closed views are ignored.
        """
        raise NotImplementedError
