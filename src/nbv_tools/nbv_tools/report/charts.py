"""The report's charts: a value for each view, placed for the template's SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nbv_tools.job.log import ScanLog

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 410, 10, 160  # in the SVG's own units
_MOST_TICKS = 10


class Chart(NamedTuple):
    series: dict[str, list[tuple[float, float]]]  # by their CSS class
    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, str]]


def coverage_chart(log: ScanLog) -> Chart | None:
    # The estimate that follows a frame is made in the next decision.
    estimates = [step.decision.get("completeness") for step in log.steps[1:]] + [log.completeness]
    return _chart({"true": log.coverage or [], "estimate": estimates}, 1.0, ".0%")


def gate_chart(log: ScanLog, gate: str) -> Chart | None:
    decisions = [step.decision for step in log.steps]
    series = {
        name: [d.get(f"sigma_{gate}") if d["accepted"] == accepted else None for d in decisions]
        for name, accepted in (("accepted", True), ("refused", False))
    }
    series["limit"] = [decision.get("limit") for decision in decisions]
    largest = max((value or 0 for values in series.values() for value in values), default=0)
    return _chart(series, 1.0 if gate == "accuracy" else 1.1 * largest or 1.0, ".2g")


def _chart(series: Mapping[str, Sequence[float | None]], top: float, form: str) -> Chart | None:
    count = max(map(len, series.values()))

    def x(view: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (view - 0.5) / count, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(value / top, 1), 1)

    placed = {
        name: [(x(view), y(value)) for view, value in enumerate(values, 1) if value is not None]
        for name, values in series.items()
    }
    if not any(placed.values()):
        return None
    views = range(1, count + 1, math.ceil(count / _MOST_TICKS))
    levels = [top * quarter / 4 for quarter in range(5)]
    return Chart(placed, [(x(v), v) for v in views], [(y(v), format(v, form)) for v in levels])
