"""A whole scan in Gazebo with no `ros2 launch`: what `make sim` runs."""

import json
import math
import os
import random
import signal
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from nbv_msgs.msg import PosedFrame, SimTruth
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.ros.convert import pose_from, seconds
from nbv_planner.ros.middleware import init_ros
from nbv_sim.robot_rig_scene import load_object
from nbv_sim.ros.parameters import simulated_robot
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.ros.processes import MODULES, WITHOUT_FULL_ROS, Processes

TIPPED_RAD = math.radians(2.0)  # a level base rocks on its casters by a tenth of this


class Referee(Node):
    """Compares what the stack meant to do with what happened in Gazebo."""

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_referee", **options)
        self._truth = SimTruth()
        self._true_poses: dict[float, FloatArray] = {}
        self._frame_stamps: list[float] = []
        self.create_subscription(SimTruth, "nbv_gazebo/truth", self._on_truth, 50)
        self.create_subscription(PosedFrame, "posed_frame", self._on_frame, 5)

    def verdict(self, record: ScanLog) -> dict[str, Any]:
        stamps = self._frame_stamps  # of this run, so the last steps of a resumed scan
        steps = record.steps[len(record.steps) - len(stamps) :]
        pairs = [
            (self._true_poses[stamp], np.array(record.candidates[step.decision["view"]]))
            for stamp, step in zip(stamps, steps, strict=False)
            if stamp in self._true_poses
        ]
        return {
            "version": 1,
            "contacts": list(self._truth.contacts),
            "tipped": self._truth.max_tilt > TIPPED_RAD,
            "max_tilt_deg": math.degrees(self._truth.max_tilt),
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
        self._frame_stamps.append(seconds(frame.header.stamp))


def simulate(
    out: Annotated[Path, typer.Option(help="The scan's folder.")],
    subject: Annotated[str, typer.Option("--object", help="Built-in, or a mesh file.")] = "plant",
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
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_STATIC_PEERS="",
        ROS_DOMAIN_ID=str(random.randint(30, 100)),
    )
    try:
        load_object(subject, seed)  # a bad one is refused before anything starts
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    parameters = {
        **simulated_robot(base),
        **WITHOUT_FULL_ROS,
        **{"object": subject, "seed": seed, "noise": noise, "drift": drift, "gui": gui},
        **{"out": str(out.resolve()), "views": views, "overwrite": overwrite, "resume": resume},
        **{"method": method, "circuit": circuit, "real_time_factor": real_time_factor},
    }
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    init_ros()
    referee, executor, started = Referee(), SingleThreadedExecutor(), time.monotonic()
    executor.add_node(referee)
    with Processes(parameters) as processes:
        processes.start(*(name for name in MODULES if base or name != "base"))
        while not (signals or (ended := processes.first_ended())):
            executor.spin_once(0.2)
    if signals or ended != "start_scan" or processes.running[ended].returncode:
        raise typer.Exit(1)
    verdict = referee.verdict(ScanLog.read(out / SCAN_FILE))
    verdict["wall_s"] = time.monotonic() - started
    with atomic_path(out / "gazebo.json") as draft:
        draft.write_text(json.dumps(verdict))
    mm, degrees = (max(verdict[key], default=math.nan) for key in ("arrival_mm", "arrival_deg"))
    print(
        f"{len(verdict['contacts'])} contacts, tilt at most {verdict['max_tilt_deg']:.2f}°, "
        f"camera within {mm:.1f} mm and {degrees:.2f}° of its goals, {verdict['wall_s']:.0f} s"
    )
    raise typer.Exit(int(bool(verdict["contacts"] or verdict["tipped"])))


if __name__ == "__main__":
    typer.run(simulate)
