import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import nbv_planner as nbv
from nbv_planner.geometry import transform_points
from nbv_planner.recording import read_recording
from nbv_planner.scan import run_scan
from nbv_robot.faults import RobotError
from nbv_robot.turntable import TurntableRig
from nbv_sim.noise import pose_error
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import lathe
from nbv_sim.robot_rig import build_rig
from nbv_sim.stereo import StereoNoise
from nbv_sim.truth import Truth
from nbv_sim.turntable_rig import EmbeddedTable, EmbeddedTurntable, turntable_scene

SCENE = turntable_scene(build_object("chair"), None)


def worst_miss(frames, mesh, plate_z):
    """Of the points above the plate, from the true surface, but for one in a hundred."""
    points = np.vstack([frame.world_points()[::7] for frame in frames])
    points = points[points[:, 2] > plate_z + 0.006]
    return np.quantile(KDTree(Truth(mesh).points).query(points)[0], 0.99)


def frames_at(rig, views, chosen):
    for view in chosen:
        rig.reachable(views)
        rig.move(views, view)
        yield rig.capture()


def test_the_axis_is_found_in_any_world_and_sense_and_the_room_does_not_turn():
    T_world_cell = pose_error(np.random.default_rng(0), 2.0, 2.0)

    class Elsewhere(EmbeddedTable):
        def turn_to(self, angle):
            super().turn_to(-angle)

        def capture(self):
            frame = super().capture()
            return replace(frame, T_world_camera=T_world_cell @ frame.T_world_camera)

    table = Elsewhere(SCENE, noise=StereoNoise.of(SCENE.sensor))
    rig = EmbeddedTurntable(table)
    views = rig.find_axis()
    assert rig.axis.radii(transform_points(T_world_cell, table.axis.foot)) < 0.001
    frames = [
        replace(frame, T_world_camera=np.linalg.solve(T_world_cell, frame.T_world_camera))
        for frame in frames_at(rig, views, (0, 25, 50))
    ]
    assert worst_miss(frames, SCENE.mesh, SCENE.mesh.bounds[0, 2]) < 0.003
    rig.finish()
    assert math.remainder(table.angle, math.tau) == pytest.approx(0)


def test_a_round_object_on_the_axis_shows_it_though_nothing_seems_to_move():
    vase = lathe([(0, 0.03), (0.03, 0.03), (0.05, 0.08), (0.02, 0.14), (0, 0.14)], (9, 9, 9), 96)
    rig = EmbeddedTurntable(EmbeddedTable(replace(SCENE, mesh=vase)))
    rig.find_axis()
    np.testing.assert_allclose(rig.axis.foot, (0, 0, 0.03), atol=0.001)


def test_the_angles_of_a_hand_are_read_from_the_frames():
    rig = EmbeddedTurntable(EmbeddedTable(SCENE, hand_error=np.radians(5)), by_hand=True)
    frames = list(frames_at(rig, rig.find_axis(), (9, 7, 1)))
    assert worst_miss(frames, SCENE.mesh, SCENE.mesh.bounds[0, 2]) < 0.002


def test_a_table_that_does_not_turn_is_named():
    table = EmbeddedTable(SCENE)
    table.turn_to = lambda angle: None
    with pytest.raises(RobotError, match="Did the table turn"):
        EmbeddedTurntable(table).find_axis()


def test_a_wall_behind_a_real_figure_is_not_taken_for_the_plate():
    folder = Path(__file__).parents[4] / "shared/data/real_depth/figure"
    if not folder.exists():
        pytest.skip("the real recordings are not beside the checkout")
    frames = iter(read_recording(folder).frames[::2])

    class Replay:
        def turn_to(self, angle):
            pass

        def capture(self):
            frame = next(frames)
            return nbv.DepthFrame(frame.depth, frame.K, np.eye(4))

    with pytest.raises(RobotError, match="looking down at the plate"):
        TurntableRig(Replay(), None, nbv.Sensor.named("d435"), by_hand=True).find_axis()


def test_with_an_arm_every_side_and_height_is_in_reach():
    rig, views, mesh = build_rig(build_object("mug"), "turntable", robot="ur5")
    steps = []
    run_scan(rig, nbv.Planner(views, "farthest"), view_count=3, on_view=steps.append)
    assert steps[0].open.mean() > 0.9
    assert worst_miss([step.frame for step in steps], mesh, mesh.bounds[0, 2]) < 0.003
