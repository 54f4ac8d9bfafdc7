"""What is settled before the nodes start, and what they leave behind."""

import os
import select
import socket
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from nbv_msgs.srv import Check
from ros_graph import until

from nbv_planner.errors import InputError
from nbv_planner.ros.parameters import KNOWN_PARAMETERS
from nbv_planner.ros.planner_node import PlannerSettings
from nbv_robot.settings import Settings
from nbv_sim.ros import gazebo_node  # noqa: F401  for its settings
from nbv_sim.ros.isolation import isolate
from nbv_tools.ros import start_scan  # noqa: F401  for its settings
from nbv_tools.ros.configure import configure, urdf_to_publish

HAND_EYE = [0.0, -0.05, 0.03, 0.0, -1.5708, 1.5708]


def test_every_setting_of_a_node_is_a_known_parameter():
    groups = [group for group in Settings.__subclasses__() if ".ros." in group.__module__]
    groups += [g for g in Settings.__subclasses__() if g.__name__.endswith(("Limits", "tion"))]
    names = {name for group in groups for name in group.model_fields}
    assert {"confirm_moves", "flange", "noise", "speed"} <= names
    assert names | {field.name for field in fields(PlannerSettings)} <= KNOWN_PARAMETERS


def test_arguments_go_over_a_profile_and_a_profile_over_the_defaults(tmp_path):
    cell = tmp_path / "cell.yaml"
    cell.write_text(
        f"extends: ur5\nhand_eye: {HAND_EYE}\ncenter: [0.5, 0, 0.1]\n"
        "boxes: [{center: [0, 1, 0], size: [1, 0.1, 1]}]\nros: {settle_time: 0.5, timeout: 4}"
    )
    stack = configure({"robot": str(cell), "timeout": 7.0}, simulated=False)
    expected = {
        "controller": "scaled_joint_trajectory_controller",
        "center": [0.5, 0.0, 0.1],
        "settle_time": 0.5,
        "timeout": 7.0,
        "speed_scale": 0.3,
        "view_space": "around",
    }
    assert expected.items() <= stack.parameters.items() and "base" not in stack.nodes
    cell.write_text("extends: turtlebot\nros: {confirm_move: true}")
    with pytest.raises(InputError, match="confirm_moves"):
        configure({"robot": str(cell)}, simulated=False)


def test_a_real_robot_gets_no_ballast_and_no_camera_mount_that_was_not_declared():
    assert not configure({}, simulated=False).profile.description.ballast_kg
    with pytest.raises(InputError, match="hand_eye"):
        configure({"robot": "ur5"}, simulated=False)


@pytest.mark.parametrize(
    ("part", "has_camera_tf", "children"),
    [
        ("camera", True, {"camera_link"}),
        (
            "camera",
            False,
            {"camera_link", "camera_depth_optical_frame", "camera_color_optical_frame"},
        ),
    ],
)
def test_we_publish_only_the_frames_that_no_driver_does(part, has_camera_tf, children):
    profile = configure({"robot": "ur5", "hand_eye": HAND_EYE}, simulated=False).profile
    robot = ElementTree.fromstring(urdf_to_publish(profile, part, has_camera_tf))
    assert {child.get("link") for child in robot.findall("joint/child")} == children
    assert {link.get("name") for link in robot.findall("link")} == children | {"tool0"}
    whole = urdf_to_publish(configure({}, False).profile, "whole", has_camera_tf)
    assert "rplidar_link" in whole and ("camera_color_optical_frame" in whole) != has_camera_tf


@pytest.mark.parametrize("is_isolated", [False, True])
def test_a_simulation_does_not_join_the_discovery_server_of_the_users_shell(is_isolated):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "ROS_DISCOVERY_SERVER": f"127.0.0.1:{server.getsockname()[1]}",
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        }
        if is_isolated:
            environment["RMW_IMPLEMENTATION"] = "rmw_zenoh_cpp"
            isolate(environment)
        script = (
            "import rclpy, time; rclpy.init(); node = rclpy.create_node('probe'); time.sleep(0.6);"
            "node.destroy_node(); rclpy.shutdown()"
        )
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
        assert bool(select.select([server], [], [], 0)[0]) != is_isolated


def test_a_simulated_stack_commands_topics_that_no_real_driver_hears():
    given = {"cmd_vel_topic": "cmd_vel", "controller": "arm_controller", "object": "mug"}
    parameters = configure(given, simulated=True).parameters
    assert all(
        parameters[name].startswith("nbv_gazebo/") for name in ("cmd_vel_topic", "controller")
    )


def test_a_simulated_camera_without_colour_is_not_waited_for():
    assert configure({"object": "mug"}, simulated=True).parameters["color_topic"]
    assert not configure({"color": False}, simulated=True).parameters["color_topic"]


def test_a_node_that_exits_cleanly_leaves_no_shared_memory(graph):
    graph.hardware(mobile=False)
    arm = graph.spawn("arm", motion_planner="auto")
    graph.call(Check, "nbv_arm/check")
    held = [file.readlink() for file in Path(f"/proc/{arm.pid}/fd").iterdir()]
    own = (lock for lock in held if lock.name.endswith("_el") and "port" not in lock.name)
    segments = [Path(str(lock).removesuffix("_el")) for lock in own]
    assert sum(segment.stat().st_size for segment in segments) > 16e6
    arm.terminate()
    until(lambda: arm.poll() is not None)
    assert arm.returncode == 0 and not any(segment.exists() for segment in segments)
