"""Compile every kernel before the robot is waiting for one."""

from functools import cache

import numpy as np

from nbv_planner.frames import CloudFrame, DepthFrame
from nbv_planner.history import History
from nbv_planner.options import Options
from nbv_planner.perception.warm_up import warm_up_cleaning
from nbv_planner.region import Region
from nbv_planner.scorers.volumetric import RearSide
from nbv_planner.unseen.cells import cell_sightlines
from nbv_planner.views import ViewSpace


@cache
def warm_up() -> None:
    """Plan once on a square patch. After the first run, the kernels come from numba's cache."""
    warm_up_cleaning()
    views = ViewSpace.sphere(Region((0, 0, 0), 1))
    depth = np.full((120, 160), np.inf, np.float32)
    depth[40:80, 60:100] = 0.9
    frame = DepthFrame(depth, np.array([[119, 0, 79.5], [0, 119, 59.5], [0, 0, 1]]), views.poses[9])
    history = History(views)
    history.add(frame)
    history.add(CloudFrame(frame.camera_points(), frame.T_world_camera))
    situation = history.situation(np.arange(len(views)) == 0, np.random.default_rng(0))
    cell_sightlines(situation.cells, history.belief, views, np.arange(1))
    RearSide(views, Options()).score(situation)
