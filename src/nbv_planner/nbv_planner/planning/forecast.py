"""What is left to see, and a short way to see it."""

from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray

LOOK_AHEAD_VIEWS = 8
LOOK_AHEAD_WEIGHT = 0.7  # set on the validation split
LONGEST_PLAN = 6
GOOD_ENOUGH = 0.7  # of the way from the worst open score to the best
SWAP_LOSS = 0.1  # of a planned view's gain, given up for a view that is nearer


@dataclass(frozen=True)
class Forecast:
    """All in shares of the surface that can be seen from around the object."""

    passes: FloatArray  # (passes, N) gains; zero for closed views
    by_cell: FloatArray  # (N, cells) the mean gain, split among the cells
    unseen: FloatArray  # (cells,) what is left in each

    @property
    def gains(self) -> FloatArray:
        return self.passes.mean(axis=0)

    @property
    def completeness(self) -> float:
        return float(np.clip(1 - self.unseen.sum(), 0, 1))

    def gains_after(self, taken: list[int]) -> FloatArray:
        """(N,) gains once these views are taken, if views of one cell see the same part of it."""
        seen = self.by_cell[taken].max(axis=0, initial=0)
        return np.maximum(self.by_cell - seen, 0).sum(axis=1)

    def gains_two_ahead(self) -> FloatArray:
        """(N,) gains; the best few also count some of what the view after them could then add."""
        scores = self.gains
        for view in np.argsort(-scores)[: min(LOOK_AHEAD_VIEWS, np.count_nonzero(scores))]:
            scores[view] += LOOK_AHEAD_WEIGHT * self.gains_after([view]).max()
        return scores

    def plan(self, least_gain: float) -> list[int]:
        """A greedy set of views, each adding at least `least_gain` to those before it."""
        planned: list[int] = []
        while len(planned) < LONGEST_PLAN:
            gains = self.gains_after(planned)
            if gains.max() <= least_gain:
                break
            planned.append(int(gains.argmax()))
        return planned

    def first_on_tour(self, travel_s: FloatArray, least_gain: float) -> int | None:
        """The nearest view of the planned set, or a nearer one that does its job."""
        planned = self.plan(least_gain)
        if not planned:
            return None
        first = min(planned, key=lambda view: travel_s[view])
        gains = self.gains_after([view for view in planned if view != first])
        return _nearest(gains, gains >= (1 - SWAP_LOSS) * gains.max(), travel_s)


def nearest_good_view(scores: FloatArray, open_views: BoolArray, travel_s: FloatArray) -> int:
    """For a method with no forecast: the nearest open view that scores close to the best."""
    best, worst = scores[open_views].max(), scores[open_views].min()
    good = open_views & (scores >= min(best, worst + GOOD_ENOUGH * (best - worst)))
    return _nearest(scores, good, travel_s)


def _nearest(scores: FloatArray, allowed: BoolArray, travel_s: FloatArray) -> int:
    candidates = np.flatnonzero(allowed)
    return int(candidates[np.lexsort((-scores[candidates], travel_s[candidates]))[0]])
