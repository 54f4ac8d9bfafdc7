"""One Monte Carlo pass of the paper's attention and per-point layers, without its zeros.

Dropout at 0.5 leaves a quarter of each layer's products, and what all points share is a bias.
"""

from typing import cast

import torch
from torch import Tensor, nn

from nbv_planner.networks.base import Passes
from nbv_planner.networks.point_blocks import Attention, Readout


def thinned_pass(
    attention: Attention, readout: Readout, features: Tensor, used: Tensor, passes: Passes
) -> Tensor:
    """The pooled vector for (P, C) features. Masks are drawn as the plain layers draw them."""
    rate, peaks = attention.rate, features.amax(0)
    live = ((peaks != 0) | (features.amin(0) != 0)).nonzero()[:, 0]
    x, shared = features.index_select(1, live), torch.cat([peaks, used])

    def kept(layer: nn.Linear) -> Tensor:
        return passes.mask((layer.out_features,), rate, x) > 0

    def cut(layer: nn.Linear, rows: Tensor) -> tuple[Tensor, Tensor]:
        """These outputs' weights and biases, with dropout's scale folded in."""
        return layer.weight[rows] / (1 - rate), layer.bias[rows] / (1 - rate)

    def from_input(weight: Tensor, bias: Tensor) -> Tensor:
        bias = bias + weight[:, features.shape[1] :] @ shared
        return torch.addmm(bias, x, weight.index_select(1, live).T)

    matched, valued = kept(attention.query) & kept(attention.key), kept(attention.value)
    query = from_input(*cut(attention.query, matched)).relu_()
    key = from_input(*cut(attention.key, matched)).relu_()
    value = from_input(*cut(attention.value, valued)).relu_()
    attended = (query @ key.T).softmax(-1) @ value

    first, *later = cast(list[nn.Linear], readout.layers)
    rows = kept(first)
    weight, bias = cut(first, rows)
    hidden = from_input(weight, bias).addmm_(attended, attention.gamma * weight[:, valued].T)
    for layer in later:
        inputs, rows = rows.nonzero()[:, 0], kept(layer)
        weight, bias = cut(layer, rows)
        hidden = torch.addmm(bias, hidden.relu_(), weight.index_select(1, inputs).T)
    return x.new_zeros(len(rows)).masked_scatter(rows, hidden.amax(0).relu())
