import json
import shutil
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
import trimesh

import nbv_planner as nbv
from nbv_planner.networks.base import Passes
from nbv_planner.networks.presets import PRESETS
from nbv_planner.networks.weights import load_weights, shipped_path
from nbv_planner.planning.options import Calibration
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_tools.bench.protocols import is_right
from nbv_tools.bench.subjects import folder_subjects, generated_subjects
from nbv_tools.commands.calibrate import calibrate
from nbv_tools.learning import dataset
from nbv_tools.learning.augment import fewer_views, symmetry_count, transformed
from nbv_tools.learning.calibration import Wanted, for_any_count
from nbv_tools.learning.calibration import calibrate as limits_from
from nbv_tools.learning.checkpoint import save_checkpoint
from nbv_tools.learning.episodes import Recipe, mesh_samples
from nbv_tools.learning.losses import _energy, right_views
from nbv_tools.learning.samples import ADDED_KEYS
from nbv_tools.learning.settings import TrainSettings
from nbv_tools.learning.training import Trainer


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    for name, suffix in (("mug", "obj"), ("chair", "stl"), ("vase", "glb")):
        mesh = build_object(name)
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(folder / f"{name}.{suffix}")
    (folder / "broken.ply").write_text("ply\nnonsense")
    rows = "mug.obj, train\r\nchair.stl,Train\r\n,\r\nbroken.ply,train\r\nvase.glb,validation\r\n"
    (folder / "index.csv").write_text(f"Path,Split\r\n{rows}", encoding="utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def data(meshes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    skipped = dataset.build_dataset(folder_subjects(meshes), folder, Recipe(), jobs=1)
    assert list(skipped) == ["broken.ply"]
    return folder


def test_a_dataset_resumes_and_keeps_to_its_settings(meshes, data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    kept, lost = dataset.shards([folder], "train")
    written, expected = kept.stat().st_mtime_ns, dataset.read_shard(lost, ["gains"])
    lost.unlink()
    dataset.build_dataset(folder_subjects(meshes), folder, Recipe(), jobs=1)
    assert kept.stat().st_mtime_ns == written
    np.testing.assert_equal(dataset.read_shard(lost, ["gains"]), expected)
    with pytest.raises(nbv.NbvError, match="other settings"):
        dataset.build_dataset([], folder, Recipe(protocol="circuit"))
    with pytest.raises(nbv.NbvError, match="not a dataset"):
        dataset.build_dataset([], meshes, Recipe())


def test_damaged_and_newer_datasets_are_refused_by_name(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    shard = dataset.shards([folder], "train")[0]
    shard.write_bytes(shard.read_bytes()[:5000])
    with pytest.raises(nbv.NbvError, match=shard.name):
        dataset.read_shard(shard, ["gains"])
    (folder / "dataset.json").write_text('{"nbv_dataset": 2}')
    with pytest.raises(nbv.NbvError, match="upgrade"):
        dataset.read_recipe(folder)


def test_the_first_episode_is_greedy_and_its_labels_add_up(data):
    keys = ["used", "gains", "observable", "cell_points", "pair_points", "pair_view", "open"]
    samples = dataset.read_shard(dataset.shards([data], "train")[0], keys)
    assert len(samples) == 9
    for now, then in pairwise(samples):
        (taken,) = np.flatnonzero(then["used"] & ~now["used"])
        assert now["gains"][taken] == now["gains"].max()
        newly_covered = now["cell_points"].sum() - then["cell_points"].sum()
        assert newly_covered == now["gains"][taken] * 16384
    first = samples[0]
    by_view = np.bincount(first["pair_view"], first["pair_points"]) / 16384
    assert by_view == pytest.approx(first["gains"][first["open"]], abs=0.02)


def test_later_episodes_follow_the_named_method():
    directions = nbv.ViewSpace.sphere(nbv.Region((0, 0, 0), 1)).directions
    recipe = Recipe(episodes=2, follow="farthest")
    samples = list(mesh_samples(build_object("mug"), recipe, np.random.default_rng(0)))
    for now, then in pairwise(samples[9:]):
        nearness = (directions @ directions[now["used"]].T).max(axis=1)
        assert nearness[then["used"] & ~now["used"]] == pytest.approx(nearness.min(), abs=1e-6)
    assert len(samples) == 18


def test_a_stream_gives_every_sample(data):
    paths = dataset.shards([data], "train")
    drawn = islice(dataset.stream(paths, ["gains"], np.random.default_rng(0)), 300)
    everything = {s["gains"].tobytes() for p in paths for s in dataset.read_shard(p, ["gains"])}
    assert {sample["gains"].tobytes() for sample in drawn} == everything


@pytest.mark.parametrize("space", ["sphere", "ring"])
def test_augmenting_moves_points_voxels_and_views_together(space):
    directions = nbv.ViewSpace.standard(space, nbv.Region((0, 0, 0), 1)).directions
    flags, voxels = np.arange(len(directions)) == 11, np.zeros((32, 32, 32), np.uint8)
    voxels[tuple(slice(i - 1, i + 2) for i in (16 + 12 * directions[11]).astype(int))] = 1
    cloud = np.rint(100 * directions[[11]]).astype(np.int8)
    sample = {"used": flags, "open": flags, "gains": flags, "cloud": cloud, "voxels": voxels}
    for index in range(symmetry_count(space)):
        moved = transformed(sample, space, index)
        (direction,) = directions[moved["gains"]]
        assert moved["cloud"][0] / 100 == pytest.approx(direction, abs=0.02)
        assert (np.argwhere(moved["voxels"]).mean(0) - 15.5) / 12 == pytest.approx(
            direction, abs=0.1
        )


def test_training_and_the_benchmark_agree_on_what_is_right():
    rng = np.random.default_rng(0)
    gains, open_views = rng.random((20, 33)), rng.random((20, 33)) < 0.6
    expected = [
        [mask[view] and is_right(row, mask, view) for view in range(33)]
        for row, mask in zip(gains, open_views, strict=True)
    ]
    assert right_views(torch.tensor(gains), torch.tensor(open_views)).tolist() == expected


def test_the_energy_score_is_least_at_the_true_spread():
    torch.manual_seed(0)
    truth, noise = torch.randn(4000, 3), torch.randn(4000, 8, 3)
    scores = {spread: _energy(spread * noise, truth).mean() for spread in (0.5, 1, 2)}
    assert min(scores, key=scores.get) == 1


@pytest.mark.parametrize(
    ("method", "preset"), [(method, name) for method in PRESETS for name in PRESETS[method]]
)
def test_every_preset_trains_and_then_plans(data, tmp_path, method, preset, monkeypatch):
    monkeypatch.setattr("nbv_tools.learning.training.CURVE_POINTS", 0)
    recipe = "paper" if preset == "paper" else "fast"
    trainer = Trainer([data], tmp_path, TrainSettings(method, recipe, preset, steps=2, batch=2))
    before = torch.nn.utils.parameters_to_vector(trainer.network.parameters()).clone()
    weights = trainer.run()
    after = torch.nn.utils.parameters_to_vector(trainer.network.parameters())
    assert (after != before).float().mean() > 0.3
    mug = build_object("mug")
    views = nbv.ViewSpace.sphere(nbv.Region.around(mug.vertices))
    planner = nbv.Planner(views, method, weights=weights, gate="none", passes=2)
    planner.add(DepthCamera().render(mug, views.poses[10]))
    assert planner.decide().view not in (None, 10)


def test_training_learns_resumes_after_ctrl_c_and_calibrates(meshes, data, tmp_path):
    settings = TrainSettings(preset="compact", steps=48, batch=8)

    def interrupt(progress, state):
        if state.step == 20:
            raise KeyboardInterrupt

    first = Trainer([data], tmp_path, settings)
    with pytest.raises(KeyboardInterrupt):
        first.run(interrupt)
    with pytest.raises(nbv.NbvError, match="other settings"):
        Trainer([data], tmp_path, replace(settings, seed=1))
    second = Trainer([data], tmp_path, settings)
    assert second.state.step == 20
    torch.testing.assert_close(second.network.state_dict(), first.network.state_dict())
    for one, other in zip(first.optimizers, second.optimizers, strict=True):
        torch.testing.assert_close(one.state_dict()["state"], other.state_dict()["state"])
    weights = second.run()
    curve = json.loads((tmp_path / "curve.json").read_text())
    assert curve[-1]["loss"] < curve[0]["loss"]

    views = nbv.ViewSpace.sphere(nbv.Region((0, 0, 0), 1))
    with pytest.raises(nbv.NbvError, match="nbv calibrate"):
        nbv.Planner(views, weights=weights)
    calibrate(weights, meshes, share=0.5, jobs=1)
    assert nbv.Planner(views, weights=weights).calibration == load_weights(weights)[1].calibration


def test_a_run_begun_without_a_preset_when_compact_was_the_default_resumes(data, tmp_path):
    first = Trainer([data], tmp_path, TrainSettings(preset="compact", steps=2, batch=2))
    state = replace(first.state, settings=TrainSettings(steps=2, batch=2), step=1)
    save_checkpoint(first.checkpoint, state, first.network, first.optimizers)
    second = Trainer([data], tmp_path, state.settings)
    assert second.state.step == 1
    torch.testing.assert_close(second.network.state_dict(), first.network.state_dict())


def test_a_shard_without_the_newer_arrays_is_filled_in_and_trains(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    for path in dataset.shards([folder], "train"):
        with np.load(path) as shard:
            kept = {key: shard[key] for key in shard if key.split(".")[0] not in ADDED_KEYS}
        np.savez(path, **kept)
    now, old = (
        dataset.read_shard(dataset.shards([one], "train")[0], list(ADDED_KEYS))[0]
        for one in (data, folder)
    )
    assert {key: rows.shape for key, rows in old.items()} == {k: v.shape for k, v in now.items()}
    assert old["cell_outer"].sum() == pytest.approx(now["cell_outer"].sum(), rel=0.1)
    assert Trainer([folder], tmp_path / "run", TrainSettings(steps=1, batch=2)).run().exists()


def test_starting_from_visibility_net_gives_its_scores(data, tmp_path):
    trainer = Trainer([data], tmp_path, TrainSettings(start_from="visibility-net"))
    theirs = load_weights(shipped_path("visibility-net", "any"))[0]
    sample = dataset.read_shard(trainer.train_shards[0], trainer.keys)[0]
    sample["pair_sight"] = np.maximum(sample["pair_sight"], 1)  # so that both read every pair
    ours, expected = (
        network(network.collate([sample]), Passes(3, torch.Generator().manual_seed(0)))["scores"]
        for network in (trainer.network, theirs)
    )
    torch.testing.assert_close(ours, expected)
    with pytest.raises(nbv.NbvError, match="another shape"):
        Trainer([data], tmp_path, TrainSettings("pc-nbv", start_from="visibility-net"))


@pytest.mark.parametrize("seed", range(3))
def test_in_the_mixed_world_unseen_surface_falls_by_each_view_s_gain(seed):
    recipe, rng = Recipe("mixed"), np.random.default_rng(seed)
    for now, then in pairwise(islice(mesh_samples(build_object("vase"), recipe, rng), 3)):
        (taken,) = np.flatnonzero(then["used"] & ~now["used"])
        newly_covered = now["cell_outer"][:, 0].sum() - then["cell_outer"][:, 0].sum()
        assert newly_covered == now["gains"][taken] * 16384


def test_closing_views_keeps_each_pair_with_its_view(data):
    keys = ["open", "view_indices", "pair_view", "pair_cell", "pair_sight"]
    sample = dataset.read_shard(dataset.shards([data], "train")[0], keys)[0]
    fewer = fewer_views(sample, np.random.default_rng(0))
    assert 8 <= fewer["open"].sum() < sample["open"].sum()
    views, kept = (one["view_indices"][one["pair_view"]] for one in (sample, fewer))
    assert np.array_equal(kept, views[fewer["open"][views]])
    assert np.array_equal(fewer["pair_sight"], sample["pair_sight"][fewer["open"][views]])


def test_limits_from_several_protocols_rise_with_the_open_views():
    scans = [[[{"steps": [{"open": count}]}]] for count in (10, 30, 60, 120)]
    limits = for_any_count([Calibration(limit, 0.1) for limit in (0.3, 0.6, 0.5, 0.8)], scans)
    assert limits.accuracy_limit_by_count == ((10, 0.3), (30, 0.55), (60, 0.55), (120, 0.8))


def test_limits_are_the_widest_that_meet_what_is_wanted():
    steps = [
        {
            **{"sigma_accuracy": n / 10, "sigma_whole": n / 100, "sigma_view": [n, 1]},
            **{"error": n, "proposed_right": n <= 4, "gain": 0.1, "proposed_gain": 0.1 * (n <= 2)},
        }
        for n in range(1, 10)
    ]
    trials = [[{"steps": steps}]]
    asked, _ = limits_from(trials, Wanted(accuracy=0.8, error=2.0))
    assert (asked.accuracy_limit, asked.whole_limit, asked.sigma_view_max) == (0.5, 0.03, (9, 1))
    assert limits_from(trials, Wanted())[0].accuracy_limit == 0.2
    with pytest.raises(nbv.NbvError, match="the best is 1"):
        limits_from(trials, Wanted(error=0.5))


def test_generated_training_objects_are_not_the_benchmarks():
    names = [{s.name for s in generated_subjects(60, split)} for split in ("train", "built-in")]
    assert len(names[0] | names[1]) == 120
