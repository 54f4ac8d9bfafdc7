"""Baselines that never look at the depth."""

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.planning.scorers.base import Scorer, Situation


class Random(Scorer):
    """Any open view."""

    def score(self, situation: Situation) -> FloatArray:
        return situation.rng.random(len(situation.views))


class Farthest(Scorer):
    """The angle to the nearest camera so far; before any, nearness to a view from 30° up."""

    def score(self, situation: Situation) -> FloatArray:
        directions = situation.views.directions
        if len(situation.visited) == 0:
            return np.round(2 - np.abs(situation.belief.upright(directions)[:, 2] - 0.5), 6)
        nearest = (directions @ situation.visited.T).max(axis=1)
        return np.round(np.arccos(np.clip(nearest, -1, 1)), 6)  # so that ties stay ties
