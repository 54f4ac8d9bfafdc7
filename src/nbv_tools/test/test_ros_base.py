import math
import signal
import time

import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from geometry_msgs.msg import Twist, TwistStamped
from nbv_msgs.action import DriveToStop, FindObject
from ros_graph import reach_phase, until

from nbv_robot.driving import Circle

CIRCLE = Circle(0.0, 0.0, 0.65)


def drive(graph, azimuth):
    return graph.send(DriveToStop, "drive_to_stop", "nbv_base", radius=0.65, azimuth=azimuth)


def on_circle(graph, **parameters):
    robot = graph.hardware(start=CIRCLE.stop(0.0))
    (base,) = graph.start("base", **parameters)
    until(lambda: base._scans.samples() and base._state.odometry.samples())
    return robot


def is_driving(robot):
    return robot.velocity[0] > 0.1


def is_stopped(robot):
    return robot.velocity == (0, 0)


@pytest.mark.parametrize(("twist", "reliable"), [(TwistStamped, False), (Twist, True)])
def test_the_base_finds_the_object_and_drives_to_a_stop(graph, twist, reliable):
    robot = graph.hardware(twist=twist, reliable=reliable)
    graph.start("base", stamped_cmd_vel=twist is TwistStamped, speed=0.5)
    found = graph.send(FindObject, "find_object", "nbv_base").result()
    assert math.hypot(found.center.x, found.center.y) < 0.02 and not robot.commands
    assert drive(graph, -0.6).result().status.name == "OK"
    until(lambda: is_stopped(robot))
    assert math.dist(robot.pose[:2], CIRCLE.stop(-0.6)[:2]) < 0.03
    assert max(forward for _, (forward, _) in robot.commands) <= 0.5


@pytest.mark.parametrize(
    ("twist", "words"), [(None, "nothing listens on"), (Twist, "set stamped_cmd_vel to false")]
)
def test_an_absent_base_or_the_other_twist_is_named(graph, twist, words):
    graph.hardware(twist=twist)
    # In a process of its own, since one process cannot give a topic two types.
    graph.spawn("base", timeout=5.0)
    status = drive(graph, 0.0).result().status
    assert status.name == "NO_BASE" and words in status.message


def test_an_obstacle_stops_the_base_until_it_is_gone_or_too_long_there(graph):
    robot = on_circle(graph, speed=0.3, blocked_timeout=2.0)
    robot.posts.append((*CIRCLE.stop(-0.9)[:2], 0.05))
    running = drive(graph, -1.0)
    reach_phase(running, "waiting: something")
    until(lambda: is_stopped(robot))
    assert math.dist(robot.pose[:2], robot.posts[-1][:2]) > 0.164 + 0.05 + 0.1
    robot.posts[-1] = (*CIRCLE.stop(-1.9)[:2], 0.05)
    assert running.result().status.name == "OK"
    status = drive(graph, -2.5).result().status
    assert status.name == "BLOCKED" and "clear the way" in status.message


def test_wheels_that_do_not_turn_end_the_drive(graph):
    robot = on_circle(graph)
    robot.wheels_stuck = True
    assert drive(graph, -1.0).result().status.name == "BLOCKED"
    until(lambda: robot.commands[-1][1] == (0, 0))


@pytest.mark.parametrize(("topic", "fault"), [("scan", "NO_LASER"), ("odom", "NO_BASE")])
def test_silence_in_mid_drive_is_not_taken_for_a_clear_way(graph, topic, fault):
    robot = on_circle(graph, speed=0.2, timeout=2.0)
    running = drive(graph, -5.0)
    until(lambda: is_driving(robot))
    robot.silent.add(topic)
    before = robot.pose
    assert running.result().status.name == fault
    assert is_stopped(robot) and math.dist(robot.pose[:2], before[:2]) < 0.2


@pytest.mark.parametrize("laser_range", [0.0, 0.45], ids=["all inf", "but for a post"])
def test_a_laser_that_stops_seeing_the_pedestal_is_not_taken_for_a_clear_way(graph, laser_range):
    robot = on_circle(graph, speed=0.2, timeout=1.5)
    robot.posts.append((1.05, 0.0, 0.02))
    running = drive(graph, -5.0)
    until(lambda: is_driving(robot))
    robot.laser_range, before = laser_range, robot.pose
    assert running.result().status.name == "NO_LASER"
    assert is_stopped(robot) and math.dist(robot.pose[:2], before[:2]) < 0.1


@pytest.mark.parametrize(("posts", "most_m"), [([(1.2, -1.0, 0.2)], 0.45), ([], 0.8)])
def test_a_held_body_whose_wheels_slip_stops_even_beside_a_lone_pedestal(graph, posts, most_m):
    robot = on_circle(graph, speed=0.3)
    robot.posts += posts
    robot.body_held = True
    status = drive(graph, -2.5).result().status
    assert status.name == "BLOCKED" and "stands still" in status.message
    # The bounds allow for a laser and a stop command that are as late as they may be.
    assert math.dist(robot.pose[:2], robot.held_pose[:2]) < most_m


@pytest.mark.parametrize("offset", [-0.25, 0.7])
def test_odometry_on_a_clock_of_its_own_does_not_make_the_laser_silent(graph, offset):
    robot = graph.hardware(start=CIRCLE.stop(0.0))
    robot.offsets["odom"] = offset
    graph.start("base", timeout=3.0)
    assert drive(graph, -0.4).result().status.name == "OK"


def test_a_cancel_stops_the_base(graph):
    robot = on_circle(graph, speed=0.2)
    running = drive(graph, -5.0)
    until(lambda: is_driving(robot))
    running.cancelling.set()
    assert running.result().status.name == "CANCELLED"
    until(lambda: robot.commands[-1][1] == (0, 0))


def test_ctrl_c_stops_the_base(graph):
    robot = graph.hardware(start=CIRCLE.stop(0.0))
    base = graph.spawn("base", speed=0.2)
    running = drive(graph, -5.0)
    until(lambda: is_driving(robot))
    base.send_signal(signal.SIGINT)
    assert base.wait(60) == 0 and running.result().status.name == "CANCELLED"
    until(lambda: robot.commands[-1][1] == (0, 0))


def test_no_command_to_move_follows_half_a_second_after_another_node_is_killed(graph):
    robot = graph.hardware(start=CIRCLE.stop(0.0))
    (base,) = graph.start("base", speed=0.03, timeout=3.0)
    running = drive(graph, -5.0)
    until(lambda: robot.velocity[0] > 0)
    camera = graph.spawn("camera")  # the base must also miss a node that it first hears on the way
    until(lambda: base._peers.present("nbv_camera"))
    commands = len(robot.commands)
    until(lambda: len(robot.commands) > commands + 10)
    camera.kill()
    killed = time.time()
    status = running.result().status
    assert status.name == "NODE_LOST" and "nbv_camera" in status.message
    assert all(velocity == (0, 0) for heard, velocity in robot.commands if heard > killed + 0.5)
