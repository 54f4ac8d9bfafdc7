"""Refuse an uncertain prediction, and score the views another way."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.planning.forecast import Forecast
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Scorer, Situation
from nbv_planner.planning.scorers.volumetric import RearSide
from nbv_planner.planning.uncertainty import Uncertainty, exclusion_changes


class Gate:
    def __init__(self, scorer: Scorer, options: Options) -> None:
        self.name = options.gate or scorer.default_gate
        self.fallback, self._options = options.fallback, options
        self.limit: float | None = None
        if self.name != "none":
            if not scorer.is_bayesian:
                raise InputError("this method has no uncertainty for a gate to judge")
            calibrated = getattr(scorer.calibration, f"{self.name}_limit")
            self.limit = calibrated if options.limit is None else options.limit
            if self.limit is None:
                raise InputError(
                    f"this method's weights hold no σ_{self.name} limit: run `nbv calibrate` on "
                    "them, give a limit, or turn the gate off"
                )

    def accepts(self, uncertainty: Uncertainty) -> bool:
        return self.limit is None or getattr(uncertainty, f"sigma_{self.name}") <= self.limit

    def fallback_scores(
        self, passes: FloatArray, situation: Situation, forecast: Forecast | None
    ) -> FloatArray:
        """(N,) scores in place of the refused `passes`."""
        if self.fallback == "least-change":
            changes = exclusion_changes(passes, situation.open, f"sigma_{self.name}")
            # Most exclusions change nothing; among those, the network's order stands.
            return 1 - changes + 1e-6 * _relative(passes.mean(axis=0), situation.open)
        if forecast is None or self.fallback == "rear-side":
            rays = RearSide(situation.views, self._options).score(situation)
            return _relative(passes.mean(axis=0), situation.open) + _relative(rays, situation.open)
        # Looking ahead assumes that the same views will be open next time.
        all_open = (situation.open | situation.used).all()
        return forecast.gains_two_ahead() if all_open else forecast.gains


def _relative(scores: FloatArray, open_views: BoolArray) -> FloatArray:
    return scores / max(float(np.abs(scores[open_views]).max()), 1e-12)
