"""Adam whose steps on weight matrices are orthogonalised, as in Muon (Jordan et al., 2024).

`torch.optim.Muon` works in bfloat16, which is very slow on the many CPUs that lack it.
"""

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
MOMENTUM = 0.9
LEAST_SIDE = 8


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                velocity = state.setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - MOMENTUM)
                direction = _orthogonalised(weight.grad.lerp(velocity, MOMENTUM).flatten(1))
                size = 0.2 * max(direction.shape) ** 0.5  # that of a typical Adam step
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(direction.reshape(weight.shape), alpha=-group["lr"] * size)


def fast_optimizers(network: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    """Muon for the matrices and Adam for the rest."""
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weight in network.parameters():
        is_matrix = weight.ndim >= 2 and min(weight.flatten(1).shape) >= LEAST_SIDE
        (matrices if is_matrix else others).append(weight)
    return [Muon(matrices, lr, 0.03), torch.optim.Adam(others, lr, (0.9, 0.98), fused=True)]
