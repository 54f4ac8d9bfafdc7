"""sensor_msgs as arrays. Any object with the message's fields will do: rclpy's, or a bag's."""

from typing import Any

import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.errors import InputError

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
    if kind == "u2":
        return np.where((values == 0) | (values == 0xFFFF), np.nan, values * metres).astype("f4")
    return values.astype(np.float32)


def color_from_image(image: Any) -> ByteArray:
    """(H, W, 3) RGB."""
    if image.encoding not in COLOR_ENCODINGS:
        raise InputError(
            f"colour must be encoded as {', '.join(COLOR_ENCODINGS)}, not {image.encoding!r}"
        )
    channels, order = COLOR_ENCODINGS[image.encoding]
    return np.ascontiguousarray(_grid(image, image.step, "u1", channels, 0, channels)[..., order])


def intrinsics_from_info(info: Any, image: Any) -> FloatArray:
    """The 3×3 K of `info`, once it is known to describe `image`."""
    K = np.array(info.k, float).reshape(3, 3)
    if not min(K[0, 0], K[1, 1]) > 0:
        raise InputError("CameraInfo has no focal length (K is zeros): calibrate the camera")
    if (info.width, info.height) != (image.width, image.height):
        raise InputError(
            f"CameraInfo is for {info.width}×{info.height} but the depth image is "
            f"{image.width}×{image.height}: use the CameraInfo that belongs to the depth topic"
        )
    return K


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
