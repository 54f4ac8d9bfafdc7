"""The planner: frames in, decisions out."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.geometry import as_numbers
from nbv_planner.perception.estimate import Estimate, Plane
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.gate import Gate
from nbv_planner.planning.history import History
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.planning.options import Options
from nbv_planner.planning.predictor import Predictor
from nbv_planner.planning.stopping import Surveyor
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace

CAMERA_CLEARANCE = 0.05  # of the diagonal: the least height of a camera above the support
LONGEST_TRAVEL_S = 3600.0  # stands for any longer time, infinity included


class Planner:
    """Tracks the frames, and chooses each next view. `options` are the fields of `Options`.

    When the region is corrected, `make_views` gives its views; by default, `views.following`.
    """

    def __init__(
        self,
        views: ViewSpace,
        method: str = DEFAULT_METHOD,
        seed: int = 0,
        *,
        correct_region: bool = True,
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
        self._plan_over(views)
        self.reset()

    def reset(self) -> None:
        """Forget every frame."""
        self._history = self._new_history()
        self._follow_views()
        self._missing: tuple[FloatArray, FloatArray] = np.zeros((0, 3)), np.zeros(0)

    def add(self, frame: Frame) -> None:
        """Take in a frame from anywhere."""
        self._history.add(frame)
        self._follow_views()

    def read(self, estimate: Estimate) -> None:
        """Take in frames that are tracked already, in place of all earlier ones."""
        self.reset()
        self._history.read(estimate)

    def decide(
        self, reachable: ArrayLike | None = None, travel_s: ArrayLike | None = None
    ) -> Decision:
        """The next view among the (N,) `reachable`: never a used one, or one below the support.

        `travel_s` is the time to each view. It is for a rig whose `reachable` holds every view
        still to be had, so the planner weighs the travel and expects no other view to open.
        """
        open_views = self._open_views(reachable)
        rng = np.random.default_rng([self.seed, self.belief.frame_count])
        situation = replace(
            self._history.situation(open_views, rng),
            travel_s=self._checked_travel(travel_s, open_views),
            possible=self._above_support() & ~self.used,
        )
        if open_views.any():
            prediction = self._predictor.predict(situation)
            decision = self._gate.choose(prediction, situation)
        else:
            prediction, decision = None, Decision(None, np.zeros(len(self.views)), None)
        left = self._surveyor.survey(situation, prediction)
        self._missing = left.points, left.shares
        return replace(
            decision,
            pose=None if decision.view is None else self.views.poses[decision.view].copy(),
            done=left.done,
            completeness=left.completeness,
            advice=left.advice,
        )

    def missing_surface(self) -> tuple[FloatArray, FloatArray]:
        """World points where the last decision expected unseen surface, and the share at each."""
        return self._missing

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

    @property
    def support(self) -> Plane | None:
        """What the object stands on, as given or as seen."""
        return self._history.support

    def _follow_views(self) -> None:
        if self._history.views is not self.views:
            self._plan_over(self._history.views)

    def _plan_over(self, views: ViewSpace) -> None:
        self.views = views
        self._predictor = Predictor(self.method, views, self.options)
        self.calibration = self._predictor.calibration
        self._gate = Gate(self._predictor, views, self.options)
        self._surveyor = Surveyor(self._predictor, views, self.options)

    def _above_support(self) -> BoolArray:
        if self.support is None:
            return np.ones(len(self.views), bool)
        heights = self.support.heights(self.views.positions)
        return heights > CAMERA_CLEARANCE * self.views.region.diagonal

    def _open_views(self, reachable: ArrayLike | None) -> BoolArray:
        count = len(self.views)
        mask = np.ones(count, bool) if reachable is None else np.asarray(reachable)
        if mask.shape != (count,) or not np.isin(mask, (0, 1)).all():
            raise InputError(
                f"reachable must be {count} booleans, one a view, not {mask.dtype} {mask.shape}"
            )
        return mask.astype(bool) & ~self.used & self._above_support()

    def _checked_travel(
        self, travel_s: ArrayLike | None, open_views: BoolArray
    ) -> FloatArray | None:
        if travel_s is None:
            return None
        travel = as_numbers(travel_s, "travel_s")
        if travel.shape != open_views.shape or np.isnan(travel[open_views]).any():
            raise InputError(f"travel_s must be {len(open_views)} numbers, one a view")
        return np.where(open_views, travel.clip(0, LONGEST_TRAVEL_S), LONGEST_TRAVEL_S)
