"""Which of many candidates to ask a network about, so that a decision's time is bounded."""

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.views import ViewSpace

SPREAD_VIEWS = 40
NEARBY_VIEWS = 24
LEADERS = 4


def spread(views: ViewSpace, among: BoolArray, count: int) -> IntArray:
    """Up to `count` of these views, each as unlike those before it as can be."""
    candidates = np.flatnonzero(among)
    if len(candidates) <= count:
        return candidates
    traits = views.traits[candidates]
    unlikeness = np.square(traits - traits.mean(axis=0)).sum(axis=1) + 100
    chosen = []
    for _ in range(count):
        chosen.append(int(unlikeness.round(6).argmax()))  # rounded, so that ties stay ties
        unlikeness = np.minimum(unlikeness, np.square(traits - traits[chosen[-1]]).sum(axis=1))
        unlikeness[chosen[-1]] = -1
    return candidates[np.sort(chosen)]


def near_the_best(
    views: ViewSpace, among: BoolArray, asked: IntArray, values: FloatArray
) -> IntArray:
    """Views not yet asked about that surround the best of those asked. `values` is (N,)."""
    others = np.setdiff1d(np.flatnonzero(among), asked)
    leaders = asked[np.argsort(-values[asked], kind="stable")[:LEADERS]]
    # A better leader claims a wider neighbourhood.
    closeness = views.differences(others, leaders) * (1 + 0.15 * np.arange(len(leaders)))
    near = np.zeros(len(views), bool)
    count = max(NEARBY_VIEWS, len(others) * LEADERS // (2 * len(asked)))
    near[others[np.argsort(closeness.min(axis=1).round(6), kind="stable")[:count]]] = True
    return spread(views, near, NEARBY_VIEWS)
