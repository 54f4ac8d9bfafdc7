"""What is left to see, why, and whether another view is worth taking."""

from dataclasses import dataclass, field, replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.planning.advice import NO_VIEW_LEFT, NOTHING_SEEN, Missing, advise
from nbv_planner.planning.belief import RECENT_FRAMES
from nbv_planner.planning.forecast import Forecast, Forecaster
from nbv_planner.planning.methods import DEFAULT_METHOD, build_scorer
from nbv_planner.planning.options import Options
from nbv_planner.planning.predictor import Prediction, Predictor
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.shortlist import spread
from nbv_planner.planning.warm_up import warm_up
from nbv_planner.views import ViewSpace

CLOSED_VIEWS_CHECKED = 32
USUAL_VIEWS = 10  # the length of the scans that the network learned from
MOST_DOUBT = 4


@dataclass(frozen=True)
class Survey:
    done: bool
    advice: str = ""
    completeness: float | None = None
    points: FloatArray = field(default_factory=lambda: np.zeros((0, 3)))  # of unseen surface
    shares: FloatArray = field(default_factory=lambda: np.zeros(0))  # of the surface, at each


class Surveyor:
    """Serves every Bayesian method, whatever its gate. The other methods are plain baselines."""

    def __init__(self, predictor: Predictor, views: ViewSpace, options: Options) -> None:
        self._least_gain, scorer = options.least_gain, predictor.scorer
        self._is_method = predictor.method == DEFAULT_METHOD and isinstance(scorer, Forecaster)
        if scorer.is_bayesian and not self._is_method:
            scorer = build_scorer(DEFAULT_METHOD, views, replace(options, weights=None))
            warm_up(scorer)
        self._forecaster = scorer if isinstance(scorer, Forecaster) else None

    def survey(self, situation: Situation, prediction: Prediction | None) -> Survey:
        """`prediction` is None when no view is open."""
        is_stuck = prediction is None
        if len(situation.belief.surface_voxels) == 0:
            advice = NOTHING_SEEN if situation.belief.frame_count else ""
            return Survey(is_stuck, f"{advice} {NO_VIEW_LEFT * is_stuck}".strip())
        if self._forecaster is None:
            return Survey(is_stuck, NO_VIEW_LEFT * is_stuck)
        own = prediction.forecast if prediction else None
        if own and self._is_method:
            forecast = own
        else:
            # With no view open, any one view serves to ask what is unseen.
            asked = own.asked if own else (np.zeros(1, int),) if is_stuck else ()
            forecast = self._forecaster.forecast(situation, asked)
        by_cell = forecast.by_cell[: 0 if is_stuck else None]
        if not self._is_worth_more(by_cell, situation) and situation.opening_later.any():
            later = spread(situation.views, situation.opening_later, CLOSED_VIEWS_CHECKED)
            by_cell = np.vstack([by_cell, self._forecaster.forecast(situation, (later,)).by_cell])
        missing = _missing(forecast, by_cell[: 0 if is_stuck else None], situation)
        done = is_stuck or not self._is_worth_more(by_cell, situation)
        if not done and self._has_stalled(situation):
            unreadable = missing.unreadable + missing.in_reach
            done, missing = True, replace(missing, in_reach=0.0, unreadable=unreadable)
        return Survey(
            done,
            advise(missing, done),
            float(np.clip(1 - forecast.unseen.sum(), 0, 1)),
            situation.belief.to_world(situation.cells.positions),
            forecast.unseen,
        )

    def _has_stalled(self, situation: Situation) -> bool:
        """Late in a scan, the last few views found nothing, whatever is still predicted."""
        return bool(situation.used.sum() >= USUAL_VIEWS) and self._finds_nothing(situation)

    def _finds_nothing(self, situation: Situation) -> bool:
        is_small = situation.belief.recent_growth < RECENT_FRAMES * self._least_gain
        return is_small and not situation.opening_later.any()

    def _is_worth_more(self, by_cell: FloatArray, situation: Situation) -> bool:
        # Small gains that are still predicted late, or after fruitless views, are mostly not there.
        doubt = float(np.clip((situation.used.sum() / USUAL_VIEWS) ** 3, 1, MOST_DOUBT))
        doubt = MOST_DOUBT if self._finds_nothing(situation) else doubt
        return bool(by_cell.sum(axis=1).max(initial=0) >= self._least_gain * doubt)


def _missing(forecast: Forecast, by_cell: FloatArray, situation: Situation) -> Missing:
    """Split the unseen surface by its cause. `by_cell` is what each view in reach would add."""
    underneath = forecast.underneath * (situation.belief.support is not None)
    visible = np.maximum(forecast.unseen - underneath - forecast.unreadable, 0)
    in_reach = np.minimum(visible, by_cell.max(axis=0, initial=0))
    return Missing(
        in_reach=float(in_reach.sum()),
        out_of_reach=float((visible - in_reach).sum()),
        underneath=float(underneath.sum()),
        unreadable=float(forecast.unreadable.sum()),
    )
