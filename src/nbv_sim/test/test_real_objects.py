"""Real recordings and hard cases, against their references and stated sizes."""

from pathlib import Path

import numpy as np
import pytest

from nbv_planner import InputError
from nbv_planner.fusion.model import reconstruct
from nbv_planner.geometry import transform_points
from nbv_planner.perception.tracker import track
from nbv_planner.recording import read_recording
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import load_mesh

DATA = Path(__file__).resolve().parents[4] / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the recordings in ../shared")


def object_points(estimate):
    return np.vstack([seen.frame.world_points(seen.on_object) for seen in estimate.placed])


@pytest.mark.parametrize(
    "name",
    [
        "aimed_high",
        "neighbour",
        "stale_pose",
        "thin_tile",
        "tilted_world",
        "wall_behind",
        "y_up_world",
    ],
)
def test_a_hard_case_gives_its_object(name):
    frames, _ = read_recording(DATA / "hard_cases" / name)
    truth, estimate = (
        TrueSurface(load_mesh(DATA / "hard_cases" / name / "object.ply")),
        track(frames),
    )
    kept, on_truth = [], []
    for seen in estimate.placed:
        kept.append(seen.on_object[seen.frame.measured][::7])
        on_truth.append(np.linalg.norm(truth.offsets(seen.frame.world_points()[::7]), axis=1))
    kept, distances = np.concatenate(kept), np.concatenate(on_truth)
    heights = np.concatenate(
        [
            estimate.placements[0].support.heights(s.frame.world_points()[::7])
            for s in estimate.placed
        ]
    )
    assert np.mean(distances[kept] > 0.003) < 0.02
    assert np.mean(kept[(distances < 0.002) & (heights > 0.002)]) > 0.98


@pytest.mark.parametrize(("name", "cause"), [("ray_length", "each ray"), ("wrong_focal", "focal")])
def test_a_hard_case_names_its_mistake(name, cause):
    with pytest.raises(InputError, match=cause):
        track(read_recording(DATA / "hard_cases" / name).frames)


@pytest.mark.parametrize("chosen", [slice(None, None, 2), slice(3, 6), slice(12, 17)])
def test_the_tray_is_found_beside_the_arm(chosen):
    estimate = track(read_recording(DATA / "real_depth/ur5_tray").frames[chosen])
    flat = object_points(estimate)[:, :2]
    flat = (flat - flat.mean(axis=0)) @ np.linalg.eigh(np.cov(flat.T))[1]
    assert np.ptp(np.quantile(flat, (0.005, 0.995), axis=0), axis=0) == pytest.approx(
        (0.1, 0.25), abs=0.03
    )


def test_refining_the_bunny_keeps_its_size():
    model = reconstruct(read_recording(DATA / "real_depth/bunny").frames)
    reference, points = (
        TrueSurface(load_mesh(DATA / "real_depth/bunny_reference.ply")),
        model.surface.vertices[::5],
    )
    assert reference.rms_error(transform_points(reference.alignment(points), points)) < 0.0008
