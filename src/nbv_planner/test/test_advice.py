"""What the planner says is left, against boxes whose faces' areas are known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from analytic_boxes import CUBE, STOOL, K, render
from scipy.spatial.transform import Rotation

import nbv_planner as nbv
from nbv_planner.perception.estimate import Plane
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.methods import build_scorer

SENSOR = nbv.Sensor(K, (320, 240))
BOOK = np.array([[(-8, -5.5, -1), (8, 5.5, 1)]]) / np.linalg.norm([16, 11, 2])
BOOK_UNDERSIDE = 176 / (2 * (176 + 32 + 22))


def scan_on_a_table(shape, spoil=lambda frame: frame, within_reach=lambda views: None):
    floor = float(shape[..., 2].min())
    scene = np.vstack([shape, [[(-3, -3, floor - 0.1), (3, 3, floor)]]])
    views = nbv.ViewSpace.around(nbv.Region((0, 0, 0), 1, floor), SENSOR)
    planner, poses = nbv.Planner(views, correct_region=False, refine_poses=False), []
    while not (decision := planner.decide(within_reach(views), np.zeros(len(views)))).done:
        poses.append(decision.pose)
        planner.add(spoil(render(scene, decision.pose)))
    return decision, poses


def told(decision, cause):
    found = re.search(rf"About (\d+)% of the surface {cause}", decision.advice)
    return int(found[1]) / 100 if found else 0


@pytest.mark.parametrize(("shape", "underside"), [(CUBE, 1 / 6), (BOOK, BOOK_UNDERSIDE)])
def test_the_underside_counts_as_missing_but_does_not_prolong_the_scan(shape, underside):
    decision, poses = scan_on_a_table(shape)
    assert len(poses) <= 5
    assert decision.completeness == pytest.approx(1 - underside, abs=0.05)
    assert told(decision, "is underneath") == pytest.approx(underside, abs=0.05)
    assert told(decision, "gave no reading") == 0


def test_a_face_that_no_view_in_reach_can_see_is_reported():
    decision, _ = scan_on_a_table(CUBE, within_reach=lambda views: views.directions[:, 0] > 0.3)
    assert decision.completeness == pytest.approx(4 / 6, abs=0.06)
    assert told(decision, "is out of reach") == pytest.approx(1 / 6, abs=0.06)


def test_a_patch_without_readings_is_tried_again_then_given_up_and_reported():
    half = CUBE.max()

    def blacken(frame):
        x, y, z = frame.world_points().T
        depth, dark = frame.depth.copy(), (abs(x - half) < 1e-4) & (np.hypot(y, z) < 0.8 * half)
        depth[frame.measured] = np.where(dark, np.nan, depth[frame.measured])
        return replace(frame, depth=depth)

    decision, poses = scan_on_a_table(CUBE, blacken)
    assert len(poses) <= len(scan_on_a_table(CUBE)[1]) + 2
    assert told(decision, "gave no reading") == pytest.approx(np.pi * 0.64 / 24, abs=0.04)


def test_advice_before_the_object_is_seen_names_the_likely_causes():
    planner = nbv.Planner(nbv.ViewSpace.sphere(nbv.Region((0, 0, 0), 1)), "rear-side")
    frame = render(CUBE, planner.views.poses[10])
    planner.add(replace(frame, depth=np.full_like(frame.depth, np.nan)))
    decision = planner.decide()
    assert "too near" in decision.advice
    assert decision.chosen_by == "farthest"


@pytest.mark.parametrize("method", ["bayesian-pc-nbv", "rear-side", "db-nbv"])
def test_tilting_the_world_with_its_support_changes_no_score(method):
    def scores(turn):
        T_world_scene, region = np.eye(4), nbv.Region((0, 0, 0), 1)
        T_world_scene[:3, :3] = turn.as_matrix()
        poses = nbv.ViewSpace.sphere(region).poses
        views, used = nbv.ViewSpace(region, T_world_scene @ poses), np.arange(33) == 10
        belief = Belief(region, Plane(T_world_scene[:3, 2], STOOL[..., 2].min()))
        frame = replace(render(STOOL, poses[10]), T_world_camera=views.poses[10])
        belief.add(frame, frame.measured)
        rng = np.random.default_rng(0)
        situation = nbv.Situation(belief, views, used, ~used, views.directions[used], rng)
        scorer = build_scorer(method, nbv.ViewSpace.sphere(region), nbv.Options())
        return np.atleast_2d(scorer.score(situation)).mean(axis=0)

    upright = scores(Rotation.identity())
    assert scores(Rotation.from_rotvec([1.1, 1.4, 0])) == pytest.approx(
        upright, abs=0.1 * float(upright.max())
    )
