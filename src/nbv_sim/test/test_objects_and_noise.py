import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nbv_planner import InputError
from nbv_sim.noise import DepthNoise, PoseDrift, pose_error
from nbv_sim.objects import BUILT_IN, build_object


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_family_is_seeded_varied_and_stands_on_the_ground(name):
    meshes = [build_object(name, seed) for seed in range(20)]
    for mesh in meshes:
        assert (mesh.diagonal, mesh.bounds[0, 2]) == pytest.approx((0.45, 0))
        assert len(mesh.faces) < 8000 and mesh.colors.shape == mesh.vertices.shape
    assert len({round(mesh.bounds[1, 2], 5) for mesh in meshes}) > 15
    np.testing.assert_array_equal(build_object(name, 3).vertices, meshes[3].vertices)


def test_an_unknown_object_lists_the_known():
    with pytest.raises(InputError, match="plant, fresco"):
        build_object("teapot")


def test_noise_has_the_stated_sizes():
    exact = np.full((240, 320), 0.5, np.float32)
    noisy = DepthNoise(0.003, 0.1, 0.01).apply(exact, np.random.default_rng(0))
    error = noisy - exact
    assert np.isnan(noisy).mean() == pytest.approx(0.1, abs=0.01)
    assert (np.abs(error) > 0.02).mean() == pytest.approx(0.01, abs=0.002)
    assert error[np.abs(error) < 0.02].std() == pytest.approx(0.003, rel=0.03)
    assert (exact == 0.5).all()


def test_noise_grows_with_the_square_of_depth():
    noise = DepthNoise(0.001, 0, 0, reference_m=0.5)
    assert noise.apply(np.ones((99, 99)), np.random.default_rng(0)).std() == pytest.approx(
        0.004, 0.05
    )


def test_a_pose_error_has_the_stated_size():
    T = pose_error(np.random.default_rng(0), 0.01, 0.02)
    sizes = np.linalg.norm(T[:3, 3]), Rotation.from_matrix(T[:3, :3]).magnitude()
    assert sizes == pytest.approx((0.01, 0.02))


def test_odometry_slips_only_while_the_base_moves():
    drift, pose = PoseDrift(0), np.eye(4)
    first = drift.report(pose, np.zeros(2))
    np.testing.assert_allclose(drift.report(pose, np.zeros(2)), first)
    later = drift.report(pose, np.ones(2))
    assert np.linalg.norm(later[:2, 3] - first[:2, 3]) > 1e-4
    assert later[2, 3] == pytest.approx(first[2, 3])
