"""Set the gate's limits from closed-loop scans of held-out meshes."""

from dataclasses import dataclass

import numpy as np

from nbv_planner import InputError
from nbv_planner.planning.options import Calibration
from nbv_tools.bench.study import by_limit
from nbv_tools.bench.summary import Trials, column

HARMLESS_COST = 0.001  # coverage that accepted choices may give up to the fallback, in one scan
# The protocols that a network of each view space is calibrated on, by their number of open views.
PROTOCOLS_FOR = {
    "sphere": ("sphere",),
    "ring": ("circuit",),
    "any": ("sparse", "sphere", "circuit", "table", "objview"),
}


@dataclass(frozen=True)
class Wanted:
    """With none of these, each limit is the widest at which accepting is harmless."""

    accuracy: float | None = None  # among the accepted; sets the σ_accuracy limit
    error: float | None = None  # mean Euclidean error among the accepted; sets the σ_whole limit
    share: float | None = None  # of decisions accepted; sets each limit that the others do not


def calibrate(trials: Trials, wanted: Wanted) -> tuple[Calibration, dict[str, dict[str, float]]]:
    """From scans at limit zero, which show the network's and the fallback's choice side by side.

    Also returns what each gate keeps of these scans.
    """
    known = np.isfinite(column(trials, "error"))
    if not known.any():
        raise InputError("no view of these meshes saw any surface")
    measures = {
        "accuracy": column(trials, "proposed_right")[known],
        "error": column(trials, "error")[known],
        "cost": (column(trials, "gain") - column(trials, "proposed_gain"))[known],
    }
    chosen = {}
    for gate in ("accuracy", "whole"):
        by_sigma = by_limit(column(trials, f"sigma_{gate}")[known], measures)
        curve = {name: np.array(values) for name, values in by_sigma.items()}
        curve["cost"] *= curve["kept"] * known.shape[-1]
        index = _widest(curve, gate, wanted)
        chosen[gate] = {name: float(values[index]) for name, values in curve.items()}
    largest = tuple(column(trials, "sigma_view")[known].max(axis=0).tolist())
    return Calibration(chosen["accuracy"]["limit"], chosen["whole"]["limit"], largest), chosen


def for_any_count(limits: list[Calibration], scans: list[Trials]) -> Calibration:
    """One calibration from several protocols'. Its σ_accuracy limit never falls as views open."""
    if len(limits) == 1:
        return limits[0]
    counts = [int(np.median(column(trials, "open"))) for trials in scans]
    found = np.array([limit.accuracy_limit for limit in limits])
    above, below = np.maximum.accumulate(found), np.minimum.accumulate(found[::-1])[::-1]
    rising = ((above + below) / 2).tolist()
    whole_limit = float(np.median([limit.whole_limit or 0 for limit in limits]))
    by_count = tuple(zip(counts, rising, strict=True))
    return Calibration(float(np.median(rising)), whole_limit, None, by_count)


def _widest(curve: dict[str, np.ndarray], gate: str, wanted: Wanted) -> int:
    if gate == "accuracy" and wanted.accuracy is not None:
        meets, best = curve["accuracy"] >= wanted.accuracy, f"{curve['accuracy'].max():.3f}"
    elif gate == "whole" and wanted.error is not None:
        meets, best = curve["error"] <= wanted.error, f"{curve['error'].min():.3g}"
    elif wanted.share is not None:
        return int(np.argmax(curve["kept"] >= wanted.share))
    else:
        return int(max(np.flatnonzero(curve["cost"] <= HARMLESS_COST), default=0))
    if not meets.any():
        raise InputError(f"no σ_{gate} limit reaches what was asked; the best is {best}")
    return int(np.flatnonzero(meets)[-1])
