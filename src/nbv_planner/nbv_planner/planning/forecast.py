"""What each view is expected to add, and where on the object."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.planning.scorers.base import Scorer, Situation

STAND_IN_WEIGHT = 0.95  # under one, so that a view that was not asked about is never the best


@dataclass(frozen=True)
class Forecast:
    """For the M views that were asked about. Gains are shares of the object's outer surface."""

    situation: Situation
    asked: tuple[IntArray, ...]  # the views, in the batches in which they were asked about
    passes: FloatArray  # (passes, M) gains
    by_cell: FloatArray  # (M, cells) the mean gain, split among the cells
    unseen: FloatArray  # (cells,) the surface still unseen in each
    underneath: FloatArray  # (cells,) the part of that which only turning the object would show
    unreadable: FloatArray  # (cells,) the part that gives the camera no reading

    @cached_property
    def views(self) -> IntArray:
        return np.concatenate(self.asked)

    @cached_property
    def gains(self) -> FloatArray:
        return self.passes.mean(axis=0)

    def gains_after(self, taken: list[int]) -> FloatArray:
        """(M,) gains once these of the M are taken, if views of a cell see the same part of it."""
        seen = self.by_cell[taken].max(axis=0, initial=0)
        return np.maximum(self.by_cell - seen, 0).sum(axis=1)

    def for_all_views(self, values: FloatArray) -> FloatArray:
        """(..., M) as (..., N). An open view that was not asked about follows the most like it."""
        result = np.zeros((*values.shape[:-1], len(self.situation.views)), values.dtype)
        others, nearest = self._stand_ins
        result[..., others] = STAND_IN_WEIGHT * values[..., nearest]
        result[..., self.views] = values
        return result

    @cached_property
    def _stand_ins(self) -> tuple[IntArray, IntArray]:
        others = np.setdiff1d(np.flatnonzero(self.situation.open), self.views)
        return others, self.situation.views.differences(others, self.views).argmin(axis=1)


class Forecaster(Scorer):
    """A method that also says where each view's gain lies, which lets the planner look ahead."""

    @abstractmethod
    def forecast(self, situation: Situation, asked: tuple[IntArray, ...] = ()) -> Forecast:
        """Of the open views or, of very many, a shortlist. `asked` repeats an earlier shortlist."""

    def score(self, situation: Situation) -> FloatArray:
        forecast = self.forecast(situation)
        passes = forecast.for_all_views(forecast.passes)
        return passes if self.is_bayesian else passes[0]
