"""The stack on a real robot whose drivers already run. Nothing moves until a /scan goal arrives."""

import runpy
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

shared = runpy.run_path(str(Path(__file__).with_name("stack.py")))
SHORTCUTS = shared["SHORTCUTS"] | {
    "speed_scale": "Share of full speed, for base and arm",
    "confirm_moves": "true to wait for nbv_scan/confirm before each move",
    "urdf": "Your own robot's URDF",
    "srdf": "Its SRDF",
    "group": "The SRDF's group for the arm",
    "camera_link": "The camera's optical frame",
    "world_frame": "The odometry's frame, or a fixed arm's base",
    "center": "The object's centre, as [x, y, z]; by default, found by the laser",
    "diagonal": "Of the object's bounding box",
    "depth_topic": "Depth images",
    "camera_info_topic": "Their CameraInfo",
    "color_topic": "Colour images, registered to the depth",
    "cloud_topic": "PointCloud2, in place of the images",
    "joint_states_topic": "The arm's joint states",
    "controller": "The arm's joint trajectory controller",
    "odom_topic": "The base's odometry",
    "scan_topic": "The base's laser",
    "cmd_vel_topic": "The base's velocity commands",
    "stamped_cmd_vel": "false if the base takes Twist",
    "use_sim_time": "true to follow /clock",
}


def nodes(context: LaunchContext) -> list[Any]:
    parameters = shared["read_parameters"](shared["SHARE"] / "config" / "real.yaml")
    if shared["argument"](context, "base") == "none":
        parameters |= {"mobile": False, "world_frame": "base_link"}
    parameters |= shared["chosen_parameters"](context, SHORTCUTS)
    publish_tf = shared["argument"](context, "publish_tf") == "true"
    return list(shared["stack"](context, parameters, publish_tf))


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *shared["declare"](SHORTCUTS),
            DeclareLaunchArgument(
                "publish_tf",
                default_value="true",
                choices=["true", "false"],
                description="false if your own robot_state_publisher already has the whole robot",
            ),
            OpaqueFunction(function=nodes),
        ]
    )
