"""Folders with no index must give the frames that were saved in them."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from recorded_balls import (
    FRAMES,
    GL,
    POSES,
    K,
    assert_read,
    images,
    render,
    save,
    save_depth,
    seven,
    text,
)

from nbv_planner import InputError
from nbv_planner.recording import ReadOptions, read_recording


@pytest.mark.parametrize(
    ("depth", "color", "pose"),
    [
        ("frame-{:06d}.depth.png", "frame-{:06d}.color.jpg", "frame-{:06d}.pose.txt"),
        ("depth/cam2_{}.png", "rgb/{:04d}.jpg", "pose/{}.txt"),
        ("view{}/depth.tif", "view{}/photo.png", "view{}/camera.txt"),
        ("Depth {}.PNG", "Bild {}.png", "{}.csv"),
    ],
)
def test_a_pose_beside_each_image_however_named(tmp_path, depth, color, pose):
    images(tmp_path, depth, color)
    for number, T in enumerate(POSES):
        (tmp_path / pose.format(number)).parent.mkdir(exist_ok=True)
        np.savetxt(tmp_path / pose.format(number), T, delimiter="," if "csv" in pose else " ")
    (tmp_path / "._frame-000000.depth.png").write_text("from a Mac")
    (tmp_path / "notes.txt").write_text("11 frames of 3 balls")
    assert_read(tmp_path)


def test_names_without_numbers_and_numbers_that_start_at_one(tmp_path):
    for name, frame in zip(("back", "front", "side"), FRAMES, strict=False):
        save_depth(tmp_path / f"named/{name}_depth.png", frame)
        save(tmp_path / f"named/{name}_color.png", frame.color)
        np.savetxt(tmp_path / f"named/{name}_pose.txt", frame.T_world_camera)
    assert_read(tmp_path / "named", ReadOptions(intrinsics="150,151,79.5,59.5"), FRAMES[:3])
    folder = images(tmp_path / "shifted")
    for number, pose in enumerate(POSES, 1):
        np.save(folder / f"pose{number}.npy", pose)
    assert_read(folder)


ROWS = np.array([seven(pose) for pose in POSES]).round(7)
POSE_FILES = {
    "poses.txt": text(ROWS),
    "numbered_poses.txt": text([[i, *row] for i, row in enumerate(ROWS)][::-1], "# id t q\n"),
    "named_poses.csv": text(
        [[f"c{i}.png", *row] for i, row in enumerate(ROWS)][::-1], separator=","
    ),
    "titled_poses.csv": text(ROWS[:, [6, 3, 4, 5, 0, 1, 2]], "qw,qx,qy,qz,x,y,z\n", ","),
    "annotated_poses.csv": text(
        [[*row[::-1], "fine", 20] for row in ROWS], "qw,qz,qy,qx,z,y,x,note,lux\n", ","
    ),
    "w_first_poses.txt": text(ROWS[:, [0, 1, 2, 6, 3, 4, 5]]),
    "german_poses.csv": "\ufeff" + text(ROWS, "x;y;z;qx;qy;qz;qw\n", ";").replace(".", ","),
    "traj.txt": text(np.reshape(POSES, (-1, 16))),
    "kitti.txt": text(np.reshape(POSES, (-1, 16))[:, :12]),
    "stacked_poses.txt": "\n\n".join(str(pose) for pose in POSES),
    "inverse_poses.txt": text(np.linalg.inv(POSES).reshape(-1, 4)),
    "blender_poses.txt": text((POSES @ GL).reshape(-1, 16)),
    "millimetre_poses.txt": text(ROWS * ([1000] * 3 + [1] * 4)),
    "poses.json": json.dumps({f"d{i}.png": pose.tolist() for i, pose in enumerate(POSES)}),
}


@pytest.mark.parametrize("name", POSE_FILES)
def test_one_file_of_poses(tmp_path, name):
    (images(tmp_path) / name).write_text(POSE_FILES[name])
    assert_read(tmp_path)


@pytest.mark.parametrize("unit", [1e-4, 2e-4, 2.5e-4])
def test_the_frames_settle_the_depth_unit(tmp_path, caplog, unit):
    (images(tmp_path, unit=unit) / "poses.txt").write_text(text(ROWS))
    assert_read(tmp_path)
    assert f"depth in steps of {1000 * unit:g} mm" in caplog.text


def test_what_the_frames_do_not_settle_names_its_option(tmp_path):
    images(tmp_path, unit=1e-4)
    with pytest.raises(InputError, match="--depth-unit"):
        read_recording(tmp_path)
    assert_read(tmp_path, ReadOptions(depth_unit_m=1e-4), posed=False)
    (tmp_path / "poses.txt").write_text(text(np.hstack([ROWS[:, :3], ROWS[::-1, 3:]])))
    with pytest.raises(InputError, match="--poses"):
        read_recording(tmp_path)
    np.savetxt(tmp_path / "intrinsics.txt", K * [[4], [4], [1]])
    with pytest.raises(InputError, match=r"160×120.*--intrinsics"):
        read_recording(tmp_path)
    (tmp_path / "intrinsics.txt").unlink()
    with pytest.raises(InputError, match="--intrinsics"):
        read_recording(tmp_path)
    images(tmp_path, "raw/{}.png")
    with pytest.raises(InputError, match=r"--depth-images 'd\*.png' or 'raw/\*.png'"):
        read_recording(tmp_path)


def test_one_frame_takes_its_direction_from_the_option(tmp_path):
    np.savetxt(images(tmp_path, frames=FRAMES[:1]) / "pose0.txt", np.linalg.inv(POSES[0]))
    assert_read(tmp_path, ReadOptions(pose_direction="world-to-camera"), FRAMES[:1])


def test_a_frame_without_a_pose_is_named_and_shifts_no_other(tmp_path, caplog):
    images(tmp_path)
    for number, pose in enumerate(POSES):
        np.savetxt(
            tmp_path / f"pose{number}.txt", np.full((4, 4), -np.inf) if number == 5 else pose
        )
    (tmp_path / "pose2.txt").unlink()
    assert_read(tmp_path, frames=[f for i, f in enumerate(FRAMES) if i not in (2, 5)])
    assert "d2.png has no pose" in caplog.text
    (tmp_path / "pose3.txt").write_text(text(2 * POSES[3][:3]))
    with pytest.raises(InputError, match=r"pose3\.txt: line 1.*not rigid"):
        read_recording(tmp_path)


def test_a_bad_cell_is_named_and_not_passed_over(tmp_path):
    (images(tmp_path) / "poses.csv").write_text(
        text([["n/a", *ROWS[0, 1:]], *ROWS[1:]], separator=",")
    )
    with pytest.raises(InputError, match=r"poses\.csv: line 1 is not all numbers"):
        read_recording(tmp_path)


INTRINSICS = {
    "K.txt": str(K),
    "camera.txt": "fx: 150\nfy = 151\ncx 79.5\ncy 59.5",
    "calibration.txt": "150 151 79.5 59.5",
    "intrinsic_depth.txt": text(np.pad(K, (0, 1))),
    "cam.json": json.dumps({"fx": 150, "fy": 151, "ppx": 79.5, "ppy": 59.5}),
    "camera_info.yaml": f"image_width: 160\ncamera_matrix:\n  data: {K.ravel().tolist()}",
}


@pytest.mark.parametrize("name", INTRINSICS)
def test_intrinsics_files(tmp_path, name):
    (images(tmp_path, frames=FRAMES[:2]) / "intrinsics.txt").unlink()
    (tmp_path / name).write_text(INTRINSICS[name])
    assert_read(tmp_path, frames=FRAMES[:2], posed=False)


@pytest.mark.parametrize("stated_for_color", [False, True])
def test_masks_and_larger_colour_land_on_the_same_points(tmp_path, stated_for_color):
    twice = np.array([[300, 0, 159.5], [0, 302, 119.5], [0, 0, 1]])
    for number, frame in enumerate(FRAMES[:2]):
        large = render(frame.T_world_camera, twice, (320, 240)).mask
        save_depth(tmp_path / f"depth/{number}.png", frame)
        save(tmp_path / f"masks/{number}.png", frame.mask)
        save(tmp_path / f"rgb/{number}.jpg", np.dstack([large * np.uint8(255)] * 3))
    np.savetxt(tmp_path / "K.txt", twice if stated_for_color else K)
    frame = read_recording(tmp_path).frames[1]
    np.testing.assert_array_equal(frame.mask, FRAMES[1].mask)
    np.testing.assert_allclose([frame.K, frame.color_camera.K], [K, twice])
    assert np.mean(frame.colors_at(frame.mask) > 127) > 0.97


def test_a_video_past_the_limit_is_thinned(tmp_path, caplog):
    tiny = replace(FRAMES[0], depth=FRAMES[0].depth[:8, :8], color=None, mask=None)
    save_depth(tmp_path / "0.png", tiny)
    for number in range(1, 1001):
        (tmp_path / f"{number}.png").hardlink_to(tmp_path / "0.png")
    with caplog.at_level(logging.WARNING):
        assert len(read_recording(tmp_path, ReadOptions(intrinsics="9,9,4,4")).frames) == 251
    assert "One in 4 of the 1,001 frames" in caplog.text
