import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from command_line import nbv

from nbv_planner import Region, ViewSpace
from nbv_planner.recording import RecordingWriter, read_recording
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import load_mesh
from nbv_sim.objects import build_object
from nbv_tools.job.folder import Folder

SHELF = Path(__file__).resolve().parents[4] / "shared/data/real_depth/shelf_bin"
COARSE = ("--voxel", "0.005")
SCAN = ("scan", "mug", "--method", "rear-side", "--noise", *COARSE, "--views")


def record_of(out):
    return json.loads((out / "scan.json").read_text())


def contents(out, pattern="**/*.p[ln][yg]"):
    return {path.name: path.read_bytes() for path in out.glob(pattern)}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("scan")
    nbv(*SCAN, 3, "--out", out)
    return out


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_scan_leaves_a_coloured_model_and_its_decisions(finished):
    record = record_of(finished)
    assert (record["version"], record["stop"], len(record["steps"])) == (1, "view_count", 3)
    assert 0.2 < record["coverage"][0] < record["coverage"][1] < record["coverage"][2]
    assert record["surface_error_m"] < 0.001
    assert np.ptp(load_mesh(finished / "mesh.ply").colors, axis=0).max() > 50
    assert len(trimesh.load(finished / "cloud.ply").vertices) == record["model"]["points"]


def test_the_default_method_shows_the_gate_and_stops_by_itself(tmp_path):
    out = nbv("scan", "fresco", *COARSE, "--out", tmp_path).out
    record = record_of(tmp_path)
    for step, line in list(zip(record["steps"], out.splitlines(), strict=False))[1:]:
        sigma, limit = step["decision"]["sigma_accuracy"], step["decision"]["limit"]
        assert f"σ_accuracy {sigma:.2f}  {'accepted' if sigma <= limit else 'refused'}" in line
    assert len(record["steps"]) > 1
    assert record["stop"] == "done" and record["coverage"][-1] > 0.9


def test_a_replay_decides_as_the_live_scan_did(copy):
    cameras = json.loads((copy / "cameras.json").read_text())
    (copy / "cameras.json").write_text(json.dumps(cameras | {"frames": cameras["frames"][:2]}))
    answer, live = json.loads(nbv("next", copy, "--json").out), record_of(copy)["steps"][2]
    assert {key: answer[key] for key in live["decision"]} == live["decision"]
    assert answer["T_world_camera"] == cameras["frames"][2]["T_world_camera"]


def test_fusing_a_scan_gives_its_model_again(finished, tmp_path):
    nbv("fuse", finished, *COARSE, "--out", tmp_path)
    assert contents(tmp_path, "*.ply") == contents(finished, "*.ply")


def test_a_mesh_file_comes_out_in_its_own_coordinates_in_every_format(tmp_path):
    shape = trimesh.creation.box((100, 200, 50)).apply_translation((1000, 0, -300))
    shape.export(source := tmp_path / "part [red] <1>.stl")
    exports = [word for kind in ("obj", "stl", "glb") for word in ("--export", kind)]
    options = ["--up=y", "--units=mm", "--method=farthest", "--views=4", "--voxel=0.002"]
    options += ["--watertight"]
    out = tmp_path / "[bold]out"
    assert "[bold]out" in nbv("scan", source, *options, *exports, "--out", out).out
    for name in ("cloud.ply", "mesh.ply", "mesh.obj", "mesh.stl"):
        np.testing.assert_allclose(trimesh.load(out / name).bounds, shape.bounds, atol=4)
    np.testing.assert_allclose(trimesh.load(out / "mesh.glb").bounds, shape.bounds / 1e3, atol=4e-3)
    assert trimesh.load(out / "mesh-watertight.stl").is_watertight
    assert b"is a guess" in (out / "mesh-watertight.ply").read_bytes()[:200]
    assert "part [red] &lt;1&gt;.stl" in (out / "report.html").read_text()


def test_an_earlier_result_is_replaced_only_when_asked(finished, copy):
    assert "--overwrite" in nbv(*SCAN, 1, "--out", copy, status=1).err
    assert "its seed was 0" in nbv("scan", "--resume", "--seed", 1, "--out", copy, status=1).err
    assert "holds a scan" in nbv("fuse", copy, "--out", copy, "--overwrite", status=1).err
    nbv("scan", "mug", "--method", "psychic", "--out", copy, "--overwrite", status=1)
    with Folder(copy).writing():
        assert "another scan" in nbv("scan", "--resume", "--out", copy, status=1).err
    assert contents(copy) == contents(finished)
    (copy / "frames/notes.txt").write_text("mine")
    nbv(*SCAN, 1, "--out", copy, "--overwrite")
    assert sorted(os.listdir(copy / "frames")) == ["0000.color.png", "0000.depth.png", "notes.txt"]


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_scan_resumes_to_the_same_result(finished, tmp_path, stop_signal):
    command = [sys.executable, "-u", "-m", "nbv_tools", *SCAN, "30", "--out", tmp_path]
    # A shell's background jobs inherit an ignored SIGINT, which nbv would respect.
    heeding = ["env", "--default-signal", *command]
    with subprocess.Popen(heeding, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("view  1")
        process.send_signal(stop_signal)
        process.communicate()
    kept = len(read_recording(tmp_path).frames)
    if stop_signal != signal.SIGKILL:
        assert (process.returncode, record_of(tmp_path)["stop"]) == (1, "cancelled")
        assert len(load_mesh(tmp_path / "mesh.ply").faces) > 1000
    nbv("scan", "--resume", "--views", 3, "--out", tmp_path)
    pattern = "frames/000[012]*" if kept > 3 else "**/*.p[ln][yg]"
    assert contents(tmp_path, pattern) == contents(finished, pattern)


@pytest.mark.parametrize("writes_that_fit", [0, 6, 25])
def test_a_full_disk_loses_nothing(finished, tmp_path, monkeypatch, writes_that_fit):
    writes = iter(range(writes_that_fit))

    def fsync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in nbv(*SCAN, 3, "--out", tmp_path, status=1).err
    nbv(*SCAN, 3, "--out", tmp_path, "--resume")
    assert contents(tmp_path) == contents(finished)
    assert len(record_of(tmp_path)["steps"]) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("scan", "teapot"), 1, "plant, fresco"),
        (("scan", "--views", 1001), 2, "1000"),
        (("scan", "--circuit", "fixed"), 2, "turtlebot"),
        (("fuse", "absent"), 1, "does not exist"),
        (("fuse", "."), 1, "not a recording"),
        (("fuse", ".", "--diagonal", 1), 2, "--center"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, arguments, status, message):
    assert message in nbv(*arguments, "--out", tmp_path / "out", status=status).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("seed", "views", "error_m"),
    # The three views come from two opposite sides. As reported, their poses leave 19 mm of error.
    [(0, 5, 0.002), (1, 3, 0.003)],
    ids=["swivel", "opposite sides"],
)
def test_the_robot_leaves_its_pedestal_out_despite_noise_and_drift(tmp_path, seed, views, error_m):
    options = "--rig", "turtlebot", "--method", "rear-side", "--noise", "--drift", "--views", views
    nbv("scan", "chair", *options, "--seed", seed, "--out", tmp_path)
    record = record_of(tmp_path)
    assert record["surface_error_m"] < error_m and record["rig_summary"]["robot_s"] > 0
    points = trimesh.load(tmp_path / "cloud.ply").vertices
    heights = points[:, 2] - record["region"]["support_z"]
    true_height = np.ptp(build_object("chair", seed).vertices[:, 2])
    assert [heights.min(), heights.max()] == pytest.approx([0, true_height], abs=0.015)
    # Neither chair comes within 20 mm of the pedestal's middle.
    assert not np.any((np.hypot(points[:, 0], points[:, 1]) < 0.06) & (heights < 0.005))


def test_next_takes_a_partial_cloud(finished):
    answer = json.loads(nbv("next", finished / "cloud.ply", "--method", "rear-side", "--json").out)
    assert answer["region"]["diagonal"] == pytest.approx(0.45, rel=0.1)
    assert np.argmax(answer["scores"]) == answer["view"]


def test_next_places_frames_without_poses_as_fuse_does(tmp_path):
    mug, camera = build_object("mug"), DepthCamera(160, 120, 119.0)
    writer = RecordingWriter(tmp_path, region := Region.around(mug.vertices))
    for pose in ViewSpace.sphere(region).poses[9:13]:
        writer.append(camera.render(mug, pose, color=True))
    cameras = json.loads((tmp_path / "cameras.json").read_text())
    poses = [frame.pop("T_world_camera") for frame in cameras["frames"]]
    (tmp_path / "cameras.json").write_text(json.dumps(cameras | {"region": None}))
    answer = json.loads(nbv("next", tmp_path, "--method", "farthest", "--json").out)
    center = (poses[0] @ np.append(answer["region"]["center"], 1))[:3]
    np.testing.assert_allclose(center, region.center, atol=0.1 * region.diagonal)
    assert "4 were placed" in answer["notes"][0]


@pytest.mark.skipif(not SHELF.is_dir(), reason="needs the real frames in ../shared")
def test_real_frames_give_the_bin_without_the_strays_at_the_lens(tmp_path):
    nbv("fuse", SHELF, "--keep-poses", "--out", tmp_path)
    x, y, _ = load_mesh(tmp_path / "mesh.ply").vertices.T
    assert x.min() > 1.4  # the bin's front is at 1.47, the cameras at 1.15
    assert np.mean((x < 1.95) & (np.abs(y) < 0.19)) > 0.75
    assert np.count_nonzero((np.abs(x - 1.775) < 0.02) & (np.abs(y - 0.02) < 0.05)) > 500  # the box


def test_help_loads_nothing_heavy():
    code = "import sys, nbv_tools.cli; print({'numpy', 'torch', 'open3d'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_next_loads_no_fusion():
    code = "import sys, nbv_tools.advising, nbv_tools.terminal; print('open3d' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_doctor_says_what_a_missing_piece_would_enable(monkeypatch):
    from nbv_tools.commands import doctor

    pieces = [doctor.Piece("json", "files", "", True), doctor.Piece("no_such", "flying", "get it")]
    monkeypatch.setattr(doctor, "_PIECES", pieces)
    monkeypatch.setattr(doctor, "_check_weights", lambda: True)
    assert "flying (not installed; get it)" in nbv("doctor").out
    pieces[1] = pieces[1]._replace(required=True)
    with pytest.raises(doctor.typer.Exit):
        doctor.doctor()
