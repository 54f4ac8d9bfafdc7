import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from command_line import nbv
from written_bags import (
    CAMERA,
    FRAMES,
    MESH,
    POSES,
    compressed,
    depth_message,
    info,
    pausing,
    png,
    tf,
    write_bag,
    write_ros1_bag,
)

from nbv_planner import InputError
from nbv_planner.geometry import look_at
from nbv_planner.recording import ReadOptions, read_recording
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import load_mesh


def assert_read(bag, frames=FRAMES):
    for read, frame in zip(read_recording(bag).frames, frames, strict=True):
        np.testing.assert_allclose(read.T_world_camera, frame.T_world_camera, atol=1e-9)
        np.testing.assert_allclose(read.world_points(), frame.world_points(), atol=1e-3)
        np.testing.assert_array_equal(read.color, frame.color)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_one_posed_and_coloured_frame_for_each_pause(tmp_path, storage):
    bag = write_bag(tmp_path / "bag", pausing(), storage)
    assert_read(bag)
    (bag / "metadata.yaml").unlink()
    assert len(read_recording(bag).frames) == len(FRAMES)


def test_millimetres_metres_and_clouds_give_the_same_model(tmp_path):
    meshes = []
    for encoding in ("16UC1", "32FC1", "cloud"):
        nbv(
            "fuse",
            write_bag(tmp_path / encoding, pausing(encoding)),
            "--out",
            tmp_path / f"{encoding}-out",
        )
        meshes.append(load_mesh(tmp_path / f"{encoding}-out/mesh.ply"))
    np.testing.assert_array_equal(meshes[0].vertices, meshes[1].vertices)
    np.testing.assert_allclose(meshes[2].bounds, meshes[0].bounds, atol=0.005)
    assert "Next: view" in nbv("next", tmp_path / "cloud", "--method", "rear-side").out


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"lens": info((640, 120))}, "CameraInfo is for 640×120"),
        ({"lag": -15.0}, r"-11\.250 s from TF"),
        ({"topics": ()}, "no depth image"),
        ({"topics": ("/depth/a", "/depth/b")}, "/depth/a, /depth/b"),
    ],
)
def test_a_bag_that_cannot_be_used_says_why(tmp_path, fault, expected):
    with pytest.raises(InputError, match=expected):
        read_recording(write_bag(tmp_path / "bag", pausing(**fault)))


def test_choosing_the_topic_and_the_world_frame(tmp_path):
    bag = write_bag(tmp_path / "bag", pausing(topics=("/depth/a", "/depth/b")))
    assert len(read_recording(bag, ReadOptions("/depth/b", world_frame="odom")).frames) == 4
    with pytest.raises(InputError, match="does not link 'optical' to 'map'"):
        read_recording(bag, ReadOptions("/depth/b", world_frame="map"))


def test_a_damaged_bag_is_named(tmp_path):
    (tmp_path / "a.mcap").write_bytes(b"\x89MCAP0\r\n")
    with pytest.raises(InputError, match=r"a\.mcap cannot be read"):
        read_recording(tmp_path / "a.mcap")


@pytest.mark.parametrize(
    "form", ["16UC1; compressedDepth", "16UC1; compressedDepth rvl", "32FC1; compressedDepth png"]
)
def test_compressed_depth(tmp_path, form):
    assert_read(write_bag(tmp_path / "bag", pausing(form, topics=["/depth/image/compressedDepth"])))


@pytest.mark.parametrize("compression", [None, "LZ4"])
def test_a_ros1_bag_whole_and_killed(tmp_path, compression):
    assert_read(bag := write_ros1_bag(tmp_path / "a.bag", pausing(), compression))
    content = bag.read_bytes()
    index = content.index(b"index_pos=") + 10
    end = int.from_bytes(content[index : index + 8], "little") - 700
    (tmp_path / "b.bag.active").write_bytes(content[:index] + bytes(8) + content[index + 8 : end])
    assert_read(tmp_path / "b.bag.active")


def test_an_mcap_cut_in_the_middle_of_a_chunk(tmp_path, caplog):
    bag = write_bag(tmp_path / "bag", pausing())
    (bag / "metadata.yaml").write_text("")
    content = (bag / "bag.mcap").read_bytes()
    (bag / "bag.mcap").write_bytes(content[: int(0.47 * len(content))])
    assert_read(bag, FRAMES[:2])
    assert "not closed properly" in caplog.text


def test_a_database_whose_messages_are_still_in_its_log(tmp_path):
    bag = write_bag(tmp_path / "bag", pausing(), "SQLITE3")
    (bag / "metadata.yaml").unlink()
    with closing(sqlite3.connect(bag / "bag.db3", isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.execute("DELETE FROM messages")
        database.execute("PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        killed = shutil.copytree(bag, tmp_path / "killed")
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert_read(killed)
    assert {file: file.read_bytes() for file in killed.iterdir()} == before


def circling(angles, second_publisher=lambda step: False, lag=0.013):
    """An image and a transform every tenth of a second; only the poses matter."""
    entries = [("/depth/info", info())]
    for step, angle in enumerate(angles):
        time, pose = (
            100 + step / 10,
            look_at((np.cos(angle) / 2, np.sin(angle) / 2, 0.2), (0, 0, 0)),
        )
        entries += [("/tf", tf(time, "odom", "optical", pose))]
        entries += [("/depth/image", depth_message(time, FRAMES[0], "16UC1; compressedDepth"))]
        if second_publisher(step):
            pose[0, 3] += 0.01
            entries += [("/tf", tf(time + lag, "odom", "optical", pose))]
    return entries


def test_a_sweep_between_two_rests_is_kept_but_not_the_moves_of_a_scan(tmp_path):
    sweep = np.concatenate([np.zeros(10), np.linspace(0, 5.5, 40), np.full(10, 5.5)])
    assert len(read_recording(write_bag(tmp_path / "a", circling(sweep))).frames) == 40
    stops = np.concatenate([[*[stop] * 4, *np.linspace(stop, stop + 1, 8)] for stop in range(6)])
    assert len(read_recording(write_bag(tmp_path / "b", circling(stops[:-8]))).frames) == 6


@pytest.mark.parametrize("turn", [0, 0.3])
@pytest.mark.parametrize(("every", "lag"), [(1, 0), (1, 0.013), (5, 0.05)])
def test_two_publishers_of_a_moving_transform(tmp_path, turn, every, lag):
    entries = circling(np.linspace(0, turn, 40), lambda step: step % every == 0, lag)
    with pytest.raises(InputError, match=r"two publishers.*'odom' to 'optical', (9|10|11) mm"):
        read_recording(write_bag(tmp_path / "bag", entries))


def test_one_noisy_publisher_is_not_taken_for_two(tmp_path):
    jitter = np.random.default_rng(0).normal(0, 0.01, 60)
    assert read_recording(
        write_bag(tmp_path / "bag", circling(np.linspace(0, 0.3, 60) + jitter))
    ).frames


@pytest.mark.parametrize("parent", ["link", "odom"])
def test_two_publishers_of_a_static_transform(tmp_path, parent):
    entries = pausing()
    assert_read(write_bag(tmp_path / "repeated", [*entries, entries[0]]))
    other = pausing()[0][1]
    other.transforms[0].transform.translation.x += 0.01
    other.transforms[0].header.frame_id = parent
    with pytest.raises(InputError, match=r"two publishers.*'optical'"):
        read_recording(write_bag(tmp_path / "bag", [*entries, ("/tf_static", other)]))


def bent(frame):
    """As a lens with k1 = −0.33 shows it, sampled from a finer render."""
    fine = DepthCamera(800, 600, 476.0).render(MESH, frame.T_world_camera)
    rays = (np.dstack(np.meshgrid(np.arange(160), np.arange(120))) - (79.5, 59.5)) / 119
    scale = 1
    for _ in range(30):
        scale = 1 / (1 - 0.33 * np.minimum((rays**2).sum(axis=2, keepdims=True) * scale**2, 1))
    columns, rows = np.rint(rays * scale * 476 + (399.5, 299.5)).astype(int).transpose(2, 0, 1)
    return replace(frame, depth=fine.depth[rows.clip(0, 599), columns.clip(0, 799)], color=None)


@pytest.mark.parametrize("topic", ["/depth/image_raw", "/depth/image_rect_raw"])
def test_camera_info_as_defined_whatever_the_topic_is_called(tmp_path, topic):
    wide = CAMERA.K * (0.8, 0.8, 1)
    cases = {
        "raw": pausing(lens=info(k1=-0.33, P=wide), topics=[topic], frames=map(bent, FRAMES)),
        "rectified": pausing(lens=info(K=wide, k1=-0.33, P=CAMERA.K), topics=[topic]),
        "binned": pausing(
            lens=info((320, 240), CAMERA.K * [[2], [2], [1]], binning=2), topics=[topic]
        ),
    }
    for name, entries in cases.items():
        read = read_recording(write_bag(tmp_path / name, entries)).frames[0]
        np.testing.assert_allclose(read.K, CAMERA.K)
        assert np.nanquantile(np.abs(read.depth - FRAMES[0].depth), 0.8) < 0.001, name


def test_colour_from_another_camera(tmp_path):
    camera, T_optical_color = DepthCamera(200, 150, 130.0), np.eye(4)
    T_optical_color[0, 3] = 0.05
    entries = pausing(frames=[replace(frame, color=None) for frame in FRAMES])
    entries += [("/tf_static", tf(0, "optical", "rgb", T_optical_color))]
    entries += [("/rgb/info", info((200, 150), camera.K, frame="rgb"))]
    for stop, pose in enumerate(POSES):
        picture = png(camera.render(MESH, pose @ T_optical_color, color=True).color)
        entries += [
            (
                "/rgb/compressed",
                compressed(100.31 + stop, "rgb8; png compressed bgr8", picture, "rgb"),
            )
        ]
    read, true = read_recording(write_bag(tmp_path / "bag", entries)).frames[1], FRAMES[1]
    errors = np.abs(read.colors_at(true.measured).astype(int) - true.color[true.measured])
    assert read.color.shape == (150, 200, 3) and np.quantile(errors, 0.8) < 10


def test_a_fixed_camera_gives_a_frame_for_each_turn_of_the_object(tmp_path):
    turned = [replace(frame, T_world_camera=POSES[0]) for frame in FRAMES]
    assert_read(write_bag(tmp_path / "bag", pausing(frames=turned)), turned)
