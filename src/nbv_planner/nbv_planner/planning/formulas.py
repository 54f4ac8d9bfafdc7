"""Ways to fold uncertainty into the score: the thesis's Tables 4.4 to 4.8."""

import operator
from collections.abc import Callable

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.planning.uncertainty import Uncertainty

# The second argument is σ_normalized: σ_view over its largest value in calibration.
Formula = Callable[[Uncertainty, FloatArray], FloatArray]


def _divide(mean: FloatArray, sigma: FloatArray | float) -> FloatArray:
    return mean / np.maximum(sigma, 1e-9)


def _plain(combine: Callable[..., FloatArray], sigma: str) -> Formula:
    return lambda u, _: combine(u.mean, getattr(u, sigma))


def _normalized(sign: str, combine: Callable[..., FloatArray]) -> dict[str, Formula]:
    return {
        f"mean^2{sign}view*norm": lambda u, norm: combine(u.mean**2, u.sigma_view * norm),
        f"mean{sign}view*norm*0.8": lambda u, norm: combine(u.mean, u.sigma_view * norm * 0.8),
        f"mean{sign}view*norm*accuracy^0.4": lambda u, norm: combine(
            u.mean, u.sigma_view * norm * u.sigma_accuracy**0.4
        ),
    }


_OPERATORS: dict[str, Callable[..., FloatArray]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
}
_SIGMAS = {
    "view": "sigma_view",
    "average": "sigma_mean",
    "whole": "sigma_whole",
    "nbv": "sigma_nbv",
}

FORMULAS: dict[str, Formula] = {
    "mean": lambda u, _: u.mean,
    **{
        f"mean{sign}{name}": _plain(combine, sigma)
        for name, sigma in _SIGMAS.items()
        for sign, combine in _OPERATORS.items()
    },
    **_normalized("+", operator.add),
    **_normalized("-", operator.sub),
}


def apply_formula(
    name: str, uncertainty: Uncertainty, sigma_view_max: tuple[float, ...] | None
) -> FloatArray:
    """(N,) scores. Without a calibration for these views, σ is normalised by its own largest."""
    sigma = uncertainty.sigma_view
    fits = sigma_view_max is not None and len(sigma_view_max) == len(sigma)
    largest = np.array(sigma_view_max) if fits else float(sigma.max())
    return FORMULAS[name](uncertainty, _divide(sigma, largest))
