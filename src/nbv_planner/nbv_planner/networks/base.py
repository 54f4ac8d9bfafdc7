"""What all networks share: their interface, and dropout that stays on in use."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from nbv_planner.networks.inputs import Sample
from nbv_planner.networks.presets import Shape
from nbv_planner.views import STANDARD_DIRECTIONS

Batch = dict[str, Tensor]
ANY_SPACE = "any"


@dataclass(frozen=True)
class Passes:
    """How many Monte Carlo passes to make. With a CPU generator, all devices agree."""

    count: int
    generator: torch.Generator

    def mask(self, shape: tuple[int, ...], rate: float, like: Tensor) -> Tensor:
        """Zero at `rate`, and elsewhere the value that keeps the mean."""
        kept = torch.rand(shape, generator=self.generator, device=self.generator.device) >= rate
        return kept.to(like) / (1 - rate)

    def drop_channels(self, x: Tensor, rate: float) -> Tensor:
        """Drop whole channels of (B, ..., C), so that each pass is one thinned network."""
        if rate == 0:
            return x
        return x * self.mask((len(x), *[1] * (x.ndim - 2), x.shape[-1]), rate, x)


class Network(nn.Module):
    """Maps a batch to outputs, among them `scores` of shape (batch, passes, views)."""

    reads: tuple[str, ...]  # the keys of a sample
    directions: Tensor

    def __init__(self, shape: Shape, space: str) -> None:
        super().__init__()
        self.shape, self.space = shape, space
        if space != ANY_SPACE:
            directions = torch.tensor(STANDARD_DIRECTIONS[space], dtype=torch.float32)
            self.register_buffer("directions", directions, persistent=False)

    @property
    def is_bayesian(self) -> bool:
        return self.shape.trunk_dropout > 0 or self.shape.head_dropout > 0

    def predict(self, batch: Batch, passes: Passes) -> Batch:
        """The forward pass for one sample, with no gradient wanted."""
        return self(batch, passes)

    def joined(self, samples: list[Sample]) -> Sample:
        """Samples as the arrays of one batch."""
        return {key: np.stack([sample[key] for sample in samples]) for key in samples[0]}

    def collate(self, samples: list[Sample]) -> Batch:
        """Samples as one batch on this network's device."""
        device, arrays = next(self.parameters()).device, self.joined(samples)
        return {key: torch.from_numpy(array).to(device) for key, array in arrays.items()}


class Head(nn.Module):
    """Fully connected layers from (B, passes or 1, C) to (B, passes or 1, outputs)."""

    def __init__(self, inputs: int, outputs: int, shape: Shape) -> None:
        super().__init__()
        widths = (inputs, *shape.head)
        self.norm = nn.Identity() if shape.paper else nn.LayerNorm(inputs)
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.output = nn.Linear(widths[-1], outputs)
        self.rate = shape.head_dropout

    def forward(self, x: Tensor, passes: Passes) -> Tensor:
        x = self.norm(x)
        for layer in self.layers:
            x = layer(x).relu()
            if self.rate:
                x = x * passes.mask((len(x), passes.count, x.shape[-1]), self.rate, x)
        return self.output(x)
