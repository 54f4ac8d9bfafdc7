"""Networks that are asked about a pose and see its lines of sight, so they serve any views."""

import numpy as np

from nbv_planner.common.arrays import IntArray
from nbv_planner.networks.base import ANY_SPACE, Batch
from nbv_planner.networks.inputs import sight_input
from nbv_planner.planning.forecast import Forecast, Forecaster
from nbv_planner.planning.moves import forecast_moves
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.scorers.learned import NetworkScorer
from nbv_planner.planning.shortlist import NEARBY_VIEWS, SPREAD_VIEWS, near_the_best, spread
from nbv_planner.views import ViewSpace


class AnyView(NetworkScorer, Forecaster):
    def __init__(self, views: ViewSpace, options: Options) -> None:
        super().__init__(views, options)
        self.load(ANY_SPACE)

    def forecast(self, situation: Situation, asked: tuple[IntArray, ...] = ()) -> Forecast:
        seed = int(situation.rng.integers(2**62))  # one for all batches, so that passes line up
        views, open_views = situation.views, situation.open
        if not asked and open_views.sum() <= SPREAD_VIEWS + NEARBY_VIEWS:
            asked = (np.flatnonzero(open_views),)
        if asked:
            return _joined(situation, asked, [self._ask(situation, part, seed) for part in asked])
        first = spread(views, open_views, SPREAD_VIEWS)
        answer = self._ask(situation, first, seed)
        rough = _joined(situation, (first,), [answer])
        values = forecast_moves(rough, situation, self.options.least_gain).mean(axis=0)
        second = near_the_best(views, open_views, first, values)
        return _joined(situation, (first, second), [answer, self._ask(situation, second, seed)])

    def _ask(self, situation: Situation, chosen: IntArray, seed: int) -> Batch:
        sample = sight_input(situation, chosen)
        outputs = self.run({"open": situation.open, **sample}, seed)
        by_cell = outputs["scores"].new_zeros(len(chosen), len(sample["cell_indices"]))
        by_cell.numpy()[sample["pair_view"], sample["pair_cell"]] = outputs["pair_log_shares"].exp()
        return outputs | {"passes": outputs["scores"][0][:, chosen], "by_cell": by_cell}


def _joined(situation: Situation, asked: tuple[IntArray, ...], answers: list[Batch]) -> Forecast:
    passes = np.hstack([answer["passes"].numpy() for answer in answers])
    by_cell = np.vstack([answer["by_cell"].numpy() for answer in answers])
    by_cell *= (passes.mean(axis=0) / (by_cell.sum(axis=1) + 1e-9))[:, None]
    unseen = answers[0]["cell_unseen"].numpy()
    underneath = np.zeros_like(unseen)
    if (floor := situation.belief.support_height) is not None:
        underneath = unseen * (situation.cells.positions[:, 2] < floor + 0.03)
    return Forecast(situation, asked, passes, by_cell, unseen, underneath, np.zeros_like(unseen))


class VisibilityNet(AnyView):
    method = "visibility-net"
