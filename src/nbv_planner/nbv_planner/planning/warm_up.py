"""Compile every kernel before the robot is waiting for one."""

from functools import cache

import numpy as np

from nbv_planner.frames import DepthFrame
from nbv_planner.perception.warm_up import warm_up_tracker
from nbv_planner.planning.evidence.cells import cell_sightlines
from nbv_planner.planning.evidence.openness import openness
from nbv_planner.planning.history import History
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Scorer, Situation
from nbv_planner.planning.scorers.volumetric import RayCast, RearSide
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace


def warm_up(scorer: Scorer) -> None:
    warm_up_belief()
    if isinstance(scorer, RayCast):
        warm_up_rays()
    elif hasattr(scorer, "network"):
        warm_up_cells()


@cache
def warm_up_belief() -> Situation:
    """Add a square patch to a belief. After the first run, kernels come from numba's cache."""
    warm_up_tracker()
    views = ViewSpace.sphere(Region((0, 0, 0), 1))
    depth = np.full((120, 160), np.inf, np.float32)
    depth[40:80, 60:100] = 0.9
    K = np.array([[119, 0, 79.5], [0, 119, 59.5], [0, 0, 1]])
    history = History(views)
    history.add(DepthFrame(depth, K, views.poses[9]))
    return history.situation(np.arange(len(views)) < 2, np.random.default_rng(0))


@cache
def warm_up_cells() -> None:
    situation = warm_up_belief()
    cell_sightlines(situation.cells, situation.belief, situation.views, np.arange(2))
    openness(situation.belief.labels, situation.cells.probes.voxels[:1])


@cache
def warm_up_rays() -> None:
    situation = warm_up_belief()
    RearSide(situation.views, Options()).score(situation)
