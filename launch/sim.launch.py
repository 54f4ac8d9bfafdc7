"""Gazebo and the whole stack. A scan starts by itself."""

import runpy
import time
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown

from nbv_sim.ros.parameters import simulated_robot

shared = runpy.run_path(str(Path(__file__).with_name("stack.py")))
SHORTCUTS = shared["SHORTCUTS"] | {
    "object": "A built-in object, or a mesh file",
    "views": "How many; by default, until the planner is done",
    "noise": "true for a RealSense's depth noise",
    "drift": "true for odometry drift and hand-eye error",
    "gui": "true for Gazebo's window",
    "real_time_factor": "How much faster than real time Gazebo may run",
    "resume": "true to carry on with the scan in `out`",
    "overwrite": "true to replace the scan in `out`",
}


def nodes(context: LaunchContext) -> list[Any]:
    argument, node = shared["argument"], shared["node"]
    parameters = simulated_robot(mobile=argument(context, "base") != "none")
    parameters |= {"out": time.strftime("scan-%Y%m%d-%H%M%S")}
    parameters |= shared["chosen_parameters"](context, SHORTCUTS)
    actions = [node(context, "nbv_sim", "gazebo", parameters, on_exit=Shutdown())]
    run = argument(context, "run")
    if run != "hardware":
        actions += shared["stack"](context, parameters, publish_tf=True, on_exit=Shutdown())
    if run in ("scan", "scan_and_exit"):
        ending = Shutdown() if run == "scan_and_exit" else None
        actions.append(node(context, "nbv_tools", "start_scan", parameters, on_exit=ending))
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            # The simulated robot has a real one's topics, so its commands stay on this machine.
            SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
            SetEnvironmentVariable("ROS_STATIC_PEERS", ""),
            *shared["declare"](SHORTCUTS),
            DeclareLaunchArgument(
                "run",
                default_value="scan",
                choices=["scan", "scan_and_exit", "nodes", "hardware"],
                description="`nodes` waits for a goal; `hardware` starts only Gazebo's robot",
            ),
            OpaqueFunction(function=nodes),
        ]
    )
