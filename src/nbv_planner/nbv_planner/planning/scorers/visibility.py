"""visibility-net as a scorer, and its forecast of the surface still to be seen."""

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.networks.base import ANY_SPACE
from nbv_planner.networks.inputs import sight_input
from nbv_planner.planning.forecast import Forecast
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.scorers.learned import NetworkScorer
from nbv_planner.views import ViewSpace

VIEWS_AT_ONCE = 256  # bounds the memory that a large view space takes


class VisibilityNet(NetworkScorer):
    method = "visibility-net"

    def __init__(self, views: ViewSpace, options: Options) -> None:
        super().__init__(views, options)
        self.load(ANY_SPACE)

    def score(self, situation: Situation) -> FloatArray:
        return self.forecast(situation).passes

    def forecast(self, situation: Situation) -> Forecast:
        """Of the open views; closed ones get zero."""
        candidates = np.flatnonzero(situation.open)
        passes = np.zeros((self.options.passes, len(situation.views)), np.float32)
        by_cell = np.zeros((len(situation.views), len(situation.cells.indices)), np.float32)
        for chosen in np.array_split(candidates, -(-len(candidates) // VIEWS_AT_ONCE)):
            sample = {"open": situation.open, **sight_input(situation, chosen)}
            outputs = self.run(sample, situation)
            passes[:, chosen] = outputs["scores"][0].numpy()[:, chosen]
            pairs = chosen[sample["pair_view"]], sample["pair_cell"]
            by_cell[pairs] = outputs["pair_log_shares"].exp().numpy()
        by_cell *= (passes.mean(axis=0) / (by_cell.sum(axis=1) + 1e-9))[:, None]
        return Forecast(passes, by_cell, outputs["cell_unseen"].numpy())
