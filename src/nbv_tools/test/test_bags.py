import numpy as np
import pytest
from command_line import nbv
from scipy.spatial.transform import Rotation

from nbv_planner import InputError, Region, ViewSpace
from nbv_planner.recording import ReadOptions, read_recording
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import load_mesh
from nbv_sim.objects import build_object

rosbag2 = pytest.importorskip("rosbags.rosbag2")
typesys = pytest.importorskip("rosbags.typesys")

STORE = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
MESH, CAMERA = build_object("mug"), DepthCamera(160, 120, 119.0)
POSES = ViewSpace.sphere(Region.around(MESH.vertices)).poses[[9, 11, 13, 15]]
FRAMES = [CAMERA.render(MESH, pose, color=True) for pose in POSES]
T_LINK_OPTICAL = np.array([[0, 0, 1, 0.02], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


def message(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(time, frame="optical"):
    stamp = message("builtin_interfaces/Time", int(time), round(time % 1 * 1e9))
    return message("std_msgs/Header", stamp, frame)


def tf(time, parent, child, T):
    turn = message("geometry_msgs/Quaternion", *Rotation.from_matrix(T[:3, :3]).as_quat())
    pose = message("geometry_msgs/Transform", message("geometry_msgs/Vector3", *T[:3, 3]), turn)
    stamped = message("geometry_msgs/TransformStamped", header(time, parent), child, pose)
    return message("tf2_msgs/TFMessage", [stamped])


def image(time, pixels, encoding):
    data, big = np.frombuffer(pixels.tobytes(), np.uint8), pixels.dtype.byteorder == ">"
    return message(
        "sensor_msgs/Image", header(time), 120, 160, encoding, big, len(data) // 120, data
    )


def info(width):
    roi = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.zeros(5), CAMERA.K.ravel(), np.zeros(9), np.zeros(12)
    return message("sensor_msgs/CameraInfo", header(0), 120, width, "", *matrices, 0, 0, roi)


def depth_message(time, frame, encoding):
    if encoding == "cloud":
        fields = [message("sensor_msgs/PointField", n, 4 * i, 7, 1) for i, n in enumerate("xyz")]
        data = np.frombuffer(frame.camera_points().astype("<f4").tobytes(), np.uint8)
        layout = 1, len(data) // 12, fields, False, 12, len(data)
        return message("sensor_msgs/PointCloud2", header(time), *layout, data, True)
    millimetres = np.rint(np.nan_to_num(frame.depth, posinf=0) * 1000)
    pixels = millimetres.astype(">u2") if encoding == "16UC1" else (millimetres / 1000).astype("f4")
    return image(time, pixels, encoding)


def write_bag(path, encoding="16UC1", storage="MCAP", width=160, lag=0.0, topics=("/depth/image",)):
    """The camera pauses at each pose for half a second, and takes one frame on the move."""
    entries = [
        ("/tf_static", tf(0, "link", "optical", T_LINK_OPTICAL)),
        ("/depth/info", info(width)),
    ]
    for stop, frame in enumerate(FRAMES):
        T_odom_link = frame.T_world_camera @ np.linalg.inv(T_LINK_OPTICAL)
        entries += [("/tf", tf(100 + stop + t, "odom", "link", T_odom_link)) for t in (0, 0.5)]
        for time in 100 + lag + stop + np.array([0.2, 0.3, 0.4, 0.75]):
            entries += [(topic, depth_message(time, frame, encoding)) for topic in topics]
            entries.append(("/color/image", image(time + 0.01, frame.color[..., ::-1], "bgr8")))
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        connections = {}
        for order, (topic, content) in enumerate(entries):
            kind = content.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], order, STORE.serialize_cdr(content, kind))
    return path


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_one_posed_and_coloured_frame_for_each_pause(tmp_path, storage):
    bag = write_bag(tmp_path / "bag", storage=storage)
    for read, frame in zip(read_recording(bag).frames, FRAMES, strict=True):
        np.testing.assert_allclose(read.T_world_camera, frame.T_world_camera, atol=1e-9)
        np.testing.assert_allclose(read.world_points(), frame.world_points(), atol=1e-3)
        np.testing.assert_array_equal(read.color, frame.color)
    (bag / "metadata.yaml").unlink()
    assert len(read_recording(bag).frames) == len(FRAMES)


def test_millimetres_metres_and_clouds_give_the_same_model(tmp_path):
    meshes = []
    for encoding in ("16UC1", "32FC1", "cloud"):
        nbv("fuse", write_bag(tmp_path / encoding, encoding), "--out", tmp_path / f"{encoding}-out")
        meshes.append(load_mesh(tmp_path / f"{encoding}-out/mesh.ply"))
    np.testing.assert_array_equal(meshes[0].vertices, meshes[1].vertices)
    np.testing.assert_allclose(meshes[2].bounds, meshes[0].bounds, atol=0.005)
    assert "Next: view" in nbv("next", tmp_path / "cloud", "--method", "rear-side").out


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"width": 640}, "CameraInfo is for 640×120"),
        ({"lag": -15.0}, r"-11\.250 s from TF"),
        ({"topics": ()}, "no uncompressed depth"),
        ({"topics": ("/depth/a", "/depth/b")}, "/depth/a, /depth/b"),
    ],
)
def test_a_bag_that_cannot_be_used_says_why(tmp_path, fault, expected):
    with pytest.raises(InputError, match=expected):
        read_recording(write_bag(tmp_path / "bag", **fault))


def test_choosing_the_topic_and_the_world_frame(tmp_path):
    bag = write_bag(tmp_path / "bag", topics=("/depth/a", "/depth/b"))
    assert len(read_recording(bag, ReadOptions("/depth/b", world_frame="odom")).frames) == 4
    with pytest.raises(InputError, match="does not link 'optical' to 'map'"):
        read_recording(bag, ReadOptions("/depth/b", world_frame="map"))


def test_a_damaged_bag_is_named(tmp_path):
    (tmp_path / "a.mcap").write_bytes(b"\x89MCAP0\r\n")
    with pytest.raises(InputError, match=r"a\.mcap cannot be read"):
        read_recording(tmp_path / "a.mcap")
