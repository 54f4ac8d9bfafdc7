"""Calls between nodes, when DDS loses messages or a node is replaced."""

import math
import os
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from nbv_msgs.action import DriveToStop
from nbv_msgs.srv import Check
from rclpy.action import ActionClient
from rclpy.client import Client
from rclpy.task import Future
from ros_graph import PATIENCE_S, until

from nbv_planner.errors import InputError
from nbv_planner.ros.clients import Caller
from nbv_planner.ros.node import NbvNode
from nbv_planner.ros.status import StatusError


class Server(NbvNode):
    def __init__(self, namespace):
        super().__init__("server", namespace=namespace)
        self.runs, self.may_end = 0, Event()
        self.serve_action(DriveToStop, "work", self._work)

    def check(self):
        self.runs += 1
        self.wait_for(self.may_end.is_set, math.inf)
        raise InputError("the answer")

    def _work(self, job):
        self.runs += 1
        self.wait_for(self.may_end.is_set, math.inf, job.cancel)


@pytest.fixture
def server(graph):
    return graph.running(Server(graph.namespace))


def lose_first(monkeypatch, owner, method, lost):
    """Returns the list of calls so far."""
    send, calls = getattr(owner, method), []

    def lossy(*arguments):
        calls.append(arguments)
        if len(calls) > 1:
            return send(*arguments)
        if lost == "reply":
            send(*arguments)
        return Future()

    monkeypatch.setattr(owner, method, lossy)
    return calls


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_lost_check_is_asked_again_and_runs_once(graph, server, monkeypatch, lost):
    calls = lose_first(monkeypatch, Client, "call_async", lost)
    checking = graph.later(Caller(graph.client, Check, "server/check", repeat=True), PATIENCE_S)
    until(lambda: len(calls) == 3)
    assert server.runs == 1
    server.may_end.set()
    with pytest.raises(InputError, match="the answer"):
        checking.result()


@pytest.mark.parametrize("lost", ["request", "reply"])
@pytest.mark.parametrize("method", ["send_goal_async", "_get_result_async"])
def test_a_goal_runs_once_whichever_message_is_lost(graph, server, monkeypatch, method, lost):
    lose_first(monkeypatch, ActionClient, method, lost)
    server.may_end.set()
    assert graph.send(DriveToStop, "work", "server").result().status.name == "OK"
    assert server.runs == 1


def test_a_lost_cancel_still_stops_the_work(graph, server, monkeypatch):
    lose_first(monkeypatch, ActionClient, "_cancel_goal_async", "request")
    running = graph.send(DriveToStop, "work", "server")
    until(lambda: server.runs)
    running.cancelling.set()
    assert running.result().status.name == "CANCELLED"


def test_a_goal_that_its_restarted_server_never_had_is_no_success(graph, server):
    running = graph.send(DriveToStop, "work", "server")
    until(lambda: server.runs)
    server._spinner.remove_node(server)  # it falls silent, as if killed
    graph.running(Server(graph.namespace))
    with pytest.raises(StatusError, match="restarted"):
        running.result()


def test_fast_dds_has_shared_memory_for_two_of_the_largest_frames(graph):
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    sizes = [os.stat(name).st_size for name in mapped if name.startswith("/dev/shm/fastrtps_")]
    assert max(sizes) > 2 * 1280 * 720 * (4 + 3)


def test_a_node_that_leaves_removes_no_port_that_its_peers_still_write_to(graph):
    """The next process to take that port's number would never hear from them."""

    def removed_ports():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return {line for line in lines if "fastrtps_port" in line and line.endswith("(deleted)")}

    script = "from nbv_planner.ros import node; node.run(lambda: node.NbvNode('brief'))"
    remap = ["--ros-args", "-r", f"__ns:={graph.namespace}"]
    before, process = removed_ports(), subprocess.Popen([sys.executable, "-c", script, *remap])
    graph.callback(process.kill)
    graph.call(Check, "brief/check")
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    assert removed_ports() <= before
