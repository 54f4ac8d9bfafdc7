"""The object among other things, in any world frame, against the meshes that were rendered."""

from dataclasses import replace

import numpy as np
import pytest
from staged_scenes import CAMERA, GREY, region_of

import nbv_planner as nbv
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.perception.tracker import track
from nbv_sim.mesh import merge_meshes
from nbv_sim.noise import pose_error
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box, lathe, tube
from nbv_sim.scenes import generate_scene, record_scene
from nbv_sim.stereo import STEREO

TABLE = box((0, 0, -0.01), (1.4, 1.4, 0.02), GREY)
MUG = build_object("mug").fitted(0.2)
MUG = MUG.fitted(0.2, (0, 0, -MUG.bounds[0, 2]))
TILE = box((0, 0, 0.0025), (0.13, 0.11, 0.005), GREY)
POTTED_PLANT = merge_meshes(
    [
        lathe([(0.07, 0), (0.08, 0.2), (0, 0.2)], GREY),
        tube([(0, 0, 0.2), (0, 0, 0.25), (0, 0, 0.3)], 0.002, GREY),
        box((0, 0, 0.33), (0.08, 0.08, 0.06), GREY),
    ]
)


def orbit(aim, distance=0.45):
    turns, rises = np.arange(8) * np.pi / 4 + 0.1, np.radians([30, 55] * 4)
    eyes = np.c_[np.cos(turns) * np.cos(rises), np.sin(turns) * np.cos(rises), np.sin(rises)]
    return [look_at(aim + distance * eye, aim) for eye in eyes]


def record(mesh, others=(), aim=None):
    poses, rng = orbit(mesh.center if aim is None else aim), np.random.default_rng(0)
    scene = merge_meshes([mesh, TABLE, *others])
    return [STEREO.spoil(CAMERA.render(scene, pose), rng) for pose in poses], poses


def in_world(T, frames):
    return [replace(frame, T_world_camera=T @ frame.T_world_camera) for frame in frames]


def assert_is_the_object(estimate, mesh, true_poses):
    """Pixel by pixel, but for the lowest 3 mm, which may go either way."""
    lost = junk = total = 0
    for seen, pose in zip(estimate.observations, true_poses, strict=True):
        if seen.left_out is None:
            alone = CAMERA.render(mesh, pose)
            heights = np.full(alone.depth.shape, -1.0)
            heights[seen.frame.measured] = transform_points(pose, seen.frame.camera_points())[:, 2]
            is_object = np.isclose(seen.frame.depth, alone.depth, 0, 0.01) & alone.measured
            lost += np.sum(is_object & ~seen.on_object & (heights > 0.003))
            junk += np.sum(~is_object & seen.on_object)
            total += is_object.sum()
    assert lost < 0.02 * total and junk < 0.02 * total


@pytest.mark.parametrize("world", ["tilted", "y up", "upside down", "first camera", "far away"])
def test_the_object_and_up_are_found_in_any_world_frame(world):
    frames, poses = record(MUG)
    T = {
        "tilted": pose_error(np.random.default_rng(1), 0.3, 0.2),
        "y up": np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]]),
        "upside down": np.diag([1.0, -1, -1, 1]),
        "first camera": invert_pose(poses[0]),
        "far away": pose_error(np.random.default_rng(1), 5e6, 0),
    }[world]
    estimate = track(in_world(T, frames))
    assert_is_the_object(estimate, MUG, poses)
    assert len(estimate.placed) == 8
    assert estimate.placements[0].support.normal @ T[:3, 2] > 0.9999
    assert estimate.region.center == pytest.approx(transform_points(T, MUG.center), abs=0.01)


@pytest.mark.parametrize("given", [None, "crops", "hints"])
@pytest.mark.parametrize(
    ("others", "named"),
    [
        ([box((-0.36, 0, 0.5), (0.02, 3, 2), GREY)], "1 other large plane"),
        ([box((0.19, 0, 0.08), (0.14, 0.2, 0.16), GREY)], "separate thing"),
        ([box((0, 0.26, 0.2), (0.22, 0.2, 0.03), GREY)], "separate thing"),
    ],
    ids=["wall", "neighbour", "flat robot part"],
)
def test_what_stands_by_is_cut_and_said_to_be(others, named, given):
    frames, poses = record(MUG, others)
    estimate = track(frames, given and region_of(MUG), crop=given == "crops")
    assert_is_the_object(estimate, MUG, poses)
    support, cut, *_ = estimate.placements[0].notes
    assert "large plane at z" in support and named in cut


def test_a_pot_is_kept_when_the_cameras_aim_at_its_plant():
    frames, poses = record(POTTED_PLANT, aim=np.array([0, 0, 0.3]))
    assert_is_the_object(track(frames), POTTED_PLANT, poses)


def test_a_thin_tile_is_an_object():
    frames, poses = record(TILE)
    assert_is_the_object(track(frames), TILE, poses)


def test_an_empty_table_is_an_error():
    frames, _ = record(box((0, 0, -0.01), (0.1, 0.1, 0.01), GREY))
    with pytest.raises(nbv.InputError, match="no object was found"):
        track(frames)


def test_a_region_crops_and_says_how_much():
    bar = box((0, 0, 0.02), (0.3, 0.04, 0.04), GREY)
    estimate = track(record(bar)[0], nbv.Region((0.1, 0, 0.02), 0.12))
    points = np.vstack([seen.frame.world_points(seen.on_object) for seen in estimate.placed])
    assert points[:, 0].min() > 0.02 and points[:, 0].max() > 0.149
    assert "crops off" in estimate.placements[0].notes[-1]


def test_masks_choose_the_object():
    wanted = box((0.15, 0, 0.04), (0.06, 0.06, 0.08), GREY)
    frames, poses = record(MUG, [wanted])
    masks = [np.abs(CAMERA.render(wanted, f.T_world_camera).depth - f.depth) < 0.01 for f in frames]
    masked = [replace(frame, mask=mask) for frame, mask in zip(frames, masks, strict=True)]
    assert_is_the_object(track(masked), wanted, poses)


@pytest.mark.parametrize("wrong", ["stale", "identity"])
def test_a_frame_with_a_wrong_pose_is_named_and_spoils_nothing(wrong):
    frames, poses = record(MUG)
    frames[5] = replace(frames[5], T_world_camera=poses[4] if wrong == "stale" else np.eye(4))
    estimate = track(frames)
    reasons = [seen.left_out for seen in estimate.observations]
    assert wrong in reasons.pop(5) and reasons == [None] * 7
    assert_is_the_object(estimate, MUG, poses)
    assert max(seen.misfit for seen in estimate.placed) < 0.001


@pytest.mark.parametrize("seed", range(6))
def test_poses_that_are_all_far_off_are_recovered(seed):
    chair, rng = build_object("chair").fitted(0.22), np.random.default_rng(seed)
    chair = chair.fitted(0.22, (0, 0, -chair.bounds[0, 2]))
    frames, poses = record(chair)
    off = [
        replace(f, T_world_camera=f.T_world_camera @ pose_error(rng, 0.03, 0.052)) for f in frames
    ]
    estimate = track(off)
    assert_is_the_object(estimate, chair, poses)
    centers = [
        transform_points(seen.frame.T_world_camera @ invert_pose(pose), chair.center)
        for seen, pose in zip(estimate.observations, poses, strict=True)
        if seen.left_out is None
    ]
    assert len(centers) >= 7 and np.ptp(centers, axis=0).max() < 0.005
    assert max(seen.misfit for seen in estimate.placed) < 0.001


def test_frames_that_mostly_disagree_are_an_error():
    frames, poses = record(MUG, [box((0.19, 0, 0.08), (0.14, 0.2, 0.16), GREY)])
    shuffled = [replace(f, T_world_camera=poses[7 - n]) for n, f in enumerate(frames)]
    with pytest.raises(nbv.InputError, match="contradict the others"):
        track(shuffled)


def along_the_ray(frame):
    rows, columns = np.indices(frame.depth.shape)
    stretch = np.hypot(1, np.hypot(columns - frame.K[0, 2], rows - frame.K[1, 2]) / frame.K[0, 0])
    return replace(frame, depth=frame.depth * stretch)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (along_the_ray, "length of each ray"),
        (lambda f: replace(f, K=f.K @ np.diag([1.5, 1.5, 1])), "1.5 times too long"),
        (lambda f: replace(f, K=f.K @ np.diag([0.5, 0.5, 1])), "2 times too short"),
        (lambda f: replace(f, depth=f.depth * 5), "5 times too large"),
    ],
)
def test_a_wrong_camera_model_is_named(spoil, message):
    with pytest.raises(nbv.InputError, match=message):
        track([spoil(frame) for frame in record(MUG)[0]])


@pytest.mark.parametrize("seed", range(4))
def test_a_planner_finds_the_object_of_a_generated_scene_and_never_looks_from_below(seed):
    scene = generate_scene(build_object("vase", seed), seed)
    recording = record_scene(scene, seed, 6, CAMERA)
    center = transform_points(recording.T_world_scene, scene.mesh.center)
    views = nbv.ViewSpace.sphere(nbv.Region(tuple(center + 0.03), 0.3), 0.5)
    planner = nbv.Planner(views, "farthest")
    for frame in recording.frames:
        planner.add(frame)
    assert planner.views.region.center == pytest.approx(center, abs=0.03)
    assert (invert_pose(recording.T_world_scene) @ planner.decide().pose)[2, 3] > 0


@pytest.mark.parametrize("name", ["plant", "fresco", "basket"])
def test_tracking_changes_nothing_when_poses_and_region_are_exact(name):
    mesh = build_object(name)
    views = nbv.ViewSpace.sphere(region_of(mesh))
    planner = nbv.Planner(views, "rear-side")
    untracked = nbv.Planner(views, "rear-side", correct_region=False, refine_poses=False)
    for _ in range(7):
        decision = planner.decide()
        np.testing.assert_array_equal(decision.scores, untracked.decide().scores)
        frame = CAMERA.render(mesh, decision.pose)
        planner.add(frame)
        untracked.add(frame)
    assert planner.views is views


@pytest.mark.parametrize("count", [1, 8])
def test_a_block_that_carries_a_smaller_one_is_no_stand(count):
    steps = merge_meshes(
        [box((0, 0, 0.02), (0.14, 0.09, 0.04), GREY), box((0, 0, 0.06), (0.04, 0.05, 0.04), GREY)]
    )
    frames, poses = record(steps)
    assert_is_the_object(track(frames[:count]), steps, poses[:count])


def test_a_wide_stand_is_the_support():
    stand = lathe([(0.17, 0), (0.17, 0.08), (0, 0.08)], GREY)
    raised = MUG.fitted(0.2, MUG.center + np.array([0, 0, 0.08]))
    estimate = track(record(raised, [stand])[0])
    assert estimate.region.support_z == pytest.approx(0.08, abs=0.001)
    assert "top of a stand" in estimate.placements[0].notes[0]


def test_a_low_disc_under_a_slender_thing_is_its_stand():
    disc = lathe([(0.14, 0), (0.14, 0.03), (0, 0.03)], GREY)
    candle = lathe([(0.02, 0.03), (0.02, 0.24), (0, 0.24)], GREY)
    assert track(record(candle, [disc])[0]).region.support_z == pytest.approx(0.03, abs=0.001)


def test_a_slab_on_corner_posts_is_no_stand_when_the_cameras_aim_at_it():
    posts = [
        box((x, y, 0.03), (0.02, 0.02, 0.06), GREY) for x in (-0.1, 0.1) for y in (-0.08, 0.08)
    ]
    block = box((0.03, 0.01, 0.05), (0.08, 0.07, 0.02), GREY)
    slab = merge_meshes([box((0, 0, 0.03), (0.22, 0.18, 0.02), GREY), block, *posts])
    frames, poses = record(slab)
    assert_is_the_object(track(frames), slab, poses)


def test_wings_are_no_stand_for_the_body_above_them():
    wings = box((0, 0, 0.0175), (0.36, 0.1, 0.035), GREY)
    aircraft = merge_meshes([wings, box((0, 0, 0.05), (0.03, 0.15, 0.03), GREY)])
    frames, poses = record(aircraft)
    assert_is_the_object(track(frames), aircraft, poses)


@pytest.mark.parametrize("seed", range(4))
def test_a_saucer_stays_with_its_mug_when_no_room_is_in_view(seed):
    mug = build_object("mug", seed).fitted(0.3)
    mug = mug.fitted(0.3, (0, 0, -mug.bounds[0, 2]))
    poses = orbit(mug.center)[::2]
    assert_is_the_object(track([CAMERA.render(mug, pose) for pose in poses]), mug, poses)


def test_two_exact_frames_from_nearly_one_place_are_blamed_for_nothing():
    scene = merge_meshes([MUG, box((0, 0, -0.01), (9, 9, 0.02), GREY)])
    frames = [CAMERA.render(scene, look_at((0.6, y, 0.2), MUG.center)) for y in (0, 0.05)]
    assert len(track(frames).placed) == 2
