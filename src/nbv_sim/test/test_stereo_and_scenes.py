"""The stereo camera against its definition, and the generated scenes."""

from dataclasses import replace

import numpy as np
import pytest
from staged_scenes import CAMERA, GREY, ball

from nbv_planner.geometry import look_at, transform_points
from nbv_sim.mesh import merge_meshes
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box
from nbv_sim.scenes import generate_scene, record_scene
from nbv_sim.stereo import STEREO

WALL = box((0, 0, -0.01), (4, 4, 0.02), GREY)
NO_PATCHES = replace(STEREO, dark_share=0, phantom_share=0)


def seen_from(eye, mesh, noise=NO_PATCHES):
    exact = CAMERA.render(mesh, look_at(eye, (0, 0, 0)))
    return exact, noise.spoil(exact, np.random.default_rng(0))


@pytest.mark.parametrize("distance", [0.3, 0.6, 1.2])
def test_noise_is_in_disparity_and_comes_in_blotches_and_steps(distance):
    disparity = 30 / seen_from((0, 0, distance), WALL)[1].depth[:, 60:].astype(float)
    error = disparity - 30 / distance
    assert error.std() == pytest.approx(0.08, rel=0.1)
    assert np.corrcoef(error[1:].ravel(), error[:-1].ravel())[0, 1] > 0.6
    np.testing.assert_allclose(disparity * 32, np.rint(disparity * 32), atol=0.01)


def test_nothing_is_read_too_near_or_too_steep():
    assert not seen_from((0, 0, 0.19), WALL)[1].measured.any()
    exact, noisy = seen_from((0.6, 0, 0.001), ball())
    points = exact.world_points()
    rays = exact.T_world_camera[:3, 3] - points
    cosines = np.sum(points * rays, axis=1) / 0.13 / np.linalg.norm(rays, axis=1)
    read = noisy.measured[exact.measured]
    assert read[cosines > np.cos(np.radians(68))].all()
    assert not read[cosines < np.cos(np.radians(82))].any()


def test_a_box_hides_a_strip_of_wall_from_the_second_lens():
    _, noisy = seen_from(
        (0, 0, 0.6), merge_meshes([WALL, box((0, 0, 0.2), (0.1, 0.1, 1e-4), GREY)])
    )
    lost = np.flatnonzero(~noisy.measured[120, 40:]) + 40
    assert len(lost) == pytest.approx(238 * 0.05 * (1 / 0.4 - 1 / 0.6), abs=1.5)
    assert lost.max() < 160 - 238 * 0.05 / 0.4 + 1


def test_a_dark_patch_drops_out_from_every_side():
    dark = replace(NO_PATCHES, dark_share=0.2)
    exact, noisy = seen_from((0.1, 0, 0.6), WALL, dark)
    lost = exact.world_points(~noisy.measured)
    lost = lost[np.abs(lost).max(axis=1) < 0.15]
    other = seen_from((-0.2, 0.2, 0.5), WALL, dark)[1]
    local = transform_points(np.linalg.inv(other.T_world_camera), lost)
    columns, rows = np.rint(local @ other.K[:2].T / local[:, 2:]).astype(int).T
    assert len(lost) > 500 and other.measured[rows, columns].mean() < 0.1 < other.measured.mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_scene_is_repeatable_and_its_object_rests_clear_of_the_rest(seed):
    scene, again = (generate_scene(build_object("mug"), seed) for _ in range(2))
    np.testing.assert_array_equal(scene.everything.vertices, again.everything.vertices)
    assert scene.mesh.bounds[0, 2] == pytest.approx(0, abs=1e-9)
    recording = record_scene(scene, seed, 2, CAMERA)
    for frame, pose in zip(recording.frames, recording.true_poses, strict=True):
        alone = CAMERA.render(scene.mesh, pose)
        assert np.mean(np.abs(frame.depth - alone.depth)[alone.measured] < 0.005) > 0.4
        believed = np.linalg.inv(recording.T_world_scene) @ frame.T_world_camera
        assert 0 < np.linalg.norm((believed - pose)[:3, 3]) < 0.004
