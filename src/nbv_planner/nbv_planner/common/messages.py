"""sensor_msgs as arrays. Any object with the message's fields will do: rclpy's, or a bag's."""

import re
from typing import Any

import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.common.lens import Lens, Size
from nbv_planner.errors import InputError

SATURATED = 0xFFFF
DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}
COLOR_ENCODINGS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
_POINT_FIELD_TYPES = {7: "f4", 8: "f8"}


def depth_from_image(image: Any) -> FloatArray:
    """(H, W) metres. In 16 bits, 0 and the saturated value say nothing."""
    if image.encoding not in DEPTH_ENCODINGS:
        raise InputError(f"depth must be encoded as 16UC1 or 32FC1, not {image.encoding!r}")
    kind, metres = DEPTH_ENCODINGS[image.encoding]
    values = _grid(image, image.step, kind, int(kind[1]))[..., 0]
    return decode_depth(values, metres) if kind == "u2" else values.astype(np.float32)


def decode_depth(values: np.ndarray, unit_m: float, no_return: int | None = None) -> FloatArray:
    """Metres. A saturated value is no measurement, and a free ray only where a file says so."""
    depth = (values * unit_m).astype(np.float32)
    depth[(values == 0) | (values == SATURATED)] = np.nan
    if no_return is not None:
        depth[values == no_return] = np.inf
    return depth


def color_from_image(image: Any) -> ByteArray:
    """(H, W, 3) RGB."""
    if image.encoding not in COLOR_ENCODINGS:
        raise InputError(
            f"colour must be encoded as {', '.join(COLOR_ENCODINGS)}, not {image.encoding!r}"
        )
    channels, order = COLOR_ENCODINGS[image.encoding]
    return np.ascontiguousarray(_grid(image, image.step, "u1", channels, 0, channels)[..., order])


def is_rectified(topic: str) -> bool:
    """ROS names an image whose distortion has been removed image_rect, or image_rect_raw."""
    return re.search(r"(?<![a-z])rect", topic) is not None


def lens_from_info(info: Any, size: Size, rectified: bool) -> Lens:
    """The lens of an image of `size`: P for a rectified image, and K with D for a raw one."""
    K, P, D = (np.array(_either_case(info, name), float) for name in "kpd")
    if not min(K[0], K[4]) > 0:
        raise InputError("CameraInfo has no focal length (K is zeros): calibrate the camera")
    K = P.reshape(3, 4)[:, :3] if rectified and P[0] > 0 else K.reshape(3, 3)
    binning, roi = np.maximum([info.binning_x, info.binning_y], 1), info.roi
    expected = np.array([roi.width or info.width, roi.height or info.height]) / binning
    if np.abs(expected - size).max() >= 1:
        raise InputError(
            f"CameraInfo is for {expected[0]:.0f}×{expected[1]:.0f} but the image is "
            f"{size[0]}×{size[1]}: use the CameraInfo that belongs to the image's topic"
        )
    K[:2, 2] -= roi.x_offset, roi.y_offset
    K[:2] /= binning[:, None]
    lens = Lens(K, size)
    return lens if rectified else lens.with_ros_distortion(info.distortion_model, tuple(D.tolist()))


def _either_case(message: Any, name: str) -> Any:
    """ROS 1 spells CameraInfo's matrices in capitals."""
    return getattr(message, name if hasattr(message, name) else name.upper())


def points_from_cloud(cloud: Any) -> tuple[FloatArray, ByteArray | None]:
    """A PointCloud2's (M, 3) points, and their RGB if it has any."""
    fields = {field.name: field for field in cloud.fields}
    if not all(axis in fields and fields[axis].datatype in _POINT_FIELD_TYPES for axis in "xyz"):
        raise InputError(f"a cloud needs floating-point x, y and z, not {', '.join(fields)}")

    def column(name: str, kind: str) -> np.ndarray:
        return _grid(cloud, cloud.row_step, kind, cloud.point_step, fields[name].offset).ravel()

    points = np.column_stack([column(a, _POINT_FIELD_TYPES[fields[a].datatype]) for a in "xyz"])
    packed = next((column(name, "u4") for name in ("rgb", "rgba") if name in fields), None)
    if packed is None:
        return points, None
    return points, (packed[:, None] >> np.array([16, 8, 0])).astype(np.uint8)


def _grid(
    message: Any, row_step: int, kind: str, step: int, offset: int = 0, channels: int = 1
) -> np.ndarray:
    """A (H, W, channels) view of the message's bytes, whatever their padding and order."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    data = np.frombuffer(message.data, np.uint8)
    if row_step < message.width * step or len(data) < message.height * row_step:
        raise InputError(
            f"a {message.width}×{message.height} message with rows of {row_step} bytes "
            f"holds {len(data)} bytes: it is cut short or its step is wrong"
        )
    shape = (message.height, message.width, channels)
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, data, offset, (row_step, step, dtype.itemsize))
