"""The simulated stack as separate processes, for where there is no `ros2 launch`."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any

MODULES = {
    "gazebo": "nbv_sim.ros.gazebo_node",
    "planner": "nbv_planner.ros.planner_node",
    "arm": "nbv_robot.ros.arm_node",
    "base": "nbv_robot.ros.base_node",
    "camera": "nbv_robot.ros.camera_node",
    "fixed_camera": "nbv_robot.ros.fixed_camera_node",
    "table": "nbv_robot.ros.table_node",
    "scan": "nbv_tools.ros.scan_node",
    "advice": "nbv_tools.ros.advice_node",
    "start_scan": "nbv_tools.ros.start_scan",
}
# The side of each seam that needs nothing but rclpy.
WITHOUT_FULL_ROS = {"pose_source": "urdf", "motion_planner": "embedded", "send_by": "topic"}
_EXIT_WAIT_S = 60.0


class Processes:
    """Every node gets the same parameters and takes those it knows. Leaving stops them all."""

    def __init__(self, parameters: Mapping[str, Any], namespace: str = "/") -> None:
        self._arguments = ["--ros-args", "-r", f"__ns:={namespace}"]
        self._arguments += ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        for name, value in parameters.items():
            self._arguments += ["-p", f"{name}:={json.dumps(value)}"]
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, *names: str) -> None:
        for name in names:
            self.running[name] = subprocess.Popen(
                # The kernel signals each node if this process dies without a chance to.
                [
                    "setpriv",
                    "--pdeathsig",
                    "TERM",
                    sys.executable,
                    "-m",
                    MODULES[name],
                    *self._arguments,
                ],
                env={"OMP_NUM_THREADS": "1", **os.environ},
                start_new_session=True,
            )

    def first_ended(self) -> str | None:
        return next((name for name, p in self.running.items() if p.poll() is not None), None)

    def __enter__(self) -> "Processes":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """Gazebo goes last, so that the robot is stopped and the scan saved before it does."""
        simulator = [p for name, p in self.running.items() if name == "gazebo"]
        for group in ([p for p in self.running.values() if p not in simulator], simulator):
            for process in group:
                process.terminate()
            for process in group:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_EXIT_WAIT_S)
                process.kill()
                process.wait()
