"""Bayesian PC-NBV for any view: a head that is asked about a pose, in place of fixed outputs.

Its points are the middles of the cells, on the measured surface and on the edge of hidden space.
It has every layer of visibility-net, so training can start from those weights.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from nbv_planner.networks.base import ANY_SPACE, Batch
from nbv_planner.networks.presets import Shape
from nbv_planner.networks.visibility_net import VisibilityNet, by_sample, mean_by, sum_by
from nbv_planner.planning.evidence.cells import CELL_EXTRAS, CELLS, SIGHT_LEVELS
from nbv_planner.planning.evidence.sightlines import SIGHT_EXTRAS

EDGE_WIDTH = 24
EDGE_FEATURES = 6
HEADS = 2
PATCH = 4  # cells a side of the patches whose points are pooled into one key for attention
PATCHES = (CELLS // PATCH) ** 3


def _starting_at_zero(inputs: int, outputs: int) -> nn.Linear:
    """A layer that adds nothing until it is trained."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class EdgeConvolution(nn.Module):
    """A layer over each point's edges to its six neighbours, then the maximum over them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.ends = nn.Linear(width, 2 * EDGE_WIDTH)
        self.edge = nn.Linear(EDGE_FEATURES, EDGE_WIDTH, bias=False)
        self.output = _starting_at_zero(EDGE_WIDTH, width)

    def forward(self, points: Tensor, neighbours: Tensor, edges: Tensor) -> Tensor:
        own, other = self.ends(self.norm(points)).chunk(2, dim=-1)
        messages = other.index_select(0, neighbours.flatten()).view(*neighbours.shape, -1)
        strongest = (messages + self.edge(edges)).amax(0)
        return points + self.output((own - other + strongest).relu())


class SelfAttention(nn.Module):
    """Each point attends to all points of its object, pooled by patch so that cost stays linear."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, inner)
        self.key_and_value = nn.Linear(width, 2 * inner)
        self.output = _starting_at_zero(inner, width)

    def forward(self, points: Tensor, batch: Batch) -> Tensor:
        def by_head(x: Tensor) -> Tensor:
            return x.unflatten(-1, (HEADS, -1)).transpose(1, 2)

        x, count = self.norm(points), len(batch["open"])
        i, j, k = (batch["cell_indices"].long() // PATCH).T
        patch = batch["cell_owner"] * PATCHES + (i * (CELLS // PATCH) + j) * (CELLS // PATCH) + k
        sizes = torch.bincount(patch, minlength=count * PATCHES).view(-1, PATCHES, 1)
        pooled = sum_by(x, patch, sizes.numel()).view(count, PATCHES, -1) / sizes.clamp(min=1)
        keys, values = map(by_head, self.key_and_value(pooled).chunk(2, dim=-1))
        queries = by_head(by_sample(self.query(x), batch, "cell"))
        bias = sizes.log().view(-1, 1, 1, PATCHES).to(queries)  # a patch counts once a point
        attended = scaled_dot_product_attention(queries, keys, values, bias).transpose(1, 2)
        return points + self.output(attended.flatten(2)[batch["cell_owner"], batch["cell_rank"]])


class AnyViewPcNbv(VisibilityNet):
    reads = (*VisibilityNet.reads, "cell_extras", "pair_extras")

    def __init__(self, shape: Shape, space: str = ANY_SPACE) -> None:
        super().__init__(shape, space)
        width, pair_width = shape.trunk[0], shape.head[0]
        self.embed_extras = _starting_at_zero(CELL_EXTRAS, width)
        self.edge_blocks = nn.ModuleList(EdgeConvolution(width) for _ in range(shape.edge_blocks))
        self.attention = SelfAttention(width, shape.attention_width)
        self.pair_extras = _starting_at_zero(SIGHT_EXTRAS + 1, pair_width)
        self.view_extras = _starting_at_zero(SIGHT_EXTRAS + 1, pair_width + 2 * width)
        self.causes = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        self.whole = nn.Sequential(
            nn.Linear(2 * width + 1, width), nn.ReLU(), _starting_at_zero(width, 1)
        )

    def describe(self, batch: Batch) -> Tensor:
        first, _, second = self.embed
        points = first(batch["cell_features"].float())
        points = second((points + self.embed_extras(batch["cell_extras"].float())).relu())
        around, itself = batch["cell_neighbours"], torch.arange(len(points), device=points.device)
        neighbours = torch.where(around < len(points), around, itself)
        edges = _edge_features(batch, neighbours)
        for depth, block in enumerate(self.blocks):
            if depth < len(self.edge_blocks):
                points = self.edge_blocks[depth](points, neighbours, edges)
            if depth == len(self.blocks) - 1:
                points = self.attention(points, batch)
            points = block(points, around, batch["cell_owner"], len(batch["open"]))
        return self.norm(points)

    def added_terms(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        view_of, sight = batch["pair_view"], batch["pair_extras"] / SIGHT_LEVELS
        distance = (batch["view_positions"].float().norm(dim=-1, keepdim=True) + 0.1).log() - 0.3
        totals = torch.log1p(sum_by(sight.square(), view_of, len(distance))) / 4
        of_pairs = torch.cat([torch.log1p(2 * sight), distance.index_select(0, view_of)], dim=-1)
        of_views = self.view_extras(torch.cat([totals, distance], dim=-1))
        width = self.pair_extras.out_features
        return self.pair_extras(of_pairs), of_views[:, :width], of_views[:, width:]

    def remainders(self, cells: Tensor, batch: Batch) -> Batch:
        """Unseen surface by cell, scaled by a look at the whole, and the causes' shares of it."""
        owners, count = batch["cell_owner"], len(batch["open"])
        unseen = super().remainders(cells, batch)["cell_unseen"]
        weights = unseen.detach()[:, None]
        total = sum_by(weights, owners, count) + 1e-4
        typical = sum_by(cells * weights, owners, count) / total
        summary = torch.cat([mean_by(cells, owners, count), typical, total.log() / 2 + 1], dim=-1)
        scale = self.whole(summary).float()[:, 0].tanh().exp()
        logits = nn.functional.pad(self.causes(cells).float() - 2, (0, 1))
        return {"cell_unseen": unseen * scale[owners], "cell_log_causes": logits.log_softmax(-1)}


def _edge_features(batch: Batch, neighbours: Tensor) -> Tensor:
    """(6, cells, EDGE_FEATURES), in terms that do not change as the scene turns."""
    positions, normals = batch["cell_positions"].float(), batch["cell_normals"].float()
    hidden, measured = normals[:, 0], normals[:, 2]
    offsets, theirs = (positions[neighbours] - positions) * CELLS, measured[neighbours]
    pairs = (offsets, offsets), (offsets, hidden), (offsets, measured), (theirs, hidden)
    dots = [(a * b).sum(-1) for a, b in (*pairs, (theirs, measured))]
    return torch.stack([offsets[..., 2], *dots], dim=-1)
