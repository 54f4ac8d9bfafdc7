"""A method of your own. Benchmark it without editing nbv:

PYTHONPATH=examples nbv bench --method own_scorer:Opposite --method farthest
"""

import numpy as np

import nbv_planner as nbv


class Opposite(nbv.Scorer):
    """Look at the side where the fewest points have been measured."""

    def score(self, situation: nbv.Situation) -> np.ndarray:
        return -situation.views.directions @ situation.belief.unit_points().mean(axis=0)
