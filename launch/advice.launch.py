"""Advice for any robot, or for a camera in the hand: it needs only depth, CameraInfo and TF."""

import runpy
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction, Shutdown

shared = runpy.run_path(str(Path(__file__).with_name("stack.py")))
SHORTCUTS = {
    "world_frame": "A frame that stands still; by default, odom",
    "depth_topic": "Depth images",
    "camera_info_topic": "Their CameraInfo",
    "color_topic": "Colour images",
    "color_info_topic": "Their CameraInfo, unless they are registered to the depth",
    "sensor": "d435, d405, d455 or ideal, for the camera's range",
    "center": "The object's centre, as [x, y, z]; by default, found in the first frame",
    "diagonal": "Of the object's bounding box, with `center`",
    "support_z": "The height of what the object stands on; by default, found in the frames",
    "out": "A folder to keep the frames in, for `nbv fuse`",
    "method": "The planner's method",
    "use_sim_time": "true to follow /clock",
}
OTHERS = [shared["choice"]("rviz", ["true", "false"], "Whether to show the advice in RViz")]


def nodes(context: LaunchContext) -> list[Any]:
    parameters = shared["chosen_parameters"](context, __file__, SHORTCUTS, OTHERS)
    if "center" in parameters:
        parameters["center"] = [float(number) for number in parameters["center"]]
    advice = shared["node"](context, "nbv_tools", "advice", parameters, on_exit=Shutdown())
    return [advice, *shared["rviz"](context, parameters, "advice.rviz")]


def generate_launch_description() -> LaunchDescription:
    arguments = [*shared["declare"](SHORTCUTS), *OTHERS]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
