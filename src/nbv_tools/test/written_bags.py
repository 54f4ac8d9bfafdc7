"""Bags of a mug, written with rosbags."""

import io
import re
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from nbv_planner import Region, ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object

rosbag1 = pytest.importorskip("rosbags.rosbag1")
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


def image(time, pixels, encoding, frame="optical"):
    height, width = pixels.shape[:2]
    data, big = np.frombuffer(pixels.tobytes(), np.uint8), pixels.dtype.byteorder == ">"
    return message(
        "sensor_msgs/Image",
        header(time, frame),
        height,
        width,
        encoding,
        big,
        len(data) // height,
        data,
    )


def info(size=(160, 120), K=CAMERA.K, P=None, k1=0.0, binning=0, frame="optical"):
    roi = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    P = np.column_stack([K if P is None else P, np.zeros(3)])
    matrices = np.array([k1, 0, 0, 0, 0]), K.ravel(), np.eye(3).ravel(), P.ravel()
    fields = header(0, frame), *size[::-1], "plumb_bob", *matrices, binning, binning, roi
    return message("sensor_msgs/CameraInfo", *fields)


def compressed(time, form, data, frame="optical"):
    return message(
        "sensor_msgs/CompressedImage", header(time, frame), form, np.frombuffer(data, np.uint8)
    )


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def rvl(values):
    numbers, previous = [], 0
    for zeros, readings in re.findall("(0*)(1*)", "".join("01"[int(v > 0)] for v in values.flat)):
        numbers += [len(zeros), len(readings), *[None] * len(readings)]
    digits, readings = "", iter(values[values > 0].tolist())
    for number in numbers:
        if number is None:
            step = (value := next(readings)) - previous
            number, previous = 2 * step if step >= 0 else -2 * step - 1, value
        *low, top = f"{number:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in low) + top
    words = np.frombuffer(bytes.fromhex(digits + "0" * (-len(digits) % 8)), ">u4")
    return struct.pack("<II", *values.shape[::-1]) + words.astype("<u4").tobytes()


def depth_message(time, frame, encoding):
    if encoding == "cloud":
        fields = [message("sensor_msgs/PointField", n, 4 * i, 7, 1) for i, n in enumerate("xyz")]
        data = np.frombuffer(frame.camera_points().astype("<f4").tobytes(), np.uint8)
        layout = 1, len(data) // 12, fields, False, 12, len(data)
        return message("sensor_msgs/PointCloud2", header(time), *layout, data, True)
    millimetres = np.rint(np.nan_to_num(frame.depth, posinf=0) * 1000)
    if encoding.startswith("32FC1;"):  # inverse depth, as compressed_depth_image_transport has it
        scale, shift = 100 * 101, 1 - 100 * 101 / 10
        values = np.where(frame.measured, scale / frame.depth + shift, 0).astype(np.uint16)
        return compressed(time, encoding, struct.pack("<iff", 0, scale, shift) + png(values))
    if ";" in encoding:
        pack = rvl if encoding.endswith("rvl") else png
        return compressed(time, encoding, bytes(12) + pack(millimetres.astype(np.uint16)))
    pixels = millimetres.astype(">u2") if encoding == "16UC1" else (millimetres / 1000).astype("f4")
    return image(time, pixels, encoding)


def pausing(encoding="16UC1", lens=None, lag=0.0, topics=("/depth/image",), frames=FRAMES):
    """The camera pauses at each pose for half a second, and takes one frame on the move."""
    entries = [
        ("/tf_static", tf(0, "link", "optical", T_LINK_OPTICAL)),
        ("/depth/info", lens or info()),
    ]
    for stop, frame in enumerate(frames):
        T_odom_link = frame.T_world_camera @ np.linalg.inv(T_LINK_OPTICAL)
        entries += [("/tf", tf(100 + stop + t, "odom", "link", T_odom_link)) for t in (0, 0.5)]
        for time in 100 + lag + stop + np.array([0.2, 0.3, 0.4, 0.75]):
            entries += [(topic, depth_message(time, frame, encoding)) for topic in topics]
            if frame.color is not None:
                entries.append(("/color/image", image(time + 0.01, frame.color[..., ::-1], "bgr8")))
    return entries


def write_bag(path, entries, storage="MCAP"):
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        connections = {}
        for order, (topic, content) in enumerate(entries):
            kind = content.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], order, STORE.serialize_cdr(content, kind))
    return path


def write_ros1_bag(path, entries, compression=None):
    """ROS 1's headers have a sequence number, and its CameraInfo has capitals."""
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
    definition = "geometry_msgs/TransformStamped[] transforms"
    store.register(typesys.get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
    writer, connections = rosbag1.Writer(path), {}
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        for order, (topic, content) in enumerate(entries):
            kind = content.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(
                connections[topic],
                order,
                STORE.cdr_to_ros1(STORE.serialize_cdr(content, kind), kind),
            )
    return path
