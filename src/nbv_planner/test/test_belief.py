from dataclasses import replace

import numpy as np
import pytest
from analytic_boxes import CUBE, STOOL, render

import nbv_planner as nbv
from nbv_planner.planning.belief import GRID, HIDDEN, VOXEL, Belief, voxel_centers
from nbv_planner.planning.history import History

VIEWS = nbv.ViewSpace.sphere(nbv.Region((0, 0, 0), 1))
HALF = CUBE[0, 1, 0]
CENTERS = voxel_centers(np.moveaxis(np.indices((GRID,) * 3), 0, -1))
DEPTH_IN_CUBE = HALF - np.abs(CENTERS).max(axis=-1)


def belief_of(frames):
    history = History(VIEWS)
    for frame in frames:
        history.add(frame)
    return history.belief


def as_cloud(frame):
    return nbv.CloudFrame(frame.camera_points(), frame.T_world_camera)


def test_the_cube_is_never_free_and_its_surroundings_are():
    belief = belief_of(render(CUBE, VIEWS.poses[view]) for view in (0, 10, 14, 28, 32))
    assert not belief.free[DEPTH_IN_CUBE > 0].any()
    assert (belief.labels[DEPTH_IN_CUBE > 2 * VOXEL] == HIDDEN).all()
    assert belief.free[(DEPTH_IN_CUBE < -3 * VOXEL) & (DEPTH_IN_CUBE > -0.1)].mean() > 0.99
    assert np.abs(np.abs(belief.points()).max(axis=1) - HALF).max() < VOXEL / 2


@pytest.mark.parametrize(("value", "frees"), [(0, 0), (np.nan, 0), (-np.inf, 0), (np.inf, 1)])
def test_only_positive_infinity_frees_a_ray(value, frees):
    frame = render(CUBE, VIEWS.poses[17])
    belief = belief_of([replace(frame, depth=np.full_like(frame.depth, value))])
    assert belief.free[GRID // 2, GRID // 2, GRID // 2] == belief.free.any() == frees


def test_a_cloud_frees_only_the_space_before_its_points():
    belief = belief_of([as_cloud(render(CUBE, VIEWS.poses[17]))])  # from +x
    x, y, z = CENTERS[belief.free].T
    assert len(x) > 10_000
    assert x.min() > HALF
    assert (np.maximum(abs(y), abs(z)) / (1 - x)).max() < HALF / (1 - HALF) + 0.01


def test_clouds_hide_the_same_space_as_images():
    frames = [render(STOOL, VIEWS.poses[view]) for view in (10, 29)]
    images, clouds = belief_of(frames).labels, belief_of(map(as_cloud, frames)).labels
    assert ((images == HIDDEN) != (clouds == HIDDEN)).sum() < 0.1 * (images == HIDDEN).sum()


def test_a_side_that_gave_no_readings_is_still_looked_for():
    first = render(CUBE, VIEWS.poses[17])
    depth = np.where(np.isinf(first.depth), np.nan, first.depth)
    depth[:, 160:] = np.nan
    belief = belief_of([replace(first, depth=depth), render(CUBE, VIEWS.poses[0])])
    assert (belief.labels[DEPTH_IN_CUBE > 2 * VOXEL] == HIDDEN).all()


@pytest.mark.parametrize("seed", range(3))
def test_frame_order_does_not_change_the_belief(seed):
    rng = np.random.default_rng(seed)
    frames = [render(STOOL, VIEWS.poses[view]) for view in rng.choice(33, 4, replace=False)]
    frames[0] = as_cloud(frames[0])
    one, other = belief_of(frames), belief_of(frames[::-1])
    assert np.array_equal(one.labels, other.labels)
    assert np.array_equal(one.free, other.free)
    assert np.array_equal(one.points(), other.points())


def test_only_frames_that_read_nothing_count_as_misses_until_the_space_is_free():
    frame = render(CUBE, VIEWS.poses[17])
    blind, belief = replace(frame, depth=np.full_like(frame.depth, np.nan)), Belief(VIEWS.region)
    for one in (blind, frame, blind):
        belief.add(one, one.measured)
    assert (belief.misses[DEPTH_IN_CUBE > 2 * VOXEL] == 2).all()
    assert not belief.misses[belief.free].any()
