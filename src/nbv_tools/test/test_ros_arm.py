import time

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from nbv_msgs.action import MoveCamera
from ros_graph import until
from ros_stand_in import header
from sensor_msgs.msg import JointState

from nbv_planner import ViewSpace
from nbv_planner.ros import convert
from nbv_robot.ros.convert import site_msg

IN_REACH = 90 + 7


def move(graph, robot):
    keep_out = robot.scene.keep_out
    pose = convert.pose_msg(ViewSpace.ring(keep_out.region).poses[IN_REACH])
    return graph.send(
        MoveCamera, "move_camera", "nbv_arm", camera_pose=pose, site=site_msg(keep_out)
    )


def publish_zeros(robot):
    """As the TurtleBot's joint_state_publisher does, once it has heard of the arm."""
    second, names = robot.create_publisher(JointState, "joint_states", 5), robot.kinematics.joints
    robot.every(
        0.1,
        lambda: second.publish(
            JointState(header=header(time.time()), name=names, position=[0.0] * 6)
        ),
    )


@pytest.mark.parametrize("resting_at_zero", [False, True])
def test_a_second_publisher_of_the_joints_is_named_before_any_motion(graph, resting_at_zero):
    robot = graph.hardware(mobile=False)
    robot.q = np.zeros(6) if resting_at_zero else robot.q + 0.7
    publish_zeros(robot)
    graph.start("arm")
    status = move(graph, robot).result().status
    assert status.name == "NO_ARM" and "joint_state_publisher" in status.message
    assert not robot.trajectories


def test_zeros_that_begin_in_mid_move_end_it_with_a_hold_that_is_no_jump(graph):
    robot = graph.hardware(mobile=False)
    graph.start("arm", speed_scale=0.15)
    running = move(graph, robot)
    until(lambda: np.abs(robot.q - robot.kinematics.stow).max() > 0.6)
    robot.silent.add("joints")  # so the last state that the node hears is the wrong one
    publish_zeros(robot)
    assert running.result().status.name == "ARM_STUCK"
    until(lambda: len(robot.trajectories) == 2)
    hold = robot.trajectories[-1][1]
    assert np.abs(hold.positions[0] - robot.q_on_arrival).max() / hold.duration < 0.4


def test_an_arm_at_30_percent_of_its_speed_is_waited_for(graph):
    robot = graph.hardware(mobile=False)
    robot.arm_pace = 0.3
    graph.start("arm", arrival_time=0.5)
    assert move(graph, robot).result().status.name == "OK"
    ((_, path),) = robot.trajectories
    np.testing.assert_allclose(robot.q, path.positions[-1], atol=0.003)


def test_stowing_ends_only_once_the_arm_is_there(graph):
    robot = graph.hardware(mobile=False)
    robot.q, robot.arm_pace = robot.q + np.eye(6)[0] * 0.1, 0.5
    graph.start("arm", speed_scale=0.05)
    site = site_msg(robot.scene.keep_out)
    stowing = graph.send(MoveCamera, "move_camera", "nbv_arm", stow=True, site=site)
    assert stowing.result().status.name == "OK"
    np.testing.assert_allclose(robot.q, robot.kinematics.stow, atol=0.003)
