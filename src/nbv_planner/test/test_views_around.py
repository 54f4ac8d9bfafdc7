import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nbv_planner as nbv
from nbv_planner.perception.estimate import Plane
from nbv_planner.views import even_directions


def in_image(views, points):
    """(views, points): inside the image and the range, by the pinhole formula alone."""
    sensor = views.sensor
    seen = np.einsum("vji,vpj->vpi", views.poses[:, :3, :3], points - views.positions[:, None])
    pixels = (seen @ sensor.K.T)[..., :2] / seen[..., 2:]
    inside = ((pixels > -1) & (pixels < sensor.size)).all(axis=-1)
    return inside & (seen[..., 2] > sensor.near) & (seen[..., 2] < sensor.far)


@pytest.mark.parametrize("name", ["d435", "d405", "d455", "ideal"])
@pytest.mark.parametrize("diagonal", [0.03, 0.15, 0.45, 1.2])
def test_no_view_is_too_near_and_every_part_is_in_some_image(name, diagonal):
    region, sensor = nbv.Region((1, -2, 0.6), diagonal), nbv.Sensor.named(name)
    views = nbv.ViewSpace.around(region, sensor)
    gaps = np.linalg.norm(views.positions - region.center, axis=1) - diagonal / 2
    assert gaps.min() >= sensor.near - 1e-9
    outside = region.center + 0.45 * diagonal * even_directions(200)
    assert in_image(views, outside).sum(axis=0).min() >= 3


def test_the_usual_view_fills_the_image_and_close_ups_aim_aside():
    views = nbv.ViewSpace.around(nbv.Region((0, 0, 0), 1), nbv.Sensor.named("d435"))
    distances = np.linalg.norm(views.positions, axis=1)
    assert np.median(distances) == pytest.approx(0.5 * 424 / 240)
    off_centre = np.linalg.norm(np.cross(views.positions, views.poses[:, :3, 2]), axis=1)
    assert off_centre[distances < 0.8].mean() > 0.03 > off_centre[distances > 0.8].max()


@pytest.mark.parametrize("seed", range(3))
def test_views_stay_above_a_support_in_any_world_frame(seed):
    up = Rotation.random(random_state=seed).apply([0, 0, 1])
    region, support = nbv.Region((1, 2, 3), 0.2), Plane(up, up @ (1, 2, 3) - 0.05)
    views = nbv.ViewSpace.around(region, nbv.Sensor.named("d435"), support)
    assert 0.03 < support.heights(views.positions).min() < 0.06
    assert (views.poses[:, :3, 1] @ up < 0).all()  # the top of each image is up


def test_only_views_made_for_a_region_follow_it():
    first, second = nbv.Region((0, 0, 0), 0.3), nbv.Region((0, 0.2, 0), 0.9, support_z=-0.1)
    sensor, sphere = nbv.Sensor.named("d435"), nbv.ViewSpace.sphere(first)
    followed = nbv.ViewSpace.around(first, sensor).following(second)
    assert np.allclose(followed.poses, nbv.ViewSpace.around(second, sensor).poses)
    assert np.allclose(sphere.following(second).poses, sphere.poses)
    assert np.allclose(second.to_world(sphere.following(second).unit_positions), sphere.positions)
