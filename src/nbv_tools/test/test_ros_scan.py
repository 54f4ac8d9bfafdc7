import json
import signal
import time

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from geometry_msgs.msg import PoseStamped
from nbv_msgs.action import Scan
from nbv_msgs.srv import NextBestView
from rclpy.action import ActionClient
from ros_graph import reach_phase, until
from std_srvs.srv import Trigger

from nbv_planner.recording import read_recording
from nbv_planner.ros.convert import pose_from
from nbv_planner.ros.node import LATCHED
from nbv_robot.driving import Circle

ARM_ONLY = ("planner", "arm", "camera", "scan")
OUTPUTS = {"cameras.json", "cloud.ply", "mesh.ply", "report.html", "scan.json"}


def record_of(out):
    assert {path.name for path in out.iterdir()} >= OUTPUTS
    return json.loads((out / "scan.json").read_text())


def test_a_scan_survives_a_second_goal_and_a_strangers_question(graph, tmp_path):
    robot = graph.hardware(mobile=False)
    planner, *_ = graph.start(*ARM_ONLY)
    goals = []
    graph.client.create_subscription(PoseStamped, "view_goal", goals.append, 10)
    running = graph.scan(tmp_path / "first", views=2)
    reach_phase(running, "aiming")
    assert graph.scan(tmp_path / "second").result().status.name == "BUSY"
    asked = graph.call(NextBestView, "next_best_view", keep_goal=True).decision
    assert np.linalg.norm([asked.goal.pose.position.x, asked.goal.pose.position.y]) < 0.7

    result = running.result()
    assert (result.status.name, result.views, result.stop) == ("OK", 2, "view_count")
    assert planner._planner.belief.frame_count == 2, "each frame arrives twice, and counts once"
    taken = [frame.T_world_camera[:3, 3] for frame in read_recording(tmp_path / "first").frames]
    np.testing.assert_allclose([pose_from(g.pose)[:3, 3] for g in goals], taken[-2:], atol=0.01)
    late = []
    graph.client.create_subscription(PoseStamped, "view_goal", late.append, LATCHED)
    time.sleep(0.3)
    assert not late, "a goal is still latched"
    assert not (tmp_path / "second").exists()
    np.testing.assert_allclose(robot.q, robot.kinematics.stow, atol=0.05)

    status = graph.scan(tmp_path / "first").result().status
    assert status.name == "BAD_INPUT" and "overwrite" in status.message


def test_a_move_that_stops_short_ends_all_motion(graph, tmp_path):
    robot = graph.hardware(mobile=False)
    robot.arm_stops_at_s = 0.15
    graph.start(*ARM_ONLY, arrival_time=0.5)
    status = graph.scan(tmp_path).result().status
    assert status.name == "ARM_STUCK" and "short of its goal" in status.message
    until(lambda: len(robot.trajectories) > 1)
    _, (_, hold) = robot.trajectories
    np.testing.assert_allclose(hold.positions, [robot.q_on_arrival], atol=0.01)


def test_the_arm_parks_and_waits_while_the_object_is_turned_over(graph, tmp_path):
    robot = graph.hardware(mobile=False)
    graph.start(*ARM_ONLY)
    confirm = graph.client.create_client(Trigger, "nbv_scan/confirm")
    running = graph.scan(tmp_path, views=2, placements=2)
    reach_phase(running, "confirm")
    moves = len(robot.trajectories)
    time.sleep(0.5)
    assert "turn" in running.feedback[-1].request.lower() and len(robot.trajectories) == moves
    np.testing.assert_allclose(robot.q, robot.kinematics.stow, atol=0.05)
    running.feedback.clear()
    assert confirm.call(Trigger.Request()).success
    reach_phase(running, "saved")
    running.cancelling.set()
    assert running.result().status.name == "CANCELLED"
    assert len(read_recording(tmp_path).frames) == 2
    assert read_recording(tmp_path / "placement-2").frames


def test_nothing_moves_unconfirmed_and_cancelling_twice_before_a_frame_is_clean(graph, tmp_path):
    robot, phases = graph.hardware(), []
    graph.start("base", *ARM_ONLY, confirm_moves=True)
    scan, confirm = (
        ActionClient(graph.client, Scan, "scan"),
        graph.client.create_client(Trigger, "nbv_scan/confirm"),
    )
    until(lambda: scan.server_is_ready() and confirm.service_is_ready())
    assert not confirm.call(Trigger.Request()).success
    sent = scan.send_goal_async(
        Scan.Goal(out=str(tmp_path)), lambda m: phases.append(m.feedback.phase)
    )
    until(lambda: "confirm" in phases)
    assert not robot.trajectories and confirm.call(Trigger.Request()).success
    until(lambda: phases.count("confirm") == 2)
    for _ in range(2):
        sent.result().cancel_goal_async()
    ended = sent.result().get_result_async()
    until(ended.done)
    assert ended.result().result.status.name == "CANCELLED"
    assert "looking" in phases and not robot.commands and len(robot.trajectories) <= 1


@pytest.mark.parametrize("by", ["cancel", "ctrl-c"])
def test_stopping_in_mid_move_holds_the_arm_where_it_is(graph, tmp_path, by):
    robot = graph.hardware(mobile=False)
    graph.start("planner", "camera", "scan")
    arm = graph.spawn("arm", speed_scale=0.03, motion_planner="auto")
    running = graph.scan(tmp_path)
    (_, planned), *_ = until(lambda: robot.trajectories)
    if by == "cancel":
        running.cancelling.set()
    else:
        arm.send_signal(signal.SIGINT)
    assert running.result().status.name == "CANCELLED"
    until(lambda: len(robot.trajectories) == 2)
    (held,) = robot.trajectories[-1][1].positions
    assert np.abs(held - planned.positions[-1]).max() > 0.2


def test_everything_that_is_not_alive_is_named_before_anything_moves(graph, tmp_path):
    robot = graph.hardware()
    robot.silent.update({"depth", "scan"})
    graph.start("base", *ARM_ONLY, timeout=3.0, controller="other_controller")
    status = graph.scan(tmp_path).result().status
    assert status.name == "NO_ARM" and not robot.commands
    for cause in ("other_controller", "image_rect_raw is silent", "scan is silent"):
        assert cause in status.message


def test_a_cancel_works_while_the_clock_is_absent(graph, tmp_path):
    graph.hardware(mobile=False).silent.update({"clock", "joints"})
    graph.start(*ARM_ONLY, use_sim_time=True, timeout=600.0)
    running = graph.scan(tmp_path)
    reach_phase(running, "checking")
    running.cancelling.set()
    assert running.result().status.name == "CANCELLED"


def test_a_scan_killed_in_mid_drive_stops_and_resumes_with_every_frame(graph, tmp_path):
    robot = graph.hardware(start=Circle(0.0, 0.0, 0.65).stop(0.0))
    graph.spawn("base", timeout=5.0, speed=0.15)
    graph.spawn("arm")
    graph.spawn("planner")
    graph.start("camera")
    scan_node = graph.spawn("scan", circuit="fixed", center=[0.0, 0.0, 0.6])
    reach_phase(graph.scan(tmp_path, views=2), "driving", views=1)
    until(lambda: robot.velocity[0] > 0)
    scan_node.kill()
    killed = time.time()
    (first,) = read_recording(tmp_path).frames

    graph.spawn("scan", circuit="fixed")
    until(lambda: time.time() > killed + 7)  # the base gives up its orphaned goal
    assert all(velocity == (0, 0) for heard, velocity in robot.commands if heard > killed + 0.5)
    result = graph.scan(tmp_path, views=2, resume=True).result()
    assert (result.status.name, result.views) == ("OK", 2)
    frames = read_recording(tmp_path).frames
    np.testing.assert_array_equal(frames[0].depth, first.depth)
    assert len({step["decision"]["view"] for step in record_of(tmp_path)["steps"]}) == 2


def test_the_outputs_are_saved_when_the_arms_process_crashes_at_the_end(graph, tmp_path):
    graph.hardware(mobile=False)
    graph.start("planner", "camera", "scan")
    arm = graph.spawn("arm", speed_scale=0.3)
    running = graph.scan(tmp_path, views=1)
    reach_phase(running, "stowing", views=1)
    arm.send_signal(signal.SIGKILL)
    assert running.result().status.name == "NODE_LOST"
    assert len(record_of(tmp_path)["steps"]) == 1
