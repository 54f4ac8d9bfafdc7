"""Cells that are not what the robot was told. Contact is judged against the true meshes."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import nbv_planner as nbv
from nbv_planner.geometry import transform_points
from nbv_planner.scan import Stop, run_scan
from nbv_robot.circuit import CLEAR_AT_START_M
from nbv_robot.faults import Fault, RobotError
from nbv_robot.free_space import along
from nbv_robot.keep_out import KeepOut
from nbv_robot.profile import load_profile
from nbv_sim.camera import DepthCamera
from nbv_sim.embedded_robot import EmbeddedRobot
from nbv_sim.mesh import merge_meshes
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.robot_rig import RobotRig
from nbv_sim.robot_rig_scene import Scene, reference_profile
from nbv_sim.stereo import StereoNoise
from nbv_sim.truth import Truth

GREY = (150, 150, 150)
STATED = nbv.Region((0.0, 0.0, 0.6), 0.45)


@dataclass(frozen=True, eq=False)
class Cell(Scene):
    """With a coarse camera, for speed, and no pedestal but what is among the clutter."""

    @property
    def camera(self):
        width, height = self.sensor.size
        return DepthCamera(width // 2, height // 2, self.sensor.K[0, 0] / 2)

    def fixtures(self):
        return list(self.clutter)


def cell(mesh, *clutter, region=STATED, support_radius=0.05, sensor="ideal"):
    profile = reference_profile(mobile=True).changed(sensor=sensor)
    start = Scene.of(mesh, profile).start
    return Cell(mesh, KeepOut(region, support_radius), profile, start, clutter)


def standing(name, diagonal, height):
    mesh = build_object(name).fitted(diagonal)
    return mesh.fitted(diagonal, (0, 0, height - mesh.bounds[0, 2]))


def pedestal(height, radius=0.05):
    return lathe([(radius, 0), (radius, height), (0, height)], GREY)


def table(height, side=0.8, center=(0.0, 0.0)):
    corners = (side / 2 - 0.03) * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) + center
    legs = [box((x, y, height / 2 - 0.02), (0.04, 0.04, height - 0.04), GREY) for x, y in corners]
    return merge_meshes([*legs, box((*center, height - 0.015), (side, side, 0.03), GREY)])


def scan(rig, view_count):
    views, steps = rig.first_views(), []
    planner = nbv.Planner(views, "farthest", make_views=rig.make_views)
    return run_scan(rig, planner, view_count=view_count, on_view=steps.append), steps


def least_gap(robot):
    """Between the robot's surface and the cell's, over every drive and every move of the arm."""
    truth = merge_meshes([robot.scene.mesh, *robot.scene.fixtures()])
    surface = trimesh.Trimesh(truth.vertices, truth.faces, process=False)
    tree = KDTree(trimesh.sample.sample_surface(surface, 60_000, seed=0)[0], 64, False)
    kinematics, shape = robot.arm.kinematics, robot.arm.collisions.shape
    stowed = shape.surface(kinematics.stow)[::3]
    points = [transform_points(place.matrix(), stowed) for place in robot.places[::6]]
    for place, path in robot.arm_paths:
        poses = (place.matrix() @ kinematics.body_poses(along(path, 0.08)))[:, shape.skin.body]
        skin = shape.skin.points[:, ::3] @ poses[..., :3, :3].swapaxes(-1, -2)
        points.append((skin + poses[..., None, :3, 3]).reshape(-1, 3))
    return tree.query(np.vstack(points), distance_upper_bound=0.03)[0].min()


def test_a_wide_support_widens_the_circle():
    scene = cell(standing("mug", 0.45, 0.3), pedestal(0.3, 0.5), support_radius=0.5,
                 region=nbv.Region((0.0, 0.0, 0.45), 0.45, support_z=0.3))  # fmt: skip
    rig = RobotRig(EmbeddedRobot(scene))
    assert len(scan(rig, 2)[1]) == 2
    assert min(math.hypot(*place[:2]) for place in rig.robot.places) > 0.5 + 0.164 + 0.02


def test_a_support_too_wide_to_drive_round_is_named_before_driving():
    rig = RobotRig(EmbeddedRobot(cell(standing("mug", 0.45, 0.47), support_radius=1.6)))
    with pytest.raises(RobotError, match="no clear way to a circle"):
        scan(rig, 2)
    assert rig.robot.driven_m == 0


def test_a_box_larger_than_stated_grows_the_keep_out_and_is_scanned():
    crate = box((0, 0, 0.6), (0.5, 0.5, 0.55), GREY)
    rig = RobotRig(EmbeddedRobot(cell(crate, pedestal(0.325))))
    steps = scan(rig, 4)[1]
    assert len(steps) == 4 and least_gap(rig.robot) > 0.015
    assert steps[0].views.region.diagonal == pytest.approx(crate.diagonal, rel=0.05)
    assert rig.route.keep_out.to_object(crate.vertices).max() < 0.02
    assert np.any([Truth(crate).covered_by(step.frame) for step in steps], axis=0).mean() > 0.6


def test_a_table_leg_is_not_taken_for_a_pedestal():
    center = (-0.37, 0.37)
    vase = standing("vase", 0.3, 0.8)
    vase = replace(vase, vertices=vase.vertices + np.array([*center, 0]))
    rig = RobotRig(EmbeddedRobot(cell(vase, table(0.8, center=center), support_radius=0.03)))
    with pytest.raises(RobotError, match=r"under something wide, 0\.[78]\d m up") as raised:
        scan(rig, 2)
    assert raised.value.fault == Fault.NO_OBJECT and rig.robot.driven_m == 0


def test_an_object_on_a_table_is_scanned_from_clear_of_its_top():
    vase = standing("vase", 0.4, 0.8)
    region = nbv.Region(tuple(vase.center), 0.4)
    rig = RobotRig(EmbeddedRobot(cell(vase, table(0.8, side=0.6), region=region)))
    assert len(scan(rig, 3)[1]) == 3 and least_gap(rig.robot) > 0.015


def test_a_shelf_that_the_laser_passes_under_ends_the_lap():
    shelf = box((-0.9, 0, 0.5), (0.7, 1.6, 0.03), GREY)
    rig = RobotRig(EmbeddedRobot(cell(standing("mug", 0.45, 0.47), pedestal(0.47), shelf)), "fixed")
    outcome, steps = scan(rig, 10)
    assert outcome.stop is Stop.NO_VIEW and 3 <= len(steps) < 10 and least_gap(rig.robot) > 0.015
    assert "an obstacle cuts its lap short" in rig.explain()


@pytest.mark.parametrize(
    ("sensor", "center", "size"),
    [
        ("d435", (-0.75, 0, 0.6), (0.3, 0.12, 0.03)),  # behind the object, from the start
        ("d435", (0.1, 0.7, 0.05), (0.15, 0.15, 0.1)),  # under the laser, on the way back
        ("d405", (0.3, -0.85, 0.55), (0.1, 0.3, 0.03)),  # out of range until it is near
    ],
)
def test_the_base_meets_nothing_that_was_out_of_sight_when_its_drive_began(sensor, center, size):
    mug, hidden = standing("mug", 0.45, 0.47), box(center, size, GREY)
    rig = RobotRig(EmbeddedRobot(cell(mug, pedestal(0.47), hidden, sensor=sensor)))
    views = rig.first_views()
    far_side = np.where(rig.reachable(views).open, views.positions[:, 0], np.inf).argmin()
    with suppress(nbv.MoveError):
        rig.move(views, far_side)
    rig.finish()
    assert rig.robot.driven_m > 0.5 and least_gap(rig.robot) > 0.015


def test_a_base_whose_camera_reads_nothing_says_so_and_does_not_drive_off():
    class Covered(EmbeddedRobot):
        def capture(self):
            frame = super().capture()
            return replace(frame, depth=np.full_like(frame.depth, np.nan))

    rig = RobotRig(Covered(cell(standing("mug", 0.45, 0.47), pedestal(0.47), sensor="d435")))
    with pytest.raises(RobotError, match="cannot see the way ahead"):
        scan(rig, 2)
    assert rig.robot.driven_m < CLEAR_AT_START_M


def test_the_region_follows_an_object_that_is_higher_than_stated():
    chair = build_object("chair").fitted(0.45, (0, 0, 0.8))
    rig = RobotRig(EmbeddedRobot(cell(chair, pedestal(chair.bounds[0, 2]))))
    steps = scan(rig, 4)[1]
    truth = Truth(chair)
    covered = np.any([truth.covered_by(step.frame) for step in steps], axis=0)
    assert math.dist(steps[0].views.region.center, chair.center) < 0.04
    assert covered[truth.points[:, 2] > 0.85].mean() > 0.8 and least_gap(rig.robot) > 0.015


def test_an_object_of_twice_the_usual_size_gets_a_circle_from_which_it_can_be_scanned():
    chair = build_object("chair").fitted(0.8, (0, 0, 0.6))
    scene = cell(chair, pedestal(chair.bounds[0, 2]), region=replace(STATED, diagonal=0.8))
    rig = RobotRig(EmbeddedRobot(scene))
    assert len(scan(rig, 3)[1]) == 3 and rig.route.circle.radius > 0.9


def test_a_small_object_is_seen_from_outside_the_cameras_blind_range():
    chair = build_object("chair").fitted(0.15, (0, 0, 0.6))
    stand = pedestal(chair.bounds[0, 2])
    rig = RobotRig(
        EmbeddedRobot(cell(chair, stand, region=replace(STATED, diagonal=0.15), sensor="d435"))
    )
    steps, truth = scan(rig, 3)[1], Truth(chair, radius=0.002)
    assert np.any([truth.covered_by(step.frame) for step in steps], axis=0).mean() > 0.6


def test_after_a_move_that_stops_short_nothing_moves():
    class Snagged(EmbeddedRobot):
        def aim(self, keep_out, pose):
            raise RobotError(Fault.ARM_STUCK, "joint_1 stopped short")

    rig = RobotRig(Snagged(cell(standing("mug", 0.45, 0.47), pedestal(0.47))))
    with pytest.raises(RobotError, match="stopped short"):
        scan(rig, 3)
    moves, views = (len(rig.robot.arm_paths), rig.robot.driven_m), rig.make_views(STATED)
    for attempt in (lambda: rig.move(views, 110), rig.finish):
        with pytest.raises(RobotError, match="nothing moves after a fault"):
            attempt()
    assert (len(rig.robot.arm_paths), rig.robot.driven_m) == moves


def test_a_stock_base_says_what_to_fit_before_it_moves():
    scene = cell(standing("mug", 0.45, 0.47))
    with pytest.raises(nbv.InputError, match=r"3 ground contacts.*Fit a rear caster"):
        RobotRig(EmbeddedRobot(replace(scene, profile=load_profile("turtlebot"))))


def test_an_arm_avoids_a_bottle_and_a_wall_that_it_was_not_told_of():
    told = Scene.of(
        build_object("mug"), replace(load_profile("fr3"), center=(0.35, 0, 0)).simulated()[0]
    )
    bottle = lathe([(0.04, 0), (0.04, 0.2), (0.014, 0.3), (0, 0.3)], GREY)
    bottle = replace(bottle, vertices=bottle.vertices + np.array([0.58, -0.09, 0]))
    wall = box((0, 0.35, 0.5), (2, 0.04, 1), GREY)
    scene = Cell(told.mesh, told.keep_out, told.profile, told.start, (bottle, wall))
    robot = EmbeddedRobot(scene, StereoNoise.of(scene.sensor))
    rig = RobotRig(robot)
    assert len(scan(rig, 8)[1]) == 8 and least_gap(robot) > 0.015
    assert "to obstacles" in rig.explain()
    assert max(np.ptp(path, axis=0).max() for _, path in robot.arm_paths) <= math.pi
