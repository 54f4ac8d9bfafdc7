import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from ament_index_python import get_package_prefix
from geometry_msgs.msg import PoseStamped
from nbv_msgs.msg import PosedFrame
from nbv_msgs.srv import AddFrame, NextBestView, ResetPlanner
from ros_graph import until
from ros_stand_in import CAMERA
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

import nbv_planner as nbv
from nbv_planner.planner import Planner
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.planning.view_spaces import views_for
from nbv_planner.ros import convert
from nbv_planner.ros.node import LATCHED
from nbv_sim.objects import build_object

VIEWS = nbv.ViewSpace.ring(nbv.Region((0.0, 0.0, 0.6), 0.45))
FRAME = CAMERA.render(build_object("chair").fitted(0.45, (0, 0, 0.6)), VIEWS.poses[100])


def listen(graph, kind, topic):
    heard = []
    graph.client.create_subscription(kind, topic, heard.append, LATCHED)
    return heard


def test_alone_it_decides_as_the_core_does_and_publishes_what_rviz_shows(graph):
    graph.start("planner", method=DEFAULT_METHOD, seed=3, passes=8)
    goals, clouds = (
        listen(graph, PoseStamped, "view_goal"),
        listen(graph, PointCloud2, "nbv_planner/cloud"),
    )
    markers = listen(graph, MarkerArray, "nbv_planner/markers")
    blind = graph.call(NextBestView, "next_best_view").decision
    assert 0 <= blind.view < 240 and not blind.done

    publisher = graph.client.create_publisher(PosedFrame, "posed_frame", 5)
    until(publisher.get_subscription_count)
    publisher.publish(convert.frame_msg(FRAME, Header(frame_id="odom")))
    until(lambda: clouds and clouds[-1].width > 500)
    reachable = np.arange(240) % 30 < 5
    reply = graph.call(NextBestView, "next_best_view", reachable=reachable.tolist()).decision

    sensor = nbv.Sensor.named("ideal")
    make_views = partial(views_for, "ring", VIEWS.region, sensor, None)
    core = Planner(
        make_views(VIEWS.region), seed=3, passes=8, correct_region=True, make_views=make_views
    )
    core.add(FRAME)
    expected, got = core.decide(reachable).to_dict(), convert.decision_from(reply).to_dict()
    assert expected["sigma_accuracy"] is not None
    np.testing.assert_allclose(got.pop("pose"), expected.pop("pose"), atol=1e-9)
    for name, value in expected.items():
        assert got[name] == pytest.approx(value, abs=1e-4), name
    np.testing.assert_allclose(
        convert.pose_from(reply.goal.pose), core.views.poses[reply.view], atol=1e-9
    )
    until(lambda: goals[-1] == reply.goal)
    until(lambda: markers and 0 < len(markers[-1].markers[0].colors) <= reachable.sum())


def test_a_cloud_marks_its_view_as_used_until_a_reset(graph):
    graph.start("planner")
    only = (np.arange(240) == 100).tolist()
    cloud = nbv.CloudFrame(FRAME.camera_points(), FRAME.T_world_camera)
    graph.call(AddFrame, "nbv_planner/add_frame", frame=convert.frame_msg(cloud, Header()))
    used = graph.call(NextBestView, "next_best_view", reachable=only).decision
    assert used.view == used.NO_VIEW and used.done
    graph.call(ResetPlanner, "nbv_planner/reset")
    assert graph.call(NextBestView, "next_best_view", reachable=only).decision.view == 100


def test_bad_requests_and_parameters_are_named(graph):
    graph.start("planner")
    with pytest.raises(nbv.InputError, match="240 booleans"):
        graph.call(NextBestView, "next_best_view", reachable=[True])
    for words, frame in {
        "posed in 'map'": convert.frame_msg(FRAME, Header(frame_id="map")),
        "needs `depth`": PosedFrame(),
    }.items():
        with pytest.raises(nbv.InputError, match=words):
            graph.call(AddFrame, "nbv_planner/add_frame", frame=frame)
    for words, parameters in {
        "passes='many'": {"passes": "many"},
        "guess": {"method": "guess"},
    }.items():
        with pytest.raises(nbv.InputError, match=words):
            graph.start("planner", **parameters)


def test_a_parameter_that_no_node_knows_is_an_error_and_anothers_is_not(graph):
    graph.start("planner", confirm_moves=True)
    for node in ("planner", "scan", "arm", "base", "camera"):
        with pytest.raises(nbv.InputError, match=r"'confirm_move'.*'confirm_moves'"):
            graph.start(node, confirm_move=True)


def test_alone_it_gives_no_goal_below_the_support(graph):
    graph.start("planner", support_z=0.55, correct_region=False)
    blank = nbv.DepthFrame(np.full((12, 16), np.nan), CAMERA.K, np.eye(4))
    for _ in range(10):
        pose = convert.pose_from(graph.call(NextBestView, "next_best_view").decision.goal.pose)
        assert pose[2, 3] > 0.55
        frame = convert.frame_msg(replace(blank, T_world_camera=pose), Header())
        graph.call(AddFrame, "nbv_planner/add_frame", frame=frame)


def test_the_installed_node_runs_in_the_active_venv_whichever_python_built_it():
    script = Path(get_package_prefix("nbv_planner"), "lib", "nbv_planner", "planner")
    assert script.read_text().startswith("#!/usr/bin/env python3")
    run = subprocess.run(
        [script, "--ros-args", "-p", "method:=guess"], capture_output=True, text=True
    )
    assert run.returncode == 1 and "guess" in run.stderr and "Traceback" not in run.stderr
