"""What a method is: belief and candidates in, scores out."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.evidence.cells import Cells, cell_sightlines, describe_cells
from nbv_planner.planning.options import Options
from nbv_planner.views import ViewSpace


@dataclass(frozen=True)
class Situation:
    """Everything one decision may depend on."""

    belief: Belief
    views: ViewSpace
    used: BoolArray  # (N,) views already taken
    open: BoolArray  # (N,) unused, reachable and above the support; for a scorer, at least one is
    visited: FloatArray  # (frames, 3) unit directions from the region's centre to past cameras
    rng: np.random.Generator
    travel_s: FloatArray | None = None  # (N,) given by a rig that will never offer other views
    possible: BoolArray | None = None  # (N,) unused and above the support; by default, unused
    _sightlines: dict[bytes, tuple[BoolArray, ByteArray]] = field(default_factory=dict, init=False)

    @property
    def opening_later(self) -> BoolArray:
        """(N,) views that are closed now, but that the rig may offer later, as on a circuit."""
        possible = ~self.used if self.possible is None else self.possible
        return possible & ~self.open & (self.travel_s is None)

    @cached_property
    def cells(self) -> Cells:
        """Evidence of unseen surface, worked out once for all the scorers that want it."""
        return describe_cells(self.belief, self.visited)

    def sightlines(self, chosen: IntArray) -> tuple[BoolArray, ByteArray]:
        """What these views would see of `cells`, also worked out once."""
        key = chosen.tobytes()
        if key not in self._sightlines:
            self._sightlines[key] = cell_sightlines(self.cells, self.belief, self.views, chosen)
        return self._sightlines[key]


class Scorer:
    """A method of choosing views. Subclass this and write `score`."""

    is_bayesian = False  # if so, `score` gives Monte Carlo passes, and a gate can judge them

    def __init__(self, views: ViewSpace, options: Options) -> None:
        self.options = options

    def score(self, situation: Situation) -> FloatArray:
        """(N,) scores, higher is better; if `is_bayesian`, (passes, N) samples of them.

        It is called once a frame has seen the object. Entries of closed views are ignored.
        """
        raise NotImplementedError
