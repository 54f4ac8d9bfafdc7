"""Faults of real depth images and poses, one kind to a test."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from staged_scenes import (
    CAMERA,
    FROM_ABOVE,
    GREY,
    ball,
    frames_of,
    region_of,
    solid,
    standing_on,
)

import nbv_planner as nbv
from nbv_planner.fusion.model import reconstruct
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.perception.tracker import Tracker, track
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import merge_meshes
from nbv_sim.noise import DepthNoise, PoseDrift, pose_error
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.robot_rig_scene import Scene
from nbv_sim.stereo import STEREO

CHAIR = build_object("chair")
ONE_MILLIMETRE = DepthNoise(0.001, 0, 0, 0)
T_OPTICAL_LINK = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


def reposed(change):
    return lambda frame: replace(frame, T_world_camera=change(frame.T_world_camera))


MISTAKES = {
    "1000 times too large": lambda frame: replace(frame, depth=frame.depth * 1000),
    "1000 times too small": lambda frame: replace(frame, depth=frame.depth / 1000),
    "millimetres": reposed(lambda T: T * np.c_[np.ones((4, 3)), [1000, 1000, 1000, 1]]),
    "inverted": reposed(invert_pose),
    "camera_link": reposed(lambda T: T @ T_OPTICAL_LINK),
}


def observe(frame, region):
    return Tracker(region, crop=True).add(frame)[0]


def distances(mesh, points):
    return np.linalg.norm(TrueSurface(mesh).offsets(points), axis=1)


@pytest.mark.parametrize("name", BUILT_IN)
def test_exact_frames_are_left_nearly_untouched(name):
    mesh = build_object(name)
    for frame in frames_of(mesh, region_of(mesh), (0, 10, 27)):
        seen = observe(frame, region_of(mesh))
        cleaned, on_object = seen.frame, seen.on_object
        kept = on_object & frame.measured
        assert kept.sum() > 0.96 * frame.measured.sum()
        assert np.abs(cleaned.depth[kept] - frame.depth[kept]).mean() < 1e-4
        np.testing.assert_array_equal(cleaned.depth == np.inf, frame.depth == np.inf)


@pytest.mark.parametrize("on_table", [False, True])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_wrong_units_and_axes_are_named_with_the_measured_range(mistake, on_table):
    mesh = ball().fitted(0.45, (0.3, -0.2, 0.6))
    region, message = region_of(mesh), f"depth reads .* m.*{mistake}"
    scene = standing_on("floor", mesh) if on_table else mesh
    frames = [MISTAKES[mistake](frame) for frame in frames_of(scene, region, FROM_ABOVE)]
    planner = nbv.Planner(nbv.ViewSpace.sphere(region), "farthest")
    with pytest.raises(nbv.InputError, match=message):
        for frame in frames[:2]:  # by chance, a wrong frame's floor may land in the region
            planner.add(frame)
    for given in (region, None):
        with pytest.raises(nbv.InputError, match=message):
            reconstruct(frames, given)


def test_a_region_that_holds_nothing_is_an_error_and_not_an_empty_mesh():
    with pytest.raises(nbv.InputError, match="nothing lands in the region: depth reads"):
        reconstruct(frames_of(CHAIR, region_of(CHAIR), (9, 13)), nbv.Region((5, 5, 5), 0.3))


@pytest.mark.parametrize("stray_share", [0.02, 0.25])
def test_a_black_object_stays_unknown_despite_strays(stray_share):
    mesh, rng = ball(), np.random.default_rng(0)
    (frame,) = frames_of(mesh, region_of(mesh), (9,))
    strays = np.where(
        rng.random(frame.depth.shape) < stray_share, rng.normal(4, 0.3, (240, 320)), 0
    )
    planner = nbv.Planner(nbv.ViewSpace.sphere(region_of(mesh)), "farthest")
    planner.add(replace(frame, depth=np.where(frame.measured, strays, np.inf)))
    free = planner.belief.free
    core = slice(len(free) * 3 // 8, len(free) * 5 // 8)
    assert free.any() and not free[core, core, core].any()


def test_edge_phantoms_do_not_stretch_the_model():
    cube = box((0, 0, 0), (0.2, 0.2, 0.2), GREY)
    room = merge_meshes([cube, box((0, 0, 0), (1.6, 1.6, 1.6), GREY)])
    frames = frames_of(room, region_of(cube), FROM_ABOVE, DepthNoise(0.001, 0, 0, 1.0), 0.5)
    assert np.count_nonzero(np.abs(distances(room, frames[0].world_points())) > 0.02) > 100
    model = reconstruct(frames, region_of(cube))
    assert np.abs(model.cloud.points).max() < 0.106
    assert np.abs(model.surface.vertices).max() < 0.106


@pytest.mark.parametrize("degrees", [2.5, 4])
def test_a_noisy_plane_seen_edge_on_is_not_taken_for_phantoms(degrees):
    plate = box((0, 0, -0.01), (0.3, 0.3, 0.02), GREY)
    eye = np.array([0.45, 0, 0.45 * np.tan(np.radians(degrees))])
    exact = CAMERA.render(plate, look_at(eye, np.zeros(3)))
    noisy = replace(exact, depth=ONE_MILLIMETRE.apply(exact.depth, np.random.default_rng(0)))
    on_top = np.abs(exact.world_points()[:, 2]) < 1e-5
    assert observe(noisy, region_of(plate)).on_object[exact.measured][on_top].mean() > 0.85


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("support", ["floor", "table", "pedestal"])
def test_the_support_is_not_part_of_the_object(support, known):
    region = region_of(CHAIR)
    frames = frames_of(standing_on(support, CHAIR), region, FROM_ABOVE, STEREO, 0.5)
    model = reconstruct(frames, region if known else None)
    assert np.mean(distances(CHAIR, model.cloud.points) > 0.004) < 0.01
    assert model.cloud.points[:, 2].min() < 0.015  # the legs are still there
    assert model.region.support_z == pytest.approx(0, abs=0.003)
    assert model.region.diagonal == pytest.approx(0.45, rel=0.05)


@pytest.mark.parametrize("aim_error", [-0.02, 0.02])
@pytest.mark.parametrize(("name", "seed"), [("plant", 6), ("vase", 4), ("mug", 0), ("chair", 2)])
def test_a_narrow_pedestal_ends_where_the_object_begins(name, seed, aim_error):
    scene = Scene.around(build_object(name, seed), mobile=True)
    poses = nbv.ViewSpace.ring(nbv.Region((0, 0, 0.6 + aim_error), 0.45)).poses
    frames = [CAMERA.render(scene.everything(), poses[view]) for view in (30, 186, 72, 138, 54)]
    found = track(frames, nbv.Region((0, 0, 0.6 + aim_error), 0.45), crop=False).region
    assert found.support_z == pytest.approx(scene.mesh.bounds[0, 2], abs=0.005)


def test_a_bottle_as_wide_as_its_pedestal_is_not_cut_at_its_shoulder():
    region, floor = nbv.Region((0, 0, 0.6), 0.45), box((0, 0, -0.01), (6, 6, 0.02), GREY)
    outline = [(0.06, 0), (0.06, 0.62), (0.02, 0.66), (0.02, 0.8), (0, 0.8)]
    scene, poses = merge_meshes([floor, lathe(outline, GREY)]), nbv.ViewSpace.ring(region).poses
    frames = [CAMERA.render(scene, poses[view]) for view in (30, 186, 72, 138, 54)]
    assert track(frames, region, crop=False).region.support_z == pytest.approx(0.4, abs=0.01)


def test_a_pedestals_top_between_legs_goes_though_its_height_is_a_little_off():
    scene = Scene.around(CHAIR, mobile=True)
    region = replace(scene.keep_out.region, support_z=scene.keep_out.region.support_z - 0.006)
    frames = frames_of(scene.everything(), region, (9, 11, 13, 15, 18, 22))
    assert np.mean(distances(scene.mesh, reconstruct(frames, region).cloud.points) > 0.004) < 0.01


def test_a_saucer_is_not_taken_for_a_support_of_known_height():
    scene = Scene.around(build_object("mug", 9), mobile=True)
    region = scene.keep_out.region
    model = reconstruct(frames_of(scene.everything(), region, (9, 11, 13, 15)), region)
    assert model.region.support_z == pytest.approx(region.support_z, abs=0.003)


def test_an_underside_that_overhangs_its_pedestal_is_kept():
    scene = Scene.around(box((0, 0, 0), (1, 1, 0.5), GREY), mobile=True)
    region = scene.keep_out.region
    frame = CAMERA.render(scene.everything(), look_at((0.45, 0, 0.4), region.center))
    heights = frame.world_points()[:, 2] - region.support_z
    kept = observe(frame, region).on_object[frame.measured]
    assert (np.abs(heights) < 1e-5).sum() > 1000
    assert kept[np.abs(heights) < 1e-5].mean() > 0.9 and not kept[heights < -0.003].any()


def test_a_floating_table_keeps_its_top():
    legs = [box((x, y, -0.1), (0.02, 0.02, 0.2), GREY) for x in (-0.15, 0.15) for y in (-0.1, 0.1)]
    table = merge_meshes([box((0, 0, 0), (0.34, 0.24, 0.02), GREY), *legs])
    found = track(frames_of(table, region_of(table), FROM_ABOVE)).region
    assert found.support_z is None
    assert found.center == pytest.approx(table.center, abs=0.015)


def test_the_robots_own_gripper_is_not_part_of_the_object():
    region, finger = region_of(CHAIR), box((0.03, 0.05, 0.09), (0.02, 0.02, 0.14), GREY)
    poses = nbv.ViewSpace.sphere(region).poses[list(FROM_ABOVE)]
    frames = [CAMERA.render(merge_meshes([CHAIR, finger.transformed(T)]), T) for T in poses]
    assert distances(CHAIR, reconstruct(frames).cloud.points).max() < 0.005


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_views_give_a_mesh_of_what_was_seen(count):
    frames = frames_of(ball(), region_of(ball()), (9, 13, 27)[:count])
    surface = reconstruct(frames).surface
    assert np.linalg.norm(surface.vertices, axis=1) == pytest.approx(0.13, abs=0.002)
    seen_cap = 2 * np.pi * 0.13**2 * (1 - 0.13 / 0.45)
    assert trimesh.Trimesh(surface.vertices, surface.faces).area > 0.75 * count**0.7 * seen_cap


@pytest.mark.parametrize("reading", [np.inf, 0.0, 3.0])
def test_a_first_view_of_nothing_still_gives_a_next_view(reading):
    views = nbv.ViewSpace.sphere(region_of(CHAIR))
    planner = nbv.Planner(views, "rear-side")
    planner.add(nbv.DepthFrame(np.full((240, 320), reading), CAMERA.K, views.poses[9]))
    assert views.directions[planner.decide().view] @ views.directions[9] < 0.5
    assert planner.views.region == views.region


@pytest.mark.parametrize("views", [(17, 19, 21, 23, 9), (17, 21), (17, 20)])
@pytest.mark.parametrize("background", [np.inf, np.nan])
@pytest.mark.parametrize(
    "shape",
    [
        ball(),
        solid(trimesh.creation.cylinder(0.1, 0.3, 128)),
        box((0, 0, 0), (0.005, 0.3, 0.3), GREY),
    ],
    ids=["sphere", "cylinder", "plate"],
)
def test_exact_poses_are_kept_on_shapes_that_could_slide(shape, background, views):
    frames = frames_of(shape, region_of(shape), views, ONE_MILLIMETRE)
    frames = [replace(f, depth=np.where(f.measured, f.depth, background)) for f in frames]
    planner = nbv.Planner(nbv.ViewSpace.sphere(region_of(shape)), "random", correct_region=False)
    for frame in frames:
        planner.add(frame)
    np.testing.assert_array_equal(planner.poses, [frame.T_world_camera for frame in frames])


@pytest.mark.parametrize("fault", ["hand-eye and odometry", "10 mm and 1°"])
@pytest.mark.parametrize("name", ["chair", "plant"])
def test_wrong_poses_give_one_surface(name, fault):
    mesh, rng, drift = build_object(name), np.random.default_rng(1), PoseDrift(1)
    spoil = drift.report if "odometry" in fault else lambda T: T @ pose_error(rng, 0.01, 0.0175)
    frames = [reposed(spoil)(f) for f in frames_of(mesh, region_of(mesh), noise=ONE_MILLIMETRE)]
    truth = TrueSurface(mesh)

    def error(points):
        return truth.rms_error(transform_points(truth.alignment(points), points))

    assert error(np.vstack([frame.world_points()[::20] for frame in frames])) > 0.003
    assert error(reconstruct(frames, region_of(mesh)).cloud.points[::5]) < 0.001


@pytest.mark.parametrize("guess", [((0.08, -0.05, 0.2), 0.3), ((0, 0, 0.25), 0.7)])
def test_a_rough_region_is_corrected_as_views_arrive(guess):
    scene, truth = standing_on("table", CHAIR), region_of(CHAIR)
    views = nbv.ViewSpace.sphere(nbv.Region(*guess), 0.6)
    planner = nbv.Planner(views, "farthest")
    for view in FROM_ABOVE:
        planner.add(CAMERA.render(scene, views.poses[view]))
    region = planner.views.region
    assert (*region.center, region.diagonal) == pytest.approx((*truth.center, 0.45), abs=0.045)
    assert region.support_z == pytest.approx(0, abs=0.003)
    assert np.flatnonzero(planner.used).tolist() == sorted(FROM_ABOVE)
    assert distances(CHAIR, planner.belief.points()).max() < 0.01
    planner.reset()
    assert planner.views is views and not planner.used.any()


def test_one_view_of_a_thin_plant_finds_the_plant_and_not_the_floor():
    mesh = build_object("plant", 6)
    frame = CAMERA.render(standing_on("floor", mesh), look_at((0.7, 0, 0.45), mesh.center))
    assert track([frame]).region.center == pytest.approx(mesh.center, abs=0.05)


def test_opposite_first_views_are_brought_together_once_others_join_them():
    views = nbv.ViewSpace.sphere(region_of(ball()))
    frames = frames_of(ball(), views.region, (17, 21, 19, 23), ONE_MILLIMETRE)
    planner, shift = nbv.Planner(views, "farthest", correct_region=False), np.eye(4)
    shift[0, 3] = 0.01  # the ball seems that much longer, which two views cannot refute
    for frame in [reposed(lambda T: shift @ T)(frames[0]), *frames[1:]]:
        planner.add(frame)
    errors = [
        pose @ invert_pose(f.T_world_camera) for pose, f in zip(planner.poses, frames, strict=True)
    ]
    assert np.ptp([error[:3, 3] for error in errors], axis=0).max() < 0.002
    assert np.ptp(planner.belief.points()[:, 0]) < 0.265
    assert planner.belief.frame_count == planner.used.sum() == 4
