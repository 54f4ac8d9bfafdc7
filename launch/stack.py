"""What sim.launch.py and real.launch.py share: the arguments and the nodes."""

from pathlib import Path
from typing import Any

import yaml
from launch import LaunchContext
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from nbv_robot.description import Description

SHARE = Path(__file__).parent
RELATIVE_TF = [("/tf", "tf"), ("/tf_static", "tf_static")]
SAVING_S = "60"  # after Ctrl-C, before launch resorts to harder signals

# Parameters that are also launch arguments. Left empty, each keeps the value that it has in
# `params_file`, or else its default.
SHORTCUTS = {
    "method": "The planner's method",
    "seed": "The planner's seed",
    "circuit": "adaptive, or fixed for ten stops",
    "out": "The scan's folder",
    "motion_planner": "auto, moveit or embedded",
    "rear_caster": "Whether the reference robot has one",
    "ballast_kg": "Ballast on the reference robot",
}
_TEXT_SUFFIXES = ("_topic", "_frame", "_link", "out", "object")


def declare(shortcuts: dict[str, str]) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument("namespace", default_value="", description="Moves every name and TF"),
        DeclareLaunchArgument("base", default_value="turtlebot", choices=["turtlebot", "none"]),
        DeclareLaunchArgument("rviz", default_value="false", choices=["true", "false"]),
        DeclareLaunchArgument("params_file", default_value="", description="As config/real.yaml"),
        *(DeclareLaunchArgument(n, default_value="", description=d) for n, d in shortcuts.items()),
    ]


def argument(context: LaunchContext, name: str) -> str:
    return str(LaunchConfiguration(name).perform(context))


def read_parameters(path: Path | str) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(Path(path).read_text())["/**"]["ros__parameters"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} must hold `/**:` and then `ros__parameters:`") from error


def chosen_parameters(context: LaunchContext, shortcuts: dict[str, str]) -> dict[str, Any]:
    """The user's file, and over it the arguments."""
    file = argument(context, "params_file")
    parameters = read_parameters(file) if file else {}
    for name in shortcuts:
        if text := argument(context, name):
            parameters[name] = text if name.endswith(_TEXT_SUFFIXES) else yaml.safe_load(text)
    return parameters


def node(
    context: LaunchContext,
    package: str,
    executable: str,
    parameters: dict[str, Any],
    **options: Any,
) -> Node:
    """Every node gets the same parameters, and takes those that it knows."""
    typed = {name: _as_parameter(value) for name, value in parameters.items()}
    return Node(
        package=package,
        executable=executable,
        namespace=argument(context, "namespace") or None,
        parameters=[typed],
        remappings=RELATIVE_TF,
        output="screen",
        sigterm_timeout=SAVING_S,
        **options,
    )


def stack(
    context: LaunchContext, parameters: dict[str, Any], publish_tf: bool, **options: Any
) -> list[Node]:
    robot = Description(**{k: v for k, v in parameters.items() if k in Description.model_fields})
    packages = {
        "planner": "nbv_planner",
        "arm": "nbv_robot",
        "camera": "nbv_robot",
        "scan": "nbv_tools",
    }
    if robot.mobile:
        packages["base"] = "nbv_robot"
    nodes = [
        node(context, package, name, parameters, **options) for name, package in packages.items()
    ]
    clock = {"use_sim_time": parameters.get("use_sim_time", False)}
    if publish_tf:
        model = {"robot_description": robot.urdf_xml(), **clock}
        joints = parameters.get("joint_states_topic", "joint_states")
        name = "robot_state_publisher"
        remap = ["--ros-args", "-r", f"joint_states:={joints}"]
        nodes.append(node(context, name, name, model, arguments=remap))
    if argument(context, "rviz") == "true":
        view = [
            "-d",
            str(SHARE / "rviz" / "scan.rviz"),
            "-f",
            parameters.get("world_frame", "odom"),
        ]
        nodes.append(node(context, "rviz2", "rviz2", clock, arguments=view))
    return nodes


def _as_parameter(value: Any) -> Any:
    """Keeps launch from reading text as YAML, or refusing a list such as [0, 0, 0.6]."""
    if isinstance(value, list):
        return [float(number) for number in value]
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value
