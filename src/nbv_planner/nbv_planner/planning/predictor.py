"""Ask the method for its scores, and turn them into the worth of each move."""

from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import as_numbers
from nbv_planner.planning.forecast import Forecast, Forecaster
from nbv_planner.planning.methods import build_scorer
from nbv_planner.planning.moves import forecast_moves, score_moves
from nbv_planner.planning.options import Calibration, Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.scorers.blind import Farthest, Random
from nbv_planner.planning.warm_up import warm_up
from nbv_planner.views import ViewSpace

STAND_IN = "farthest"  # chooses until a frame has seen the object


@dataclass(frozen=True)
class Prediction:
    """A method's answer. A method without uncertainty has one pass. Closed views are zero."""

    method: str
    scores: FloatArray  # (passes, N) as the method gave them
    moves: FloatArray  # (passes, N) the same with travel and look-ahead, which the choice is by
    is_bayesian: bool = False
    forecast: Forecast | None = None


class Predictor:
    def __init__(self, method: str, views: ViewSpace, options: Options) -> None:
        self.method, self._options = method, options
        self.scorer = build_scorer(method, views, options)
        self.calibration: Calibration = getattr(self.scorer, "calibration", Calibration())
        warm_up(self.scorer)

    def predict(self, situation: Situation) -> Prediction:
        if len(situation.belief.surface_voxels) == 0 and not isinstance(self.scorer, Random):
            scores = Farthest(situation.views, self._options).score(situation) * situation.open
            return Prediction(STAND_IN, scores[None], score_moves(scores[None], situation))
        if isinstance(self.scorer, Forecaster):
            forecast = self.scorer.forecast(situation)
            moves = forecast_moves(forecast, situation, self._options.least_gain)
            scores = forecast.for_all_views(forecast.passes)
            return Prediction(self.method, scores, moves, self.scorer.is_bayesian, forecast)
        scores = self._checked_scores(situation)
        moves = score_moves(scores, situation)
        return Prediction(self.method, scores, moves, self.scorer.is_bayesian)

    def _checked_scores(self, situation: Situation) -> FloatArray:
        scores = as_numbers(self.scorer.score(situation), f"the scores of {self.method}")
        count = len(situation.views)
        if scores.shape[-1] != count:
            raise InputError(f"{self.method} must score all {count} views, not give {scores.shape}")
        if scores.ndim != 1 + self.scorer.is_bayesian:
            raise InputError(
                f"{self.method} gave scores of shape {scores.shape}: give (passes, {count}) "
                f"with is_bayesian = True, and ({count},) without"
            )
        if not np.isfinite(scores[..., situation.open]).all():
            raise InputError(f"{self.method} gave NaN or infinity as the score of an open view")
        return np.where(situation.open, np.atleast_2d(scores), 0.0)
