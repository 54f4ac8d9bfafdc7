"""nbv removes or replaces only what it wrote, and never leaves half of a result."""

import errno
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from command_line import nbv

import nbv_planner
from nbv_planner.recording import RecordingWriter
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object

SCAN = "--method", "farthest", "--views", 1, "--voxel", 0.01
UTM = np.array([612_345.0, 5_432_100.0, 250.0])


def everything(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def record(folder, shift=(0, 0, 0)):
    mesh, camera = build_object("mug"), DepthCamera(64, 48, 48.0)
    region = nbv_planner.Region.around(mesh.vertices)
    writer = RecordingWriter(
        folder, nbv_planner.Region(np.add(region.center, shift), region.diagonal)
    )
    for pose in nbv_planner.ViewSpace.sphere(region).poses[[9, 12, 15]]:
        moved = pose.copy()
        moved[:3, 3] += shift
        writer.append(replace(camera.render(mesh, pose, color=True), T_world_camera=moved))
    return folder


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("recording"))


@pytest.fixture(scope="module")
def fused_once(recording, tmp_path_factory):
    nbv("fuse", recording, "--export", "obj", "--out", out := tmp_path_factory.mktemp("fused"))
    return out


@pytest.fixture
def fused(fused_once, tmp_path):
    return shutil.copytree(fused_once, tmp_path / "fused")


def test_an_input_stays_even_if_nbv_wrote_it(fused):
    before = {name: (fused / name).read_bytes() for name in ("mesh.obj", "mesh.mtl", "mesh.ply")}
    refusal = nbv("scan", fused / "mesh.ply", *SCAN, "--out", fused, "--overwrite", status=1)
    assert "is an input" in refusal.err and (fused / "mesh.ply").read_bytes() == before["mesh.ply"]
    for again in ("--overwrite", "--resume"):
        nbv("scan", fused / "mesh.obj", *SCAN, "--out", fused, again)
        assert all((fused / name).read_bytes() == before[name] for name in ("mesh.obj", "mesh.mtl"))


def test_the_users_own_mesh_stays_or_is_the_reason_for_refusing(recording, fused):
    (fused / "mesh.stl").write_text("mine")
    nbv("fuse", recording, "--out", fused, "--overwrite")
    assert not (fused / "mesh.obj").exists()
    before = everything(fused)
    refusal = nbv("fuse", recording, "--export", "stl", "--out", fused, "--overwrite", status=1)
    assert "mesh.stl was not written by nbv" in refusal.err
    assert everything(fused) == before and (fused / "mesh.stl").read_text() == "mine"


def test_a_result_that_the_user_has_edited_is_kept(recording, fused):
    for name in ("mesh.ply", "mesh.obj"):
        (fused / name).write_text("cleaned by hand")
    nbv("fuse", recording, "--out", fused, "--overwrite")
    assert (
        (fused / "mesh.obj").read_text()
        == (fused / "mesh.edited-1.ply").read_text()
        == "cleaned by hand"
    )


@pytest.mark.parametrize("again", ["--overwrite", "--resume"])
def test_the_users_own_recording_stays(recording, tmp_path, again):
    own = shutil.copytree(recording, tmp_path / "own")
    for _ in ("as recorded", "with a model fused beside it"):
        before = everything(own)
        assert "not written by nbv" in nbv("scan", "mug", *SCAN, "--out", own, again, status=1).err
        assert everything(own) == before
        nbv("fuse", own, "--out", own, "--overwrite")


def test_overwriting_clears_the_placements_that_the_scan_began(tmp_path):
    second = tmp_path / "placement-2"
    for out in (tmp_path, second):
        nbv("scan", "mug", *SCAN, "--out", out)
    log = json.loads((tmp_path / "scan.json").read_text())
    (tmp_path / "scan.json").write_text(json.dumps(log | {"placement": 2}))
    nbv("scan", "mug", *SCAN, "--out", tmp_path, "--overwrite")
    assert list(everything(second)) == [second / "nbv-manifest.json"]
    (second / "cameras.json").write_text("mine, under a name that nbv once used")
    refusal = nbv("scan", "mug", *SCAN, "--out", second, "--overwrite", status=1)
    assert "not written by nbv" in refusal.err


def test_another_programs_scan_json_is_neither_read_nor_replaced(recording, tmp_path):
    own = shutil.copytree(recording, tmp_path / "own")
    (own / "scan.json").write_text('{"operator": "me"}')
    (own / "placement-2").mkdir()
    assert "Next: view" in nbv("next", own, "--method", "farthest").out
    nbv("fuse", own, "--out", tmp_path / "model")
    assert "not written by nbv" in nbv("fuse", own, "--out", own, "--overwrite", status=1).err


@pytest.mark.parametrize("writes_that_fit", [0, 2, 5, 9])
def test_a_full_disk_leaves_the_old_result(recording, fused, monkeypatch, writes_that_fit):
    before, writes = everything(fused), iter(range(writes_that_fit))

    def fsync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    options = "--export", "stl", "--keep-poses", "--overwrite"
    assert "No space left" in nbv("fuse", recording, *options, "--out", fused, status=1).err
    assert everything(fused) == before


def test_a_kill_among_the_renames_is_completed_by_the_next_run(recording, fused, monkeypatch):
    rename = Path.replace

    def dying(source, target):
        if Path(target) == fused / "mesh.stl":
            raise SystemExit(9)
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        nbv("fuse", recording, "--export", "stl", "--overwrite", "--out", fused, status=9)
    assert "already exists" in nbv("fuse", recording, "--out", fused, status=1).err
    files = json.loads((fused / "scan.json").read_text())["model"]["files"]
    assert "mesh.stl" in files
    assert set(os.listdir(fused)) == {*files, "scan.json", "report.html", "nbv-manifest.json"}


def test_a_manifest_cannot_reach_outside_its_folder(recording, fused):
    (fused.parent / "mine").write_text("mine")
    (fused / "nbv-manifest.json").write_text('{"files": {"../mine": null}}')
    assert "outside" in nbv("fuse", recording, "--out", fused, "--overwrite", status=1).err
    assert (fused.parent / "mine").exists()


def test_stl_and_glb_keep_their_shape_at_survey_coordinates(tmp_path):
    exports = "--export", "stl", "--export", "glb"
    nbv("fuse", record(tmp_path / "far", UTM), *exports, "--out", out := tmp_path / "out")
    true = trimesh.load(out / "mesh.ply")
    offset = json.loads((out / "scan.json").read_text())["model"]["offsets"]["mesh.stl"]
    assert np.abs(true.centroid - UTM).max() < 1
    np.testing.assert_allclose(trimesh.load(out / "mesh.stl").bounds + offset, true.bounds, 0, 1e-6)
    glb = trimesh.load(out / "mesh.glb")
    assert glb.area == pytest.approx(true.area, rel=1e-3)
    np.testing.assert_allclose(glb.bounds[:, 0], true.bounds[:, 0], 0, 1e-6)


def test_a_read_only_install_and_home(tmp_path):
    install, scratch = tmp_path / "install", tmp_path / "scratch"
    skipped = shutil.ignore_patterns("__pycache__", "*.safetensors")
    shutil.copytree(Path(nbv_planner.__file__).parent, install / "nbv_planner", ignore=skipped)
    scratch.mkdir()
    folders = [install, *(path for path in install.rglob("*") if path.is_dir())]
    for folder in folders:
        (folder / "__pycache__").touch()  # a file in its place stops even root from writing there
    places = {"PYTHONPATH": str(install), "HOME": "/dev/null", "TMPDIR": str(scratch)}
    environment = {k: v for k, v in os.environ.items() if "CACHE" not in k} | places
    code = "import nbv_planner; print(nbv_planner.__file__)"
    assert str(install) in subprocess.check_output(
        [sys.executable, "-c", code], env=environment, text=True
    )
