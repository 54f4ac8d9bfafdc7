import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy import stats

import nbv_planner as nbv
from nbv_planner.recording import RecordingWriter
from nbv_sim.objects.shapes import box
from nbv_tools.bench.contenders import Contender, code_digest
from nbv_tools.bench.protocols import PROTOCOLS, auc, is_right
from nbv_tools.bench.sightings import Sightings, share
from nbv_tools.bench.study import by_limit
from nbv_tools.bench.subjects import folder_subjects
from nbv_tools.bench.summary import estimate
from nbv_tools.commands.bench import bench

EXAMPLES = Path(__file__).parents[3] / "examples"
AWKWARD = "<img src=x onerror=alert(1)>[red]"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def reachable_at(protocol, step, first_stop=0):
    return PROTOCOLS[protocol].reachable(240, step, first_stop)


def run(out, meshes=None, **options):
    bench(meshes, out, **{"jobs": 1, "memory": False, **options})
    return json.loads((out / "bench.json").read_text())


def test_the_circuit_opens_forty_views_and_goes_clockwise():
    directions = nbv.ViewSpace.ring(nbv.Region((0, 0, 0), 1)).directions
    for stop in range(10):
        x, y, _ = directions[reachable_at("circuit", stop)].T
        offsets = (np.degrees(np.arctan2(y, x)) + 36 * stop + 180) % 360 - 180
        assert sorted(offsets.round()) == sorted([-24, -12, 0, 12, 24] * 8)


def test_the_arm_stays_at_the_stop_where_it_starts():
    for step in range(10):
        assert (reachable_at("arm", step, 3) == reachable_at("circuit", 3)).all()


def test_auc_and_rightness_follow_their_definitions():
    assert auc(np.arange(1, 11) / 10) == pytest.approx(0.5)
    gains, open_views = np.array([0.1, 0.3, 0.275, 0.265, 0.9]), np.arange(5) < 4
    assert [is_right(gains, open_views, view) for view in range(4)] == [False, True, True, False]


def test_an_interval_is_students_over_objects():
    values = np.random.default_rng(0).normal(size=(12, 9))
    low, high = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert estimate(values) == pytest.approx({"mean": values.mean(), "interval": (high - low) / 2})


def test_tied_decisions_are_kept_or_refused_together():
    curve = by_limit(np.array([0.5, 0.1, 0.5, 0.9]), {"right": np.array([1.0, 1, 0, 0])})
    assert curve == {"limit": [0.1, 0.5, 0.9], "kept": [0.25, 0.75, 1], "right": [1, 2 / 3, 0.5]}


def test_the_default_beats_the_baselines_on_objects_it_was_not_trained_on(tmp_path):
    methods = ["bayesian-pc-nbv", "farthest", "random"]
    rows = run(tmp_path, method=methods)["groups"]["built-in"]["methods"]
    gaps = [rows[name]["gap"]["mean"] for name in ("oracle", *methods)]
    assert gaps == sorted(gaps)
    assert gaps[1] < 0.6 * gaps[2]
    assert len({row["curve"][0] for row in rows.values()}) == 1
    assert rows["bayesian-pc-nbv"]["gate"]["accepted"]["mean"] > 0.4
    assert rows["bayesian-pc-nbv"]["study"]["fits"]["sigma_whole"]["euclidean"]["slope"] > 0


def test_on_the_table_only_a_brick_s_underside_and_dark_patches_are_out_of_sight():
    brick = box((0, 0, 0), (1, 2, 3), (0, 0, 0))
    sightings = Sightings.cast(PROTOCOLS["sparse"].stage(brick, 0))
    distances = np.linalg.norm(sightings.views.positions, axis=1)
    assert distances.min() > 0.32 and distances.max() < 0.5
    assert share(sightings.outer) > 0.999
    assert share(sightings.underneath) == pytest.approx(2 / 22, abs=0.012)  # less its 2 mm rim
    assert 0.85 < sightings.observable < 1 - share(sightings.underneath)


def test_objview_fits_the_object_in_the_unit_sphere():
    stage = PROTOCOLS["objview"].stage(box((5, 0, 0), (1, 2, 3), (0, 0, 0)), 0)
    assert np.linalg.norm(stage.mesh.vertices, axis=1).max() == pytest.approx(1)
    assert np.linalg.norm(stage.views.positions, axis=1) == pytest.approx(np.full(128, 3))


def test_a_replay_offers_the_recording_s_own_poses(tmp_path):
    stage = PROTOCOLS["sparse"].stage(box((0, 0, 0), (1, 2, 3), (0, 0, 0)), 0)
    writer = RecordingWriter(tmp_path / "brick", stage.truth.region)
    for pose in stage.views.poses[-5:]:
        writer.append(stage.camera.render(stage.mesh, pose))
    options = {"method": ["farthest"], "protocol": "replay", "starts": 2}
    rows = run(tmp_path / "out", tmp_path / "brick", **options)["groups"]["recording"]["methods"]
    curve = rows["farthest"]["curve"]
    assert (len(curve), curve[-1]) == (5, 1)
    assert 0.2 < curve[0] < 0.6  # two faces of the four sides and the top


def test_stored_trials_are_not_reused_once_the_simulator_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("nbv_sim.__path__", [str(tmp_path)])
    fingerprints = set()
    for source in ("focal = 476", "focal = 477"):
        (tmp_path / "camera.py").write_text(source)
        code_digest.cache_clear()
        fingerprints.add(Contender.parse("oracle").fingerprint())
    code_digest.cache_clear()
    assert len(fingerprints) == 2


def test_a_plain_folder_with_a_plugin_awkward_names_and_a_resume(tmp_path, monkeypatch):
    folder, out = tmp_path / "meshes", tmp_path / "out"
    (folder / AWKWARD).mkdir(parents=True)
    trimesh.creation.box((1, 2, 3)).export(folder / AWKWARD / "brick.stl")
    (folder / f"{AWKWARD}.obj").write_text("nothing")
    monkeypatch.syspath_prepend(EXAMPLES)
    options = {"method": ["own_scorer:Opposite"], "protocol": "circuit"}
    first = run(out, folder, **options)
    assert list(first["skipped"]) == [f"{AWKWARD}.obj"]
    assert first["groups"]["all"]["methods"]["oracle"]["final"]["mean"] > 0.99
    assert "<img src=x" not in (out / "bench.html").read_text()
    written = {path: path.stat().st_mtime_ns for path in out.glob("trials/*/*")}
    assert run(out, folder, **options) == first
    assert {path: path.stat().st_mtime_ns for path in out.glob("trials/*/*")} == written


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rear-side,random", "repeat --method"),
        ("db-nbv,passes=many", "passes"),
        ("db-nbv,passes=1", "from 2"),
        ("db-nbv,sensor=sonar", "depth, cloud, noisy"),
    ],
)
def test_a_bad_method_names_its_cause(text, cause):
    with pytest.raises(nbv.NbvError, match=cause):
        Contender.parse(text)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_an_index_as_spreadsheets_save_it(tmp_path, separator):
    rows = "path,split,scanned\r\na.ply,test,1.0\r\nb.ply,train,FALSE\r\n".replace(",", separator)
    (tmp_path / "index.csv").write_text(rows, encoding="utf-8-sig")
    found = [(s.name, s.split, s.scanned) for s in folder_subjects(tmp_path)]
    assert found == [("a.ply", "test", True), ("b.ply", "train", False)]
    (tmp_path / "index.csv").write_text(rows.replace("FALSE", "#N/A"))
    with pytest.raises(nbv.InputError, match="line 3: scanned"):
        folder_subjects(tmp_path)
