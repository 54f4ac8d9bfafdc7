import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")
pytest.importorskip("tf2_ros", reason="needs a full ROS install")

from ament_index_python import get_package_prefix
from geometry_msgs.msg import PoseStamped
from nbv_msgs.action import MoveCamera
from nbv_msgs.msg import Decision
from ros_graph import until

from nbv_planner.fusion.model import reconstruct
from nbv_planner.recording import read_recording
from nbv_planner.ros.convert import point_msg, pose_from
from nbv_planner.ros.node import LATCHED
from nbv_robot.driving import Circle
from nbv_robot.ros.convert import site_msg
from nbv_sim.ros.parameters import simulated_cell
from nbv_tools.ros.configure import configure
from nbv_tools.ros.processes import WITHOUT_FULL_ROS, Processes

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


@pytest.mark.skipif(not (shutil.which("ros2") and shutil.which("gz")), reason="needs ros2, Gazebo")
def test_an_arm_in_gazebo_that_follows_the_advice_sees_the_object_until_it_is_done(graph, tmp_path):
    given = {"robot": "ur5", "object": "chair", "color": False, "real_time_factor": 1.5}
    stack, scene = configure(given | WITHOUT_FULL_ROS, simulated=True), simulated_cell(given)[0]
    graph.enter_context(Processes(stack.parameters, graph.namespace)).start("gazebo", "arm")
    site, region, decisions = site_msg(scene.keep_out), scene.keep_out.region, []

    def move(**goal):
        return graph.send(MoveCamera, "move_camera", "nbv_arm", site=site, **goal).result().status

    def start(*command):
        process = subprocess.Popen(command)
        graph.callback(process.wait)
        graph.callback(process.send_signal, signal.SIGINT)

    assert move(look_at=[point_msg(region.center)]).name == "OK"
    model = {"/**": {"ros__parameters": {"robot_description": scene.robot.urdf_xml()}}}
    (parameters := tmp_path / "robot.yaml").write_text(yaml.dump(model))
    program = "robot_state_publisher"
    remaps = [
        f"-r {name}" for name in (f"__ns:={graph.namespace}", "/tf:=tf", "/tf_static:=tf_static")
    ]
    executable = Path(get_package_prefix(program), "lib", program, program)
    start(executable, "--ros-args", "--params-file", parameters, *" ".join(remaps).split())
    graph.client.create_subscription(Decision, "nbv_planner/decision", decisions.append, LATCHED)
    arguments = {
        "namespace": graph.namespace,
        "world_frame": "base_link",
        "out": tmp_path / "frames",
    }
    arguments |= {"use_sim_time": "true", "rviz": "false"}
    launch = ("ros2", "launch", "--noninteractive", "nbv_bringup", "advice.launch.py")
    start(*launch, *(f"{name}:={value}" for name, value in arguments.items()))
    taken = 0
    while not until(lambda n=taken: decisions[n:])[-1].done:
        taken = len(decisions)
        assert taken < 24 and move(camera_pose=decisions[-1].goal.pose).name == "OK"

    cloud = reconstruct(read_recording(tmp_path / "frames").frames).cloud
    assert taken > 2 and np.linalg.norm(cloud.points.mean(axis=0) - region.center) < 0.03
