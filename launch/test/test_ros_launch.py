"""The launch files, on a full ROS install: `ros2 launch`, tf2, MoveIt and Gazebo."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

NEEDED = ("launch_ros", "tf2_ros", "tf_transformations", "control_msgs", "moveit")
MISSING = [name for name in NEEDED if not find_spec(name)]
MISSING += [command for command in ("ros2", "gz") if not shutil.which(command)]
pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"needs {', '.join(MISSING)}")
PATIENCE_S = 600
SPEED = "real_time_factor:=1.5"  # MoveIt and Gazebo may share few cores


@pytest.fixture(autouse=True)
def private_domain(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_STATIC_PEERS", "")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(random.randint(30, 100)))


@contextmanager
def launched(log, file, *arguments):
    with log.open("w") as output:
        process = subprocess.Popen(
            ["ros2", "launch", "--noninteractive", "nbv_bringup", file, *arguments],
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def wait_for(words):
        deadline = time.monotonic() + PATIENCE_S
        while words not in (text := log.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, text
            assert "process has died" not in text, text
            time.sleep(0.5)
        return text

    try:
        yield wait_for
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        process.wait(120)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def ros2(*arguments):
    run = subprocess.run(["ros2", *arguments], capture_output=True, text=True, timeout=PATIENCE_S)
    assert run.returncode == 0, run.stderr
    return run.stdout


def steps_of(out):
    record = json.loads((out / "scan.json").read_text())
    assert record["stop"] == "view_count" and (out / "mesh.ply").exists()
    return record["steps"]


def test_sim_launch_scans_with_moveit_and_then_answers_the_service(tmp_path):
    arguments = (f"out:={tmp_path / 'scan'}", "views:=3", "object:=vase", SPEED)
    shared_before = set(Path("/dev/shm").glob("fastrtps_*"))
    with launched(tmp_path / "log", "sim.launch.py", *arguments) as wait_for:
        log = wait_for("views are in")
        reply = ros2("service", "call", "/next_best_view", "nbv_msgs/srv/NextBestView")
    assert "planning with MoveIt; sending by action" in log and "contact between" not in log
    assert len(steps_of(tmp_path / "scan")) == 3
    assert "name='OK'" in reply and "frame_id='odom'" in reply
    assert "ERROR" not in (tmp_path / "log").read_text()
    left = set(Path("/dev/shm").glob("fastrtps_*")) - shared_before
    assert not [file for file in left if file.stat().st_size > 1e6]


def test_a_table_arm_from_a_profile_scans_with_moveit_beside_a_bottle(tmp_path):
    cell = tmp_path / "my_cell.yaml"
    cell.write_text(
        "extends: ur5\ncenter: [0.45, 0.0, 0.07]\n"
        "boxes: [{center: [-0.6, 0, 0.5], size: [0.05, 2, 1]}]\nros: {object: mug}"
    )
    bottle = "clutter:=[0.45, 0.25, 0.125, 0.07, 0.07, 0.25]"
    arguments = (f"robot:={cell}", f"out:={tmp_path / 'scan'}", bottle, "noise:=true", SPEED)
    with launched(tmp_path / "log", "sim.launch.py", *arguments) as wait_for:
        log = wait_for("views are in")
    assert "planning with MoveIt" in log and "ERROR" not in log
    assert json.loads((tmp_path / "scan" / "scan.json").read_text())["stop"] == "done"


@pytest.mark.parametrize("file", ["sim.launch.py", "real.launch.py"])
def test_a_misspelt_argument_is_refused_before_any_node_starts(file):
    command = ["ros2", "launch", "nbv_bringup", file, "confirm_move:=true"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert run.returncode and "'confirm_moves'" in run.stdout + run.stderr
    assert "process started" not in run.stdout


def test_real_launch_says_what_is_missing(tmp_path):
    with launched(tmp_path / "log", "real.launch.py", "scan_topic:=lidar") as wait_for:
        log = wait_for("nbv_base: ")
    assert "not ready" in log and "/joint_states has no publisher" in log
    assert "/odom has no publisher" in log


def test_real_launch_in_a_namespace_waits_for_a_goal_and_then_scans(tmp_path):
    (tmp_path / "slow.yaml").write_text("/**: {ros__parameters: {timeout: 60.0}}")
    real = (
        "use_sim_time:=true",
        "ballast_kg:=4.5",
        "rear_caster:=true",
        f"params_file:={tmp_path / 'slow.yaml'}",
    )
    with (
        launched(tmp_path / "gazebo", "sim.launch.py", "run:=hardware", "namespace:=robot1"),
        launched(tmp_path / "log", "real.launch.py", "namespace:=robot1", *real) as wait_for,
    ):
        wait_for("ready: topics, TF, clocks and the controller are alive")
        odometry = ros2(
            "topic",
            "echo",
            "--once",
            "--no-daemon",
            "/robot1/odom",
            "nav_msgs/msg/Odometry",
            "--field",
            "pose.pose.position.x",
            "--qos-reliability",
            "best_effort",
        )
        goal = f"{{out: {tmp_path / 'scan'}, views: 2}}"
        result = ros2("action", "send_goal", "/robot1/scan", "nbv_msgs/action/Scan", goal)
    assert float(odometry.split()[0]) == pytest.approx(1.3, abs=0.002)
    assert "SUCCEEDED" in result and len(steps_of(tmp_path / "scan")) == 2
    assert "contact between" not in (tmp_path / "gazebo").read_text()
