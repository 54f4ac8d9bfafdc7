import subprocess
import sys

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from nbv_planner import NbvError
from nbv_planner.networks.base import Passes
from nbv_planner.networks.db_nbv import point_weights
from nbv_planner.networks.point_blocks import EdgeBlock, nearest_neighbours
from nbv_planner.networks.presets import PRESETS, preset
from nbv_planner.networks.weights import SHIPPED, Card, load_weights, save_weights, shipped_path


def passes(count):
    return Passes(count, torch.Generator().manual_seed(0))


def paper_network(method):
    torch.manual_seed(0)
    return Card(method, "sphere", preset(method, "paper")).build()


def test_the_paper_preset_has_the_published_size():
    for method in ("pc-nbv", "bayesian-pc-nbv"):
        assert sum(weight.numel() for weight in paper_network(method).parameters()) == 3_828_956


@pytest.mark.parametrize(("points", "count"), [(17, 16), (50, 4), (131, 16)])
def test_neighbours_are_the_nearest_others(points, count):
    x = torch.randn(2, points, 24, generator=torch.Generator().manual_seed(points))
    expected = torch.cdist(x, x).argsort(-1)[..., 1 : count + 1]
    assert torch.equal(nearest_neighbours(x, count).sort(-1).values, expected.sort(-1).values)


def test_an_edge_block_equals_its_definition_edge_by_edge():
    torch.manual_seed(0)
    block, x = EdgeBlock(preset("pc-nbv", "paper")), torch.randn(40, 24)
    others = x[torch.cdist(x, x).argsort(-1)[:, 1:17]]
    own = x[:, None].expand_as(others)
    edges = torch.cat([block.first(torch.cat([own, others - own], -1)).relu(), own], -1)
    edges = torch.cat([block.second(edges).relu(), edges], -1)
    edges = torch.cat([block.third(edges), edges], -1)
    torch.testing.assert_close(block(x[None], passes(1))[0], edges.amax(1))


@torch.no_grad()
def test_thinned_passes_equal_plain_ones():
    network = paper_network("bayesian-pc-nbv")
    network.attention.gamma.fill_(0.7)
    used = torch.arange(33)[None] < 3
    batch = {"cloud": torch.randint(-100, 100, (1, 96, 3)), "used": used, "open": ~used}
    one_by_one = passes(1)
    plain = torch.cat([network(batch, one_by_one)["scores"] for _ in range(3)], dim=1)
    assert plain.std(dim=1).mean() > 1e-3
    torch.testing.assert_close(network.predict(batch, passes(3))["scores"], plain)


def test_point_weight_is_one_on_the_robots_side():
    points = torch.tensor([[[2.0, 0, 5], [0, 1, 0], [-0.1, 0, 0]]])
    weights = point_weights(points, torch.tensor([[3.0, 0, 1]]))
    assert weights.flatten().tolist() == pytest.approx([1, 0.5, 0])


def test_shipped_weights_are_small_and_survive_a_round_trip(tmp_path):
    paths = list(SHIPPED.glob("*.safetensors"))
    assert {load_weights(path)[1].method for path in paths} == set(PRESETS)
    assert sum(path.stat().st_size for path in paths) < 25e6
    for path in paths:
        network, card = load_weights(path)
        save_weights(tmp_path / "copy.safetensors", network, card)
        again, same_card = load_weights(tmp_path / "copy.safetensors")
        assert same_card == card
        assert path == shipped_path(card.method, card.space)
        torch.testing.assert_close(again.state_dict(), network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda tensors, header: header.update(nbv_weights="2"), "upgrade nbv"),
        (lambda tensors, header: header.pop("nbv_weights"), "not an nbv weights file"),
        (lambda tensors, header: tensors.popitem(), "damaged"),
        (lambda tensors, header: tensors["attention.gamma"].fill_(torch.nan), "NaN"),
        (lambda tensors, header: tensors["extractor.stem.bias"].add_(1), "checksum"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(tmp_path, damage, cause):
    source, path = shipped_path("pc-nbv", "sphere"), tmp_path / "mine.safetensors"
    with safe_open(source, "pt") as file:
        tensors, header = {k: v.clone() for k, v in load_file(source).items()}, file.metadata()
    damage(tensors, header)
    save_file(tensors, path, header)
    with pytest.raises(NbvError, match=rf"mine\.safetensors.*{cause}"):
        load_weights(path)


def test_a_truncated_file_is_refused_by_name(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(shipped_path("pc-nbv", "ring").read_bytes()[:9999])
    with pytest.raises(NbvError, match=r"cut\.safetensors"):
        load_weights(tmp_path / "cut.safetensors")


def test_imports_stay_light():
    script = """
import sys, nbv_planner
assert not {"torch", "open3d"} & set(sys.modules)
import nbv_planner.planning.scorers.any_view
assert not {"open3d", "rclpy"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
