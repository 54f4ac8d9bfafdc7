"""The thesis's study of a Bayesian method: does its uncertainty tell of its errors?"""

import numpy as np
from scipy import stats

from nbv_planner.common.arrays import FloatArray
from nbv_planner.planning.formulas import FORMULAS
from nbv_tools.bench.summary import Trials, column, estimate
from nbv_tools.bench.trial import SIGMAS, Record

SCATTER_POINTS = 300
LIMITS_SHOWN = 40


def study(trials: Trials) -> Record | None:
    """None for a method without uncertainty. Accuracy here is that of the method's own choice."""
    by_object = column(trials, "error")
    known = np.isfinite(by_object)
    if known.sum() < 2:
        return None
    error, right = by_object[known], column(trials, "proposed_right")[known]
    sigmas = {name: column(trials, name)[known] for name in SIGMAS}
    errors = {"euclidean": error, "squared": error**2}
    shown = slice(None, None, max(1, len(error) // SCATTER_POINTS))
    edges = np.linspace(0, 1, 11)
    return {
        "euclidean_error": estimate(by_object),
        "squared_error": estimate(by_object**2),
        "accuracy": estimate(column(trials, "proposed_right"), known),
        "within_2_sigma": estimate(column(trials, "within_2_sigma")),
        "surest_quarter_right": _surest_share(sigmas["sigma_accuracy"], right, 0.25),
        "fits": {
            sigma: {kind: _fit(values, misses) for kind, misses in errors.items()}
            for sigma, values in sigmas.items()
        },
        "scatter": {name: values[shown].tolist() for name, values in (sigmas | errors).items()},
        "by_sigma_accuracy": {
            "edges": edges.tolist(),
            "right": np.histogram(sigmas["sigma_accuracy"][right == 1], edges)[0].tolist(),
            "wrong": np.histogram(sigmas["sigma_accuracy"][right == 0], edges)[0].tolist(),
        },
        "by_limit": {
            name: by_limit(sigmas[name], {"accuracy": right, "error": error}, LIMITS_SHOWN)
            for name in ("sigma_accuracy", "sigma_whole")
        },
        "formulas": {
            name: {"error": float(miss), "accuracy": float(accuracy)}
            for name, miss, accuracy in zip(
                FORMULAS,
                column(trials, "formula_errors")[known].mean(axis=0),
                column(trials, "formula_right")[known].mean(axis=0),
                strict=True,
            )
        },
    }


def by_limit(
    sigma: FloatArray, measures: dict[str, FloatArray], most: int | None = None
) -> dict[str, list[float]]:
    """For each possible limit, the share of decisions kept and each measure's mean over them."""
    order = np.argsort(sigma)
    limits = np.unique(sigma)
    if most and len(limits) > most:
        limits = limits[np.linspace(0, len(limits) - 1, most).astype(int)]
    kept = np.searchsorted(sigma[order], limits, side="right")
    means = {k: (np.cumsum(v[order])[kept - 1] / kept).tolist() for k, v in measures.items()}
    return {"limit": limits.tolist(), "kept": (kept / len(sigma)).tolist(), **means}


def _surest_share(sigma: FloatArray, right: FloatArray, share: float) -> float:
    """Accuracy on exactly that share; decisions tied at its edge count in proportion."""
    curve = by_limit(sigma, {"accuracy": right})
    kept = np.array([0, *curve["kept"]])
    return float(np.interp(share, kept, kept * [0, *curve["accuracy"]]) / share)


def _fit(sigma: FloatArray, error: FloatArray) -> Record:
    if np.ptp(sigma) == 0 or np.ptp(error) == 0:
        return {"slope": 0.0, "intercept": float(error.mean()), "r2": 0.0}
    line = stats.linregress(sigma, error)
    return {"slope": line.slope, "intercept": line.intercept, "r2": line.rvalue**2}
