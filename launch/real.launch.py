"""The stack on a real robot. Nothing moves until a /scan goal arrives."""

import runpy
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

shared = runpy.run_path(str(Path(__file__).with_name("stack.py")))
drivers = runpy.run_path(str(Path(__file__).with_name("drivers.py")))
SHORTCUTS = shared["SHORTCUTS"] | {
    "speed_scale": "Share of full speed, for base and arm",
    "confirm_moves": "true to wait for nbv_scan/confirm before each move",
    "urdf": "Your own robot's URDF",
    "srdf": "Its SRDF",
    "group": "The SRDF's group for the arm",
    "camera_link": "The camera's optical frame",
    "world_frame": "The odometry's frame, or a fixed arm's base",
    "depth_topic": "Depth images",
    "camera_info_topic": "Their CameraInfo",
    "color_topic": "Colour images",
    "color_info_topic": "Their CameraInfo, unless they are registered to the depth",
    "cloud_topic": "PointCloud2, in place of the images",
    "joint_states_topic": "The arm's joint states",
    "controller": "The arm's joint trajectory controller",
    "odom_topic": "The base's odometry",
    "scan_topic": "The base's laser",
    "cmd_vel_topic": "The base's velocity commands",
    "stamped_cmd_vel": "false if the base takes Twist",
    "use_sim_time": "true to follow /clock",
}
OTHERS = [
    shared["choice"]("base", ["turtlebot", "none"], "none for the reference arm on a stand"),
    shared["choice"]("rviz", ["false", "true"], "Whether to show the scan in RViz"),
    shared["choice"](
        "publish_tf",
        ["true", "false", "camera"],
        "camera if the arm's driver publishes the arm; false if it publishes the camera too",
    ),
    shared["choice"](
        "drivers", ["none", "camera", "all"], "Also start the RealSense, or it and the WidowX AI"
    ),
    DeclareLaunchArgument("arm_ip", default_value="", description="With drivers:=all"),
]


def nodes(context: LaunchContext) -> list[Any]:
    argument = shared["argument"]
    publish_tf, wanted = argument(context, "publish_tf"), argument(context, "drivers")
    given = {"mobile": False} if argument(context, "base") == "none" else {}
    given |= drivers["CAMERA_TOPICS"] if wanted != "none" else {}
    given |= shared["chosen_parameters"](context, __file__, SHORTCUTS, OTHERS)
    has_camera_tf = wanted != "none" and publish_tf != "false"
    part = "camera" if publish_tf == "camera" else "whole"
    stack = shared["configured"](given, False, part, has_camera_tf)
    actions = shared["nodes"](context, stack)
    actions += shared["rviz"](context, stack["parameters"], "scan.rviz")
    if publish_tf != "false":
        actions += shared["state_publisher"](context, stack, is_whole=part == "whole")
    namespace = argument(context, "namespace")
    if wanted != "none":
        actions.append(drivers["realsense"](namespace, has_camera_tf))
    if wanted == "all":
        actions += drivers["widowx"](namespace, argument(context, "arm_ip"))
    return list(actions)


def generate_launch_description() -> LaunchDescription:
    arguments = [*shared["declare"](SHORTCUTS), *OTHERS]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
