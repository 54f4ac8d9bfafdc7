import time
from array import array

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")

from nbv_msgs.msg import PosedFrame
from nbv_msgs.srv import Capture, Check
from ros_graph import until
from ros_stand_in import CAMERA, transform

from nbv_planner import InputError
from nbv_planner.ros.convert import frame_from, seconds
from nbv_planner.ros.status import StatusError
from nbv_robot.trajectory import Trajectory


def capture(graph):
    return frame_from(graph.call(Capture, "capture").frame)


def start_impatient_camera(graph, robot, **parameters):
    """A camera that has heard the robot, so that its short timeout measures only the fault."""
    (camera,) = graph.start("camera", timeout=1.5, **parameters)
    until(lambda: camera._state.joints.samples() and camera._state.odometry.samples())
    if "depth" not in robot.silent:
        until(camera._depth.samples)
    return camera


def fault_of(graph):
    with pytest.raises(StatusError) as raised:
        capture(graph)
    return raised.value.fault, str(raised.value)


@pytest.mark.parametrize("reliable", [True, False])
def test_either_reliability_gives_a_posed_colour_frame_that_is_also_published(graph, reliable):
    robot, heard = graph.hardware(reliable=reliable), []
    graph.client.create_subscription(PosedFrame, "posed_frame", heard.append, 5)
    graph.start("camera")
    frame = capture(graph)
    truth = CAMERA.render(robot.scene.everything(), robot.camera_pose(), color=True)
    np.testing.assert_allclose(frame.T_world_camera, truth.T_world_camera, atol=1e-6)
    np.testing.assert_array_equal(frame.depth, truth.depth)
    np.testing.assert_array_equal(frame.color, truth.color)
    assert until(lambda: heard)[0].header.frame_id == "odom"


def test_big_endian_padded_millimetres_give_the_same_depth(graph):
    def as_millimetres(image, info):
        metres = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
        padded = np.pad(np.nan_to_num(metres, posinf=0) * 1000 + 0.5, [(0, 0), (0, 3)]).astype(
            ">u2"
        )
        image.encoding, image.is_bigendian, image.step = "16UC1", 1, 2 * padded.shape[1]
        image.data = array("B", padded.tobytes())

    robot = graph.hardware()
    graph.start("camera")
    exact = capture(graph)
    robot.alter = as_millimetres
    time.sleep(0.2)
    coarse = capture(graph)
    np.testing.assert_array_equal(coarse.measured, exact.measured)
    np.testing.assert_allclose(coarse.depth[exact.measured], exact.depth[exact.measured], atol=6e-4)


def test_wrong_camera_info_and_the_body_frame_are_named(graph):
    robot = graph.hardware()
    (camera,) = graph.start("camera")
    for words, alter in {
        "320×120.*160×120": lambda image, info: setattr(info, "width", 320),
        "K is zeros": lambda image, info: setattr(info, "k", np.zeros(9)),
        "body frame.*optical": lambda image, info: setattr(image.header, "frame_id", "camera_link"),
    }.items():
        robot.alter, altered = alter, time.time()
        until(
            lambda since=altered: any(info.stamp > since for info in camera._images._info.samples())
        )
        with pytest.raises(InputError, match=words):
            capture(graph)


def test_a_silent_depth_topic_is_named(graph):
    robot = graph.hardware()
    robot.silent.add("depth")
    start_impatient_camera(graph, robot)
    fault, message = fault_of(graph)
    assert (
        fault == "NO_DEPTH" and f"{graph.namespace}/camera/camera/depth/image_rect_raw" in message
    )


def test_silent_colour_costs_only_the_colour(graph):
    graph.hardware().silent.add("color")
    graph.start("camera")
    frame = capture(graph)
    assert frame.color is None and frame.measured.any()


@pytest.mark.parametrize(
    ("topic", "offset", "words"),
    [
        ("depth", -15.0, r"image_rect_raw is stamped 1[56]\.\d s behind"),
        ("odom", 259200.0, r"odom is stamped 259\d+\.\d s ahead"),
    ],
)
def test_a_wrong_clock_is_named_with_its_offset_and_nothing_is_fused(graph, topic, offset, words):
    robot = graph.hardware()
    robot.offsets[topic] = offset
    start_impatient_camera(graph, robot)
    with pytest.raises(StatusError, match=words) as raised:
        capture(graph)
    assert raised.value.fault == "CLOCK_OFFSET"


@pytest.mark.parametrize("pose_source", ["urdf", "tf"])
def test_a_frame_ahead_of_its_pose_is_waited_for_and_one_from_a_moving_arm_is_skipped(
    graph, pose_source
):
    if pose_source == "tf":
        pytest.importorskip("tf2_ros")
    robot = graph.hardware()
    robot.offsets["depth"] = 0.01
    graph.start("camera", pose_source=pose_source)
    graph.call(Check, "nbv_camera/check")
    path = Trajectory(np.array([0, 1.5]), np.array([robot.q, robot.q + 0.3]), np.zeros((2, 6)))
    robot.trajectories.append((began := time.time(), path))
    time.sleep(0.1)
    posed = graph.call(Capture, "capture").frame
    assert seconds(posed.header.stamp) > began + 1.5
    np.testing.assert_allclose(frame_from(posed).T_world_camera, robot.camera_pose(), atol=1e-6)


def test_joints_that_flicker_by_one_count_of_a_12_bit_encoder_are_still(graph):
    robot = graph.hardware()
    robot.flicker = 2 * np.pi / 4096
    graph.start("camera", timeout=3.0)
    np.testing.assert_allclose(capture(graph).T_world_camera, robot.camera_pose(), atol=0.01)


@pytest.mark.parametrize("pose_source", ["urdf", "tf"])
@pytest.mark.parametrize("offset", [-0.4, 0.7])
def test_a_quick_camera_is_posed_where_it_rests_whatever_the_clock_of_odometry(
    graph, offset, pose_source
):
    if pose_source == "tf":
        pytest.importorskip("tf2_ros")
    robot = graph.hardware()
    robot.image_every, robot.offsets["odom"] = 1, offset
    graph.start("camera", pose_source=pose_source, timeout=5.0)
    graph.call(Check, "nbv_camera/check")
    robot.commands.append((time.time(), (0.2, 0.0)))
    time.sleep(0.1)
    np.testing.assert_allclose(capture(graph).T_world_camera, robot.camera_pose(), atol=1e-6)


@pytest.mark.parametrize("parent", ["base_link", "elsewhere"])
def test_a_second_publisher_of_the_cameras_transform_is_named(graph, parent):
    tf2_ros = pytest.importorskip("tf2_ros")
    robot = graph.hardware()
    off, second = robot.kinematics.camera_pose(robot.q), tf2_ros.TransformBroadcaster(robot)
    off[0, 3] += 0.01
    robot.every(
        0.1, lambda: second.sendTransform(transform(time.time(), parent, robot.frame_id, off))
    )
    (camera,) = graph.start("camera", pose_source="tf", timeout=2.0)
    until(lambda: len(camera._state.joints.samples()) > 20)
    fault, message = fault_of(graph)
    assert fault == "NO_POSE" and ("10 mm" in message or "two parents" in message)


def test_colour_from_a_lens_of_its_own_keeps_that_lens(graph):
    graph.hardware()
    graph.start("camera", color_info_topic="camera/camera/depth/camera_info")
    lens = capture(graph).color_camera
    np.testing.assert_allclose(lens.K, CAMERA.K)
    np.testing.assert_allclose(lens.T_camera_color, np.eye(4), atol=1e-9)


def test_a_point_cloud_gives_the_same_surface_in_colour(graph):
    robot = graph.hardware()
    graph.start("camera", cloud_topic="cloud")
    cloud = capture(graph)
    truth = CAMERA.render(robot.scene.everything(), robot.camera_pose(), color=True)
    np.testing.assert_allclose(cloud.points, truth.camera_points(), atol=1e-5)
    np.testing.assert_array_equal(cloud.color, truth.color[truth.measured])


def test_waits_end_on_wall_time_when_the_clock_is_absent_or_paused(graph):
    robot = graph.hardware()
    robot.silent.add("clock")
    camera = start_impatient_camera(graph, robot, use_sim_time=True)
    assert fault_of(graph) == ("CLOCK_OFFSET", "use_sim_time is set, but /clock is silent")
    robot.silent = {"depth"}  # an image from the very moment of the pause would be a good one
    until(lambda: camera.now_s() > camera._depth.samples()[-1].stamp + 0.5)
    robot.silent.update({"clock", "joints", "odom"})  # a paused simulator
    assert fault_of(graph)[0] in ("NO_DEPTH", "NO_ARM")
