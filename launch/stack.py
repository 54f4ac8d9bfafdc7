"""What the launch files share. `ros2` may run outside nbv's venv, so they import nothing of nbv."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_prefix
from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, LogInfo
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

SHARE = Path(__file__).parent
RELATIVE_TF = [("/tf", "tf"), ("/tf_static", "tf_static")]
SAVING_S = "60"  # after Ctrl-C, before launch resorts to harder signals
PACKAGES = {"planner": "nbv_planner", "scan": "nbv_tools", "start_scan": "nbv_tools"}

# Parameters that are also launch arguments. Left empty, each keeps the value that it has in
# `params_file`, or else in the robot's profile, or else its default.
SHORTCUTS = {
    "robot": "A preset (turtlebot, widowx, ur5, fr3, gen3, so101), or a profile, URDF or xacro",
    "center": "Roughly the object's centre, as [x, y, z]; a base finds it with its laser",
    "diagonal": "Of the object's bounding box",
    "method": "The planner's method",
    "seed": "The planner's seed",
    "circuit": "adaptive, or fixed for ten stops",
    "out": "The scan's folder",
    "motion_planner": "auto, moveit or embedded",
    "ballast_kg": "Ballast on the reference robot",
    "rear_caster": "true if the reference robot has one",
    "turntable": "driven, or by_hand",
}
_TEXT_SUFFIXES = ("_topic", "_frame", "_link", "out", "object", "robot")


def declare(shortcuts: dict[str, str]) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument("namespace", default_value="", description="Moves every name and TF"),
        DeclareLaunchArgument("params_file", default_value="", description="As config/real.yaml"),
        *(DeclareLaunchArgument(n, default_value="", description=d) for n, d in shortcuts.items()),
    ]


def choice(name: str, choices: list[str], description: str) -> DeclareLaunchArgument:
    """The first is the default."""
    return DeclareLaunchArgument(
        name, default_value=choices[0], choices=choices, description=description
    )


def argument(context: LaunchContext, name: str) -> str:
    return str(LaunchConfiguration(name).perform(context))


def chosen_parameters(
    context: LaunchContext, file: str, shortcuts: dict[str, str], others: list[Any]
) -> dict[str, Any]:
    """The user's parameter file, and over it the arguments. `others` are those that are not
    parameters.

    Launch ignores an argument that nothing declares. So if `file` is the one on the command line,
    each such argument is passed on as a parameter, and a misspelt one is refused with the rest.
    """
    path = argument(context, "params_file")
    parameters, names = _read_parameters(path) if path else {}, set(shortcuts)
    if any(Path(word).name == Path(file).name for word in sys.argv):
        names |= {word.partition(":=")[0] for word in context.argv}
    for name in sorted(names - {"namespace", "params_file", *(other.name for other in others)}):
        if text := argument(context, name):
            parameters[name] = text if name.endswith(_TEXT_SUFFIXES) else yaml.safe_load(text)
    return parameters


def configured(
    parameters: dict[str, Any], simulated: bool, urdf: str = "whole", has_camera_tf: bool = False
) -> dict[str, Any]:
    """The answer of nbv_tools.ros.configure, which runs in the nodes' own Python."""
    program = Path(get_package_prefix("nbv_tools"), "lib", "nbv_tools", "configure")
    request = {"parameters": parameters, "simulated": simulated}
    request |= {"urdf": urdf, "has_camera_tf": has_camera_tf}
    run = subprocess.run(
        [program], input=json.dumps(request, default=str), capture_output=True, text=True
    )
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2]
        advice = ": activate the venv that nbv is installed in" if "No module" in cause else ""
        raise RuntimeError(cause + advice)
    return dict(json.loads(run.stdout.strip().rpartition("\n")[2]))


def node(
    context: LaunchContext,
    package: str,
    executable: str,
    parameters: dict[str, Any],
    remappings: list[tuple[str, str]] | None = None,
    **options: Any,
) -> Node:
    # Without a type, launch would read text as YAML.
    typed = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in parameters.items()
    }
    return Node(
        package=package,
        executable=executable,
        namespace=argument(context, "namespace") or None,
        parameters=[typed],
        remappings=RELATIVE_TF + (remappings or []),
        output="screen",
        sigterm_timeout=SAVING_S,
        **options,
    )


def nodes(context: LaunchContext, stack: dict[str, Any], **options: Any) -> list[Any]:
    """Every node gets the same parameters, and takes those that it knows."""
    return [
        *(LogInfo(msg=note) for note in stack["notes"]),
        *(
            node(context, PACKAGES.get(name, "nbv_robot"), name, stack["parameters"], **options)
            for name in stack["nodes"]
        ),
    ]


def state_publisher(
    context: LaunchContext, stack: dict[str, Any], is_whole: bool = True
) -> list[Node]:
    """One for a part of the robot leaves `robot_description` to the arm's own driver."""
    if not stack["urdf"]:  # a fixed camera has no robot
        return []
    parameters = stack["parameters"]
    model = {"robot_description": stack["urdf"], **_clock(parameters)}
    remappings = [("joint_states", parameters.get("joint_states_topic", "joint_states"))]
    if not is_whole:
        remappings = [
            (name, f"nbv_camera/{name}") for name in ("robot_description", "joint_states")
        ]
    program = "robot_state_publisher"
    name = program if is_whole else "nbv_camera_tf"
    return [node(context, program, program, model, remappings, name=name)]


def rviz(context: LaunchContext, parameters: dict[str, Any], layout: str) -> list[Node]:
    if argument(context, "rviz") != "true":
        return []
    view = ["-d", str(SHARE / "rviz" / layout), "-f", parameters.get("world_frame", "odom")]
    return [node(context, "rviz2", "rviz2", _clock(parameters), arguments=view)]


def _clock(parameters: dict[str, Any]) -> dict[str, bool]:
    return {"use_sim_time": parameters.get("use_sim_time", False)}


def _read_parameters(path: str) -> dict[str, Any]:
    sections = yaml.safe_load(Path(path).read_text())
    try:
        if list(sections) == ["/**"] and list(sections["/**"]) == ["ros__parameters"]:
            return dict(sections["/**"]["ros__parameters"])
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{path} must hold `/**:` and then `ros__parameters:`, and nothing beside")
