import math

import numpy as np
import pytest

from nbv_robot.driving import BasePose, Circle, DriveLimits, Driver
from nbv_robot.faults import RobotError
from nbv_robot.laser import LaserSettings, find_support, gap_ahead, laser_points, support_about

LASER = LaserSettings()
ANGLES = np.linspace(-np.pi, np.pi, 720, endpoint=False)


def ranges_to(x, y, radius):
    along = x * np.cos(ANGLES) + y * np.sin(ANGLES)
    inside = radius**2 - (x * x + y * y - along**2)
    return np.where((inside > 0) & (along > 0), along - np.sqrt(np.abs(inside)), np.inf)


def seen(*ranges):
    return laser_points(np.min(ranges, axis=0), ANGLES, np.eye(4), LASER)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("late_steps", "slack_m"), [(1, 0.012), (6, 0.025)])
def test_a_drive_with_late_commands_arrives_within_its_limits(seed, late_steps, slack_m):
    rng = np.random.default_rng(seed)
    circle, azimuth, limits = Circle(1.0, -2.0, 0.65), rng.uniform(-9, 9), DriveLimits()
    start = Circle(1.0, -2.0, rng.choice([0.65, 0.5, 1.0, 2.0])).stop(rng.uniform(-4, 4))
    pose = start._replace(yaw=rng.uniform(-4, 4))
    driver, nearest = Driver(circle, azimuth, limits, pose), math.inf
    waiting = [(0.0, 0.0)] * (late_steps + 1)
    for _ in range(4800):
        if (command := driver.command(pose, 0.05)) is None:
            break
        assert 0 <= command.forward <= limits.speed and abs(command.turn) <= limits.turn_rate
        forward, turn = (waiting := [*waiting, command][1:])[0]
        step = 0.05 * forward * np.array([math.cos(pose.yaw), math.sin(pose.yaw)])
        pose = BasePose(*(pose[:2] + step), pose.yaw + 0.05 * turn)
        nearest = min(nearest, circle.distance_outside(pose))
    goal = circle.stop(azimuth)
    assert command is None and math.dist(pose[:2], goal[:2]) < slack_m
    assert abs(math.remainder(pose.yaw - goal.yaw, math.tau)) < 5 * slack_m
    assert nearest > min(circle.distance_outside(start), 0) - 1.5 * slack_m


@pytest.mark.parametrize("seed", range(5))
def test_the_laser_finds_the_pedestal_before_a_wall_and_despite_a_post_behind(seed):
    rng = np.random.default_rng(seed)
    x, y, radius = rng.uniform(0.7, 1.4), rng.uniform(-0.3, 0.3), rng.uniform(0.05, 0.2)
    wall = np.where(np.cos(ANGLES) > 0.1, 2.2 / np.cos(ANGLES), np.inf)
    noise = rng.normal(0, 0.002, len(ANGLES))
    found = find_support(
        seen(ranges_to(x, y, radius) + noise, wall, ranges_to(-0.5, 0, 0.05)), LASER
    )
    assert math.dist((found.x, found.y), (x, y)) < 0.02
    assert found.radius == pytest.approx(radius, abs=0.02)


def test_a_square_pedestal_seen_face_on_is_held_by_its_circle():
    face = np.column_stack([np.full(30, 1.0), np.linspace(-0.15, 0.15, 30)])
    found = find_support(face, LASER)
    assert (found.x, found.y, found.radius) == pytest.approx((1.15, 0, 0.15 * 2**0.5), abs=0.005)


def test_an_empty_room_is_a_named_error():
    nothing = seen(np.full(len(ANGLES), np.inf))
    with pytest.raises(RobotError, match="face the robot to the object"):
        find_support(nothing, LASER)
    assert support_about(1.0, 0.0, nothing, LASER).radius == 0


def test_only_what_is_in_the_bodys_way_is_an_obstacle():
    assert gap_ahead(seen(ranges_to(0.6, 0, 0.1)), LASER) == pytest.approx(0.5 - 0.204, abs=1e-3)
    for beside_behind_or_own in ((0.1, -0.65, 0.2), (-0.4, 0, 0.1), (0.1, 0.05, 0.01)):
        assert gap_ahead(seen(ranges_to(*beside_behind_or_own)), LASER) == np.inf
