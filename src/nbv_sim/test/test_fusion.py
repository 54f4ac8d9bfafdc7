from dataclasses import replace

import numpy as np
import pytest
import trimesh
from staged_scenes import FROM_ABOVE, ball, frames_of, region_of, standing_on

import nbv_planner as nbv
from nbv_planner.fusion.model import reconstruct
from nbv_planner.fusion.watertight import watertight
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box
from nbv_sim.truth import Truth

RADIUS = 0.13


def as_trimesh(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces)


@pytest.mark.parametrize("center", [(0, 0, 0), (5.6e6, 4e5, 100)])
def test_a_ball_comes_out_round_and_facing_outwards_anywhere(center):
    mesh = ball().fitted(ball().diagonal, center)
    model = reconstruct(frames_of(mesh, region_of(mesh)), region_of(mesh))
    for points, tolerance in ((model.cloud.points, 3e-4), (model.surface.vertices, 6e-4)):
        assert np.abs(np.linalg.norm(points - center, axis=1) - RADIUS).mean() < tolerance
    outward = np.sum(model.cloud.normals * (model.cloud.points - center), axis=1) / RADIUS
    assert np.median(outward) > 0.99
    local = model.surface._replace(vertices=model.surface.vertices - center)
    assert as_trimesh(local).volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.05)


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
    for points, _, colors, _ in (model.cloud, model.surface):
        clear = np.abs(points) > 0.02
        np.testing.assert_array_equal(colors[clear], np.where(points > 0, 220, 20)[clear])
    plain = reconstruct([replace(frame, color=None) for frame in frames], region_of(mesh))
    assert plain.cloud.colors is None and plain.surface.colors is None
    np.testing.assert_array_equal(plain.surface.vertices, model.surface.vertices)
    np.testing.assert_array_equal(plain.surface.faces, model.surface.faces)


def test_clouds_give_the_model_that_depth_images_do():
    frames = frames_of(ball(), region_of(ball()), (9, 13))
    clouds = [nbv.CloudFrame(frame.camera_points(), frame.T_world_camera) for frame in frames]
    areas = [as_trimesh(reconstruct(f, region_of(ball())).surface).area for f in (frames, clouds)]
    assert areas[1] == pytest.approx(areas[0], rel=0.03)


def test_watertight_closes_the_unseen_underside_at_the_support():
    cube = box((0, 0, 0.1), (0.2, 0.2, 0.2), (9, 9, 9))
    frames = frames_of(standing_on("table", cube), region_of(cube), FROM_ABOVE, distance=0.5)
    model = reconstruct(frames, region_of(cube))
    closed = as_trimesh(watertight(model))
    assert closed.is_watertight and not as_trimesh(model.surface).is_watertight
    assert closed.volume == pytest.approx(0.2**3, rel=0.1)


def test_watertight_closes_even_one_view_of_a_plant():
    mesh = build_object("plant")
    model = reconstruct(frames_of(mesh, region_of(mesh), (9,)), region_of(mesh))
    assert as_trimesh(watertight(model)).is_watertight
