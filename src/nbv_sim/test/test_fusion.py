from dataclasses import replace

import numpy as np
import pytest
import trimesh
from staged_scenes import FROM_ABOVE, ball, frames_of, region_of

import nbv_planner as nbv
from nbv_planner.fusion.measuring import measure_model
from nbv_planner.fusion.model import fuse, reconstruct
from nbv_planner.geometry import transform_points
from nbv_planner.perception.estimate import Estimate, Label, Observation, Placement, Plane
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh
from nbv_sim.noise import pose_error
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box
from nbv_sim.truth import Truth

RADIUS = 0.13


def as_trimesh(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces)


def known(frames, region, support=None):
    """The estimate of frames whose poses are exact, and whose every reading is of the object."""
    seen = [Observation(f, f.measured * np.uint8(Label.OBJECT), f.T_world_camera) for f in frames]
    return Estimate([Placement(seen, support)], region)


@pytest.mark.parametrize("center", [(0, 0, 0), (5.6e6, 4e5, 100)])
def test_a_ball_comes_out_round_and_facing_outwards_anywhere(center):
    mesh = ball().fitted(ball().diagonal, center)
    model = reconstruct(frames_of(mesh, region_of(mesh)), region_of(mesh))
    for points, tolerance in ((model.cloud.points, 3e-4), (model.surface.vertices, 6e-4)):
        assert np.abs(np.linalg.norm(points - center, axis=1) - RADIUS).mean() < tolerance
    outward = np.sum(model.cloud.normals * (model.cloud.points - center), axis=1) / RADIUS
    assert np.median(outward) > 0.99
    local = model.closed._replace(vertices=model.closed.vertices - center)
    assert as_trimesh(local).volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.01)


def test_leaves_seen_from_both_sides_are_kept_whole_and_thin():
    mesh = build_object("plant")
    model = reconstruct(frames_of(mesh, region_of(mesh)), region_of(mesh))
    made = TrueSurface(Mesh(model.surface.vertices, model.surface.faces))
    leaves = Truth(mesh).points[Truth(mesh).points[:, 2] > 0.12]
    assert np.mean(np.linalg.norm(made.offsets(leaves), axis=1) < 0.002) > 0.95
    assert TrueSurface(mesh).rms_error(model.surface.vertices) < 0.001


def test_colour_lands_where_it_was_seen_and_is_optional():
    mesh = ball()
    painted = replace(mesh, colors=np.where(mesh.vertices > 0, 220, 20).astype(np.uint8))
    frames = frames_of(painted, region_of(mesh), (9, 13))
    model = reconstruct(frames, region_of(mesh))
    for points, _, colors, *_ in (model.cloud, model.surface):
        clear = np.abs(points) > 0.02
        assert np.mean(np.abs(colors - np.where(points > 0, 220, 20))[clear] <= 1) > 0.999
    plain = reconstruct([replace(frame, color=None) for frame in frames], region_of(mesh))
    assert plain.cloud.colors is None and plain.surface.colors is None
    np.testing.assert_array_equal(plain.surface.vertices, model.surface.vertices)
    np.testing.assert_array_equal(plain.surface.faces, model.surface.faces)


def test_shading_that_changes_between_photographs_leaves_no_seam():
    """A grey ball is turned under a lamp, so each photograph has it darker on the left."""
    frames = frames_of(ball(), region_of(ball()), (9, 11, 13, 15))
    for index, frame in enumerate(frames):
        lit = np.zeros(frame.depth.shape)
        lit[frame.measured] = frame.world_points() @ frame.T_world_camera[:3, 0] / RADIUS
        color = np.dstack([120 * np.exp(0.3 * lit)] * 3).astype(np.uint8)
        frames[index] = replace(frame, color=color)
    greys = fuse(known(frames, region_of(ball()))).surface.colors[:, 0]
    assert np.ptp(np.quantile(greys, (0.02, 0.98))) < 8


def test_one_bright_photograph_does_not_brighten_the_model():
    frames = frames_of(ball(), region_of(ball()), (9, 11, 13, 15))
    greys = (100, 100, 100, 220)
    frames = [
        replace(f, color=np.full((*f.depth.shape, 3), grey, np.uint8))
        for f, grey in zip(frames, greys, strict=True)
    ]
    colors = fuse(known(frames, region_of(ball()))).surface.colors
    np.testing.assert_allclose(np.quantile(colors, (0.02, 0.98)), 100, atol=5)


def test_a_thin_plate_seen_from_both_sides_keeps_its_thickness():
    plate = box((0, 0, 0), (0.2, 0.14, 0.002), (9, 9, 9))
    frames = frames_of(plate, region_of(plate), distance=0.4)
    model = fuse(known(frames, region_of(plate)))
    assert model.voxel > 0.0015
    assert np.median(np.abs(model.surface.vertices[:, 2])) == pytest.approx(0.001, abs=5e-5)


def test_clouds_give_the_model_that_depth_images_do():
    frames = frames_of(ball(), region_of(ball()), (9, 13))
    clouds = [nbv.CloudFrame(frame.camera_points(), frame.T_world_camera) for frame in frames]
    areas = [as_trimesh(reconstruct(f, region_of(ball())).surface).area for f in (frames, clouds)]
    assert areas[1] == pytest.approx(areas[0], rel=0.03)


def test_a_box_on_a_tilted_table_is_closed_on_it_and_measured_upright():
    brick = box((0, 0, 0.05), (0.2, 0.14, 0.1), (9, 9, 9))
    T = pose_error(np.random.default_rng(0), 2.0, 1.0)
    frames = []
    for frame in frames_of(brick, region_of(brick), FROM_ABOVE, distance=0.4):
        frame.depth[frame.measured] += np.where(frame.world_points()[:, 2] < 0.004, np.nan, 0)
        frames.append(replace(frame, T_world_camera=T @ frame.T_world_camera))
    support = Plane(T[:3, 2], T[:3, 2] @ T[:3, 3])
    model = fuse(known(frames, region_of(brick.transformed(T)), support))
    closed, size = as_trimesh(model.closed), measure_model(model)
    assert closed.is_watertight and closed.body_count == 1
    assert not as_trimesh(model.surface).is_watertight
    assert size[:3] == pytest.approx((0.2, 0.14, 0.1), abs=1.5 * model.voxel)
    assert size.volume == pytest.approx(closed.volume) == pytest.approx(0.0028, rel=0.01)
    assert size.measured_share == pytest.approx((0.028 + 0.68 * 0.096) / 0.124, abs=0.03)
    heights = transform_points(np.linalg.inv(T), model.closed.vertices)[:, 2]
    assert np.mean(model.closed.confidence[heights < 0.001] == 0) > 0.99
    assert np.mean(model.closed.confidence[heights > 0.008] > 0) > 0.99


def test_even_one_view_of_a_plant_is_closed():
    mesh = build_object("plant")
    model = reconstruct(frames_of(mesh, region_of(mesh), (9,)), region_of(mesh))
    assert as_trimesh(model.closed).is_watertight


def test_a_frame_that_is_off_has_the_largest_residual():
    frames = frames_of(ball(), region_of(ball()), (1, 2, 9, 10, 17, 18))
    frames[3] = replace(frames[3], depth=frames[3].depth + 0.002)
    residuals = fuse(known(frames, region_of(ball()))).residuals
    assert np.argmax(residuals) == 3 and 0.0005 < residuals[3] < 0.002


def test_the_voxel_follows_the_pixels_unless_it_is_given_and_triangles_keep_to_a_budget():
    near, far = (
        known(frames_of(ball(), region_of(ball()), distance=distance), region_of(ball()))
        for distance in (0.6, 1.1)
    )
    assert fuse(far).voxel == pytest.approx(1.0 / 238, rel=0.1)
    model = fuse(near, voxel=0.005, triangles=1500)
    closed = as_trimesh(model.closed)
    assert model.voxel == 0.005 and 1400 < len(closed.faces) <= 1500 >= len(model.surface.faces)
    assert closed.is_watertight
    assert closed.volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.015)
    with pytest.raises(nbv.InputError, match="choose from"):
        fuse(near, voxel=1e-5)
