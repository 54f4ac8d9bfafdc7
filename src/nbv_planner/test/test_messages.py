import struct
from types import SimpleNamespace as Message

import numpy as np
import pytest

from nbv_planner import InputError
from nbv_planner.common import messages

MILLIMETRES = np.array([[500, 0, 1234], [65535, 700, 800]])
METRES = np.array([[0.5, np.nan, 1.234], [np.nan, 0.7, 0.8]])


def image(pixels, encoding, dtype, padding=0):
    rows = [row.astype(dtype).tobytes() + b"\xaa" * padding for row in pixels]
    height, width = pixels.shape[:2]
    fields = {"height": height, "width": width, "step": len(rows[0]), "data": b"".join(rows)}
    return Message(encoding=encoding, is_bigendian=dtype[0] == ">", **fields)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
def test_every_depth_encoding_gives_the_same_metres(order, padding):
    for pixels, encoding, kind in ((MILLIMETRES, "16UC1", "u2"), (METRES, "32FC1", "f4")):
        depth = messages.depth_from_image(image(pixels, encoding, order + kind, padding))
        np.testing.assert_array_equal(depth, METRES.astype(np.float32))


def test_colour_comes_out_as_rgb():
    bgra = image(np.array([[[1, 2, 3, 255], [4, 5, 6, 255]]]), "bgra8", "<u1", padding=2)
    assert messages.color_from_image(bgra).tolist() == [[[3, 2, 1], [6, 5, 4]]]


def test_bad_images_are_named():
    with pytest.raises(InputError, match="rgb8"):
        messages.depth_from_image(image(MILLIMETRES, "rgb8", "<u2"))
    short = image(MILLIMETRES, "16UC1", "<u2")
    short.data = short.data[:-1]
    with pytest.raises(InputError, match="cut short"):
        messages.depth_from_image(short)


def test_camera_info_must_be_calibrated_and_of_the_image():
    depth, k = image(MILLIMETRES, "16UC1", "<u2"), [5, 0, 1, 0, 6, 2, 0, 0, 1]
    assert messages.intrinsics_from_info(Message(k=k, width=3, height=2), depth)[1, 1] == 6
    with pytest.raises(InputError, match=r"1280×720.*3×2"):
        messages.intrinsics_from_info(Message(k=k, width=1280, height=720), depth)
    with pytest.raises(InputError, match="zeros"):
        messages.intrinsics_from_info(Message(k=[0] * 9, width=0, height=0), depth)


@pytest.mark.parametrize("order", "<>")
def test_a_padded_cloud_with_colour(order):
    offsets = {"x": 0, "y": 4, "z": 8, "rgb": 16}
    cloud = Message(
        fields=[Message(name=name, offset=offset, datatype=7) for name, offset in offsets.items()],
        data=b"".join(struct.pack(order + "3f4xI4x", 1, 2, z, 0x0A141E) for z in (3, 4)),
        is_bigendian=order == ">",
        **{"height": 2, "width": 1, "point_step": 20, "row_step": 24},
    )
    points, colors = messages.points_from_cloud(cloud)
    assert (points.tolist(), colors.tolist()) == ([[1, 2, 3], [1, 2, 4]], [[10, 20, 30]] * 2)
