"""Frames without poses, and several placements, from the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from command_line import nbv

from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import load_mesh

DATA = Path(__file__).parents[4] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the shared recordings are absent")


def log_in(folder):
    return json.loads((folder / "scan.json").read_text())


def test_a_second_placement_adds_the_underside_and_resumes(tmp_path):
    options = "--rig", "arm", "--method", "farthest", "--views", 4, "--voxel", 0.003
    nbv("scan", "mug", *options, "--out", tmp_path)
    alone = log_in(tmp_path)
    assert (tmp_path / alone["model"]["next_placement"]["picture"]).exists()
    nbv("scan", "--resume", "--placements", 2, "--out", tmp_path)
    both = log_in(tmp_path)
    assert [placement["frames"] for placement in both["placements"]] == [4, 4]
    assert both["coverage"][-1] > alone["coverage"][-1] + 0.15 and both["surface_error_m"] < 0.001
    nbv("fuse", tmp_path, "--voxel", 0.003, "--out", tmp_path / "again")
    assert log_in(tmp_path / "again")["placements"] == both["placements"]


@needs_data
def test_an_object_on_a_turntable_is_measured_against_its_mesh(tmp_path):
    case = DATA / "hard_cases/turntable"
    nbv("fuse", case, "--reference", case / "object.ply", "--out", tmp_path)
    log = log_in(tmp_path)
    assert not any(pose.get("left_out") for pose in log["poses"])
    assert log["model"]["reference"]["unfitted_rms_m"] < 0.001
    points = load_mesh(case / "object.ply").vertices
    offsets = TrueSurface(load_mesh(tmp_path / "mesh.ply")).offsets(points[points[:, 2] > 0.01])
    assert np.mean(np.linalg.norm(offsets, axis=1) < 0.003) > 0.9


@needs_data
def test_a_real_toy_is_joined_from_two_recordings_without_poses(tmp_path):
    nbv("fuse", DATA / "real_depth/dog_upright", DATA / "real_depth/dog_lying", "--out", tmp_path)
    log = log_in(tmp_path)
    assert max(pose["residual_m"] for pose in log["poses"]) < 0.0015 and len(log["poses"]) == 11
    upright, lying = log["placements"]
    up = np.array(lying["T_object_world"])[:3, :3] @ lying["support"]["normal"]
    assert abs(up @ upright["support"]["normal"]) < 0.5  # it lies on its back
    assert log["model"]["measurements"]["measured_share"] > 0.85
