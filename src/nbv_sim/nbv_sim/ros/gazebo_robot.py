"""A robot's URDF as the links, joints and servo gains of a Gazebo model."""

import subprocess
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pinocchio

from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose
from nbv_robot.description import Description
from nbv_robot.description.camera import end, joints_above
from nbv_robot.kinematics import Kinematics


class Gains(NamedTuple):
    position: float
    integral: float
    velocity: float


class Model(NamedTuple):
    parts: list[Element]  # SDF
    root: str
    wrist: str  # the link that carries the camera
    gains: list[Gains]  # from the base to the wrist


_REFERENCE_GAINS = [
    Gains(100, 200, 6),
    Gains(200, 600, 10),
    Gains(120, 400, 4),
    Gains(30, 100, 0.3),
    Gains(15, 50, 0.1),
    Gains(3, 10, 0.01),
]
_SERVO_RAD_S = 60.0  # the natural frequency of an ideal servo; much more and a 4 ms step diverges
_INERTIA_RATIO = 5.0
_FRICTIONLESS = "<surface><friction><ode><mu>0</mu><mu2>0</mu2></ode></friction></surface>"
_CONTACT_SENSOR = (
    '<sensor name="{name}_touch" type="contact">'
    "<contact><collision>{name}</collision><topic>/contacts</topic></contact></sensor>"
)


def robot_model(description: Description, kinematics: Kinematics, folder: Path) -> Model:
    """The robot as SDF. Gazebo starts each joint at zero, so zero is moved to the stow pose."""
    if description.urdf is not None and description.mobile:
        raise InputError("Gazebo can drive only the reference base; `nbv scan` can rehearse yours")
    robot = ElementTree.fromstring(description.urdf_xml(rolling=True))
    above = joints_above(robot, description.camera_link)
    chain = [joint for joint in above if joint.get("type") != "fixed"]
    for joint in chain:
        _zero_at_stow(joint, kinematics)
    gains = _REFERENCE_GAINS if description.urdf is None else _make_ideal(robot, above[0], chain)
    ElementTree.ElementTree(robot).write(folder / "robot.urdf")
    converted = subprocess.run(
        ["gz", "sdf", "--print", folder / "robot.urdf"], capture_output=True, text=True
    )
    if converted.returncode or "<sdf" not in converted.stdout:
        raise InputError(f"Gazebo cannot read the robot's URDF: {converted.stderr.strip()}")
    parts = ElementTree.fromstring(converted.stdout[converted.stdout.index("<sdf") :])
    for link in parts.findall("model/link"):
        _sense_contacts(link)
    root, wrist = end(above[0], "parent"), end(chain[-1], "child")
    return Model(parts.findall("model/*"), root, wrist, gains)


def _zero_at_stow(joint: Element, kinematics: Kinematics) -> None:
    parent, child = (
        kinematics.link_pose(kinematics.stow, end(joint, e)) for e in ("parent", "child")
    )
    pose = invert_pose(parent) @ child
    numbers = {"xyz": pose[:3, 3], "rpy": pinocchio.rpy.matrixToRpy(pose[:3, :3])}
    joint[:] = [part for part in joint if part.tag != "origin"]
    ElementTree.SubElement(joint, "origin", {k: " ".join(map(str, v)) for k, v in numbers.items()})
    stow = kinematics.stow_positions.get(joint.attrib["name"], 0.0)
    for limit in joint.findall("limit[@lower][@upper]"):
        limit.attrib.update({k: str(float(limit.attrib[k]) - stow) for k in ("lower", "upper")})


def _sense_contacts(link: Element) -> None:
    for collision in link.findall("collision"):
        name = collision.attrib["name"]
        if "caster" in name:
            collision.append(ElementTree.fromstring(_FRICTIONLESS))
        elif "wheel" not in name:
            link.append(ElementTree.fromstring(_CONTACT_SENSOR.format(name=name)))


def _make_ideal(robot: Element, first: Element, chain: list[Element]) -> list[Gains]:
    """Make a bolted arm follow any path, as its own controller does, with no tuning.

    Each link is given far more inertia than the next, so that each joint is one simple servo.
    Fingers are fixed, and the arm looks like its collision shapes, which are quick to draw.
    """
    for element in [e for e in robot if e.tag not in ("link", "joint")]:
        robot.remove(element)
    inertias = {end(j, "child"): _INERTIA_RATIO**-k for k, j in enumerate(chain)}
    root = end(first, "parent")
    for link in robot.findall("link"):
        name, shapes = link.attrib["name"], link.findall("collision")
        is_moved = chain[0] in joints_above(robot, name)
        link[:] = shapes if is_moved else []  # what is bolted down touches its table
        for shape in deepcopy(shapes):
            shape.tag = "visual"
            link.append(shape)
        if name in inertias or name == root:
            link.append(_inertial(inertias.get(name, 1.0)))
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag in ("parent", "child", "origin", "axis")]
        joint.set("type", "fixed" if joint not in chain else _without_limits(joint))
        if joint.get("type") == "prismatic":
            ElementTree.SubElement(
                joint, "limit", lower="-9", upper="9", effort="1e9", velocity="9"
            )
    if root == "world":  # which SDF reserves
        for element in robot.iter():
            element.attrib.update({k: "nbv_root" for k, v in element.items() if v == root})
    return [Gains(i * _SERVO_RAD_S**2, 0, 2 * i * _SERVO_RAD_S) for i in inertias.values()]


def _without_limits(joint: Element) -> str:
    return "prismatic" if joint.get("type") == "prismatic" else "continuous"


def _inertial(inertia: float) -> Element:
    moments = " ".join(f'i{a}{a}="{inertia}"' for a in "xyz") + ' ixy="0" ixz="0" iyz="0"'
    return ElementTree.fromstring(
        f'<inertial><mass value="{inertia}"/><inertia {moments}/></inertial>'
    )
