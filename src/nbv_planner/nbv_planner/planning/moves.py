"""The worth of moving to each view: its gain, what it leaves for later views, and the travel.

Each Monte Carlo pass is valued by itself, so the gate judges the move that the robot will make.
"""

import numpy as np
from scipy.spatial.distance import cdist

from nbv_planner.common.arrays import FloatArray
from nbv_planner.planning.forecast import Forecast
from nbv_planner.planning.scorers.base import Situation

LOOK_AHEAD_WEIGHT = 0.4  # on validation, 0.7 covered no more and was less sure
LONGEST_PLAN = 6
SAME_STOP_S = 3.0  # views this close in travel time may be taken in any order
PATIENCE_S = 30.0  # a move this much longer must gain e times as much
GOOD_ENOUGH = 0.7  # of the way from the worst open score to the best


def score_moves(scores: FloatArray, situation: Situation) -> FloatArray:
    """(passes, N) for a method that gives scores alone: the nearest good view is worth most."""
    if situation.travel_s is None:
        return scores
    of_open = scores[:, situation.open]
    worst, spread = of_open.min(axis=1, keepdims=True), np.ptp(of_open, axis=1, keepdims=True)
    relative = 1 + (scores - worst - spread) / np.maximum(spread, 1e-12)
    nearness = np.exp((situation.travel_s.min() - situation.travel_s) / PATIENCE_S)
    values = np.where(relative >= GOOD_ENOUGH, 1 + nearness + 1e-6 * relative, relative)
    return np.where(situation.open, values, 0.0)


def forecast_moves(forecast: Forecast, situation: Situation, least_gain: float) -> FloatArray:
    """(passes, N) for a method that says where each gain lies."""
    if situation.travel_s is not None:
        values = _on_tour(forecast, situation.travel_s[forecast.views], least_gain)
    elif situation.opening_later.any():
        values = forecast.passes  # what the next view could add depends on which views open
    else:
        values = _with_next_view(forecast)
    return forecast.for_all_views(values)


def _with_next_view(forecast: Forecast) -> FloatArray:
    """Each gain, plus some of the best gain that would be left after it."""
    gains = forecast.by_cell.sum(axis=1)
    # Σ max(b − a, 0) over the cells is (Σ|b − a| + Σb − Σa) / 2.
    left = (cdist(forecast.by_cell, forecast.by_cell, "cityblock") + gains - gains[:, None]) / 2
    share_left = (left / (gains + 1e-12)).astype(np.float32)
    next_gain = (forecast.passes[:, None] * share_left).max(axis=2)
    return forecast.passes + LOOK_AHEAD_WEIGHT * next_gain


def _on_tour(forecast: Forecast, travel_s: FloatArray, least_gain: float) -> FloatArray:
    """Plan a set of views. A move is worth what the set's farther views would not see anyway."""
    planned = plan(forecast, least_gain)
    next_stop_s = min(travel_s[planned], default=0.0) + SAME_STOP_S
    farther = [view for view in planned if travel_s[view] > next_stop_s]
    share_left = forecast.gains_after(farther) / (forecast.gains + 1e-12)
    return forecast.passes * share_left * np.exp((travel_s.min() - travel_s) / PATIENCE_S)


def plan(forecast: Forecast, least_gain: float) -> list[int]:
    """A greedy set of the forecast's views, each adding over `least_gain` to those before it."""
    planned: list[int] = []
    while len(planned) < LONGEST_PLAN:
        gains = forecast.gains_after(planned)
        if gains.max() <= least_gain:
            break
        planned.append(int(gains.argmax()))
    return planned
