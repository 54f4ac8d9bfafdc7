"""PC-NBV (Zeng et al., 2020) and, with dropout, Bayesian PC-NBV (Caldeira, 2024)."""

import torch
from torch import Tensor

from nbv_planner.networks.base import Batch, Network, Passes
from nbv_planner.networks.inputs import BYTE_RANGE, OUTLINE_CHANNELS
from nbv_planner.networks.point_blocks import Attention, Extractor, Readout
from nbv_planner.networks.presets import Shape
from nbv_planner.networks.thinned import thinned_pass
from nbv_planner.planning.belief import SIDE

TYPICAL_LOG_GAIN = -4.0


class PointNetwork(Network):
    """The input and output conventions of the point-cloud networks."""

    def __init__(self, shape: Shape, space: str) -> None:
        super().__init__(shape, space)
        self.reads = ("cloud" if shape.paper else "outline", "used", "open")
        self.extractor = Extractor(3 if shape.paper else OUTLINE_CHANNELS, shape)
        self.view_count = len(self.directions)
        self.outputs = self.view_count + (0 if shape.paper else 1)

    def per_pass(self, batch: Batch, passes: Passes) -> tuple[Tensor, Tensor, Tensor]:
        """Points, used and open flags; a copy for each pass if the trunk has dropout."""
        points = batch[self.reads[0]] * ((SIDE / 2 if self.shape.paper else 2) / BYTE_RANGE)
        copies = passes.count if self.shape.trunk_dropout else 1
        points, used, open_views = (
            values.float().repeat_interleave(copies, 0)
            for values in (points, batch["used"], batch["open"])
        )
        return points, used, open_views

    def gains(self, outputs: Tensor) -> Tensor:
        """Compact networks predict relative gains and their scale apart."""
        if self.shape.paper:
            return outputs
        relative, log_scale = outputs[..., :-1].float(), outputs[..., -1:].float()
        return torch.sigmoid(relative) * (log_scale + TYPICAL_LOG_GAIN).clamp(max=1).exp()


class PcNbv(PointNetwork):
    def __init__(self, shape: Shape, space: str) -> None:
        super().__init__(shape, space)
        width = self.extractor.width
        self.attention = Attention(width, width + self.view_count, shape)
        self.readout = Readout(self.attention.width, self.view_count, self.outputs, shape)

    def forward(self, batch: Batch, passes: Passes) -> Batch:
        points, used, _ = self.per_pass(batch, passes)
        features = self.extractor(points, passes)
        shared = torch.cat([features.max(1).values, used], dim=-1)
        attended = self.attention(features, shared, passes)
        return {"scores": self.gains(self.readout(attended, used, passes))}

    def predict(self, batch: Batch, passes: Passes) -> Batch:
        if not (self.shape.paper and self.shape.trunk_dropout and batch["used"].is_cpu):
            return self(batch, passes)
        # A CPU does better on one pass at a time, leaving out the channels that it drops.
        one = Passes(1, passes.generator)
        points, used, _ = self.per_pass(batch, one)
        pooled = [
            thinned_pass(self.attention, self.readout, self.extractor(points, one)[0], used[0], one)
            for _ in range(passes.count)
        ]
        return {"scores": self.readout.head(torch.stack(pooled)[None], passes)}
