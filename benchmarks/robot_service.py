"""What each of the planner node's services costs, called from another process.

    source tools/ros_env.sh && python benchmarks/robot_service.py

The CPU time is the node's. It includes the messages and what the node publishes afterwards.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from nbv_msgs.srv import AddFrame, Check, NextBestView, ResetPlanner
from std_msgs.msg import Header

import nbv_planner as nbv
from nbv_planner.ros.clients import Caller
from nbv_planner.ros.convert import frame_msg
from nbv_planner.ros.middleware import end_ros, init_ros
from nbv_planner.ros.node import NbvNode
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_sim.ros.isolation import isolate
from nbv_tools.ros.processes import Processes

NAMESPACE = "/benchmark"
VIEWS = (90, 130, 100, 140, 110, 125)
CALLS = 10
TIMEOUT_S = 600.0
PUBLISHING_S = 0.1


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = map(int, fields[11:13])
    return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")


def report(label: str, calls: list[Callable[[], object]], pid: int) -> None:
    costs = []
    for call in calls:
        cpu_before, started = cpu_s(pid), time.perf_counter()
        call()
        wall_s = time.perf_counter() - started
        time.sleep(PUBLISHING_S)
        costs.append((cpu_s(pid) - cpu_before, wall_s))
    first, later = 1000 * costs[0][0], 1000 * np.mean(costs[1:], axis=0)
    print(f"{label}: first {first:.0f} CPU ms; later {later[0]:.0f} CPU ms, {later[1]:.0f} ms wall")


def main() -> None:
    views = nbv.ViewSpace.ring(nbv.Region((0.0, 0.0, 0.6), 0.45))
    mesh = build_object("plant").fitted(0.45, views.region.center)
    isolate(os.environ)
    init_ros()
    node = NbvNode("benchmark", namespace=NAMESPACE)
    add = partial(Caller(node, AddFrame, "nbv_planner/add_frame"), TIMEOUT_S)
    decide = partial(Caller(node, NextBestView, "next_best_view"), TIMEOUT_S)
    reset = partial(Caller(node, ResetPlanner, "nbv_planner/reset"), TIMEOUT_S)
    check = Caller(node, Check, "nbv_planner/check", repeat=True)
    node.start()
    with Processes({}, NAMESPACE) as processes:
        processes.start("planner")
        check(TIMEOUT_S)
        pid = processes.running["planner"].pid
        print(f"start: {1000 * cpu_s(pid):.0f} CPU ms")
        for width, height in ((640, 480), (1280, 720)):
            report("reset", [reset] * 3, pid)
            camera = DepthCamera(width, height, 0.74 * width)
            frames = [frame_msg(camera.render(mesh, views.poses[k]), Header()) for k in VIEWS]
            report(f"add_frame, {width}×{height}", [partial(add, frame=f) for f in frames], pid)
            some = partial(decide, reachable=(np.arange(len(views)) % 30 < 5).tolist())
            report("next_best_view, 40 views open", [some] * CALLS, pid)
            report("next_best_view, all 240 open", [decide] * CALLS, pid)
    node.close()
    end_ros()


if __name__ == "__main__":
    main()
