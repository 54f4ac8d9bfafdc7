import time

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")
pytest.importorskip("tf2_ros", reason="needs a full ROS install")

from geometry_msgs.msg import PoseStamped
from ros_graph import until

from nbv_planner.recording import read_recording
from nbv_planner.ros.convert import pose_from
from nbv_planner.ros.node import LATCHED
from nbv_robot.driving import Circle

CIRCLE = Circle(0.0, 0.0, 0.65)


def test_a_frame_is_taken_at_each_new_place_of_rest_and_only_there(graph, tmp_path):
    robot, goals = graph.hardware(start=CIRCLE.stop(0.0)), []
    graph.client.create_subscription(PoseStamped, "view_goal", goals.append, LATCHED)
    graph.start("advice", out=str(tmp_path), center=[0.0, 0.0, 0.6])
    until(lambda: goals)
    places = [robot.camera_pose()]
    time.sleep(0.6)
    for _ in range(6):
        robot.commands.append((time.time(), (0.2, -0.2 / 0.65)))
        time.sleep(0.2)
    assert len(goals) == 1, "it has stood at one place, and is now on its way"
    until(lambda: len(goals) == 2)
    taken = [frame.T_world_camera for frame in read_recording(tmp_path).frames]
    np.testing.assert_allclose(taken, [*places, robot.camera_pose()], atol=0.006)
    goal = pose_from(goals[-1].pose)
    assert 0.2 < np.linalg.norm(goal[:3, 3] - (0, 0, 0.6)) < 1.2
