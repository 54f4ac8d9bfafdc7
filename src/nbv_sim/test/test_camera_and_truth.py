import numpy as np
import open3d as o3d
import pytest
from scipy.spatial import KDTree

from nbv_planner.geometry import look_at
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import merge_meshes
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box
from nbv_sim.truth import COVER_RADIUS, Truth


def random_pose(mesh, seed):
    direction = np.random.default_rng(seed).normal(size=3)
    direction[2] = abs(direction[2])
    return look_at(mesh.center + 0.45 * direction / np.linalg.norm(direction), mesh.center)


@pytest.mark.parametrize(("name", "seed"), [("plant", 0), ("chair", 1), ("mug", 2)])
def test_depth_equals_open3ds_even_with_a_floor_behind_the_camera(name, seed):
    mesh, camera = build_object(name, seed), DepthCamera()
    pose, room = random_pose(mesh, seed), merge_meshes([mesh, box((0, 0, -0.1), (4, 4, 0.1), 0)])
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(room.vertices.astype(np.float32), room.faces.astype(np.uint32))
    rows, columns = np.indices((480, 640))
    rays = np.stack([columns, rows, np.ones_like(rows)], -1) @ np.linalg.inv(camera.K).T
    rays = np.concatenate([np.broadcast_to(pose[:3, 3], rays.shape), rays @ pose[:3, :3].T], -1)
    expected = scene.cast_rays(rays.astype(np.float32))["t_hit"].numpy()
    assert np.isclose(camera.render(room, pose).depth, expected, atol=1e-5).mean() > 0.9999


def test_a_face_shows_its_own_colour():
    cube = box((0, 0, 0), (0.2, 0.2, 0.2), (200, 30, 90))
    frame = DepthCamera().render(cube, look_at((1, 0, 0), (0, 0, 0)), color=True)
    assert frame.depth[frame.measured] == pytest.approx(0.9)
    assert (frame.color[frame.measured] == (200, 30, 90)).all()


@pytest.mark.parametrize(("name", "seed"), [("plant", 3), ("basket", 4), ("fresco", 5)])
def test_coverage_equals_a_search_of_every_point(name, seed):
    mesh = build_object(name, seed)
    truth, frame = Truth(mesh), DepthCamera().render(mesh, random_pose(mesh, seed))
    radius = COVER_RADIUS * mesh.diagonal
    distances, _ = KDTree(frame.world_points()).query(truth.points, distance_upper_bound=radius)
    assert np.array_equal(truth.covered_by(frame), distances <= radius)


def test_one_side_of_a_box_is_its_share_of_the_area():
    brick = box((0, 0, 0), (0.1, 0.2, 0.3), 0)
    frame = DepthCamera().render(brick, look_at((0.4, 0, 0), (0, 0, 0)))
    with_margin = 0.06 + 1.0 * COVER_RADIUS * brick.diagonal
    assert Truth(brick).covered_by(frame).mean() == pytest.approx(with_margin / 0.22, abs=0.01)
