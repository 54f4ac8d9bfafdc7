"""NBV-Net (Mendoza et al., 2020) and its regression form (Vasquez-Gomez et al., 2021)."""

import torch
from torch import nn

from nbv_planner.networks.base import Batch, Head, Network, Passes
from nbv_planner.networks.inputs import VOXEL_GRID
from nbv_planner.networks.presets import Shape

POOLINGS = 3


class NbvNet(Network):
    """3D convolutions over the voxel belief, ending in a class for each view or in a position."""

    reads = ("voxels", "used", "open")

    def __init__(self, shape: Shape, space: str) -> None:
        super().__init__(shape, space)
        self.regresses = shape.family == "nbv-net-regression"
        layers: list[nn.Module] = []
        for n, (inputs, outputs) in enumerate(zip((1, *shape.trunk), shape.trunk, strict=False)):
            if shape.paper:
                layers += [nn.Conv3d(inputs, outputs, 3, padding=1), nn.ReLU()]
                layers += [nn.MaxPool3d(2)] if n < POOLINGS else []
            else:  # strides do the pooling's job at an eighth of the cost
                layers += [nn.Conv3d(inputs if n else 2, outputs, 2, stride=2), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers)
        features = shape.trunk[-1] * (VOXEL_GRID >> POOLINGS) ** 3
        # The published network sees no view state, so on a circuit it cannot know what is open.
        state = 0 if shape.paper else 2 * len(self.directions)
        self.narrow = nn.Identity() if shape.paper else nn.Linear(features, shape.head[0])
        inputs = features if shape.paper else shape.head[0] + state
        self.head = Head(inputs, 3 if self.regresses else len(self.directions), shape)

    def forward(self, batch: Batch, passes: Passes) -> Batch:
        voxels = batch["voxels"][:, None]
        grid = voxels / 2 if self.shape.paper else torch.cat([voxels == 1, voxels == 2], 1).float()
        x = self.narrow(self.convolutions(grid).flatten(1))
        if not self.shape.paper:
            x = torch.cat([x.relu(), batch["used"], batch["open"]], dim=-1)
        outputs = self.head(x[:, None], passes).float()
        if not self.regresses:
            return {"scores": outputs}
        position = outputs.tanh()
        return {"scores": -torch.cdist(position, self.directions[None]), "position": position}
