"""A planner's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from nbv_planner.errors import InputError
from nbv_planner.planning.formulas import FORMULAS

GateName = Literal["accuracy", "whole", "none"]
FallbackName = Literal["visibility-net", "rear-side", "least-change"]
MAX_PASSES = 1000


@dataclass(frozen=True)
class Calibration:
    """What `nbv calibrate` stores beside a network's weights."""

    accuracy_limit: float | None = None
    whole_limit: float | None = None
    sigma_view_max: tuple[float, ...] | None = None  # for the thesis's σ_normalized
    # Passes disagree more among more views. Pairs of a number of open views and its limit.
    accuracy_limit_by_count: tuple[tuple[int, float], ...] = ()

    def accuracy_limit_for(self, open_count: int) -> float | None:
        if not self.accuracy_limit_by_count:
            return self.accuracy_limit
        counts, limits = zip(*self.accuracy_limit_by_count, strict=True)
        return float(np.interp(np.log(open_count), np.log(counts), limits))


@dataclass(frozen=True)
class Options:
    """Keyword arguments of `Planner`."""

    weights: Path | str | None = None  # in place of the shipped ones
    passes: int = 40
    gate: GateName | None = None  # by default, accuracy for bayesian-pc-nbv and none for the rest
    limit: float | None = None  # in place of the calibrated one
    fallback: FallbackName = "visibility-net"
    formula: str = "mean"  # how mean and σ make a score: a key of `formulas.FORMULAS`
    least_gain: float = 0.005  # a view predicted to add a smaller share is not worth taking

    def __post_init__(self) -> None:
        for name, choices in (("gate", GateName), ("fallback", FallbackName)):
            if getattr(self, name) not in (*get_args(choices), getattr(Options, name)):
                raise InputError(
                    f"unknown {name} {getattr(self, name)!r}; "
                    f"choose from {', '.join(get_args(choices))}"
                )
        if self.formula not in FORMULAS:
            raise InputError(f"unknown formula {self.formula!r}; choose from {', '.join(FORMULAS)}")
        if not (isinstance(self.passes, int) and 2 <= self.passes <= MAX_PASSES):
            raise InputError(f"passes must be from 2 to {MAX_PASSES}, not {self.passes!r}")
        if self.limit is not None and not self.limit >= 0:
            raise InputError(f"the gate's limit must be zero or more, not {self.limit}")
        if not 0 <= self.least_gain < 1:
            raise InputError(f"least_gain must be a share from 0 to 1, not {self.least_gain}")
