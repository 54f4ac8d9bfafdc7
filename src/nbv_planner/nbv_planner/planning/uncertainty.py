"""The thesis's measures of how far Monte Carlo passes disagree."""

from dataclasses import dataclass

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray


def best_open(scores: FloatArray, open_views: BoolArray) -> int:
    """The open view with the highest score."""
    return int(np.where(open_views, scores, -np.inf).argmax())


@dataclass(frozen=True)
class Uncertainty:
    """The mean of the passes and its five σ. Closed views count as zero in every pass."""

    mean: FloatArray
    sigma_view: FloatArray
    sigma_mean: float
    sigma_nbv: float
    sigma_whole: float
    sigma_accuracy: float

    @classmethod
    def of(cls, passes: FloatArray, open_views: BoolArray) -> "Uncertainty":
        """From (passes, N) scores."""
        passes = np.where(open_views, passes.astype(float), 0.0)
        mean, sigma_view = passes.mean(axis=0), passes.std(axis=0)
        choice = best_open(mean, open_views)
        pass_choices = np.where(open_views, passes, -np.inf).argmax(axis=1)
        return cls(
            mean=mean,
            sigma_view=sigma_view,
            sigma_mean=float(sigma_view[open_views].mean()),
            sigma_nbv=float(sigma_view[choice]),
            sigma_whole=float(np.linalg.norm(sigma_view)),
            sigma_accuracy=float(np.sqrt(np.mean(pass_choices != choice))),
        )


def exclusion_changes(passes: FloatArray, open_views: BoolArray, sigma: str) -> FloatArray:
    """(N,) how much leaving each open view out changes the named σ."""
    candidates = passes[:, open_views]
    everything = np.ones(candidates.shape[1], bool)
    whole = getattr(Uncertainty.of(candidates, everything), sigma)
    changes = np.zeros(len(open_views))
    if len(everything) > 1:
        for position, view in enumerate(np.flatnonzero(open_views)):
            others = np.arange(len(everything)) != position
            changes[view] = abs(getattr(Uncertainty.of(candidates, others), sigma) - whole)
    return changes
