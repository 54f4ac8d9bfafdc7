"""What a /next_best_view call adds to the core's own time, across processes.

source tools/ros_env.sh && OMP_NUM_THREADS=1 python benchmarks/robot_service.py
"""

import time

import numpy as np
from nbv_msgs.srv import AddFrame, Check, NextBestView
from std_msgs.msg import Header

import nbv_planner as nbv
from nbv_planner.planner import Planner
from nbv_planner.ros.clients import Caller
from nbv_planner.ros.convert import frame_msg
from nbv_planner.ros.middleware import init_ros
from nbv_planner.ros.node import NbvNode
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_tools.ros.processes import Processes

CALLS = 40
NAMESPACE = "/benchmark"


def milliseconds(work, **arguments) -> float:
    time.sleep(0.1)  # let the node finish drawing the last decision
    started = time.perf_counter()
    work(**arguments)
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    views = nbv.ViewSpace.ring(nbv.Region((0.0, 0.0, 0.6), 0.45))
    mesh, core = build_object("plant").fitted(0.45, views.region.center), Planner(views)
    init_ros()
    node = NbvNode("benchmark", namespace=NAMESPACE)
    add = Caller(node, AddFrame, "nbv_planner/add_frame")
    decide = Caller(node, NextBestView, "next_best_view")
    check = Caller(node, Check, "nbv_planner/check", repeat=True)
    node.start()
    with Processes({}, NAMESPACE) as processes:
        processes.start("planner")
        check(60)
        for view in (90, 130):
            frame = DepthCamera().render(mesh, views.poses[view])
            core.add(frame)
            add(120, frame=frame_msg(frame, Header()))
        for label, mask in (("40 open", np.arange(240) % 30 < 5), ("empty request", None)):
            request = {} if mask is None else {"reachable": mask.tolist()}
            own, called = np.transpose(
                [
                    (
                        milliseconds(core.decide, reachable=mask),
                        milliseconds(decide, timeout_s=60, **request),
                    )
                    for _ in range(CALLS)
                ]
            )
            added = np.percentile(called - own, [50, 90])
            print(
                f"{label}: core {np.median(own):.1f} ms, adds {added[0]:.1f} (90%: {added[1]:.1f})"
            )
    node.close()


if __name__ == "__main__":
    main()
