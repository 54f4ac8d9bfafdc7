"""From what the user asked for to the nodes' parameters, checked before anything starts.

The launch files run this as a program, because `ros2` runs in a Python that cannot import nbv.
"""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

from nbv_planner.errors import InputError, NbvError
from nbv_planner.ros.parameters import refuse_unknown
from nbv_robot.description.camera import end, joints_above
from nbv_robot.kinematics import Kinematics
from nbv_robot.profile import Profile
from nbv_robot.ros.parameters import has_arm, profile_of
from nbv_sim.robot_rig_scene import has_table, usual_size
from nbv_sim.ros.isolation import isolate
from nbv_sim.ros.parameters import simulated_cell

FIRST_RUN_SPEED_SCALE = 0.3


class Stack(NamedTuple):
    """Every node gets `parameters`. `notes` say what was chosen where the user had not."""

    parameters: dict[str, Any]
    nodes: list[str]
    profile: Profile
    notes: list[str]


def configure(given: Mapping[str, Any], simulated: bool) -> Stack:
    refuse_unknown(given)
    profile = profile_of(given)
    refuse_unknown(profile.ros)
    robot, notes = profile.description, list[str]()
    stated = {"mobile": robot.mobile} | profile.parameters() | dict(given)
    usual: dict[str, Any] = {"view_space": "around" if has_table(robot) else "ring"}
    if simulated:
        scene, cell, notes = simulated_cell(stated)
        profile, parameters = scene.profile, usual | cell
    else:
        usual |= {"diagonal": usual_size(robot), "speed_scale": FIRST_RUN_SPEED_SCALE}
        parameters = usual | stated
    if has_arm(given):
        base_link = Kinematics(profile.description).base_link  # which also checks the description
        parameters.setdefault("world_frame", "odom" if robot.mobile else base_link)
        nodes = ["planner", "arm", "camera", "scan", *(["base"] if robot.mobile else [])]
    else:
        parameters["world_frame"] = "camera_link"
        nodes = ["planner", "fixed_camera", "scan"]
    nodes += ["table"] if parameters.get("turntable") == "driven" else []
    for name in given.keys() - _as_parameters(given).keys():
        if given[name] not in (None, [], ""):
            raise InputError(f"{name} cannot be a ROS parameter: put it in a robot's profile")
    return Stack(_as_parameters(parameters), nodes, profile, notes)


def urdf_to_publish(profile: Profile, part: str, has_camera_tf: bool) -> str:
    """The `whole` robot, or only the `camera` on its flange, for robot_state_publisher.

    With `has_camera_tf`, the camera's driver publishes what hangs from `camera_link`.
    """
    robot = ElementTree.fromstring(profile.description.urdf_xml())
    above = {link: joints_above(robot, link.attrib["name"]) for link in robot.findall("link")}
    mount = joints_above(robot, profile.description.camera_link)[-2]
    kept = {
        link.attrib["name"]
        for link, joints in above.items()
        if (part == "whole" or mount in joints)
        and not (has_camera_tf and mount in joints and joints[-1] is not mount)
    }
    for element in [*robot.findall("link"), *robot.findall("joint")]:
        if (end(element, "child") or element.attrib["name"]) not in kept:
            robot.remove(element)
    if part == "camera":
        ElementTree.SubElement(robot, "link", name=end(mount, "parent"))
    return ElementTree.tostring(robot, encoding="unicode")


def _as_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a ROS parameter can carry. Nodes read nested ones from the profile."""
    kept: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, bool | int | float | str):
            kept[name] = value
        elif isinstance(value, list | tuple) and value:
            if all(isinstance(part, str) for part in value):
                kept[name] = list(value)
            elif all(isinstance(part, int | float) for part in value):
                kept[name] = [float(part) for part in value]
    return kept


def main() -> None:
    """Reads a request as JSON, and prints the answer as one line of it."""
    request = json.load(sys.stdin)
    try:
        stack = configure(request["parameters"], request["simulated"])
        urdf = "arm" in stack.nodes and urdf_to_publish(
            stack.profile, request["urdf"], request["has_camera_tf"]
        )
    except NbvError as error:
        sys.exit(str(error))
    environment = dict(os.environ)
    if request["simulated"]:
        isolate(environment)
    answer = {
        **stack._asdict(),
        "profile": stack.profile.name,
        "urdf": urdf,
        "set": {k: v for k, v in environment.items() if os.environ.get(k) != v},
        "unset": sorted(os.environ.keys() - environment.keys()),
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
