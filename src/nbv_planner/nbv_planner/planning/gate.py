"""Take the method's choice if its passes agree enough, and otherwise the fallback's."""

from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.planning.forecast import Forecaster
from nbv_planner.planning.formulas import apply_formula
from nbv_planner.planning.methods import DEFAULT_METHOD, build_scorer
from nbv_planner.planning.moves import forecast_moves, score_moves
from nbv_planner.planning.options import Options
from nbv_planner.planning.predictor import Prediction, Predictor
from nbv_planner.planning.scorers.base import Scorer, Situation
from nbv_planner.planning.uncertainty import Uncertainty, best_open, exclusion_changes
from nbv_planner.planning.warm_up import warm_up
from nbv_planner.views import ViewSpace


class Gate:
    def __init__(self, predictor: Predictor, views: ViewSpace, options: Options) -> None:
        self._options, self._calibration = options, predictor.calibration
        self._name = options.gate or ("accuracy" if predictor.method == DEFAULT_METHOD else "none")
        self._fallback: Scorer | None = None  # stays None for least-change, which needs no scorer
        if self._name == "none":
            return
        if not predictor.scorer.is_bayesian:
            raise InputError("this method has no uncertainty for a gate to judge")
        if self._limit(len(views)) is None:
            raise InputError(
                f"this method's weights hold no σ_{self._name} limit: run `nbv calibrate` on "
                "them, give a limit, or turn the gate off"
            )
        if options.fallback != "least-change":
            self._fallback = build_scorer(options.fallback, views, replace(options, weights=None))
            warm_up(self._fallback)

    def choose(self, prediction: Prediction, situation: Situation) -> Decision:
        if not prediction.is_bayesian:
            view = best_open(prediction.moves[0], situation.open)
            return Decision(view, prediction.moves[0], view, chosen_by=prediction.method)
        of_moves = Uncertainty.of(prediction.moves, situation.open)
        of_scores = Uncertainty.of(prediction.scores, situation.open)
        uncertainty = replace(of_scores, sigma_accuracy=of_moves.sigma_accuracy)
        scores = apply_formula(self._options.formula, of_moves, self._calibration.sigma_view_max)
        proposed, limit = best_open(scores, situation.open), self._limit(int(situation.open.sum()))
        accepted = limit is None or getattr(uncertainty, f"sigma_{self._name}") <= limit
        if not accepted:
            scores = self._fallback_scores(prediction, situation)
        return Decision(
            view=best_open(scores, situation.open),
            scores=np.where(situation.open, scores, 0.0),
            proposed=proposed,
            accepted=accepted,
            chosen_by=prediction.method if accepted else self._options.fallback,
            limit=limit,
            **vars(uncertainty),
        )

    def _limit(self, open_count: int) -> float | None:
        if self._name == "none":
            return None
        if self._options.limit is not None:
            return self._options.limit
        if self._name == "whole":
            return self._calibration.whole_limit
        return self._calibration.accuracy_limit_for(open_count)

    def _fallback_scores(self, refused: Prediction, situation: Situation) -> FloatArray:
        own = _relative(refused.moves.mean(axis=0), situation.open)
        if self._fallback is None:
            changes = exclusion_changes(refused.moves, situation.open, f"sigma_{self._name}")
            # Most exclusions change nothing; among those, the network's order stands.
            return 1 - changes + 1e-6 * own
        if not isinstance(self._fallback, Forecaster):
            moves = score_moves(self._fallback.score(situation)[None], situation)[0]
            return own + _relative(moves, situation.open)
        asked = refused.forecast.asked if refused.forecast else ()
        forecast = self._fallback.forecast(situation, asked)
        moves = forecast_moves(forecast, situation, self._options.least_gain).mean(axis=0)
        # Two networks that see lines of sight err in different places, so their mean errs less.
        return own + _relative(moves, situation.open) if refused.forecast else moves


def _relative(scores: FloatArray, open_views: BoolArray) -> FloatArray:
    return scores / max(float(np.abs(scores[open_views]).max()), 1e-12)
