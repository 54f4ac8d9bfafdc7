"""Folders as well-known recorders and exporters leave them, with all their other files."""

import json

import numpy as np
import pytest
from recorded_balls import FRAMES, POSES, K, assert_read, images, save, text

from nbv_planner import InputError
from nbv_planner.recording import ReadOptions, read_recording

LENS = {"fx": 150, "fy": 151, "cx": 79.5, "cy": 59.5}


def only_images(folder, *names, **options):
    (images(folder, *names, **options) / "intrinsics.txt").unlink()


def save_matrices(pattern, matrices):
    pattern.parent.mkdir(exist_ok=True)
    for key, matrix in dict(matrices).items():
        np.savetxt(pattern.with_name(pattern.name.format(key)), matrix)


def test_scannet(tmp_path):
    only_images(tmp_path, "depth/{}.png", "color/{}.jpg")
    save_matrices(tmp_path / "pose/{}.txt", enumerate(POSES))
    for camera in ("depth", "color"):
        matrices = {"intrinsic": np.pad(K, (0, 1)) + np.diag([0, 0, 0, 1]), "extrinsic": np.eye(4)}
        save_matrices(tmp_path / f"intrinsic/{{}}_{camera}.txt", matrices)
    assert_read(tmp_path)


def test_replica(tmp_path):
    only_images(tmp_path, "results/depth{:06d}.png", "results/frame{:06d}.jpg", unit=1 / 6553.5)
    (tmp_path / "traj.txt").write_text(text(np.reshape(POSES, (-1, 16))))
    camera = {"camera": LENS | {"w": 160, "h": 120, "scale": 6553.5}}
    (tmp_path / "cam_params.json").write_text(json.dumps(camera))
    assert_read(tmp_path)


def test_foundation_pose(tmp_path):
    only_images(tmp_path, "depth/17000000{:02d}.png", "rgb/17000000{:02d}.png")
    save(tmp_path / "masks/1700000000.png", FRAMES[0].mask)  # of the first frame only
    save_matrices(tmp_path / "ob_in_cam/17000000{:02d}.txt", enumerate(np.linalg.inv(POSES)))
    np.savetxt(tmp_path / "cam_K.txt", K)
    assert_read(tmp_path)


def test_3dmatch_whose_intrinsics_are_one_folder_up(tmp_path):
    only_images(sequence := tmp_path / "seq-01", "{:06d}.depth.png", "{:06d}.color.png")
    save_matrices(sequence / "{:06d}.pose.txt", enumerate(POSES))
    np.savetxt(tmp_path / "camera-intrinsics.txt", K)
    assert_read(tmp_path)
    with pytest.raises(InputError, match="--intrinsics"):
        read_recording(sequence)
    assert_read(sequence, ReadOptions(intrinsics=str(tmp_path / "camera-intrinsics.txt")))


@pytest.mark.parametrize("depth_scale", [2500.0, 0.0004], ids=["Open3D", "librealsense"])
@pytest.mark.parametrize("is_given", [False, True])
def test_a_recorders_depth_scale_needs_no_poses_to_confirm_it(tmp_path, depth_scale, is_given):
    only_images(folder := tmp_path / "frames", "depth/{}.png", "color/{}.jpg", unit=0.0004)
    file = (tmp_path if is_given else folder) / "camera_intrinsic.json"
    file.write_text(json.dumps(LENS | {"depth_scale": depth_scale}))
    assert_read(folder, ReadOptions(intrinsics=str(file) if is_given else None), posed=False)


def test_nbvs_own_result_beside_the_frames_changes_nothing(tmp_path):
    images(tmp_path)
    for name in ("mesh.png", "next-placement.png"):
        save(tmp_path / name, np.zeros((120, 160, 3), np.uint8))
    poses = [{"reported": pose.tolist(), "refined": pose.tolist()} for pose in POSES]
    (tmp_path / "scan.json").write_text(json.dumps({"version": 1, "poses": poses}))
    (tmp_path / "nbv-manifest.json").write_text('{"version": 1, "files": {"scan.json": null}}')
    assert_read(tmp_path, posed=False)
