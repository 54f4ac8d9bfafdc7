"""Figures over a group of objects. Intervals are 95%, with objects as the independent units."""

import numpy as np
from scipy import stats

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_tools.bench.contenders import ORACLE
from nbv_tools.bench.protocols import MATTERS, auc
from nbv_tools.bench.runner import Results
from nbv_tools.bench.subjects import COMPLEX_COUNT
from nbv_tools.bench.trial import Record

Trials = list[list[Record]]  # by object, then by first view


def column(trials: Trials, key: str) -> np.ndarray:
    """(objects, starts, steps, …) of one field; NaN where a step lacks it."""
    steps = [step for group in trials for trial in group for step in trial["steps"]]
    blank = next((np.full(np.shape(s[key]), np.nan) for s in steps if key in s), np.nan)
    values = np.array([step.get(key, blank) for step in steps], dtype=float)
    return values.reshape(len(trials), len(trials[0]), -1, *values.shape[1:])


def curves(trials: Trials) -> FloatArray:
    """(objects, starts, views) of coverage."""
    return np.array([[trial["coverage"] for trial in group] for group in trials])


def estimate(values: np.ndarray, where: BoolArray | None = None) -> Record | None:
    """The mean over `where` of (objects, …) values, and half its interval."""
    counted = np.isfinite(values) if where is None else np.isfinite(values) & where
    counts = counted.reshape(len(values), -1).sum(axis=1)
    if not counts.any():
        return None
    sums = np.where(counted, values, 0).reshape(len(values), -1).sum(axis=1)
    mean, n = sums.sum() / counts.sum(), len(values)
    if n < 2:
        return {"mean": float(mean), "interval": None}
    error = (sums - mean * counts).std(ddof=1) / counts.mean() / np.sqrt(n)
    return {"mean": float(mean), "interval": float(stats.t.ppf(0.975, n - 1) * error)}


def groups_of(objects: list[Record]) -> dict[str, list[int]]:
    """Each split, and `complex`: the most detailed real scans of the test split."""
    groups: dict[str, list[int]] = {}
    for index, described in enumerate(objects):
        groups.setdefault(described["split"], []).append(index)
    scans = [index for index in groups.get("test", []) if objects[index]["scanned"]]
    groups = dict(sorted(groups.items(), key=lambda item: item[0] != "test"))
    if len(scans) > COMPLEX_COUNT:
        groups["complex"] = sorted(scans, key=lambda i: -objects[i]["detail"])[:COMPLEX_COUNT]
    return groups


def summarise(results: Results, label: str, members: list[int], of_outer: bool = False) -> Record:
    """With `of_outer`, coverage is a share of the outer surface, not of all the mesh's faces."""
    trials = [results.trials[label][index] for index in members]
    coverage = curves(trials)
    best = curves([results.trials[ORACLE][index] for index in members])
    observable = np.array([results.objects[index]["observable"] for index in members])
    outer = np.array([results.objects[index]["outer"] for index in members])[:, None, None]
    relative, completeness = coverage / observable[:, None, None], coverage / outer
    if of_outer:
        coverage, best = completeness, best / outer
    categories = np.array([results.objects[index]["category"] for index in members])
    right, milliseconds = column(trials, "right"), column(trials, "ms")
    return {
        "curve": coverage.mean(axis=(0, 1)).tolist(),
        "auc": estimate(auc(coverage)),
        "gap": estimate(auc(best) - auc(coverage)),
        "final_gap": estimate(best[..., -1] - coverage[..., -1]),
        "gap_by_view": (best - coverage).mean(axis=(0, 1)).tolist(),
        "final": estimate(coverage[..., -1]),
        "final_of_observable": estimate(relative[..., -1]),
        "views_to_95": estimate((relative < 0.95).sum(axis=-1) + 1.0),
        "right": estimate(right),
        "right_where_it_matters": estimate(right, column(trials, "best_gain") > MATTERS),
        "right_by_step": right.mean(axis=(0, 1)).tolist(),
        "final_by_category": {
            str(name): estimate(coverage[categories == name, :, -1])
            for name in np.unique(categories)
        },
        "gap_by_category": {
            str(name): estimate((auc(best) - auc(coverage))[categories == name])
            for name in np.unique(categories)
        },
        "median_ms": None if label == ORACLE else float(np.nanmedian(milliseconds)),
        "gate": _gate(trials),
        "stopping": _stopping(trials, coverage, completeness),
    }


def _gate(trials: Trials) -> Record | None:
    gated = column(trials, "gated") == 1
    if not gated.any():
        return None
    accepted, right = column(trials, "accepted"), column(trials, "proposed_right")
    same_steps = np.broadcast_to(right.mean(axis=(0, 1)), right.shape)
    return {
        "own_choice_right": estimate(right, gated),
        "accepted": estimate(accepted, gated),
        "right_when_accepted": estimate(right, gated & (accepted == 1)),
        "right_at_same_steps": estimate(same_steps, gated & (accepted == 1)),
    }


def _stopping(trials: Trials, coverage: FloatArray, truth: FloatArray) -> Record | None:
    """What stopping at the first `done` would have saved and cost, against taking every view."""
    completeness = column(trials, "completeness")
    if np.isnan(completeness).all():
        return None
    done = np.pad(column(trials, "done"), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    last = done.argmax(axis=-1)[..., None]
    error = np.abs(completeness - truth[..., :-1])
    return {
        "views": estimate(last + 1.0),
        "coverage_lost": estimate(coverage[..., -1:] - np.take_along_axis(coverage, last, -1)),
        "completeness_error": estimate(error),
        "completeness_within_5_points": estimate(1.0 * (error[..., 2:] <= 0.05)),
    }
