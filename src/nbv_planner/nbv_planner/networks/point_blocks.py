"""The blocks of PC-NBV and DB-NBV. Points are (B, P, C); a linear layer is a 1×1 convolution."""

import numba
import numpy as np
import torch
from torch import Tensor, nn

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.networks.base import Head, Passes
from nbv_planner.networks.presets import Shape

STEM = 24
GROWTH = 12
LANES_A_NEIGHBOUR = 4


def nearest_neighbours(x: Tensor, count: int) -> Tensor:
    """(B, P, count) indices of each point's nearest others, in feature space."""
    with torch.no_grad():
        nearness = torch.baddbmm(-0.5 * x.square().sum(-1)[:, None], x, x.transpose(1, 2))
        nearness.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
        if not nearness.is_cpu:
            return nearness.topk(count, dim=-1, sorted=False).indices
        rows = nearness.float().flatten(0, 1).numpy()
        return torch.from_numpy(_largest(rows, count)).unflatten(0, x.shape[:2])


@numba.njit(inline="always")
def _floor_by_lanes(row: FloatArray, peaks: FloatArray, count: int) -> float:
    """Fill in each lane's maximum. `count` lanes reach the floor, so nothing under it matters."""
    peaks[:] = -np.inf
    for start in range(0, len(row), len(peaks)):
        part = row[start : start + len(peaks)]
        for lane in range(len(part)):
            peaks[lane] = part[lane] if part[lane] > peaks[lane] else peaks[lane]
    floor = -np.inf
    for peak in peaks:
        if peak > floor:
            reaching = 0
            for lane in range(len(peaks)):
                reaching += peaks[lane] >= peak
            floor = peak if reaching >= count else floor
    return floor


@numba.njit("int64[:, ::1](float32[:, ::1], int64)", cache=True, nogil=True)
def _largest(rows: FloatArray, count: int) -> IntArray:
    """The columns of each row's largest values, several times faster than `topk` on a CPU."""
    width = rows.shape[1]
    lanes = min(LANES_A_NEIGHBOUR * count, width)
    columns = np.zeros((len(rows), count), np.int64)
    peaks, values = np.empty(lanes, np.float32), np.empty(count, np.float32)
    candidates = np.empty(width + 1, np.int64)
    for index in range(len(rows)):
        row, best = rows[index], columns[index]
        floor, found = _floor_by_lanes(row, peaks, count), 0
        for lane in range(lanes):
            if peaks[lane] >= floor:
                for column in range(lane, width, lanes):
                    candidates[found] = column
                    found += row[column] >= floor
        values[:] = -np.inf
        for column in candidates[:found]:
            value, place = row[column], count - 1
            if value > values[place]:
                while place > 0 and values[place - 1] < value:
                    values[place], best[place] = values[place - 1], best[place - 1]
                    place -= 1
                values[place], best[place] = value, column
    return columns


class EdgeBlock(nn.Module):
    """Three densely connected layers over each point's edges, then the max over its neighbours."""

    width = STEM + 3 * GROWTH

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.first = nn.Linear(2 * STEM, GROWTH)
        self.second = nn.Linear(STEM + GROWTH, GROWTH)
        self.third = nn.Linear(STEM + 2 * GROWTH, GROWTH)
        self.neighbours, self.rate = shape.neighbours, shape.trunk_dropout

    def forward(self, x: Tensor, passes: Passes) -> Tensor:
        batch, points, _ = x.shape
        neighbours = nearest_neighbours(x, self.neighbours).transpose(1, 2)
        neighbours = neighbours + points * torch.arange(batch, device=x.device)[:, None, None]
        # Each layer reads [.., x]. That part is the same on every edge, so it is done per point.
        own, other = self.first.weight.split(STEM, dim=1)
        weights = [own - other, self.second.weight[:, -STEM:], self.third.weight[:, -STEM:]]
        biases = torch.cat([self.first.bias, self.second.bias, self.third.bias])
        per_point = nn.functional.linear(x, torch.cat(weights), biases)[:, None].split(GROWTH, -1)
        gathered = (x @ other.T).flatten(0, 1).index_select(0, neighbours.flatten())
        one = gathered.view(*neighbours.shape, GROWTH) + per_point[0]
        one = passes.drop_channels(one.relu(), self.rate)
        two = one @ self.second.weight[:, :GROWTH].T + per_point[1]
        two = passes.drop_channels(two.relu(), self.rate)
        three = torch.cat([two, one], -1) @ self.third.weight[:, :-STEM].T + per_point[2]
        three = passes.drop_channels(three, self.rate)
        return torch.cat([three.amax(1), two.amax(1), one.amax(1), x], dim=-1)


class Extractor(nn.Module):
    """Per-point features from densely connected edge blocks."""

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        widths = [STEM + EdgeBlock.width * n for n in range(shape.edge_blocks + 1)]
        self.stem = nn.Linear(inputs, STEM)
        self.blocks = nn.ModuleList(EdgeBlock(shape) for _ in range(shape.edge_blocks))
        self.squeezes = nn.ModuleList(nn.Linear(width, STEM) for width in widths[1:-1])
        self.width, self.rate = widths[-1], shape.trunk_dropout

    def forward(self, points: Tensor, passes: Passes) -> Tensor:
        x = passes.drop_channels(self.stem(points), self.rate)
        x = torch.cat([self.blocks[0](x, passes), x], dim=-1)
        for squeeze, block in zip(self.squeezes, list(self.blocks)[1:], strict=True):
            squeezed = passes.drop_channels(squeeze(x).relu(), self.rate)
            x = torch.cat([block(squeezed, passes), x], dim=-1)
        return x


class Attention(nn.Module):
    """Joins per-point features to ones that all points share, then x + γ·attention(x)."""

    def __init__(self, per_point: int, shared: int, shape: Shape) -> None:
        super().__init__()
        self.width = shape.attention_width or per_point + shared
        self.narrows = shape.attention_width > 0
        if self.narrows:
            self.from_point = nn.Linear(per_point, self.width)
            self.from_shared = nn.Linear(shared, self.width, bias=False)
        self.query = nn.Linear(self.width, self.width // 4)
        self.key = nn.Linear(self.width, self.width // 4)
        self.value = nn.Linear(self.width, self.width)
        self.gamma = nn.Parameter(torch.zeros(()))
        self.rate = shape.trunk_dropout

    def forward(self, x: Tensor, shared: Tensor, passes: Passes) -> Tensor:
        if self.narrows:
            x = (self.from_point(x) + self.from_shared(shared)[:, None]).relu()
            x = passes.drop_channels(x, self.rate)
        else:
            x = torch.cat([x, shared[:, None].expand(-1, x.shape[1], -1)], dim=-1)
        query, key, value = (
            passes.drop_channels(layer(x).relu(), self.rate)
            for layer in (self.query, self.key, self.value)
        )
        return x + self.gamma * ((query @ key.transpose(1, 2)).softmax(-1) @ value)


class Readout(nn.Module):
    """A shared per-point network, pooling over the points, and the head."""

    def __init__(self, inputs: int, state: int, outputs: int, shape: Shape) -> None:
        super().__init__()
        widths = (inputs, *shape.trunk)
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.head = Head(widths[-1] if shape.paper else 2 * widths[-1] + state, outputs, shape)
        self.paper, self.rate = shape.paper, shape.trunk_dropout

    def forward(self, x: Tensor, state: Tensor, passes: Passes) -> Tensor:
        for layer in self.layers:
            x = passes.drop_channels(layer(x).relu(), self.rate)
        pooled = x.max(1).values
        if not self.paper:  # gain is a sum over surface, which a maximum alone cannot form
            pooled = torch.cat([pooled, 4 * x.mean(1), state], dim=-1)
        by_pass = pooled.unflatten(0, (-1, passes.count if self.rate else 1))
        return self.head(by_pass, passes)
