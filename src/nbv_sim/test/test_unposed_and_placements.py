from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy import ndimage

import nbv_planner as nbv
from nbv_planner.fusion.model import fuse, fuse_shape, reconstruct
from nbv_planner.fusion.resting import propose_placement, stable_ups
from nbv_planner.fusion.surface import area_vectors
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.perception.estimate import Label, Observation
from nbv_planner.perception.placing.joining import join_placements
from nbv_planner.perception.tracker import track
from nbv_planner.perception.unposed.backdrop import without_backdrop
from nbv_planner.perception.unposed.labelling import label_singly
from nbv_planner.perception.unposed.posing import track_any
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import merge_meshes
from nbv_sim.noise import pose_error
from nbv_sim.objects import build_object
from nbv_sim.objects.paint import painted
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.table_top import TableTop

CAMERA = DepthCamera(240, 200, 330.0)
GREY, UP = (128, 128, 128), np.array([0, 0, 1.0])
JAR = lathe([(0, 0), (0.05, 0), (0.06, 0.07), (0.03, 0.13), (0, 0.13)], GREY, sides=96)
STEPS = merge_meshes(
    [
        box((0, 0, 0.02), (0.14, 0.09, 0.04), GREY),
        box((0.035, 0.015, 0.075), (0.07, 0.06, 0.07), GREY),
    ]
)


def rng(seed=0):
    return np.random.default_rng(seed)


def pose_errors(estimate, cameras, mesh):
    """How far each placed frame puts the object from where the first does."""
    pairs = zip(estimate.observations, cameras, strict=True)
    placed = [s.frame.T_world_camera @ invert_pose(true) for s, true in pairs if not s.left_out]
    moved = np.array([transform_points(T, mesh.vertices) for T in placed])
    return np.linalg.norm(moved - moved[0], axis=2).mean(axis=1)


@pytest.mark.parametrize(
    "mesh", [replace(STEPS, colors=None), painted(JAR)], ids=["shape", "colour"]
)
def test_turns_are_found_from_shape_or_from_colour(mesh):
    take = TableTop(mesh, CAMERA).turned(rng(), 10)
    estimate = track_any(take.frames)
    assert len(estimate.placed) == 10
    assert pose_errors(estimate, take.cameras, mesh).max() < 0.001
    np.testing.assert_allclose(estimate.observations[0].frame.T_world_camera, np.eye(4), atol=1e-9)


@pytest.mark.parametrize("masked", [False, True], ids=["on a table", "with no table"])
def test_a_camera_carried_round_is_followed(masked):
    mesh = painted(STEPS)
    take = TableTop(mesh, CAMERA).circled(rng(), 10, error_m=0)
    frames = []
    for frame, true in zip(take.frames, take.cameras, strict=True):
        depth = np.where(CAMERA.render(mesh, true).measured | (not masked), frame.depth, np.nan)
        frames.append(replace(frame, depth=depth, T_world_camera=np.eye(4)))
    estimate = track_any(frames)
    assert len(estimate.placed) >= 9  # one view is so low that the table gives no readings
    assert pose_errors(estimate, take.cameras, mesh).max() < 0.0015


def test_a_frame_of_something_else_is_named_and_left_out():
    take = TableTop(STEPS, CAMERA).turned(rng(), 10)
    take.frames[0] = TableTop(JAR, CAMERA).turned(rng(), 1).frames[0]
    estimate = track_any(take.frames)
    assert [bool(seen.left_out) for seen in estimate.observations] == [True] + [False] * 9
    assert pose_errors(estimate, take.cameras, STEPS).max() < 0.001


def test_a_plain_jar_is_refused_unless_it_stood_still():
    frames = TableTop(JAR, CAMERA).turned(rng(), 6).frames
    with pytest.raises(nbv.InputError, match=r"5 of 6 cannot be placed.*stick a few marks"):
        reconstruct(frames)
    assert len(reconstruct([frames[0]] * 3).observations) == 3


def test_depth_that_spills_onto_the_backdrop_is_dropped_and_the_object_is_kept():
    """Stereo matching gives the pixels beside an outline the depth of the nearer side."""
    mesh = replace(STEPS, colors=np.tile(np.uint8([30, 60, 160]), (len(STEPS.vertices), 1)))
    take = TableTop(mesh, CAMERA).turned(rng(), 6)
    outlines = [CAMERA.render(mesh, true).measured for true in take.cameras]
    frames = []
    for frame, outline in zip(take.frames, outlines, strict=True):
        spilled = ndimage.minimum_filter(np.where(outline & frame.measured, frame.depth, 9), 9)
        depth = np.where(outline, frame.depth, np.fmin(frame.depth, spilled))
        frames.append(replace(frame, depth=np.where(depth < 9, depth, np.nan)))
    for single, outline in zip(label_singly(frames, None, None, True), outlines, strict=True):
        on_object = single.observations[0].on_object
        assert outline[on_object].mean() > 0.98 and on_object[outline].mean() > 0.8


@pytest.mark.parametrize(("sunk_m", "is_kept"), [(0.015, False), (0.0, True)])
def test_a_web_across_a_gap_is_dropped_but_a_mark_of_the_backdrops_colour_is_not(sunk_m, is_kept):
    depth, color = np.full((200, 240), 1.0, np.float32), np.full((200, 240, 3), 200, np.uint8)
    body, patch = np.s_[40:160, 70:170], np.s_[80:120, 114:126]
    depth[body], color[body] = 0.5, (30, 60, 160)
    depth[patch], color[patch] = 0.5 + sunk_m, 200
    frame = nbv.DepthFrame(depth, CAMERA.K, np.eye(4), color)
    seen = Observation(frame, (depth < 1) * np.uint8(Label.OBJECT), np.eye(4))
    expected = seen.on_object
    expected[patch] = is_kept
    assert np.array_equal(without_backdrop([seen] * 3)[0].on_object, expected)


def test_fine_ribs_do_not_pass_for_noise_and_their_grooves_stay_open():
    ribs = [box((x, 0, 0.035), (0.005, 0.1, 0.01), GREY) for x in np.arange(-5, 6) * 0.01]
    plain = box((0, 0, 0.015), (0.11, 0.1, 0.03), GREY)
    smooth, ribbed = (
        fuse_shape(track(TableTop(mesh, DepthCamera(320, 280, 600.0)).circled(rng(), 6, UP, 0)[0]))
        for mesh in (plain, merge_meshes([plain, *ribs]))
    )
    assert ribbed.voxel < 1.25 * smooth.voxel
    heights = ribbed.surface.vertices[:, 2]
    inside = (np.abs(ribbed.surface.vertices[:, :2]) < 0.03).all(axis=1)
    assert np.mean(np.abs(heights[inside] - 0.03) < 0.001) > 0.05


def test_an_object_of_the_tables_own_colour_loses_nothing():
    frames = TableTop(STEPS, CAMERA).turned(rng(), 6).frames
    grey = [replace(frame, color=np.full_like(frame.color, 128)) for frame in frames]
    singles = (label_singly(some, None, None, True) for some in (frames, grey))
    for contrasting, alike in zip(*singles, strict=True):
        assert alike.observations[0].on_object[contrasting.observations[0].on_object].all()


def placed(mesh, ups, world=None):
    """The estimate of each placement, and every frame's true pose."""
    takes = [TableTop(mesh, CAMERA).circled(rng(i), 6, up, 0) for i, up in enumerate(ups)]
    world = np.eye(4) if world is None else world
    frames = [
        [replace(f, T_world_camera=world @ f.T_world_camera) for f in t.frames] for t in takes
    ]
    estimates = [track(some, refine_poses=False) for some in frames]
    return estimates, np.vstack([take.cameras for take in takes])


def test_the_two_sides_of_a_fragment_are_joined_by_their_rim_in_any_world():
    mesh = build_object("fresco", 3).fitted(0.2)
    up = stable_ups(mesh.vertices - mesh.vertices.mean(axis=0))[0]
    estimates, cameras = placed(mesh, [up, -up], pose_error(rng(), 5e5, 2.0))
    both = join_placements(estimates)
    assert pose_errors(both, cameras, mesh).max() < 0.0006
    assert fuse(both).closed.guessed.mean() < 0.04


def test_a_tile_too_thin_for_its_rim_to_be_read_gets_its_thickness_from_the_table():
    tile = merge_meshes(
        [box((0, 0, 0), (0.16, 0.07, 0.005), GREY), box((0.04, 0.06, 0), (0.05, 0.05, 0.005), GREY)]
    )
    estimates, cameras = placed(painted(tile), [UP, -UP])
    assert pose_errors(join_placements(estimates), cameras, tile).max() < 0.0007


def test_two_ways_that_give_different_models_ask_for_a_third_placement_which_settles_it():
    """Each face of a slab has a block off its middle, and only its edge shows both."""
    blocks = [box((0.03, 0.01, z), (0.05, 0.04, 0.016), GREY) for z in (-0.018, 0.018)]
    feet = [box((x, y, 0), (0.02, 0.02, 0.052), GREY) for x in (-0.07, 0.07) for y in (-0.05, 0.05)]
    slab = merge_meshes([box((0, 0, 0), (0.16, 0.12, 0.02), GREY), *blocks, *feet])
    estimates, cameras = placed(slab, [UP, -UP, np.array([0, 1.0, 0])])
    with pytest.raises(nbv.InputError, match="add a third placement"):
        join_placements(estimates[:2])
    assert pose_errors(join_placements(estimates), cameras, slab).max() < 0.001


def test_recordings_of_two_different_objects_are_refused():
    estimates = [placed(painted(STEPS, seed), [up])[0][0] for seed, up in ((0, UP), (1, -UP))]
    with pytest.raises(nbv.InputError, match="placement 2 fits the others in no way"):
        join_placements(estimates)


def test_a_brick_has_six_stable_poses_and_a_thin_tile_two():
    for size, count in (((0.2, 0.1, 0.06), 6), ((0.2, 0.2, 0.005), 2)):
        ups = stable_ups(box((0, 0, 0), size, GREY).vertices)
        assert len(ups) == count and abs(ups[0, 2]) == pytest.approx(1)
        np.testing.assert_allclose(np.abs(ups).max(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("seed", [1, 27])
def test_a_fragment_may_lie_on_a_lumpy_back_that_rocks_but_not_on_its_edge(seed):
    mesh = build_object("fresco", seed)
    middle = trimesh.Trimesh(mesh.vertices, mesh.faces).center_mass
    ups = stable_ups(mesh.vertices[::2] - middle)
    assert (ups @ ups[0]).min() < -0.9 and np.abs(ups @ ups[0]).min() > 0.8


def test_a_flat_thing_is_to_be_turned_upside_down():
    (estimate,), _ = placed(box((0, 0, 0), (0.16, 0.12, 0.012), GREY), [UP])
    proposal = propose_placement(fuse(estimate))
    assert proposal.up[2] < -0.99 and proposal.shows > 0.9
    assert proposal.missing == pytest.approx(0.44, abs=0.04)


def test_what_is_missing_is_turned_towards_cameras_that_reach_only_one_side():
    board = merge_meshes(
        [box((0, 0, 0.06), (0.02, 0.14, 0.12), GREY), box((0, 0, 0.005), (0.08, 0.14, 0.01), GREY)]
    )
    frames = TableTop(board, CAMERA).circled(rng(), 16, UP, 0).frames
    frames = frames[-2:] + frames[:3]
    model = fuse_shape(track(frames, refine_poses=False))
    proposal, whole = propose_placement(model), model.whole
    missing = area_vectors(whole.vertices, whole.faces[whole.guessed]).sum(axis=0)
    eyes = unit_vectors(np.array([frame.T_world_camera[:3, 3] for frame in frames]))
    now, then = (
        (eyes @ T[:3, :3] @ unit_vectors(missing)).max()
        for T in (proposal.T_table_object_now, proposal.T_table_object)
    )
    assert now < 0 and then > 0.6  # the cosine to the camera that faces it best
