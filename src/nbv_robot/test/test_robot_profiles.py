import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio
import pytest
import trimesh

from nbv_planner import InputError, Region, Sensor
from nbv_robot.arm import Arm
from nbv_robot.faults import RobotError
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.losses import Loss, explain_losses
from nbv_robot.placing import survey_place
from nbv_robot.profile import load_profile

DOWNLOADS = Path(__file__).parents[4] / "shared/data/robots"
FAR_AWAY = KeepOut(Region((5.0, 5.0, 0.1), 0.1), 0.0)


def arm_of(robot):
    profile = load_profile(robot).simulated()[0]
    return Arm(profile.description, profile.limits)


def written(folder, text, name="cell.yaml"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def lost_views(arm, x=0.35, size=0.15):
    region = Region((x, 0.0, size / 4), size, support_z=0.0)
    return survey_place(arm, region, Sensor.named(arm.description.sensor), every=3).lost


@pytest.fixture(scope="module")
def ur5():
    return arm_of("ur5")


@pytest.fixture
def hobby_arm(tmp_path):
    """A package as downloaded: a folder named after its repository, a xacro with an argument, a
    mesh in millimetres, a lost visual, a continuous joint, and a mimic joint in the arm."""
    package = tmp_path / "hobby-main"
    written(package, "<package><name>hobby</name></package>", "package.xml")
    trimesh.creation.box((30, 30, 100)).apply_translation((0, 0, 80)).export(package / "bar.stl")
    joints = [
        ("pan", "continuous", "0 0 1", ""),
        ("lift", "revolute", "0 1 0", ""),
        ("elbow", "revolute", "0 1 0", ""),
        ("follower", "revolute", "0 1 0", '<mimic joint="elbow" multiplier="0.5" offset="0.1"/>'),
        ("twist", "continuous", "0 0 1", ""),
        ("nod", "revolute", "0 -1 0", ""),
        ("roll", "continuous", "0 0 1", ""),
    ]
    mesh = '<geometry><mesh filename="package://{}" scale="0.001 0.001 0.001"/></geometry>'
    parts = [
        f"""<link name="l{k + 1}"><visual>{mesh.format("lost/bar.dae")}</visual>
          <collision>{mesh.format("hobby/bar.stl")}</collision></link>
        <joint name="{name}" type="{kind}"><parent link="l{k}"/><child link="l{k + 1}"/>{more}
          <origin xyz="0 0 {"$(arg length)" if k else 0}"/><axis xyz="{axis}"/>
          <limit lower="-2" upper="2" effort="1" velocity="2"/></joint>"""
        for k, (name, kind, axis, more) in enumerate(joints)
    ]
    head = '<robot name="hobby" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    head += '<xacro:arg name="length" default="$(arg unset)"/>'
    return written(package, f'{head}<link name="l0"/>{"".join(parts)}</robot>', "urdf/arm.xacro")


@pytest.mark.parametrize(
    ("robot", "joints"),
    [
        ("fr3", 7),
        ("gen3", 7),
        ("so101", 5),
        (f"{DOWNLOADS}/ur_description/urdf/ur.urdf.xacro ur_type:=ur5e", 6),
        (f"{DOWNLOADS}/franka_description/robots/fr3/fr3.urdf.xacro", 7),
        (f"{DOWNLOADS}/panda_description/urdf/panda.urdf.xacro", 7),
    ],
    ids=lambda value: Path(str(value)).name,
)
def test_an_arm_loads_as_shipped_and_reaches_views(robot, joints):
    if "/" in robot and not DOWNLOADS.exists():
        pytest.skip("the makers' packages are not beside the checkout")
    arm = arm_of(robot)
    assert len(arm.kinematics.joints) == joints
    assert arm.is_safe_path(FAR_AWAY, np.eye(4), arm.kinematics.stow[None])
    lost = lost_views(arm, 0.28, 0.1) if joints == 5 else lost_views(arm)
    assert np.mean(lost == Loss.NONE) > (0.12 if joints == 5 else 0.5)


def test_an_unknown_arm_agrees_with_pinocchio_and_gets_a_camera_and_a_stow_pose(hobby_arm):
    profile, (note,) = load_profile(f"{hobby_arm} length:=0.16").simulated()
    arm = Arm(profile.description, profile.limits)
    kinematics = arm.kinematics
    assert "mounted on the flange l7" in note
    assert kinematics.joints == ["pan", "lift", "elbow", "twist", "nod", "roll"]
    model = pinocchio.buildModelFromXML(kinematics.urdf)
    data, frame = model.createData(), model.getFrameId(kinematics.camera_link)
    for q in np.random.default_rng(0).uniform(-2, 2, (5, 6)):
        turn = [(np.cos(angle), np.sin(angle)) for angle in q]
        full = np.r_[turn[0], q[1:3], 0.5 * q[2] + 0.1, turn[3], q[4], turn[5]]
        pinocchio.framesForwardKinematics(model, data, full)
        np.testing.assert_allclose(
            kinematics.camera_pose(q), data.oMf[frame].homogeneous, atol=1e-9
        )
    assert np.mean(lost_views(arm, 0.45) == Loss.NONE) > 0.2
    groups = ElementTree.fromstring(arm.collisions.srdf).findall("group/chain")
    assert [group.attrib for group in groups] == [
        {"base_link": "l0", "tip_link": kinematics.camera_link}
    ]


def test_a_missing_xacro_argument_or_mesh_is_named(hobby_arm):
    with pytest.raises(InputError, match=r"xacro_args; it has length"):
        arm_of(hobby_arm)
    (hobby_arm.parents[1] / "bar.stl").unlink()
    with pytest.raises(InputError, match="collision mesh of l1 is missing"):
        arm_of(f"{hobby_arm} length:=0.16")


def test_a_link_with_only_a_visual_is_solid(hobby_arm):
    text = re.sub("<collision>.*?</collision>", "", hobby_arm.read_text())
    hobby_arm.write_text(text.replace("lost/bar.dae", "hobby/bar.stl"))
    parts = arm_of(f"{hobby_arm} length:=0.16").collisions.shape.parts
    assert [part.link for part in parts[:7]] == [f"l{k}" for k in range(1, 8)]


def test_hardware_gets_no_guessed_camera_mount():
    with pytest.raises(InputError, match="set hand_eye to the calibrated pose"):
        Kinematics(load_profile("ur5").description)


def test_a_profile_extends_a_preset(tmp_path):
    text = "extends: ur5\nhand_eye: [0, 0.05, 0.1, 0, -1.5708, 0]\nros: {depth_topic: depth}\n"
    profile = load_profile(written(tmp_path, text + "clearance: 0.05\ncenter: [0.4, 0, 0.1]"))
    assert profile.simulated() == (profile, [])
    kinematics, q = Kinematics(profile.description), np.zeros(6)
    T_tool_camera = np.linalg.solve(kinematics.link_pose(q, "tool0"), kinematics.camera_pose(q))
    np.testing.assert_allclose(T_tool_camera[:3, 2:].T, [(0, 0, 1), (0, 0.05, 0.1)], atol=1e-4)
    expected = {"controller": "scaled_joint_trajectory_controller", "depth_topic": "depth"}
    expected |= {"clearance": 0.05, "center": (0.4, 0, 0.1), "mobile": False}
    assert expected.items() <= profile.parameters().items()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: ur5\nclearence: 0.1", "unknown key 'clearence'; is it 'clearance'"),
        ("extends: ur7", "'ur7' is neither a robot"),
        ("extends: cell.yaml", "extends itself"),
        ("version: 2", "version 2"),
        ("boxes: []\nboxes: []", "'boxes' is given twice"),
        ("boxes: [{center: [0, 0, 0], size: [1, 0, 1]}]", r"boxes\.0\.size\.1"),
        ("sensor: kinect", "unknown sensor"),
        ("- ur5", "name: value"),
        ("extends: ur5\ncable_limits: {wrist: [0, 1]}", "cable_limits names"),
        ("extends: ur5\ncable_limits: {elbow_joint: [0, 1]}", "stow pose puts elbow_joint"),
    ],
)
def test_a_wrong_profile_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        arm_of(written(tmp_path, text))


def test_cable_limits_and_boxes_close_views_and_say_so(tmp_path, ur5):
    narrow = "cable_limits: {shoulder_pan_joint: [-0.3, 0.3]}"
    wall = "boxes: [{center: [0.35, 0.3, 0.5], size: [0.05, 1.0, 1.0], yaw: 1.5708}]"
    free = lost_views(ur5)
    for text, loss, word in ((narrow, Loss.CABLES, "cables"), (wall, Loss.OBSTACLE, "obstacles")):
        lost = lost_views(arm_of(written(tmp_path, f"extends: ur5\n{text}")))
        assert np.sum(lost == loss) > np.sum(free == loss) + 5
        assert f"{np.sum(lost == loss)} to {word}" in explain_losses(lost)


def test_a_continuous_joint_takes_the_short_way_from_where_it_reports_itself():
    arm = arm_of("gen3")
    stow = arm.kinematics.stow
    reported = stow + np.eye(7)[2] * (0.4 - 2 * np.pi)  # as its driver wraps the angle
    path = arm.plan(FAR_AWAY, np.eye(4), reported, stow).positions
    np.testing.assert_allclose(path[[0, -1]], [reported, reported - 0.4 * np.eye(7)[2]])


def test_a_joint_that_is_wound_up_is_named_and_not_unwound(ur5):
    wound = ur5.kinematics.stow + 4.0 * np.eye(6)[5]
    with pytest.raises(RobotError, match=r"wrist_3_joint is at 4\.00 rad"):
        ur5.plan(FAR_AWAY, np.eye(4), wound, ur5.kinematics.stow)


def test_an_arm_parked_on_the_table_only_rises_from_it(ur5):
    kinematics, shape = ur5.kinematics, ur5.collisions.shape

    def height(q):
        return shape.lowest(kinematics.body_poses(q))[:, 3:].min(axis=1)

    lowered = kinematics.stow + np.outer(np.linspace(0, 1.5, 300), np.eye(6)[1])
    start = lowered[np.argmax(height(lowered) < 0.008)]
    path = ur5.plan(FAR_AWAY, np.eye(4), start, kinematics.stow).sampled(0.02).positions
    assert 0 < height(start[None])[0] <= height(path).min() + 1e-4
