import numpy as np
import pytest
from analytic_boxes import STOOL, K, render
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import nbv_planner as nbv
from nbv_planner.geometry import invert_pose, look_at

REGION = nbv.Region(center=(0.1, -0.2, 0.6), diagonal=0.45)
UNIT = nbv.Region((0, 0, 0), 1)


def test_sphere_is_the_pole_and_four_rings():
    views = nbv.ViewSpace.sphere(REGION)
    elevations = np.degrees(np.arcsin(views.directions[:, 2]))
    assert elevations == pytest.approx([90] + [60] * 8 + [30] * 8 + [0] * 8 + [-30] * 8)
    x, y, _ = views.directions[9:17].T
    assert np.degrees(np.arctan2(y, x)) % 360 == pytest.approx(range(0, 360, 45))


def test_ring_is_evenly_spaced_in_height():
    heights = nbv.ViewSpace.ring(REGION).directions[:, 2].reshape(8, 30)
    assert heights == pytest.approx(np.linspace(-0.5, 3**0.5 / 2, 8)[:, None] + np.zeros(30))


@pytest.mark.parametrize("space", ["sphere", "ring"])
def test_every_camera_faces_the_centre_from_one_diagonal(space):
    views = nbv.ViewSpace.standard(space, REGION)
    for pose in views.poses:
        assert invert_pose(pose) @ (*REGION.center, 1) == pytest.approx([0, 0, 0.45, 1])
    assert views.closest_space() == space


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 239), st.floats(-3.1, 3.1))
def test_a_pose_matches_its_own_view_whatever_the_roll(view, roll):
    views = nbv.ViewSpace.ring(REGION)
    pose = views.poses[view].copy()
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("zx", [roll, 0.02]).as_matrix()
    pose[:3, 3] += 0.004
    assert np.flatnonzero(views.matching(pose)).tolist() == [view]


def test_a_pose_from_elsewhere_matches_nothing():
    views = nbv.ViewSpace.sphere(REGION)
    assert not views.matching(look_at(views.positions[9], (1, 1, 1))).any()
    assert not views.matching(look_at((2, 0, 0.6), REGION.center)).any()


def test_a_cloud_becomes_the_image_it_came_from():
    frame = render(STOOL, nbv.ViewSpace.sphere(UNIT).poses[10])
    points = np.random.default_rng(0).permutation(frame.camera_points())
    again = nbv.CloudFrame(points, frame.T_world_camera).as_depth()
    assert again.measured.sum() == len(points)
    assert KDTree(points).query(again.camera_points())[0].max() < 1e-4
    assert not np.isposinf(again.depth).any()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nbv.Region((0, 0), 1), "three finite"),
        (lambda: nbv.Region((0, 0, 0), 0), "above zero"),
        (lambda: nbv.ViewSpace(UNIT, np.eye(4)), r"\(N, 4, 4\)"),
        (lambda: nbv.ViewSpace(UNIT, [np.diag([1, 1, -1, 1])]), "mirror"),
        (lambda: nbv.ViewSpace(UNIT, [np.diag([2, 2, 2, 1])]), "not rigid"),
        (lambda: nbv.DepthFrame(np.ones((4, 4), np.uint16), K, np.eye(4)), "millimetres"),
        (lambda: nbv.DepthFrame(np.ones((4, 4)), np.zeros((3, 3)), np.eye(4)), "focal"),
        (lambda: nbv.DepthFrame(np.ones((4, 4)), K.T, np.eye(4)), "transposed"),
        (lambda: nbv.DepthFrame(np.ones((4, 4)), K, look_at((1, 0, 0), (0, 0, 0)).T), "transposed"),
        (lambda: nbv.CloudFrame(np.ones((3, 5)), np.eye(4)), r"\(M, 3\)"),
        (lambda: nbv.CloudFrame(-np.ones((5, 3)), np.eye(4)).as_depth(), "optical frame"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(nbv.NbvError, match=cause):
        make()
