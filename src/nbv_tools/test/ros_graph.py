"""Real nodes on real rclpy, each test in a namespace of its own, on loopback."""

import os
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import rclpy
from nbv_msgs.action import Scan
from rclpy.parameter import Parameter
from ros_stand_in import StandIn

from nbv_planner.ros.clients import Caller, Commander
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.middleware import init_ros
from nbv_planner.ros.node import NbvNode
from nbv_planner.ros.planner_node import PlannerNode
from nbv_robot.ros.arm_node import ArmNode
from nbv_robot.ros.base_node import BaseNode
from nbv_robot.ros.camera_node import CameraNode
from nbv_robot.ros.fixed_camera_node import FixedCameraNode
from nbv_robot.ros.table_node import TableNode
from nbv_sim.robot_rig_scene import FIXED_ARM_CENTER
from nbv_sim.ros.isolation import isolate
from nbv_tools.ros.advice_node import AdviceNode
from nbv_tools.ros.processes import WITHOUT_FULL_ROS, Processes
from nbv_tools.ros.scan_node import ScanNode

PATIENCE_S = 180.0  # only a failing test waits this long
NODES = {
    "planner": PlannerNode,
    "arm": ArmNode,
    "base": BaseNode,
    "camera": CameraNode,
    "scan": ScanNode,
    "advice": AdviceNode,
    "fixed_camera": FixedCameraNode,
    "table": TableNode,
}
STAND_IN = {"ballast_kg": 4.5, "rear_caster": True, "sensor": "ideal", "arrival_tolerance": 0.002}
ON_A_STAND = {
    "mobile": False,
    "world_frame": "base_link",
    "center": list(FIXED_ARM_CENTER),
    "support_radius": 0.05,
}
HURRIED = {
    "method": "farthest",
    "use_sim_time": False,
    "color_topic": "color",
    "check_at_start": False,
    "timeout": 20.0,
    "joint_speed": 3.0,
    "joint_acceleration": 40.0,
    "speed": 0.8,
    "acceleration": 3.0,
    "turn_rate": 3.0,
    "turn_acceleration": 10.0,
}


def start_ros():
    if not rclpy.ok():
        isolate(os.environ)
        os.environ["ROS_DOMAIN_ID"] = str(random.randint(30, 100))
        init_ros()


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return answer


class Client(NbvNode):
    is_vital = False


class Graph(ExitStack):
    def __init__(self, namespace=None):
        super().__init__()
        start_ros()
        self.namespace, self.mobile = namespace or f"/robot_{uuid.uuid4().hex[:8]}", True
        self._pool = self.enter_context(ThreadPoolExecutor())
        self.client = self.running(Client("test", namespace=self.namespace))
        self._peers, self._callers = Peers(self.client), {}

    def hardware(self, mobile=True, **options):
        self.mobile = mobile
        return self.running(StandIn(self.namespace, mobile, **options))

    def start(self, *names, **parameters):
        """Nodes in this process."""
        overrides = [Parameter(k, value=v) for k, v in self._parameters(parameters).items()]
        remaps = [
            "--ros-args",
            "-r",
            "/clock:=clock",
            "-r",
            "/tf:=tf",
            "-r",
            "/tf_static:=tf_static",
        ]
        options = {
            "namespace": self.namespace,
            "parameter_overrides": overrides,
            "cli_args": remaps,
        }
        return [self.running(NODES[name](**options)) for name in names]

    def spawn(self, name, **parameters):
        """A node in a process that the test may kill."""
        processes = self.enter_context(Processes(self._parameters(parameters), self.namespace))
        processes.start(name)
        return processes.running[name]

    def call(self, kind, name, **request):
        if name not in self._callers:
            self._callers[name] = Caller(self.client, kind, name)
        return self._callers[name](PATIENCE_S, **request)

    def later(self, work, *arguments, **options):
        return self._pool.submit(work, *arguments, **options)

    def send(self, kind, name, server, **goal):
        """A running goal: a future of its result, with `.cancelling` and `.feedback`."""
        commander = Commander(self.client, kind, name, self._peers, server)
        cancelling, feedback = Event(), []
        self.callback(cancelling.set)
        running = self.later(
            commander.send, kind.Goal(**goal), PATIENCE_S, cancelling, feedback.append, PATIENCE_S
        )
        running.cancelling, running.feedback = cancelling, feedback
        return running

    def scan(self, out, **goal):
        return self.send(Scan, "scan", "nbv_scan", out=str(out), **goal)

    def _parameters(self, changes):
        return STAND_IN | ({} if self.mobile else ON_A_STAND) | WITHOUT_FULL_ROS | HURRIED | changes

    def running(self, node):
        node.start()
        self.callback(node.close)
        return node


def reach_phase(running, phase, views=0):
    def is_there():
        there = [f for f in running.feedback if f.phase.startswith(phase)]
        found = any(getattr(feedback, "views", 0) >= views for feedback in there)
        assert found or not running.done(), running.result().status
        return found

    try:
        until(is_there)
    except AssertionError as error:
        raise AssertionError([feedback.phase for feedback in running.feedback[-9:]]) from error
