"""Once an object has been turned, only surface that no placement has shown is planned for."""

import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.fusion.model import fuse_shape
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.perception.tracker import track
from nbv_sim.camera import DepthCamera
from nbv_sim.objects.paint import painted
from nbv_sim.objects.shapes import box
from nbv_sim.table_top import TableTop
from nbv_tools.job.turned_planner import TurnedPlanner

BRICK = painted(box((0, 0, 0), (0.14, 0.1, 0.08), (128, 128, 128)))
TABLE = TableTop(BRICK, DepthCamera(200, 160, 260.0))
VIEWS = nbv.ViewSpace.sphere(nbv.Region((0, 0, 0.04), 0.3))


def circled(up):
    return TABLE.circled(np.random.default_rng(0), 8, np.array(up, float), 0)


@pytest.fixture(scope="module")
def upright():
    """The brick's underside, which faces -z, is missing."""
    return fuse_shape(track(circled((0, 0, 1)).frames, refine_poses=False))


def planner_after(frames, earlier):
    """Left to itself, the random method takes any view and is never done."""
    planner = TurnedPlanner(nbv.Planner(VIEWS, "random", correct_region=False), earlier, 0.005)
    for frame in frames:
        planner.add(frame)
    return planner


def test_views_face_the_old_underside_and_the_scan_ends_once_it_is_seen(upright):
    on_its_side = circled((0, 1, 0))
    T_brick_world = on_its_side.cameras[0] @ invert_pose(on_its_side.frames[0].T_world_camera)
    order = np.argsort(on_its_side.cameras[:, 2, 3])
    planner = planner_after([on_its_side.frames[index] for index in order[-3:]], upright)
    open_views = np.ones(len(VIEWS), bool)
    for _ in range(4):
        decision = planner.decide(open_views)
        assert transform_points(T_brick_world, decision.pose[:3, 3])[2] < -0.1 and not decision.done
        open_views[decision.view] = False
    planner.add(on_its_side.frames[order[0]])
    assert planner.decide().done


def test_frames_that_fit_the_earlier_model_nowhere_never_end_the_scan(upright):
    other = TableTop(painted(box((0, 0, 0), (0.1, 0.1, 0.13), (9, 9, 9)), 1), TABLE.camera)
    frames = other.circled(np.random.default_rng(0), 4, error_m=0).frames
    decision = planner_after(frames, upright).decide()
    assert decision.view is not None and not decision.done
