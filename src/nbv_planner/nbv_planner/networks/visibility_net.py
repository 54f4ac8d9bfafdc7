"""visibility-net: how much new surface each view would see in each cell, summed over the cells."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nbv_planner.networks.base import ANY_SPACE, Batch, Network, Passes
from nbv_planner.networks.inputs import Sample
from nbv_planner.networks.presets import Shape
from nbv_planner.planning.evidence.cells import CELL_FEATURES, CELLS, SIGHT_LEVELS
from nbv_planner.planning.evidence.sightlines import SIGHT_FEATURES

ANGLE_FEATURES = 8
VIEW_FEATURES = 5
NOISE_UNITS = 8
TYPICAL_LOG_SHARE = -9.0  # of the surface, for one view in one cell
NEIGHBOUR_STEPS = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def mean_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return sum_by(values, groups, count) / torch.bincount(groups, minlength=count)[:, None]


def by_sample(values: Tensor, batch: Batch, kind: str) -> Tensor:
    """A row for each "cell" or "view" as (samples, most rows, C), filled out with zeros."""
    ranks = batch[f"{kind}_rank"]
    table = values.new_zeros(len(batch["open"]), int(ranks.max()) + 1, values.shape[1])
    table[batch[f"{kind}_owner"], ranks] = values
    return table


def _padded(rows: list[np.ndarray]) -> np.ndarray:
    """Rows from view spaces of different sizes, filled out with closed views."""
    table = np.zeros((len(rows), max(map(len, rows))), rows[0].dtype)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def _without_empty_pairs(sample: Sample) -> Sample:
    """Some pairs are there only for the extra sums, which this network does not read."""
    kept = sample["pair_sight"].any(axis=1)
    return {key: rows[kept] if key.startswith("pair_") else rows for key, rows in sample.items()}


class CellBlock(nn.Module):
    """Mixes each cell with those beside, above and below it, and with the whole object."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.local = nn.Linear(4 * width, 2 * width)
        self.whole = nn.Linear(width, 2 * width, bias=False)
        self.output = nn.Linear(2 * width, width)

    def forward(self, cells: Tensor, neighbours: Tensor, owners: Tensor, count: int) -> Tensor:
        x = self.norm(cells)
        padded = nn.functional.pad(x, (0, 0, 0, 1))
        around = padded.index_select(0, neighbours.flatten()).view(6, *x.shape)
        beside, above, below = around.split([4, 1, 1])
        local = self.local(torch.cat([x, beside.mean(0), above[0], below[0]], dim=-1))
        whole = self.whole(mean_by(x, owners, count)).index_select(0, owners)
        return cells + self.output((local + whole).relu())


class VisibilityNet(Network):
    """Reads only quantities that stay the same as the scene turns, moves or changes size."""

    reads: tuple[str, ...] = (
        *("cell_indices", "cell_positions", "cell_normals", "cell_features"),
        *("view_indices", "view_positions", "view_past"),
        *("pair_view", "pair_cell", "pair_sight", "open"),
    )

    def __init__(self, shape: Shape, space: str = ANY_SPACE) -> None:
        super().__init__(shape, ANY_SPACE)
        width, (pair_width, last_width) = shape.trunk[0], shape.head
        self.embed = nn.Sequential(
            nn.Linear(CELL_FEATURES, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.blocks = nn.ModuleList(CellBlock(width) for _ in shape.trunk)
        self.norm = nn.LayerNorm(width)
        self.cell_to_pair = nn.Linear(width, pair_width)
        self.view_to_pair = nn.Linear(VIEW_FEATURES + SIGHT_FEATURES, pair_width, bias=False)
        self.pair_first = nn.Linear(SIGHT_FEATURES + ANGLE_FEATURES, pair_width, bias=False)
        self.pair_second = nn.Linear(pair_width, last_width)
        self.pair_output = nn.Linear(last_width, 1)
        self.cell_noise = nn.Linear(width, NOISE_UNITS)
        view_inputs = VIEW_FEATURES + SIGHT_FEATURES + last_width + width + 1
        self.view_head = nn.Sequential(
            nn.Linear(view_inputs, 2 * width), nn.ReLU(), nn.Linear(2 * width, 2 + NOISE_UNITS)
        )
        self.remainder = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def joined(self, samples: list[Sample]) -> Sample:
        """Cells, views and pairs differ in number, so they are joined end to end."""
        if "pair_extras" not in self.reads:
            samples = list(map(_without_empty_pairs, samples))
        ragged = ("cell_", "view_", "pair_")
        arrays = {
            key: (np.concatenate if key.startswith(ragged) else _padded)([s[key] for s in samples])
            for key in samples[0]
        }
        pair_counts = [len(sample["pair_cell"]) for sample in samples]
        for kind in ("cell", "view"):
            counts = np.array([len(sample[f"{kind}_indices"]) for sample in samples])
            arrays[f"{kind}_owner"] = np.repeat(np.arange(len(samples)), counts)
            arrays[f"{kind}_rank"] = np.concatenate([np.arange(count) for count in counts])
            starts = np.repeat(np.cumsum(counts) - counts, pair_counts)
            arrays[f"pair_{kind}"] = arrays[f"pair_{kind}"] + starts
        places, owners = arrays["cell_indices"].astype(np.int64) + 1, arrays["cell_owner"]
        lookup = np.full((len(samples), *[CELLS + 2] * 3), len(places), np.int32)
        lookup[owners, *places.T] = np.arange(len(places))
        steps = [lookup[owners, *(places + step).T] for step in NEIGHBOUR_STEPS]
        arrays["cell_neighbours"] = np.stack(steps).astype(np.int64)
        return arrays

    def describe(self, batch: Batch) -> Tensor:
        """(cells, width) what each cell holds. It does not depend on the views asked about."""
        cells = self.embed(batch["cell_features"].float())
        for block in self.blocks:
            cells = block(cells, batch["cell_neighbours"], batch["cell_owner"], len(batch["open"]))
        return self.norm(cells)

    def added_terms(self, batch: Batch) -> tuple[Tensor | float, Tensor | float, Tensor | float]:
        """What a subclass adds to each pair, to all pairs of a view, and to the view's head."""
        return 0.0, 0.0, 0.0

    def remainders(self, cells: Tensor, batch: Batch) -> Batch:
        """The share of the surface that is still unseen in each cell."""
        log_shares = self.remainder(cells).float()[:, 0] + TYPICAL_LOG_SHARE
        return {"cell_unseen": log_shares.clamp(max=0).exp()}

    def forward(self, batch: Batch, passes: Passes) -> Batch:
        cells = self.describe(batch)
        return self.ask(cells, batch, passes) | self.remainders(cells, batch)

    def ask(self, cells: Tensor, batch: Batch, passes: Passes) -> Batch:
        """The gain of each view in each pass, and its split among the cells."""
        count, view_count = len(batch["open"]), len(batch["view_owner"])
        view_of = batch["pair_view"]
        to_pair, to_view_pairs, to_view_head = self.added_terms(batch)
        sight = batch["pair_sight"] / SIGHT_LEVELS
        views = _view_features(batch, sum_by(sight.square(), view_of, view_count))
        pairs = self.pair_first(torch.cat([torch.log1p(2 * sight), _angles(batch)], dim=-1))
        pairs += to_pair
        pairs += self.cell_to_pair(cells).index_select(0, batch["pair_cell"])
        pairs += (self.view_to_pair(views) + to_view_pairs).index_select(0, view_of)
        pairs = self.pair_second(pairs.relu_()).relu_().float()
        log_shares = (self.pair_output(pairs).float() + TYPICAL_LOG_SHARE).clamp(max=0)
        shares = log_shares.exp()

        # A cell's surface may be larger or smaller than expected, for all views alike.
        wobbles = by_sample(self._noise(self.cell_noise(cells), passes).exp(), batch, "cell")
        by_cell = shares.new_zeros(view_count, wobbles.shape[1])
        by_cell[view_of, batch["cell_rank"].index_select(0, batch["pair_cell"])] = shares[:, 0]
        seen = by_sample(by_cell, batch, "view") @ wobbles
        seen = seen[batch["view_owner"], batch["view_rank"]]
        expected = by_cell.detach().sum(dim=1, keepdim=True) + 1e-5
        typical_pair = sum_by(pairs * shares.detach(), view_of, view_count) / expected
        whole = mean_by(cells, batch["cell_owner"], count).index_select(0, batch["view_owner"])
        summary = torch.cat([views, typical_pair, whole, expected.log() / 3 + 2], dim=-1)
        first, _, second = self.view_head
        head = second((first(summary) + to_view_head).relu()).float()
        scale, extra, noise = head.split([1, 1, NOISE_UNITS], dim=-1)
        gains = seen + (extra + TYPICAL_LOG_SHARE).clamp(max=0).exp()
        gains = gains * (scale.tanh() + self._noise(noise, passes)).exp()

        scores = gains.new_zeros(*batch["open"].shape, passes.count)
        scores[batch["view_owner"], batch["view_indices"].long()] = gains
        return {
            "scores": scores.transpose(1, 2),
            "pair_log_shares": log_shares[:, 0],
            "by_cell": by_cell,
        }

    def _noise(self, units: Tensor, passes: Passes) -> Tensor:
        """(M, passes): what dropping some of each row's units changes in their sum."""
        mask = passes.mask((len(units), passes.count, NOISE_UNITS), self.shape.head_dropout, units)
        return (0.3 * ((mask - 1) * units[:, None]).sum(-1).float()).clamp(-3, 3)


def _view_features(batch: Batch, total_sight: Tensor) -> Tensor:
    positions = batch["view_positions"].float()
    directions = normalize(positions, dim=-1)
    height, level = directions[:, 2:], directions[:, :2].norm(dim=-1, keepdim=True)
    parts = [2 * height, level, 2 * batch["view_past"].float(), torch.log1p(total_sight) / 4]
    return torch.cat(parts, dim=-1)


def _angles(batch: Batch) -> Tensor:
    """(pairs, ANGLE_FEATURES): how each line of sight meets its cell."""
    view_of, cell_of = batch["pair_view"], batch["pair_cell"]
    positions = batch["cell_positions"].float()
    outward = normalize(positions * positions.new_tensor([1, 1, 0]), dim=-1, eps=1e-4)
    upward = positions.new_tensor([0, 0, 1]).expand_as(positions)
    frames = torch.stack([outward, upward, 3 * positions], dim=1)
    frames = torch.cat([batch["cell_normals"].float(), frames], dim=1)
    sight = batch["view_positions"].float().index_select(0, view_of)
    sight = normalize(sight - positions.index_select(0, cell_of), dim=-1, eps=1e-4)
    cosines = (frames.index_select(0, cell_of) * sight[:, None]).sum(-1)
    return 2 * torch.cat([cosines, cosines[:, :2].mul(5).tanh() / 2], dim=-1)
