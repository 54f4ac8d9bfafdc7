import numpy as np
import pytest

from nbv_planner import CloudFrame, DepthFrame, MoveError, Region, ViewSpace
from nbv_planner.geometry import invert_pose, transform_points
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.driving import Circle
from nbv_robot.keep_out import KeepOut
from nbv_robot.settings import ArmLimits

KEEP_OUT = KeepOut(Region((0.0, 0.0, 0.6), 0.45), support_radius=0.05)
VIEWS = ViewSpace.ring(KEEP_OUT.region)
CIRCLE = Circle(0.0, 0.0, 0.65)
STOP = CIRCLE.stop(0.0).matrix()


@pytest.fixture(scope="module")
def arm():
    return Arm(Description(ballast_kg=4.5, rear_caster=True), ArmLimits())


def in_reach(arm, stop=STOP):
    return np.isfinite(arm.joint_goals(KEEP_OUT, VIEWS.poses, stop)[:, 0])


def test_each_stop_reaches_forty_views_and_turns_them_with_it(arm):
    first = in_reach(arm).reshape(8, 30)
    assert first.sum() >= 40
    for k in range(10):
        turned = in_reach(arm, CIRCLE.stop(-k * np.radians(36)).matrix()).reshape(8, 30)
        np.testing.assert_array_equal(turned, np.roll(first, -3 * k, axis=1))


def test_without_ballast_the_views_that_would_tip_are_closed(arm):
    light, heavy = in_reach(Arm(Description(rear_caster=True), ArmLimits())), in_reach(arm)
    assert 0 < light.sum() < heavy.sum()
    assert not (light & ~heavy).any()


def test_paths_keep_every_link_out_of_the_region_and_within_the_limits(arm):
    goals = arm.joint_goals(KEEP_OUT, VIEWS.poses, STOP)[in_reach(arm)]
    center = transform_points(invert_pose(STOP), np.array(KEEP_OUT.region.center))
    links = [f"link_{n}" for n in range(2, 7)] + ["camera_link"]
    # Low views on opposite sides: the straight line between them is the likeliest to collide.
    pairs = [(goals[3], goals[4]), *np.random.default_rng(0).choice(goals, (6, 2), replace=False)]
    for start, goal in (pair for pair in pairs if np.ptp(pair, axis=0).max() < np.pi):
        motion = arm.plan(KEEP_OUT, STOP, start, goal).sampled(0.05)
        np.testing.assert_allclose(motion.positions[[0, -1]], [start, goal], atol=1e-9)
        assert np.abs(motion.velocities).max() <= 1.5 + 1e-6
        origins = [arm.kinematics.link_pose(q, k)[:3, 3] for q in motion.positions for k in links]
        assert np.linalg.norm(origins - center, axis=1).min() > 0.225 + 0.03


def test_a_blocked_straight_line_gets_a_detour():
    arm = Arm(Description(mobile=False), ArmLimits())
    left, right = (np.array([turn, 1.5, 1.2, 0.0, 0.0, 0.0]) for turn in (1.2, -1.2))
    between = tuple(arm.kinematics.camera_pose((left + right) / 2)[:3, 3])
    site = KeepOut(Region(between, 0.1), 0.01)
    path = arm.plan(site, np.eye(4), left, right).sampled(0.02).positions
    assert min(np.linalg.norm(arm.kinematics.camera_pose(q)[:3, 3] - between) for q in path) > 0.08


def test_a_base_that_parks_a_little_off_still_gets_the_exact_view(arm):
    parked = CIRCLE.stop(0.01).matrix() + np.outer([0.004, 0, 0, 0], [0, 0, 0, 1])
    for pose in VIEWS.poses[in_reach(arm)][::5]:
        reached = parked @ arm.kinematics.camera_pose(
            arm.goal_for(KEEP_OUT, pose, parked, arm.kinematics.stow)
        )
        np.testing.assert_allclose(reached[:3, 2:], pose[:3, 2:], atol=1e-4)


def test_a_move_takes_the_joints_that_another_planner_allowed_in_the_survey(arm):
    def allowed(goals):
        return goals[:, 4] < 0  # the wrist is flipped

    survey = arm.survey(KEEP_OUT, VIEWS.poses, STOP[None], arm.stow, allowed)
    poses = VIEWS.poses[np.isfinite(survey.from_here_s)][::3]
    free, bound = (
        np.array([arm.goal_for(KEEP_OUT, pose, STOP, arm.stow, rule) for pose in poses])
        for rule in (None, allowed)
    )
    assert allowed(bound).all() and not allowed(free).all()


def test_a_view_on_the_far_side_is_a_move_error(arm):
    with pytest.raises(MoveError, match="out of the arm's safe reach"):
        arm.goal_for(KEEP_OUT, VIEWS.poses[3 * 30 + 15], STOP, arm.kinematics.stow)


def test_the_robots_own_body_is_masked_and_nothing_else(arm):
    q = np.array([0.0, 1.2, 0.3, -1.0, 0.0, 0.0])
    T_camera_base = invert_pose(arm.kinematics.camera_pose(q))
    top_plate, floor, upper_arm = (0.1, 0.0, 0.347), (0.5, 0.0, 0.0), (-0.13, 0.03, 0.0)
    upper_arm = transform_points(arm.kinematics.link_pose(q, "link_2"), np.array(upper_arm))
    points = transform_points(T_camera_base, np.array([top_plate, upper_arm, floor]))
    kept = arm.collisions.without_robot(CloudFrame(points, np.eye(4)), q).points
    np.testing.assert_allclose(kept, points[2:])

    on_plate = transform_points(T_camera_base, np.array([0.0, -0.1, 0.347]))
    x, y, z = on_plate
    K = np.array([[1, 0, -x / z], [0, 1, -y / z], [0, 0, 1]])
    for depth, is_own in ((z, True), (z + 0.1, False)):
        frame = DepthFrame(np.array([[depth]]), K, np.eye(4))
        assert np.isnan(arm.collisions.without_robot(frame, q).depth[0, 0]) == is_own


def test_a_users_own_urdf_and_names_give_the_same_reach(arm, tmp_path):
    reference = Description(ballast_kg=4.5, rear_caster=True)

    def renamed(text):
        return (
            text.replace("joint_", "axis_")
            .replace("camera_depth_", "eye_")
            .replace('"arm"', '"mine"')
        )

    (tmp_path / "my.urdf").write_text(renamed(reference.urdf_xml(rolling=True)))
    (tmp_path / "my.srdf").write_text(renamed(arm.collisions.srdf))
    own = Description(
        urdf=tmp_path / "my.urdf",
        srdf=tmp_path / "my.srdf",
        group="mine",
        rear_caster=True,
        stow={f"axis_{k}": value for k, value in enumerate(arm.kinematics.stow)},
        camera_link="eye_optical_frame",
    )
    np.testing.assert_array_equal(in_reach(Arm(own, ArmLimits())), in_reach(arm))


def test_a_region_that_swallowed_the_pedestal_does_not_close_every_view():
    assert KEEP_OUT.grown_to_hold(Region((0.0, 0.0, 0.48), 0.59, support_z=0.0)) == KEEP_OUT
