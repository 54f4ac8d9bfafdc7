import json
import math
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import trimesh

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")
pytestmark = pytest.mark.skipif(not shutil.which("gz"), reason="needs Gazebo")

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from nbv_msgs.action import DriveToStop, TurnTable
from nbv_msgs.msg import SimTruth
from rclpy.qos import qos_profile_sensor_data
from ros_graph import Graph, until
from scipy.spatial import KDTree
from std_srvs.srv import Trigger

from nbv_planner.geometry import transform_points
from nbv_planner.recording import read_recording
from nbv_planner.ros.convert import seconds
from nbv_robot.ros.fixed_camera_node import T_BODY_OPTICAL
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_sim.robot_rig_scene import Scene
from nbv_sim.ros.parameters import simulated_cell
from nbv_sim.turntable_rig import fixed_camera_pose


def simulate(out, *options):
    command = [sys.executable, "-m", "nbv_tools.ros.simulate", "--out", out, "--object", "mug"]
    return subprocess.Popen([*command, *options], start_new_session=True)


def descendants(pid):
    children = [
        int(c) for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()
    ]
    return children + [further for child in children for further in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_short_scan_touches_nothing_and_sees_what_a_ray_caster_sees(tmp_path):
    assert simulate(tmp_path, "--views", "2").wait(600) == 0
    verdict = json.loads((tmp_path / "gazebo.json").read_text())
    assert verdict["contacts"] == [] and not verdict["tipped"]
    assert len(verdict["arrival_mm"]) == 2
    assert max(verdict["arrival_mm"]) < 5 and max(verdict["arrival_deg"]) < 1
    assert (tmp_path / "mesh.ply").stat().st_size > 10_000 and (tmp_path / "report.html").exists()

    scene = Scene.around(build_object("mug"), mobile=True)
    for frame in read_recording(tmp_path).frames:
        expected = DepthCamera().render(scene.everything(), frame.T_world_camera)
        on_object = DepthCamera().render(scene.mesh, frame.T_world_camera).measured
        assert (
            np.mean(np.abs(frame.depth - np.nan_to_num(expected.depth))[on_object] < 0.002) > 0.95
        )
        assert np.ptp(frame.color[on_object]) > 40


def test_ctrl_c_keeps_the_frames_and_leaves_no_process(tmp_path, tmp_path_factory):
    trimesh.creation.icosphere().export(ball := tmp_path_factory.mktemp("mesh") / "a ball.stl")
    runner = simulate(tmp_path, "--robot", "ur5", "--object", ball, "--method", "farthest")
    until(lambda: (tmp_path / "scan.json").exists() or runner.poll() is not None)
    until(lambda: (tmp_path / "cameras.json").exists() and read_recording(tmp_path).frames)
    started = descendants(runner.pid)
    runner.send_signal(signal.SIGINT)
    assert runner.wait(120) == 1 and len(started) > 6
    until(lambda: not any(is_running(pid) for pid in started))
    assert json.loads((tmp_path / "scan.json").read_text())["stop"] == "cancelled"
    assert (tmp_path / "mesh.ply").exists()


def test_a_turntable_is_scanned_by_turns_that_a_person_is_asked_for(graph, tmp_path):
    cell = {"turntable": "by_hand", "mobile": False, "sensor": "d435", "color_topic": ""}
    graph.spawn("gazebo", object="chair", color=False, real_time_factor=1.0, **cell)
    for name in ("fixed_camera", "table"):  # the table's motor stands in for the person
        graph.spawn(name, use_sim_time=True, timeout=60.0, table_speed=2.0, **cell)
    graph.start("planner", "scan", **cell)
    confirm = graph.client.create_client(Trigger, "nbv_scan/confirm")
    running, answered = graph.scan(tmp_path, views=3), 0

    def requests():
        return [feedback.request for feedback in running.feedback if feedback.phase == "confirm"]

    while until(lambda n=answered: running.done() or len(requests()) > n) and not running.done():
        degrees, way = re.search(r"by (\d+)° (\w+)", requests()[answered]).groups()
        angle = math.radians(int(degrees)) * (-1 if way == "clockwise" else 1)
        turned = graph.send(TurnTable, "turn_table", "nbv_table", angle=angle).result()
        assert turned.status.name == "OK" and confirm.call(Trigger.Request()).success
        answered += 1
    assert running.result().status.name == "OK" and answered >= 4

    scene = simulated_cell(cell | {"object": "chair"})[0]
    T_world_body = fixed_camera_pose(scene) @ np.linalg.inv(T_BODY_OPTICAL)
    cloud = transform_points(T_world_body, trimesh.load(tmp_path / "cloud.ply").vertices)
    surface = trimesh.Trimesh(scene.mesh.vertices, scene.mesh.faces).sample(100_000)
    assert np.quantile(KDTree(surface).query(cloud)[0], 0.95) < 0.002


def test_the_base_stops_when_its_node_is_killed_and_a_collision_is_noticed():
    with Graph() as graph:
        track, truths = [], []
        graph.client.create_subscription(Odometry, "odom", track.append, qos_profile_sensor_data)
        graph.client.create_subscription(SimTruth, "nbv_gazebo/truth", truths.append, 10)
        gazebo = graph.spawn("gazebo", real_time_factor=1.0, color=False, object="mug")
        base = graph.spawn(
            "base", use_sim_time=True, timeout=60.0, speed=0.1, turn_rate=1.0, acceleration=0.4
        )
        graph.send(DriveToStop, "drive_to_stop", "nbv_base", radius=0.65)
        until(lambda: track and track[-1].pose.pose.position.x < 1.25)
        base.kill()
        base.wait()
        time.sleep(0.05)
        killed = seconds(track[-1].header.stamp)
        until(lambda: seconds(track[-1].header.stamp) > killed + 1.2)
        later = [o.pose.pose.position.x for o in track if seconds(o.header.stamp) > killed + 0.55]
        assert np.ptp(later) < 0.001

        ram, command = graph.client.create_publisher(TwistStamped, "cmd_vel", 1), TwistStamped()
        command.twist.linear.x = 0.3
        until(lambda: ram.publish(command) or (truths and truths[-1].contacts))
        assert "pedestal" in truths[-1].contacts[0]

        server = descendants(gazebo.pid)
        gazebo.kill()
        until(lambda: server and not any(is_running(pid) for pid in server))
