from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nbv_planner import InputError
from nbv_robot.description import Description
from nbv_robot.kinematics import Kinematics

REFERENCE = Description(ballast_kg=4.5, rear_caster=True)


def numbers(element, name):
    return np.array(element.get(name, "0 0 0").split(), float)


def link_poses(urdf, q):
    """Forward kinematics straight from the XML, with no kinematics library."""
    poses, joints = {"base_link": np.eye(4)}, ElementTree.fromstring(urdf).findall("joint")
    for joint in joints:
        step = np.eye(4)
        turn = Rotation.from_euler("xyz", numbers(joint.find("origin"), "rpy"))
        if joint.get("type") == "revolute":
            angle = q[int(joint.get("name").removeprefix("joint_"))]
            turn = turn * Rotation.from_rotvec(numbers(joint.find("axis"), "xyz") * angle)
        step[:3, :3], step[:3, 3] = turn.as_matrix(), numbers(joint.find("origin"), "xyz")
        poses[joint.find("child").get("link")] = poses[joint.find("parent").get("link")] @ step
    return poses


@pytest.fixture(scope="module")
def arm():
    return Kinematics(REFERENCE)


def random_joints(arm, count):
    return np.random.default_rng(1).uniform(arm.lower + 0.1, arm.upper - 0.1, (count, 6))


def test_camera_pose_agrees_with_the_urdf(arm):
    for q in random_joints(arm, 5):
        expected = link_poses(REFERENCE.urdf_xml(), q)["camera_depth_optical_frame"]
        np.testing.assert_allclose(arm.camera_pose(q), expected, atol=1e-7)


def test_an_ik_answer_gives_the_position_and_axis_asked_for(arm):
    wanted = arm.camera_pose(random_joints(arm, 60))
    wanted = wanted[wanted[:, 2, 3] > 0.1]
    answers = arm.solutions(wanted)
    rows, tries = np.nonzero(np.isfinite(answers[..., 0]))
    found = answers[rows, tries]
    np.testing.assert_allclose(arm.camera_pose(found)[:, :3, 2:], wanted[rows, :3, 2:], atol=1e-4)
    assert (found >= arm.lower).all() and (found <= arm.upper).all()
    assert len(set(rows)) >= 0.95 * len(wanted)


def test_tipping_margin_agrees_with_a_sum_over_the_links(arm):
    urdf = REFERENCE.urdf_xml()
    for q in random_joints(arm, 5):
        poses, moment = link_poses(urdf, q), np.zeros(4)
        for link in ElementTree.fromstring(urdf).findall("link[inertial]"):
            center = np.r_[numbers(link.find("inertial/origin"), "xyz"), 1]
            moment += (
                float(link.find("inertial/mass").get("value")) * poses[link.get("name")] @ center
            )
        x, y = np.abs(moment[:2] / moment[3])
        inside_diamond = (1 - x / 0.125 - y / 0.1165) / np.hypot(1 / 0.125, 1 / 0.1165)
        assert moment[3] == pytest.approx(3.9 + 4.112 + 4.5)
        assert arm.tipping_margin(q) == pytest.approx(inside_diamond, abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"camera_link": "camera_link"}, "body frame.*camera_depth_optical_frame"),
        ({"camera_link": "eye"}, "no link 'eye'"),
        ({"stow_state": "home"}, "no state 'home'.*stow"),
        ({"group": "leg"}, "group 'leg'"),
        ({"urdf": "absent.urdf"}, "cannot read absent.urdf"),
        ({"ground_contacts": (0, 0, 1, 1, 2, 2)}, "round an area"),
    ],
)
def test_a_wrong_description_is_named(changes, words):
    with pytest.raises(InputError, match=words):
        Kinematics(Description(**changes))
