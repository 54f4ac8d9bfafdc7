"""Putting a camera on an arm whose description has none."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from nbv_planner.errors import InputError

COLOR_LINK = "camera_color_optical_frame"
# A RealSense's housing: its size, and its centre from the left lens, with x forward and z up.
HOUSINGS = {
    "d405": ((0.023, 0.042, 0.042), (-0.0115, -0.009, 0.0)),
    "d435": ((0.025, 0.09, 0.025), (-0.0125, -0.0175, 0.0)),
    "d455": ((0.026, 0.124, 0.029), (-0.013, -0.0475, 0.0)),
}
HOUSINGS["ideal"] = HOUSINGS["d435"]
_CAMERA_KG = 0.075
_BODY_TO_OPTICAL = (0, 0, 0, -1.57079633, 0, -1.57079633)
_GRIPPER_JOINT = re.compile("grip|finger|jaw|knuckle|claw|carriage|wheel|caster", re.IGNORECASE)
_FLANGE_NAMES = ("tool0", "flange", "link8", "end_effector_link", "link_eef", "ee_link")


def link_names(robot: Element) -> list[str]:
    return [link.attrib["name"] for link in robot.findall("link[@name]")]


def joints_above(robot: Element, link: str) -> list[Element]:
    """The joints from the root down to `link`."""
    by_child = {end(joint, "child"): joint for joint in robot.findall("joint")}
    joints: list[Element] = []
    while link in by_child:
        joints.insert(0, by_child.pop(link))
        link = end(joints[0], "parent")
    return joints


def end(joint: Element, which: str) -> str:
    """The name of a joint's `parent` or `child` link."""
    return next((element.get("link", "") for element in joint.findall(which)), "")


def guess_flange(robot: Element) -> str:
    """The link after the arm's last joint, by its usual name where it has one."""
    copied = {mimic.get("joint") for mimic in robot.findall("joint/mimic")}

    def rank(link: str) -> tuple[int, int, int]:
        joints = joints_above(robot, link)
        moving = [joint for joint in joints if joint.get("type") != "fixed"]
        last = moving[-1] if moving else Element("joint")
        in_gripper = (
            last.get("name") in copied
            or last.find("mimic") is not None
            or _GRIPPER_JOINT.search(last.get("name", ""))
        )
        usual = [link.endswith(name) for name in _FLANGE_NAMES] + [True]
        return (0 if in_gripper else len(moving)), -usual.index(True), -len(joints)

    flange = max(link_names(robot), key=rank, default="")
    if rank(flange)[0] == 0:
        raise InputError("the URDF has no arm: none of its joints moves")
    return flange


def mount_camera(
    robot: Element, flange: str, hand_eye: Sequence[float], sensor: str, optical_link: str
) -> None:
    """Add the housing at `hand_eye` from `flange`, and the optical frames of depth and colour."""
    links = link_names(robot)
    if flange not in links:
        raise InputError(f"the URDF has no flange {flange!r}; it has {', '.join(links)}")
    body = "nbv_camera_link" if "camera_link" in links else "camera_link"
    size, center = (" ".join(map(str, numbers)) for numbers in HOUSINGS[sensor])
    box = f'<origin xyz="{center}"/><geometry><box size="{size}"/></geometry>'
    _attach(robot, flange, body, hand_eye).extend(
        ElementTree.fromstring(
            f"<link><visual>{box}</visual><collision>{box}</collision><inertial>"
            f'<origin xyz="{center}"/><mass value="{_CAMERA_KG}"/>'
            '<inertia ixx="5e-5" iyy="5e-5" izz="5e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>'
        )
    )
    for name in dict.fromkeys([optical_link, COLOR_LINK]):
        _attach(robot, body, name, _BODY_TO_OPTICAL)


def _attach(robot: Element, parent: str, child: str, pose: Sequence[float]) -> Element:
    joint = ElementTree.SubElement(robot, "joint", name=f"{child}_mount", type="fixed")
    ElementTree.SubElement(joint, "parent", link=parent)
    ElementTree.SubElement(joint, "child", link=child)
    xyz, rpy = (" ".join(map(str, part)) for part in (pose[:3], pose[3:]))
    ElementTree.SubElement(joint, "origin", xyz=xyz, rpy=rpy)
    return ElementTree.SubElement(robot, "link", name=child)
