"""A whole scan in Gazebo with no `ros2 launch`: what `make sim` runs."""

import json
import math
import os
import random
import signal
import time
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml
from geometry_msgs.msg import PoseStamped
from nbv_msgs.msg import PosedFrame, SimTruth
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.ros.convert import pose_from, seconds
from nbv_planner.ros.middleware import end_ros, init_ros
from nbv_planner.ros.node import LATCHED
from nbv_sim.ros.isolation import isolate
from nbv_tools.job.folder import Folder
from nbv_tools.ros.configure import configure
from nbv_tools.ros.processes import WITHOUT_FULL_ROS, Processes

VERDICT_FILE = "gazebo.json"
TIPPED_RAD = math.radians(2.0)  # a level base rocks on its casters by a tenth of this


class Referee(Node):
    """Compares what the stack meant to do with what happened in Gazebo."""

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_referee", **options)
        self._truth = SimTruth()
        self._true_poses: dict[float, FloatArray] = {}
        self._goal: FloatArray | None = None
        self._goal_at: dict[float, FloatArray] = {}  # each frame's stamp
        self.create_subscription(PoseStamped, "view_goal", self._on_goal, LATCHED)
        self.create_subscription(SimTruth, "nbv_gazebo/truth", self._on_truth, 50)
        self.create_subscription(PosedFrame, "posed_frame", self._on_frame, 5)

    def verdict(self) -> dict[str, Any]:
        known = self._true_poses
        pairs = [(known[stamp], goal) for stamp, goal in self._goal_at.items() if stamp in known]
        return {
            "version": 1,
            "contacts": list(self._truth.contacts),
            "tipped": self._truth.max_tilt > TIPPED_RAD,
            "max_tilt_deg": math.degrees(self._truth.max_tilt),
            "max_joint_turn_deg": math.degrees(self._truth.max_joint_turn),
            "simulated_s": seconds(self._truth.header.stamp),
            "arrival_mm": [1000 * math.dist(a[:3, 3], b[:3, 3]) for a, b in pairs],
            "arrival_deg": [
                math.degrees(math.acos(min(float(a[:3, 2] @ b[:3, 2]), 1))) for a, b in pairs
            ],
            "true_poses": [pose.tolist() for pose, _ in pairs],
        }

    def _on_truth(self, truth: SimTruth) -> None:
        self._truth = truth
        self._true_poses[seconds(truth.header.stamp)] = pose_from(truth.camera_pose)

    def _on_frame(self, frame: PosedFrame) -> None:
        if self._goal is not None:
            self._goal_at[seconds(frame.header.stamp)] = self._goal

    def _on_goal(self, goal: PoseStamped) -> None:
        self._goal = pose_from(goal.pose)


def _summary(verdict: dict[str, Any]) -> str:
    parts = [
        f"{len(verdict['contacts'])} contacts",
        f"tilt at most {verdict['max_tilt_deg']:.2f}°",
        f"joint turns at most {verdict['max_joint_turn_deg']:.0f}°",
    ]
    if verdict["arrival_mm"]:
        mm, degrees = max(verdict["arrival_mm"]), max(verdict["arrival_deg"])
        parts.append(f"camera within {mm:.1f} mm and {degrees:.2f}° of its goals")
    return ", ".join([*parts, f"{verdict['wall_s']:.0f} s"])


def simulate(
    out: Annotated[Path, typer.Option(help="The scan's folder.")],
    subject: Annotated[str, typer.Option("--object", help="Built-in, or a mesh file.")] = "plant",
    robot: Annotated[str | None, typer.Option(help="A preset, profile, URDF or xacro.")] = None,
    size: Annotated[float | None, typer.Option(help="The object's diagonal, in metres.")] = None,
    up: Annotated[str | None, typer.Option(help="The axis that is up in the mesh file.")] = None,
    clutter: Annotated[
        list[str] | None,
        typer.Option(help="A box that the robot is not told of, as x,y,z,length,width,height."),
    ] = None,
    parameter: Annotated[
        list[str] | None, typer.Option(help="Any parameter of the nodes, as name:=value.")
    ] = None,
    turntable: Annotated[bool, typer.Option(help="With a fixed camera, or --robot.")] = False,
    views: Annotated[int, typer.Option(help="0: until the planner is done.")] = 0,
    method: str = DEFAULT_METHOD,
    circuit: Annotated[str, typer.Option(help="adaptive or fixed.")] = "adaptive",
    base: Annotated[bool, typer.Option(help="Without one, the arm is on a stand.")] = True,
    seed: int = 0,
    noise: bool = False,
    drift: bool = False,
    gui: bool = False,
    real_time_factor: float = 3.0,
    overwrite: bool = False,
    resume: bool = False,
) -> None:
    """Scan in Gazebo. Fails if the scan does, or if the robot touches anything or tips."""
    # A domain of its own, on loopback, keeps these commands from any real robot.
    isolate(os.environ)
    os.environ["ROS_DOMAIN_ID"] = str(random.randint(30, 100))
    given = {
        **WITHOUT_FULL_ROS,
        **{"object": subject, "seed": seed, "noise": noise, "drift": drift, "gui": gui},
        **{"out": str(out.resolve()), "views": views, "overwrite": overwrite, "resume": resume},
        **{"method": method, "circuit": circuit, "real_time_factor": real_time_factor},
        "turntable": "driven" if turntable else None,
        **{"robot": robot, "diagonal": size, "up": up, "mobile": None if base else False},
    }
    try:  # a bad object or robot is refused before anything starts
        given["clutter"] = [float(n) for box in clutter or () for n in box.split(",")]
        for name, _, value in (text.partition(":=") for text in parameter or ()):
            given[name] = yaml.safe_load(value)
        stack = configure({k: v for k, v in given.items() if v is not None}, simulated=True)
    except (ValueError, yaml.YAMLError) as error:
        raise typer.BadParameter(str(error)) from None
    for note in stack.notes:
        print(note)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    init_ros()
    referee, executor, started = Referee(), SingleThreadedExecutor(), time.monotonic()
    executor.add_node(referee)
    with Processes(stack.parameters) as processes:
        processes.start("gazebo", *stack.nodes, "start_scan")
        while not (signals or (ended := processes.first_ended())):
            executor.spin_once(0.2)
    referee.destroy_node()
    end_ros()
    has_scanned = not signals and ended == "start_scan" and not processes.running[ended].returncode
    verdict = referee.verdict()
    verdict["wall_s"] = time.monotonic() - started
    if has_scanned:
        folder = Folder(out)
        with folder.writing():
            folder.claim([VERDICT_FILE])
            with atomic_path(out / VERDICT_FILE) as draft:
                draft.write_text(json.dumps(verdict))
    print(_summary(verdict))
    raise typer.Exit(int(bool(verdict["contacts"] or verdict["tipped"] or not has_scanned)))


if __name__ == "__main__":
    typer.run(simulate)
