"""`nbv doctor`."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from typing import Annotated, NamedTuple

import typer


class Piece(NamedTuple):
    module: str
    enables: str
    fix: str
    required: bool = False


_REINSTALL = "install nbv again"
_PIECES = (
    Piece("numba", "every scan", _REINSTALL, required=True),
    Piece("torch", "the learned methods", _REINSTALL, required=True),
    Piece("open3d", "meshes", "apt install libegl1 libgl1 libgomp1 libusb-1.0-0", required=True),
    Piece("trimesh", "mesh files", _REINSTALL, required=True),
    Piece("meshcat", "the report's viewer", _REINSTALL, required=True),
    Piece("pinocchio", "the rigs with a robot", _REINSTALL, required=True),
    Piece("rosbags", "ROS bags in `nbv fuse` and `nbv next`", "pip install rosbags"),
    Piece("matplotlib", "learning curves in `nbv train`", "pip install matplotlib"),
    Piece("ray", "`nbv dataset` and `nbv bench` on a cluster", "pip install ray"),
    Piece("rclpy", "the ROS 2 nodes", "source a ROS 2 Jazzy install, or run `make sim`"),
    Piece("nbv_msgs", "the nodes' messages", "colcon build in ros2_ws, and source it"),
    Piece("tf2_ros", "camera poses from TF", "apt install ros-jazzy-tf2-ros-py"),
    Piece("moveit", "arm planning by MoveIt", "apt install ros-jazzy-moveit-py"),
    Piece("gz", "scans in Gazebo", "install Gazebo's Python bindings, or run `make sim`"),
)


def doctor(
    robot: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="Check this robot instead: a preset, profile, URDF or xacro."
        ),
    ] = None,
    size: Annotated[float | None, typer.Option(metavar="M", help="The object's diagonal.")] = None,
    sensor: Annotated[
        str | None, typer.Option(metavar="NAME", help="The camera: d435, d405, d455 or ideal.")
    ] = None,
) -> None:
    """Say what is installed; or, for a robot, which views it can reach and where to put the object.

    \b
    nbv doctor
    nbv doctor --robot ur5 --size 0.2
    """
    if size is not None and not 0 < size < float("inf"):
        raise typer.BadParameter("--size must be above zero, in metres")
    if robot is not None:
        from nbv_tools.robot_check import check_robot

        for line in check_robot(robot, size, sensor):
            typer.echo(line)
        return
    if size or sensor:
        raise typer.BadParameter("--size and --sensor need --robot")
    typer.echo(f"Python {sys.version.split()[0]} at {sys.executable}, {os.cpu_count()} cores")
    healthy = True
    for piece in _PIECES:
        problem = _problem_with(piece)
        healthy &= not (problem and piece.required)
        advice = f" ({problem}; {piece.fix})" if problem else ""
        _show(not problem, piece.required, piece.module, piece.enables + advice)
    _show(bool(shutil.which("nvidia-smi")), False, "NVIDIA GPU", "faster training, with CUDA torch")
    if not (healthy and _check_weights()):
        raise typer.Exit(1)


def _show(present: bool, required: bool, name: str, text: str) -> None:
    state, color = (
        ("ok", "green") if present else ("BROKEN", "red") if required else ("absent", None)
    )
    typer.echo(f"{typer.style(f'{state:<7}', fg=color)} {name:<11} {text}")


def _problem_with(piece: Piece) -> str | None:
    """A required piece is really imported, apart, since a lost system library can crash it."""
    if find_spec(piece.module) is None:
        return "not installed"
    if not piece.required:
        return None
    command = [sys.executable, "-c", f"import {piece.module}"]
    result = subprocess.run(command, capture_output=True, text=True)
    return (result.stderr.strip() or "it crashes").splitlines()[-1] if result.returncode else None


def _check_weights() -> bool:
    from nbv_planner import NbvError, Region, ViewSpace
    from nbv_planner.planning.methods import DEFAULT_METHOD, METHODS, scorer_class
    from nbv_planner.planning.options import Options

    problems = {}
    for method in METHODS:
        try:
            scorer_class(method)(ViewSpace.sphere(Region((0, 0, 0), 1)), Options())
        except NbvError as error:
            problems[method] = str(error)
    _show(True, True, "methods", ", ".join(name for name in METHODS if name not in problems))
    for method, problem in problems.items():
        _show(False, method == DEFAULT_METHOD, method, problem)
    return DEFAULT_METHOD not in problems
