import json

import numpy as np
import pytest
from PIL import Image

import nbv_planner as nbv
from nbv_planner.geometry import look_at
from nbv_planner.recording import RecordingWriter, read_recording

REGION = nbv.Region((0, 0, 0), 0.45)
K = np.array([[50, 0, 15.5], [0, 51, 11.5], [0, 0, 1]])
POSE = look_at((0.45, 0.1, 0.1), (0, 0, 0))


@pytest.fixture
def cameras(tmp_path):
    depth = np.full((24, 32), 0.4)
    RecordingWriter(tmp_path, REGION).append(nbv.DepthFrame(depth, K, POSE))
    return tmp_path / "cameras.json"


def edit(cameras, change):
    data = json.loads(cameras.read_text())
    change(data)
    cameras.write_text(json.dumps(data, indent=1))


@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_frames_read_back_as_they_were_stored(tmp_path, scale):
    rng = np.random.default_rng(0)
    depth = rng.uniform(0.3, 0.6, (24, 32)) * scale
    depth[0, :5] = np.inf, 0, np.nan, -np.inf, -1
    pose = look_at((0.45 * scale, 0, 0), (0, 0, 0))
    color = rng.integers(256, size=(24, 32, 3), dtype=np.uint8)
    frames = [
        nbv.DepthFrame(depth, K, pose, color),
        nbv.DepthFrame(depth[:20], K * [[2], [2], [1]], pose),
    ]
    writer = RecordingWriter(tmp_path, nbv.Region((0, 0, 0), 0.45 * scale))
    for frame in frames:
        writer.append(frame)
    for frame, read in zip(frames, read_recording(tmp_path).frames, strict=True):
        np.testing.assert_array_equal(read.depth, writer.as_stored(frame).depth)
        np.testing.assert_allclose(read.depth[1:], frame.depth[1:], atol=2e-4 * scale)
        np.testing.assert_array_equal(read.depth[0, :5], [np.inf, *[np.nan] * 4])
        np.testing.assert_array_equal(read.color, frame.color)
        np.testing.assert_array_equal(read.K, frame.K)


def test_beyond_the_pngs_range_a_wall_is_free_and_a_stray_is_unknown(tmp_path):
    depth = np.full((24, 32), np.nan)
    depth[:, 16:], depth[5, 5] = 9.0, 9.0
    stored = RecordingWriter(tmp_path, REGION).as_stored(nbv.DepthFrame(depth, K, POSE)).depth
    assert np.isnan(stored[5, 5]) and stored[12, 24] == np.inf


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_on_windows(cameras, encoding):
    text = cameras.read_text().replace("frames/", "frames\\\\")
    cameras.write_text(text, encoding=encoding, newline="\r\n")
    assert read_recording(cameras.parent).frames[0].depth[0, 0] == pytest.approx(0.4)


@pytest.mark.parametrize("pose", [POSE.ravel(), POSE[:3], POSE.round(4), POSE.astype(str)])
def test_poses_as_people_write_them(cameras, pose):
    edit(cameras, lambda data: data["frames"][0].update(T_world_camera=pose.tolist(), note="mine"))
    np.testing.assert_allclose(read_recording(cameras).frames[0].T_world_camera, POSE, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("depth_unit_m"), "depth_unit_m: Field required"),
        (lambda d: d.update(no_return_val=d.pop("no_return_value")), "is it 'no_return_value'"),
        (lambda d: d.update(version=2), "version 2.*upgrade"),
        (lambda d: d.update(no_return_value=0), "must differ"),
        (lambda d: d.update(frames=[]), "frames: .*at least 1"),
        (lambda d: d.update(frames=d["frames"] * 1001), "frames: .*at most 1000"),
        (lambda d: d["intrinsics"].update(fx=0), "intrinsics.fx"),
        (lambda d: d["intrinsics"].update(fx="615,2"), "intrinsics.fx"),
        (lambda d: d["intrinsics"].update(cx=float("nan")), "intrinsics.cx"),
        (lambda d: d["intrinsics"].update(width=640), "32×24.*640×24"),
        (lambda d: d["intrinsics"].update(width=10**6), "over the limit"),
        (lambda d: d["frames"][0].update(depth="gone.png"), "gone.png.*does not exist"),
        (
            lambda d: d["frames"][0].update(T_world_camera=POSE.T.tolist()),
            r"frames\[0\].*transposed",
        ),
    ],
)
def test_a_bad_key_is_named(cameras, change, message):
    edit(cameras, change)
    with pytest.raises(nbv.InputError, match=message):
        read_recording(cameras.parent)


@pytest.mark.parametrize(
    ("inserted", "message"), [("// mine", "line 2"), ('"depth_unit_m": 1,', "given twice")]
)
def test_a_bad_line_is_named(cameras, inserted, message):
    cameras.write_text(cameras.read_text().replace("{\n", "{\n" + inserted, 1))
    with pytest.raises(nbv.InputError, match=message):
        read_recording(cameras.parent)


def test_a_bad_png_is_named(cameras):
    png = cameras.parent / "frames/0000.depth.png"
    png.write_bytes(png.read_bytes()[:50])
    with pytest.raises(nbv.InputError, match=r"0000\.depth\.png cannot be read"):
        read_recording(cameras)
    Image.new("L", (32, 24)).save(png)
    with pytest.raises(nbv.InputError, match="16-bit"):
        read_recording(cameras)
