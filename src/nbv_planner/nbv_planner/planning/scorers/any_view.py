"""Networks that are asked about a pose and see its lines of sight, so they serve any views."""

import numpy as np
import torch

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.networks.base import ANY_SPACE
from nbv_planner.networks.inputs import sight_input
from nbv_planner.networks.visibility_net import VisibilityNet as SightlineNetwork
from nbv_planner.planning.forecast import Forecast, Forecaster
from nbv_planner.planning.moves import forecast_moves
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.scorers.learned import NetworkScorer
from nbv_planner.planning.shortlist import NEARBY_VIEWS, SPREAD_VIEWS, near_the_best, spread
from nbv_planner.views import ViewSpace


class AnyView(NetworkScorer, Forecaster):
    network: SightlineNetwork

    def __init__(self, views: ViewSpace, options: Options) -> None:
        super().__init__(views, options)
        self.load(ANY_SPACE)

    @torch.inference_mode()
    def forecast(self, situation: Situation, asked: tuple[IntArray, ...] = ()) -> Forecast:
        views, open_views = situation.views, situation.open
        if not asked and open_views.sum() <= SPREAD_VIEWS + NEARBY_VIEWS:
            asked = (np.flatnonzero(open_views),)
        inquiry = _Inquiry(self, situation)
        for chosen in asked:
            inquiry.ask(chosen)
        if not asked:
            inquiry.ask(first := spread(views, open_views, SPREAD_VIEWS))
            values = forecast_moves(inquiry.forecast(), situation, self.options.least_gain)
            inquiry.ask(near_the_best(views, open_views, first, values.mean(axis=0)))
        return inquiry.forecast()


class _Inquiry:
    """One decision's questions to a network, which describes the cells only for the first."""

    def __init__(self, scorer: AnyView, situation: Situation) -> None:
        self._scorer, self._situation = scorer, situation
        self._seed = int(situation.rng.integers(2**62))  # shared, so that the passes line up
        self._asked: list[IntArray] = []
        self._passes: list[FloatArray] = []
        self._by_cell: list[FloatArray] = []

    def ask(self, chosen: IntArray) -> None:
        network, situation = self._scorer.network, self._situation
        batch = network.collate([{"open": situation.open, **sight_input(situation, chosen)}])
        if not self._asked:
            self._cells = network.describe(batch)
            self._remainders = network.remainders(self._cells, batch)
        outputs = network.ask(self._cells, batch, self._scorer.passes(self._seed))
        passes = outputs["scores"][0].cpu().numpy()[:, chosen]
        by_cell = outputs["by_cell"].cpu().numpy()
        self._asked.append(chosen)
        self._passes.append(passes)
        self._by_cell.append(
            by_cell * (passes.mean(axis=0) / (by_cell.sum(axis=1) + 1e-9))[:, None]
        )

    def forecast(self) -> Forecast:
        unseen = self._remainders["cell_unseen"].cpu().numpy()
        underneath = unreadable = np.zeros_like(unseen)
        if (log_causes := self._remainders.get("cell_log_causes")) is not None:
            underneath, unreadable, _ = unseen * log_causes.exp().cpu().numpy().T
        passes, by_cell = np.hstack(self._passes), np.vstack(self._by_cell)
        asked = tuple(self._asked)
        return Forecast(self._situation, asked, passes, by_cell, unseen, underneath, unreadable)


class BayesianPcNbv(AnyView):
    method = "bayesian-pc-nbv"


class VisibilityNet(AnyView):
    method = "visibility-net"
