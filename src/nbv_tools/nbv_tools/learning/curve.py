"""The learning curve: a check on validation samples, and its picture."""

import json
from pathlib import Path

import numpy as np
import torch

from nbv_planner.common.files import atomic_path
from nbv_planner.networks.base import Network, Passes
from nbv_planner.networks.inputs import Sample
from nbv_tools.learning.losses import right_views


@torch.no_grad()
def validate(network: Network, samples: list[Sample]) -> dict[str, float]:
    """The share of right choices, and the mean gain given up."""
    if not samples:
        return {}
    passes = Passes(8 if network.is_bayesian else 1, torch.Generator().manual_seed(0))
    right: list[float] = []
    regret: list[float] = []
    size = 2 if network.shape.paper else 32
    for start in range(0, len(samples), size):
        batch = network.collate(samples[start : start + size])
        scores = network(batch, passes)["scores"].mean(1).masked_fill(~batch["open"], -torch.inf)
        choice, gains = scores.argmax(-1, keepdim=True), batch["gains"] * batch["open"]
        right += right_views(gains, batch["open"]).gather(1, choice)[:, 0].tolist()
        regret += (gains.amax(-1) - gains.gather(1, choice)[:, 0]).tolist()
    return {"right": float(np.mean(right)), "regret": float(np.mean(regret))}


def write_curve(folder: Path, curve: list[dict[str, float]]) -> None:
    from matplotlib.figure import Figure

    with atomic_path(folder / "curve.json") as draft:
        draft.write_text(json.dumps(curve, indent=1))
    titles = {"loss": "Training loss", "right": "Right, validation", "regret": "Gain given up"}
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        points = [point for point in curve if key in point]
        axes.plot([point["samples"] for point in points], [point[key] for point in points], ".-")
        axes.set(title=title, xlabel="samples")
    with atomic_path(folder / "curve.png") as draft:
        figure.savefig(draft, dpi=110)
