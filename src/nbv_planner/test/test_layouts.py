"""Each layout is written here from its own specification, and must give the same frames."""

import json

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
from nbv_planner.recording import read_recording


def write_tum(folder, frames):
    times = 1305031102.175304 + np.arange(len(frames)) / 3
    for kind, lag in (("depth", 0), ("rgb", 0.012)):
        names = [f"{kind}/{time + lag:.6f}.png" for time in times]
        for name, frame in zip(names, frames, strict=True):
            save(folder / name, frame.color) if lag else save_depth(folder / name, frame, 1 / 5000)
        lines = [(name[len(kind) + 1 : -4], name) for name in names]
        (folder / f"{kind}.txt").write_text(text(lines, "# timestamp filename\n"))
    rows = [  # the camera passes through each pose a quarter of the way between two samples
        [f"{time + lag:.6f}", *np.add(seven(frame.T_world_camera), [lag, 0, 0, 0, 0, 0, 0])]
        for time, frame in zip(times, frames, strict=True)
        for lag in (-0.01, 0.03)
    ]
    (folder / "groundtruth.txt").write_text(text(rows, "# timestamp tx ty tz qx qy qz qw\n"))


def test_tum_with_an_intrinsics_file(tmp_path):
    write_tum(tmp_path, FRAMES)
    with pytest.raises(InputError, match="--intrinsics"):
        read_recording(tmp_path)
    np.savetxt(tmp_path / "intrinsics.txt", K)
    assert_read(tmp_path)


def test_tums_own_camera_is_assumed_only_if_the_frames_fit_it(tmp_path):
    def frames(focal):
        lens = np.array([[focal, 0, 319.5], [0, focal, 239.5], [0, 0, 1]])
        return [render(pose, lens, (640, 480)) for pose in POSES[:6:2]]

    write_tum(tmp_path, kinect := frames(525))
    assert_read(tmp_path, frames=kinect)
    write_tum(tmp_path, frames(600))
    with pytest.raises(InputError, match=r"525.*--intrinsics"):
        read_recording(tmp_path)


@pytest.mark.parametrize("of", ["w2c", "m2c"])
def test_bop(tmp_path, of):
    scene = images(tmp_path / "test/000001", "depth/{:06d}.png", "rgb/{:06d}.jpg", unit=1e-4)
    (scene / "intrinsics.txt").unlink()
    cameras, truth = {}, {}
    for number, T in enumerate(np.linalg.inv(POSES)):
        pose = {
            f"cam_R_{of}": T[:3, :3].ravel().tolist(),
            f"cam_t_{of}": (1000 * T[:3, 3]).tolist(),
        }
        cameras[number] = {"cam_K": K.ravel().tolist(), "depth_scale": 0.1} | pose
        truth[number] = [{"obj_id": 5} | pose]
        save(scene / f"mask_visib/{number:06d}_000000.png", FRAMES[number].mask)
    (scene / "scene_camera.json").write_text(json.dumps(cameras, sort_keys=True))
    if of == "m2c":
        (scene / "scene_gt.json").write_text(json.dumps(truth))
    assert (assert_read(tmp_path)[3].mask is not None) == (of == "m2c")


def write_nerfstudio(folder, frames, **camera):
    (images(folder, "depths/{}.png", "images/{}.jpg", frames=frames) / "intrinsics.txt").unlink()
    entries = [
        {
            "file_path": f"./images/{number}.jpg",
            "depth_file_path": f"depths/{number}.png",
            "transform_matrix": (frame.T_world_camera @ GL).tolist(),
            "fl_y": 151,
        }
        for number, frame in enumerate(frames)
    ]
    camera |= {"fl_x": 150, "cx": 80, "cy": 60, "w": 160, "h": 120, "frames": entries}
    (folder / "transforms.json").write_text(json.dumps(camera))


def test_nerfstudio(tmp_path):
    write_nerfstudio(tmp_path, FRAMES)
    assert_read(tmp_path / "transforms.json")


def barrel(x, y):
    """The inverse of r(1 − 0.33 r²)."""
    scale = np.ones_like(x)
    for _ in range(40):
        scale = 1 / (1 - 0.33 * np.minimum((x**2 + y**2) * scale**2, 1))
    return x * scale, y * scale


def equidistant(x, y):
    angle = np.hypot(x, y)
    return x * np.tan(angle) / angle, y * np.tan(angle) / angle


@pytest.mark.parametrize(
    ("bend", "camera"), [(barrel, {"k1": -0.33}), (equidistant, {"camera_model": "OPENCV_FISHEYE"})]
)
def test_distortion_is_removed(tmp_path, bend, camera):
    write_nerfstudio(tmp_path, bent := [render(pose, bend=bend) for pose in POSES[:3]], **camera)
    error = np.abs(read_recording(tmp_path).frames[0].depth - FRAMES[0].depth)
    assert (
        np.nanquantile(error, 0.95) < 0.001 < np.nanmedian(np.abs(bent[0].depth - FRAMES[0].depth))
    )


def test_open3d(tmp_path):
    o3d = pytest.importorskip("open3d")
    (images(tmp_path, "depth/{:05d}.png", "image/{:05d}.jpg") / "intrinsics.txt").unlink()
    intrinsic = o3d.camera.PinholeCameraIntrinsic(160, 120, K)
    o3d.io.write_pinhole_camera_intrinsic(tmp_path / "camera_intrinsic.json", intrinsic)
    trajectory, cameras = o3d.camera.PinholeCameraTrajectory(), []
    for pose in POSES:
        cameras.append(o3d.camera.PinholeCameraParameters())
        cameras[-1].extrinsic = np.linalg.inv(pose)
    trajectory.parameters = cameras
    (tmp_path / "scene").mkdir()
    o3d.io.write_pinhole_camera_trajectory(tmp_path / "scene/trajectory.log", trajectory)
    (tmp_path / "capture.log").write_text("started\n")
    assert_read(tmp_path)
