import math

import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.scan import Stop, run_scan
from nbv_robot.rigs import LOOK_S
from nbv_sim.noise import PoseDrift
from nbv_sim.objects import build_object
from nbv_sim.robot_rig import build_rig
from nbv_sim.stereo import STEREO
from nbv_sim.truth import Truth


def scan(rig, views, view_count):
    steps, azimuths = [], []

    def note(step):
        steps.append(step)
        azimuths.append(math.atan2(rig.robot.pose.y, rig.robot.pose.x))

    planner = nbv.Planner(views, method="farthest")
    outcome = run_scan(rig, planner, view_count=view_count, on_view=note)
    for step in steps:
        wanted = views.poses[step.decision.view]
        np.testing.assert_allclose(step.frame.T_world_camera[:3, 2:], wanted[:3, 2:], atol=1e-4)
    return outcome, steps, np.degrees(-np.array(azimuths) + 0.05) % 360 - np.degrees(0.05)


def test_the_fixed_circuit_takes_one_view_at_each_of_ten_clockwise_stops_and_returns():
    rig, views, mesh = build_rig(build_object("vase"), circuit="fixed")
    outcome, steps, clockwise_deg = scan(rig, views, 12)
    assert outcome.stop is Stop.NO_VIEW
    np.testing.assert_allclose(clockwise_deg, 36 * np.arange(10), atol=1)
    assert math.dist(rig.robot.pose[:2], (0.65, 0)) < 0.01
    np.testing.assert_array_equal(rig.robot.q, rig.robot.arm.kinematics.stow)
    assert rig.summary()["driven_m"] == pytest.approx(0.65 + math.tau * 0.65, abs=0.05)
    assert rig.elapsed_s > rig.summary()["driven_m"] / 0.25 + 10 * 0.5
    truth = Truth(mesh)
    assert np.any([truth.covered_by(step.frame) for step in steps], axis=0).mean() > 0.45


def test_the_adaptive_circuit_offers_what_lies_ahead_at_about_the_time_it_takes():
    rig, views, _ = build_rig(build_object("mug"))
    rig.reachable(views)
    rig.move(views, 90)
    offered = []
    for view in (90 + 28, 120 + 20, 120 + 9):
        reach, before, moves = rig.reachable(views), rig.elapsed_s, len(rig.robot.arm_paths)
        offered.append(reach.open)
        rig.move(views, view)
        looks = len(rig.robot.arm_paths) - moves - 2  # all but stowing and aiming
        assert -0.8 < rig.elapsed_s - before - reach.travel_s[view] < LOOK_S * (max(looks, 0) + 1)
    behind = 90 + 22
    assert offered[0][behind] and not rig.reachable(views).open[behind]
    with pytest.raises(nbv.MoveError):
        rig.move(views, behind)


def test_a_fixed_arm_scans_from_one_place():
    rig, views, _ = build_rig(build_object("chair"), "arm")
    _, steps, _ = scan(rig, views, 3)
    assert len(steps) == 3 and rig.summary()["driven_m"] == 0
    assert 40 <= steps[0].open.sum() < 120


def test_the_arm_gets_out_when_the_region_grows_round_it():
    rig, views, _ = build_rig(build_object("mug"), "arm")
    rig.move(views, 30 + 10)
    grown = nbv.ViewSpace(nbv.Region(views.region.center, 0.78), views.poses)
    rig.reachable(grown)
    robot = rig.robot
    assert not robot.arm.is_safe_path(rig.route.keep_out, robot.pose.matrix(), robot.q[None])
    rig.finish()
    np.testing.assert_array_equal(rig.robot.q, rig.robot.arm.kinematics.stow)


def test_frames_show_the_pedestal_and_carry_noise_and_drift_on_request():
    frames = []
    for faults in ({}, {"noise": STEREO, "drift": PoseDrift()}):
        rig, views, _ = build_rig(build_object("mug"), "arm", **faults)
        rig.move(views, 60 + 7)
        frames.append(rig.capture())
    exact, rough = frames
    x, y, z = exact.world_points().T
    assert np.sum((abs(np.hypot(x, y + 0.65) - 0.05) < 0.001) & (z < 0.42)) > 500
    off = math.dist(exact.T_world_camera[:3, 3], rough.T_world_camera[:3, 3])
    assert off == pytest.approx(0.005, abs=1e-4)
    assert np.isnan(rough.depth).mean() > np.isnan(exact.depth).mean() + 0.01


def test_unknown_names_are_refused():
    for wrong in ({"kind": "drone"}, {"circuit": "spiral"}):
        with pytest.raises(nbv.InputError, match="unknown"):
            build_rig(build_object("mug"), **wrong)
