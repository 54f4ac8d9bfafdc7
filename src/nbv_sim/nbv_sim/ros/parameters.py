"""The simulated cell, and what the other nodes must be told of it. Imports no ROS."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nbv_planner.errors import InputError
from nbv_robot.ros.parameters import has_arm, profile_of
from nbv_sim.objects.shapes import box
from nbv_sim.robot_rig_scene import Scene, has_table, load_object
from nbv_sim.ros.isolation import PRIVATE_COMMANDS
from nbv_sim.turntable_rig import turntable_scene

# What Gazebo's robot offers, whatever the real one's profile says.
TOPICS = {
    "depth_topic": "camera/camera/depth/image_rect_raw",
    "camera_info_topic": "camera/camera/depth/camera_info",
    "color_topic": "camera/camera/color/image_raw",
    "color_info_topic": "",
    "cloud_topic": "",
    "joint_states_topic": "joint_states",
    "odom_topic": "odom",
    "scan_topic": "scan",
    "table_joint": "turntable_joint",
    "stamped_cmd_vel": True,
}
_USUAL = {
    "arrival_tolerance": 0.002,
    "arrival_time": 20.0,  # Gazebo's clock runs on while a busy machine hands it a trajectory
    "timeout": 60.0,  # Gazebo is slow to start on a busy machine
}


def simulated_cell(given: Mapping[str, Any]) -> tuple[Scene, dict[str, Any], list[str]]:
    """The scene, the parameters that give that scene again, and notes on what was chosen."""
    is_named = given.get("robot") or given.get("urdf")
    exact = {} if is_named or given.get("turntable") else {"sensor": "ideal"}
    profile, notes = profile_of(exact | dict(given)).simulated()
    subject = load_object(given.get("object") or "plant", given.get("seed", 0), given.get("up"))
    if given.get("turntable"):
        carrier = profile if has_arm(given) else None
        scene = turntable_scene(subject, carrier, profile.diagonal, profile.sensor)
    else:
        scene = Scene.of(subject, profile)
    scene = replace(scene, clutter=scene.clutter + _boxes(given.get("clutter", ())))
    region, robot = scene.keep_out.region, scene.robot
    cell: dict[str, Any] = {"diagonal": region.diagonal, "mobile": robot.mobile}
    if not robot.mobile:
        cell |= {"center": list(region.center), "support_radius": scene.keep_out.support_radius}
    if has_table(robot) and profile.center is None:
        x, y, _ = region.center
        notes.append(f"the object, {region.diagonal:.3g} m across, is put at x {x:g} m, y {y:g} m")
    described = robot.model_dump(mode="json", exclude_unset=True)
    parameters = _USUAL | cell | dict(given) | described | TOPICS | PRIVATE_COMMANDS
    if given.get("color") is False:  # or the camera node would wait for it at every capture
        parameters["color_topic"] = ""
    return scene, parameters | {"use_sim_time": True}, notes


def _boxes(numbers: Any) -> tuple[Any, ...]:
    if len(numbers) % 6 or not (np.reshape(numbers, (-1, 6))[:, 3:] > 0).all():
        raise InputError("clutter needs six numbers for each box: its centre, then its size")
    return tuple(box(row[:3], row[3:], (150, 170, 150)) for row in np.reshape(numbers, (-1, 6)))
