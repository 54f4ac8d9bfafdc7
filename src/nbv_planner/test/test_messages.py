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


def info(width=640, height=480, k=(500, 0, 320, 0, 510, 240, 0, 0, 1), binning=0, roi=(0,) * 4):
    return Message(
        width=width,
        height=height,
        k=k,
        p=(400, 0, 330, 0, 0, 410, 250, 0, 0, 0, 1, 0),
        d=(-0.33, 0, 0, 0, 0),
        distortion_model="plumb_bob",
        binning_x=binning,
        binning_y=binning,
        roi=Message(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
    )


def test_a_raw_image_has_k_and_d_and_a_rectified_one_has_p():
    raw = messages.lens_from_info(info(), (640, 480), messages.is_rectified("/direct/image_raw"))
    assert (raw.K[0, 0], raw.distortion[0]) == (500, -0.33)
    flat = messages.lens_from_info(info(), (640, 480), messages.is_rectified("/a/image_rect_raw"))
    assert (flat.K[:2].tolist(), flat.distorts) == ([[400, 0, 330], [0, 410, 250]], False)


def test_binning_and_a_region_of_interest():
    lens = messages.lens_from_info(info(binning=2, roi=(100, 40, 400, 300)), (200, 150), False)
    assert lens.K[:2].tolist() == [[250, 0, 110], [0, 255, 100]]


def test_camera_info_must_be_calibrated_and_of_the_image():
    with pytest.raises(InputError, match=r"1280×720.*3×2"):
        messages.lens_from_info(info(1280, 720), (3, 2), False)
    with pytest.raises(InputError, match="zeros"):
        messages.lens_from_info(info(0, 0, [0] * 9), (3, 2), False)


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
