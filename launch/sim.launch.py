"""Gazebo and the whole stack. A scan starts by itself."""

import runpy
import time
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)

shared = runpy.run_path(str(Path(__file__).with_name("stack.py")))
SHORTCUTS = shared["SHORTCUTS"] | {
    "object": "A built-in object, or a mesh file",
    "up": "The axis that is up in that file",
    "clutter": "Boxes that the robot is not told of: the centre and size of each, in one list",
    "views": "How many; by default, until the planner is done",
    "noise": "true for a RealSense's depth noise",
    "drift": "true for odometry drift and hand-eye error",
    "gui": "true for Gazebo's window",
    "real_time_factor": "How much faster than real time Gazebo may run",
    "resume": "true to carry on with the scan in `out`",
    "overwrite": "true to replace the scan in `out`",
}
OTHERS = [
    shared["choice"]("base", ["turtlebot", "none"], "none puts the reference arm on a stand"),
    shared["choice"]("rviz", ["false", "true"], "Whether to show the scan in RViz"),
    shared["choice"](
        "run",
        ["scan", "scan_and_exit", "nodes", "hardware"],
        "`nodes` waits for a goal; `hardware` starts only Gazebo's robot",
    ),
]


def nodes(context: LaunchContext) -> list[Any]:
    argument, node = shared["argument"], shared["node"]
    given = {"out": time.strftime("scan-%Y%m%d-%H%M%S")}
    given |= {"mobile": False} if argument(context, "base") == "none" else {}
    given |= shared["chosen_parameters"](context, __file__, SHORTCUTS, OTHERS)
    stack = shared["configured"](given, simulated=True)
    parameters, run = stack["parameters"], argument(context, "run")
    actions = [
        *(UnsetEnvironmentVariable(name) for name in stack["unset"]),
        *(SetEnvironmentVariable(name, value) for name, value in stack["set"].items()),
        node(context, "nbv_sim", "gazebo", parameters, on_exit=Shutdown()),
    ]
    if run != "hardware":
        actions += shared["nodes"](context, stack, on_exit=Shutdown())
        actions += shared["state_publisher"](context, stack)
        actions += shared["rviz"](context, parameters, "scan.rviz")
    if run in ("scan", "scan_and_exit"):
        ending = Shutdown() if run == "scan_and_exit" else None
        actions.append(node(context, "nbv_tools", "start_scan", parameters, on_exit=ending))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = [*shared["declare"](SHORTCUTS), *OTHERS]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
