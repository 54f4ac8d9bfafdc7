"""What each network is trained to minimise."""

import torch
from torch import Tensor
from torch.nn import functional

from nbv_planner.networks.base import Batch, Network
from nbv_planner.networks.presets import Shape
from nbv_planner.networks.visibility_net import sum_by
from nbv_sim.truth import TRUTH_POINTS
from nbv_tools.bench.protocols import RIGHT_BAND

SMALLEST_GAIN = 2 / TRUTH_POINTS  # below this, true gains are sampling noise
CHOICE_SOFTNESS = 0.1
AGREEMENT_SOFTNESS = 0.03
AGREEMENT_WEIGHT = 0.3
GATED_AGREEMENT_WEIGHT = 1.0
HARMLESS_REGRET = 0.002
PAIR_WEIGHT, CELL_WEIGHT, TOTAL_WEIGHT = 2.0, 0.25, 4.0


def _masked(values: Tensor, mask: Tensor) -> Tensor:
    return values.masked_fill(~mask, -1e9)


def right_views(gains: Tensor, open_views: Tensor) -> Tensor:
    """(B, N): the open views that count as a right choice."""
    best = _masked(gains, open_views).amax(-1, keepdim=True)
    worst = -_masked(-gains, open_views).amax(-1, keepdim=True)
    return open_views & (gains >= best - RIGHT_BAND * (best - worst))


def _energy(passes: Tensor, truth: Tensor) -> Tensor:
    """The energy score of (B, S, N) samples: least when their spread is that of the errors."""

    def length(x: Tensor) -> Tensor:
        return (x.square().sum(-1) + 1e-8).sqrt()

    miss = length(passes - truth[:, None]).mean(1)
    return miss - length(passes - passes.roll(1, 1)).mean(1) / 2 if passes.shape[1] > 1 else miss


def relative_loss(scores: Tensor, gains: Tensor, open_views: Tensor, gated: bool) -> Tensor:
    """(B,) loss on gains relative to the best, so that early steps do not drown the late ones."""
    scores, gains = scores * open_views[:, None], gains * open_views
    best, peaks = gains.amax(-1, keepdim=True), scores.amax(-1, keepdim=True) + 1e-7
    relative = scores / peaks
    shape = _energy(relative, gains / (best + SMALLEST_GAIN / 4))
    scale = _energy((peaks + SMALLEST_GAIN).log(), (best + SMALLEST_GAIN).log())

    mean = scores.mean(1)
    mean = _masked(mean / (mean.amax(-1, keepdim=True) + 1e-7), open_views)
    right = right_views(gains, open_views)
    log_choice = (mean / CHOICE_SOFTNESS).log_softmax(-1)
    listwise = -_masked(log_choice, right).logsumexp(-1)
    regret = (log_choice.exp() * (best - gains)).sum(-1) / (best[:, 0] + SMALLEST_GAIN)
    importance = _importance(best[:, 0])
    loss = (shape + 0.3 * scale + 0.15 * listwise + regret) * importance
    if scores.shape[1] == 1:
        return loss
    # σ_accuracy should be low exactly where the choice is right.
    choice = mean.argmax(-1, keepdim=True)
    votes = (_masked(relative, open_views[:, None]) / AGREEMENT_SOFTNESS).softmax(-1).mean(1)
    agreement = votes.gather(1, choice)[:, 0] * 0.94 + 0.03
    # Accepting a gated network's choice bypasses a better one, so it must also give up little.
    trusted = right & (best - gains <= HARMLESS_REGRET) if gated else right
    target = trusted.gather(1, choice)[:, 0].float()
    mismatch = functional.binary_cross_entropy(agreement, target, reduction="none")
    return loss + mismatch * (GATED_AGREEMENT_WEIGHT if gated else AGREEMENT_WEIGHT * importance)


def _importance(best_gain: Tensor) -> Tensor:
    """Decisions with more at stake count for more, but far less than in proportion."""
    return (best_gain / 0.02).clamp(1e-3, 12) ** 0.3


def _poisson(log_rate: Tensor, count: Tensor) -> Tensor:
    return log_rate.exp() - count - count * (log_rate - count.clamp(min=1e-9).log())


def _pair_loss(outputs: Batch, batch: Batch, best_gain: Tensor, whole: Tensor) -> Tensor:
    """Dense supervision: the new surface that each view sees in each cell."""
    owner = batch["view_owner"][batch["pair_view"]]
    weight = _importance(best_gain) / (best_gain + 8 * SMALLEST_GAIN) / batch["open"].sum(-1)
    truth = batch["pair_points"] / (TRUTH_POINTS * whole[owner])
    return (_poisson(outputs["pair_log_shares"], truth) * weight[owner]).sum() / len(best_gain)


def _remainder_loss(outputs: Batch, batch: Batch, whole: Tensor) -> Tensor:
    """The surface still unseen in each cell and in all, and, if the network tells it, why."""
    owner, unseen, count = batch["cell_owner"], outputs["cell_unseen"], len(whole)
    has_causes = "cell_log_causes" in outputs
    points = batch["cell_outer"] if has_causes else batch["cell_points"][:, None]
    truth = points / (TRUTH_POINTS * whole[owner, None])
    total = sum_by(truth[:, 0], owner, count)
    by_cell = _poisson(unseen.log(), truth[:, 0])
    if has_causes:
        causes = torch.cat([truth[:, 1:], truth[:, :1] - truth[:, 1:].sum(1, keepdim=True)], dim=1)
        by_cell = by_cell - (causes * outputs["cell_log_causes"]).sum(1)
    miss = (sum_by(unseen, owner, count) - total).abs()
    return (
        CELL_WEIGHT * sum_by(by_cell, owner, count) / (total + 0.03) + TOTAL_WEIGHT * miss
    ).mean()


def _rank_loss(ranks: Tensor, gains: Tensor, open_views: Tensor) -> Tensor:
    """RankNet's cross-entropy, averaged over pairs of open views."""
    count = int(open_views.sum(-1).max())
    valid, chosen = open_views.float().topk(count, dim=-1)
    ranks, gains = ranks.mean(1).gather(1, chosen), gains.gather(1, chosen)
    truth = (torch.sign(gains[:, :, None] - gains[:, None]) + 1) / 2
    pairs = valid[:, :, None] * valid[:, None]
    differences = ranks[:, :, None] - ranks[:, None]
    entropy = functional.binary_cross_entropy_with_logits(differences, truth, reduction="none")
    return (entropy * pairs).sum() / pairs.sum()


def labels_for(shape: Shape) -> tuple[str, ...]:
    """The true answers that a network of this shape learns from."""
    if shape.family == "any-view-pc-nbv":
        return "gains", "outer", "pair_points", "cell_outer"
    return "gains", "observable", *(("pair_points", "cell_points") * shape.takes_any_view)


def loss_of(network: Network, outputs: Batch, batch: Batch, as_published: bool) -> Tensor:
    """The papers' own losses if `as_published`; otherwise ours, which suit short runs."""
    family, scores, open_views = network.shape.family, outputs["scores"].float(), batch["open"]
    whole = batch["outer" if "outer" in batch else "observable"]
    gains = batch["gains"] if as_published else batch["gains"] / whole
    best, best_view = _masked(gains, open_views).max(-1)
    if family == "nbv-net-regression":
        errors = (outputs["position"][:, 0] - network.directions[best_view]).square().sum(-1)
        return (
            errors.mean() if as_published else ((errors + 0.01).sqrt() * _importance(best)).mean()
        )
    if family == "nbv-net":
        if as_published:
            return functional.cross_entropy(scores[:, 0], best_view)
        right = right_views(gains, open_views).float()
        log_chances = _masked(scores[:, 0], open_views).log_softmax(-1)
        return (-(log_chances * right).sum(-1) / right.sum(-1) * _importance(best)).mean()
    if as_published:
        target = gains * open_views if family == "db-nbv" else gains
        loss = (scores - target[:, None]).square().mean()
    else:
        loss = relative_loss(scores, gains, open_views, gated=family == "pc-nbv").mean()
    if family == "db-nbv":
        loss = loss + _rank_loss(outputs["ranks"].float(), gains, open_views)
    if network.shape.takes_any_view:
        loss = loss + PAIR_WEIGHT * _pair_loss(outputs, batch, best, whole[:, 0])
        loss = loss + _remainder_loss(outputs, batch, whole[:, 0])
    return loss
