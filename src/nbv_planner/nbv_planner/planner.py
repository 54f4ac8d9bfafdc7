"""The planner: frames in, decisions out."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.geometry import as_numbers
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.forecast import Forecast, nearest_good_view
from nbv_planner.planning.formulas import apply_formula
from nbv_planner.planning.gate import Gate
from nbv_planner.planning.history import History
from nbv_planner.planning.methods import DEFAULT_METHOD, scorer_class
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.scorers.blind import Farthest
from nbv_planner.planning.scorers.volumetric import AreaFactor, RearSide
from nbv_planner.planning.uncertainty import Uncertainty, best_open
from nbv_planner.planning.warm_up import warm_up_belief, warm_up_cells, warm_up_rays
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace

if TYPE_CHECKING:
    from nbv_planner.planning.scorers.visibility import VisibilityNet

FORECASTER = "visibility-net"
CLOSED_VIEWS_CHECKED = 48
USUAL_VIEWS = 10  # the length of the scans that the forecaster learned from
MOST_DOUBT = 4


class Planner:
    """Tracks the frames, and chooses each next view. `options` are the fields of `Options`.

    When the region is corrected, `make_views` gives its views; by default the poses stay.
    """

    def __init__(
        self,
        views: ViewSpace,
        method: str = DEFAULT_METHOD,
        seed: int = 0,
        *,
        correct_region: bool = False,
        refine_poses: bool = True,
        make_views: Callable[[Region], ViewSpace] | None = None,
        **options: Any,
    ) -> None:
        known = [field.name for field in fields(Options)]
        if unknown := sorted(options.keys() - known):
            raise InputError(f"unknown option {unknown[0]!r}; choose from {', '.join(known)}")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"the seed must be a whole number from zero up, not {seed!r}")
        self.method, self.seed, self.options = method, seed, Options(**options)
        self._new_history = partial(History, views, correct_region, refine_poses, make_views)
        self._score_over(views)
        self.reset()

    def _score_over(self, views: ViewSpace) -> None:
        self.views, method = views, self.method
        self._scorer = scorer_class(method)(views, self.options)
        if self.options.weights and not self._scorer.takes_weights:
            raise InputError(f"the method {method} takes no weights")
        self.calibration = self._scorer.calibration
        self._gate = Gate(self._scorer, self.options)
        self._forecaster: VisibilityNet | None = None
        if method == FORECASTER:
            self._forecaster = self._scorer  # type: ignore[assignment]
        elif self._gate.limit is not None and self._gate.fallback == FORECASTER:
            shipped = replace(self.options, weights=None)
            self._forecaster = scorer_class(FORECASTER)(views, shipped)  # type: ignore[assignment]
        warm_up_belief()
        if self._scorer.takes_weights or self._forecaster:
            warm_up_cells()
        if isinstance(self._scorer, RearSide | AreaFactor) or self._gate.fallback == "rear-side":
            warm_up_rays()

    def reset(self) -> None:
        """Forget every frame."""
        self._history = self._new_history()
        self._follow_views()
        self._missing: tuple[FloatArray, FloatArray] = np.zeros((0, 3)), np.zeros(0)

    @property
    def belief(self) -> Belief:
        return self._history.belief

    @property
    def used(self) -> BoolArray:
        """(N,) the views that a frame was taken from."""
        return self._history.used

    @property
    def poses(self) -> list[FloatArray]:
        """The refined T_world_camera of each frame."""
        return self._history.poses

    def add(self, frame: Frame) -> None:
        """Take in a frame from anywhere."""
        self._history.add(frame)
        self._follow_views()

    def _follow_views(self) -> None:
        if self._history.views is not self.views:
            self._score_over(self._history.views)

    def missing_surface(self) -> tuple[FloatArray, FloatArray]:
        """World points where the last decision expected unseen surface, and the share at each."""
        return self._missing

    def decide(
        self, reachable: ArrayLike | None = None, travel_s: ArrayLike | None = None
    ) -> Decision:
        """The next view among the (N,) `reachable`.

        `travel_s` is the time to each view. Giving it says that `reachable` holds every view still
        to be had, so the planner picks a set of them and starts with the nearest.
        """
        open_views, travel = self._checked(reachable, travel_s)
        if not open_views.any():
            return Decision(None, np.zeros(len(self.views)), None, done=True)
        rng = np.random.default_rng([self.seed, self.belief.frame_count])
        situation = self._history.situation(open_views, rng)
        prediction, forecast = self._predict(situation)
        decision = self._judge(prediction, situation, forecast)
        if travel is not None:
            tour = forecast.first_on_tour(travel, self._least_gain) if forecast else None
            near = nearest_good_view(decision.scores, open_views, travel) if tour is None else tour
            decision = replace(decision, view=near)
        if forecast is None:
            return decision
        self._missing = self.views.region.to_world(situation.cells.positions), forecast.unseen
        done = self._is_done(forecast, situation, more_to_come=travel is None)
        return replace(decision, done=done, completeness=forecast.completeness)

    def _predict(self, situation: Situation) -> tuple[FloatArray, Forecast | None]:
        """The method draws its random numbers first, so that no gate setting can change them."""
        if len(self.belief.surface_voxels) == 0:
            if self._scorer.needs_surface:
                return Farthest(self.views, self.options).score(situation), None
            return self._checked_scores(situation), None
        if self._forecaster is None:
            return self._checked_scores(situation), None
        own = None if self._forecaster is self._scorer else self._checked_scores(situation)
        forecast = self._forecaster.forecast(situation)
        return forecast.passes if own is None else own, forecast

    def _checked_scores(self, situation: Situation) -> FloatArray:
        prediction = as_numbers(self._scorer.score(situation), f"the scores of {self.method}")
        if prediction.ndim > 2 or prediction.shape[-1] != len(self.views):
            raise InputError(
                f"{self.method} must score all {len(self.views)} views, not give {prediction.shape}"
            )
        if not np.isfinite(prediction[..., situation.open]).all():
            raise InputError(f"{self.method} gave NaN or infinity as the score of an open view")
        return np.where(situation.open, prediction, 0.0)

    def _judge(
        self, prediction: FloatArray, situation: Situation, forecast: Forecast | None
    ) -> Decision:
        """The method's choice, or the fallback's if the gate refuses it."""
        if prediction.ndim == 1:
            view = best_open(prediction, situation.open)
            return Decision(view, np.where(situation.open, prediction, 0.0), view)
        uncertainty = Uncertainty.of(prediction, situation.open)
        scores = apply_formula(self.options.formula, uncertainty, self.calibration.sigma_view_max)
        proposed, accepted = best_open(scores, situation.open), self._gate.accepts(uncertainty)
        if not accepted:
            scores = self._gate.fallback_scores(prediction, situation, forecast)
        view, scores = best_open(scores, situation.open), np.where(situation.open, scores, 0.0)
        return Decision(
            view, scores, proposed, accepted, limit=self._gate.limit, **vars(uncertainty)
        )

    @property
    def _least_gain(self) -> float:
        """Small gains that are still predicted late in a long scan are mostly not there."""
        lateness = (self.used.sum() / USUAL_VIEWS) ** 3
        return self.options.least_gain * float(np.clip(lateness, 1, MOST_DOUBT))

    def _is_done(self, forecast: Forecast, situation: Situation, more_to_come: bool) -> bool:
        """Views that are closed now may open later, as on a circuit, so they count too."""
        if forecast.gains.max() >= self._least_gain:
            return False
        closed = np.flatnonzero(~situation.open & ~situation.used)
        if not (more_to_come and len(closed) and self._forecaster):
            return True
        later = np.zeros(len(self.views), bool)
        later[situation.rng.permutation(closed)[:CLOSED_VIEWS_CHECKED]] = True
        gains = self._forecaster.forecast(situation.opening(later)).gains
        return bool(gains.max() < self._least_gain)

    def _checked(
        self, reachable: ArrayLike | None, travel_s: ArrayLike | None
    ) -> tuple[BoolArray, FloatArray | None]:
        shape = (len(self.views),)
        mask = np.ones(shape, bool) if reachable is None else np.asarray(reachable)
        if mask.shape != shape or not np.isin(mask, (0, 1)).all():
            raise InputError(
                f"reachable must be {shape[0]} booleans, one a view, not {mask.dtype} {mask.shape}"
            )
        open_views = mask.astype(bool) & ~self.used
        travel = None if travel_s is None else as_numbers(travel_s, "travel_s")
        if travel is not None and (travel.shape != shape or np.isnan(travel[open_views]).any()):
            raise InputError(f"travel_s must be {shape[0]} numbers, one a view")
        return open_views, travel
