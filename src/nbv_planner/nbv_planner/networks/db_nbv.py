"""DB-NBV (Han et al., 2022): a branch that ranks the views feeds one that evaluates them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nbv_planner.networks.base import Batch, Passes
from nbv_planner.networks.pc_nbv import PointNetwork
from nbv_planner.networks.point_blocks import Attention, Extractor, Readout
from nbv_planner.networks.presets import Shape


def point_weights(points: Tensor, robot: Tensor) -> Tensor:
    """W, (B, P, 1): one on the robot's side of the object and zero on the far side."""
    sides = normalize(points[..., :2], dim=-1, eps=1e-4)
    return (sides @ normalize(robot[:, :2, None], dim=1, eps=1e-4) + 1) / 2


class Branch(nn.Module):
    """Attention over features and W, attention with the view state, and a score for each view."""

    def __init__(self, features: int, state: int, outputs: int, shape: Shape) -> None:
        super().__init__()
        self.by_weight = Attention(features + 1, features, shape)
        self.by_state = Attention(self.by_weight.width, state, shape)
        self.readout = Readout(self.by_state.width, state, outputs, shape)

    def forward(self, features: Tensor, weights: Tensor, state: Tensor, passes: Passes) -> Tensor:
        x = self.by_weight(torch.cat([features, weights], -1), features.max(1).values, passes)
        return self.readout(self.by_state(x, state, passes), state, passes)


class DbNbv(PointNetwork):
    def __init__(self, shape: Shape, space: str) -> None:
        super().__init__(shape, space)
        width, views = self.extractor.width, self.view_count
        self.second_extractor = Extractor(3, shape) if shape.paper else None
        self.rank = Branch(width, views, views, shape)
        self.evaluation = Branch(width, 2 * views, self.outputs, shape)

    def forward(self, batch: Batch, passes: Passes) -> Batch:
        points, used, open_views = self.per_pass(batch, passes)
        state = used + 2 * open_views
        weights = point_weights(points, open_views @ self.directions)
        features = self.extractor(points, passes)
        if not self.shape.paper:  # attention's cost is quadratic, and there are four blocks of it
            features, weights = features[:, ::2], weights[:, ::2]
        ranks = self.rank(features, weights, state, passes)
        if self.second_extractor is not None:
            features = self.second_extractor(points, passes)
        fused = ranks.flatten(0, 1) if self.shape.trunk_dropout else ranks.mean(1)
        fused = torch.tanh(fused / 4) * open_views
        outputs = self.evaluation(features, weights, torch.cat([state, fused], -1), passes)
        if not self.shape.paper:  # a short run cannot afford to learn the ranking twice
            outputs = outputs + nn.functional.pad(ranks.mean(1, keepdim=True), (0, 1))
        return {"scores": self.gains(outputs), "ranks": ranks}
