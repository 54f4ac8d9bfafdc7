"""What nbv 0.1.0 wrote still opens.

The archive holds its output for built-in objects: a three-view scan of the mug by a 48×36 camera
(with report.html cut to its first lines), one shard of a dataset, a training run interrupted after
the first of its two steps, and its shipped weights for the sphere.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from command_line import nbv
from safetensors.numpy import load_file

from nbv_planner import Planner, ViewSpace
from nbv_planner.recording import read_recording

# Its decision after those three frames, in thousandths.
SCORES = """226 212 261 252 259 231 0 0 187 0 291 282 305 251 214 219 212
218 266 270 246 213 226 189 196 489 510 531 517 444 467 478 482"""


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("data") / "written-by-0.1.0.tar.xz", tmp_path)
    return tmp_path


def test_its_scan_is_read_fused_and_resumed(old):
    before = read_recording(old / "scan").frames
    sums = [frame.depth[frame.measured].sum() for frame in before]
    assert sums == pytest.approx([130.4352, 167.2569, 168.3787], rel=1e-5)
    nbv("fuse", old / "scan", "--out", old / "fused")
    assert "Next: view" in nbv("next", old / "scan").out
    nbv("scan", "--resume", "--views", 4, "--out", old / "scan")
    after = read_recording(old / "scan").frames
    assert len(after) == len(json.loads((old / "scan/scan.json").read_text())["steps"]) == 4
    np.testing.assert_array_equal([f.depth for f in after[:3]], [f.depth for f in before])


def test_overwriting_its_scan_removes_only_what_it_listed(old):
    mine = [old / "scan/mesh.obj", old / "scan/frames/notes.txt"]
    for file in mine:
        file.write_text("mine")
    options = "--method", "farthest", "--views", 1, "--voxel", 0.01
    nbv("scan", "vase", *options, "--overwrite", "--out", old / "scan")
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert not (old / "scan/mesh.stl").exists() and len(list(old.glob("scan/frames/*.png"))) == 2


def test_its_run_resumes_on_its_dataset(old):
    before = load_file(old / "run/checkpoint.safetensors")
    nbv("train", old / "dataset", "--steps", 2, "--batch", 2, "--out", old / "run")
    after = load_file(old / "run/weights.safetensors")
    matrices = [name for name, weight in after.items() if weight.ndim > 1]
    changes = [np.abs(after[name] - before[f"network/{name}"]).mean() for name in matrices]
    assert 0 < max(changes) < 0.02  # one more step, from where it had stopped


def test_its_weights_score_as_they_did(old):
    frames, region = read_recording(old / "scan")
    exact = {"correct_region": False, "refine_poses": False}
    planner = Planner(
        ViewSpace.sphere(region), weights=old / "weights.safetensors", gate="none", **exact
    )
    for frame in frames:
        planner.add(frame)
    np.testing.assert_allclose(
        1000 * planner.decide().mean, np.array(SCORES.split(), float), atol=10
    )
