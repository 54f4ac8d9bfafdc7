"""Judging the arm, the base and TF from what their sensors say."""

import math

import numpy as np
import pytest

from nbv_robot.contradictions import TransformRecord, has_two_counters, jumping_joint
from nbv_robot.driving import BasePose, Circle, DriveLimits, Driver
from nbv_robot.faults import Fault, RobotError
from nbv_robot.following import Follower
from nbv_robot.laser import LaserSettings, find_support
from nbv_robot.laser_watch import LaserWatch
from nbv_robot.trajectory import Trajectory

JOINTS = [f"joint_{n}" for n in range(6)]
COUNT = 2 * np.pi / 4096
ANGLES = np.linspace(-np.pi, np.pi, 720, endpoint=False)


def random_move(seed, scale=1.0):
    rng = np.random.default_rng(seed)
    path = rng.uniform(-1.5, 1.5, (2 + seed % 3, 6))
    trajectory = Trajectory.through(path, np.full(6, 1.5 * scale), 3 * scale**2)
    dense = trajectory.sampled(0.002)

    def read(time):
        exact = [np.interp(time, dense.times, column) for column in dense.positions.T]
        return exact + COUNT * rng.integers(-1, 2, 6)

    return trajectory, Follower(trajectory, JOINTS, 0.01, 0.15, 3.0), read


@pytest.mark.parametrize("pace", [1.0, 0.3, 0.08])
@pytest.mark.parametrize("seed", range(3))
def test_a_slow_arm_arrives_and_can_be_held_at_any_moment_without_a_jump(seed, pace):
    trajectory, follower, read = random_move(seed, scale=(1.0, 0.3)[seed % 2])
    now = 0.0
    while not follower.has_arrived(now, read(now * pace)):
        assert np.abs(follower.hold(0.02).positions[0] - read(now * pace)).max() < 0.05
        now += 0.1
    np.testing.assert_allclose(read(now * pace), trajectory.positions[-1], atol=0.015)


@pytest.mark.parametrize("blocked", [slice(None), slice(0, 3)], ids=["every joint", "three"])
@pytest.mark.parametrize("seed", range(3))
def test_an_arm_that_meets_something_is_given_up_within_a_second(seed, blocked):
    trajectory, follower, read = random_move(seed)
    met = trajectory.times[1] / 2
    with pytest.raises(RobotError, match="may have touched") as raised:
        for now in np.arange(0, met + 1.0, 0.05):
            q = read(now)
            q[blocked] = read(min(now, met))[blocked]
            follower.has_arrived(now, q)
    assert raised.value.fault == Fault.ARM_STUCK and now > met


def test_an_arm_that_never_starts_is_told_from_one_that_stops_short():
    trajectory, follower, _ = random_move(0)
    with pytest.raises(RobotError, match="no joint had started to move"):
        for now in np.arange(0, 6, 0.05):
            follower.has_arrived(now, trajectory.positions[0])
    assert now > 3


def test_two_publishers_of_joints_are_told_from_one_that_is_quick_or_restarts():
    steps_s, limits = np.full(19, 0.02), np.full(2, 3.0)
    quick = np.arange(20)[:, None] * [0.06, 0.0]
    mixed = np.where(np.arange(20)[:, None] % 6, [0.0, 1.0], 0.0)
    assert jumping_joint(steps_s, quick, limits) is None
    assert jumping_joint(steps_s, mixed, limits) == 1
    assert has_two_counters([90, 91, 5, 92, 93, 6, 94])
    assert not has_two_counters([90, 91, 1, 2, 5]) and not has_two_counters([0, 0, 0, 0])


@pytest.mark.parametrize(
    ("x_at", "words"),
    [
        (lambda n: 0.01 * (n % 5 == 0), "put arm 10 mm"),
        (lambda n: 0.01 * n, None),
        (lambda n: 0.0005 * (n % 2), None),
    ],
)
def test_a_transform_that_leaps_to_and_fro_is_a_contradiction_and_motion_is_not(x_at, words):
    record = TransformRecord()
    record.add("arm", "camera", (0, 0, 0, 0, 0, 0, 1), None)
    for n in range(30):
        record.add("base", "arm", (x_at(n), 0, 0, 0, 0, 0, (-1) ** n), n * 0.02)
    found = record.contradiction(["camera"], 0.6)
    assert words in found if words else found is None
    assert record.contradiction(["laser"], 0.6) is None


def test_a_static_transform_has_one_value_and_one_parent():
    record = TransformRecord()
    for parent, x, words in [("a", 0, ""), ("a", 0, ""), ("a", 0.01, "10 mm"), ("b", 0, "parents")]:
        record.add(parent, "camera", (x, 0, 0, 0, 0, 0, 1), None)
        found = record.contradiction(["camera"], 0.0)
        assert words in found if words else found is None


def scan_of(pose, posts, half_room=(np.inf, np.inf), rng=None):
    rays = np.column_stack([np.cos(ANGLES + pose.yaw), np.sin(ANGLES + pose.yaw)])
    with np.errstate(divide="ignore", invalid="ignore"):
        ranges = np.nanmin(np.abs((np.copysign(half_room, rays) - pose[:2]) / rays), axis=1)
    for *center, radius in posts:
        offset = np.subtract(center, pose[:2])
        along = rays @ offset
        inside = radius**2 - offset @ offset + along**2
        hit = (inside > 0) & (along > 0)
        ranges[hit] = np.minimum(ranges[hit], along[hit] - np.sqrt(inside[hit]))
    seen = ranges < 12
    noise = 1 + (rng.normal(0, 0.005, seen.sum()) if rng else 0)
    return np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])[seen] * (ranges[seen] * noise)[:, None]


@pytest.mark.parametrize("half_room", [(2.0, 1.5), (4.0, 6.0), (1.2, np.inf)])
@pytest.mark.parametrize("held", [False, True])
def test_slip_is_noticed_in_any_room_and_a_true_lap_never_is(half_room, held):
    watch, circle, rng = LaserWatch(LaserSettings()), Circle(0, 0, 0.65), np.random.default_rng(0)
    for azimuth in np.arange(0, -math.tau, -0.06):
        truth = circle.stop(0.0 if held else azimuth)
        points = scan_of(truth, [(0, 0, 0.05)], half_room, rng)
        try:
            watch.require_motion(points, circle.stop(azimuth * 1.03))
        except RobotError:
            assert held and azimuth > -0.3
            return
        assert not watch.wants_a_look_aside()
    assert not held


def test_a_base_that_late_commands_carry_past_its_circle_goes_back_to_it():
    circle, pose, step_s = Circle(0, 0, 0.65), BasePose(1.3, 0, math.pi), 0.05
    driver = Driver(circle, 0.0, DriveLimits(), pose)
    assert driver.command(pose, step_s).forward > 0
    pose = pose._replace(x=0.53)
    while (velocity := driver.command(pose, step_s)) is not None:
        x, y = velocity.forward * step_s * np.array([math.cos(pose.yaw), math.sin(pose.yaw)])
        pose = BasePose(pose.x + x, pose.y + y, pose.yaw + velocity.turn * step_s)
    assert math.dist(pose[:2], (0.65, 0)) < 0.02


def test_driving_along_a_plain_corridor_is_not_slip():
    watch = LaserWatch(LaserSettings())
    for x in np.arange(0, 2, 0.05):
        watch.require_motion(scan_of(BasePose(x, 0, 0), [], (np.inf, 0.8)), BasePose(x, 0, 0))
    assert watch.wants_a_look_aside(), "nothing has confirmed the motion either"


@pytest.mark.parametrize("half_side", [0.2, 0.35, 0.5])
@pytest.mark.parametrize("turn", [0.2, 0.6])
def test_a_four_legged_table_is_named_and_not_taken_for_one_leg(half_side, turn):
    corners = turn + np.arange(4) * np.pi / 2
    legs = [(1.4 * half_side * np.cos(a), 1.4 * half_side * np.sin(a), 0.025) for a in corners]
    with pytest.raises(RobotError, match="as of a table"):
        find_support(scan_of(BasePose(-1.5, 0, 0), legs, (4.0, 4.0)), LaserSettings())
