"""One closed-loop scan under a protocol, with each decision judged against the truth."""

import time
from functools import partial
from typing import Any

import numpy as np

from nbv_planner import Decision, Frame, NbvError, ViewSpace
from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.planner import Planner
from nbv_planner.planning.formulas import FORMULAS, apply_formula
from nbv_planner.planning.uncertainty import Uncertainty, best_open
from nbv_planner.scan import Reach, Step, run_scan
from nbv_tools.bench.contenders import ORACLE, Contender
from nbv_tools.bench.protocols import Protocol, is_right
from nbv_tools.bench.sightings import Sightings, share

Record = dict[str, Any]
SIGMAS = ("sigma_accuracy", "sigma_whole", "sigma_mean", "sigma_nbv")


class ProtocolRig:
    """A camera that steps to the next stop after each view."""

    def __init__(self, sightings: Sightings, protocol: Protocol, sensor: str, seed: int) -> None:
        self.sightings, self.sensor = sightings, sensor
        self._reachable = partial(protocol.reachable, len(sightings.views))
        self.rng = np.random.default_rng(seed)
        self.order = [int(self.rng.choice(np.flatnonzero(self._reachable(0))))]

    @property
    def taken(self) -> BoolArray:
        return np.isin(np.arange(len(self.sightings.views)), self.order)

    def reachable(self, views: ViewSpace) -> Reach:
        return Reach(self._reachable(len(self.order)) & ~self.taken)

    def move(self, views: ViewSpace, view: int) -> None:
        self.order.append(view)

    def capture(self) -> Frame:
        return self.sightings.frame(self.order[-1], self.sensor, self.rng)

    def finish(self) -> None:
        pass


class TimedPlanner:
    """Counts the processor time from each frame going in to the next decision coming out."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.views = planner, planner.views
        self.seconds: list[float] = []

    def add(self, frame: Frame) -> None:
        self._started = time.process_time()
        self.planner.add(frame)

    def decide(
        self, reachable: BoolArray | None = None, travel_s: FloatArray | None = None
    ) -> Decision:
        decision = self.planner.decide(reachable, travel_s)
        self.seconds.append(time.process_time() - self._started)
        return decision


def run_trial(sightings: Sightings, protocol: Protocol, contender: Contender, seed: int) -> Record:
    """The same seed gives every contender the same first view."""
    rig = ProtocolRig(sightings, protocol, contender.sensor, seed)
    length, outer = min(protocol.views, len(sightings.views)), float(share(sightings.outer))
    coverage, steps = [sightings.coverage(rig.taken)], []

    def judge(decision: Decision, open_views: BoolArray, largest: tuple[float, ...] | None) -> None:
        before = rig.taken & (np.arange(len(open_views)) != decision.view)
        gains = sightings.gains(before)
        step = _judged(decision, gains, open_views)
        steps.append(step | _errors(decision, gains, open_views, outer, largest))
        coverage.append(sightings.coverage(rig.taken))

    if contender.method == ORACLE:
        while len(rig.order) < length:
            open_views, gains = rig.reachable(sightings.views).open, sightings.gains(rig.taken)
            view = best_open(gains, open_views)
            rig.move(sightings.views, view)
            judge(Decision(view, gains, view), open_views, None)
    else:
        timed = TimedPlanner(contender.planner(sightings.views, seed))

        def on_view(step: Step) -> None:
            judge(step.decision, step.open, timed.planner.calibration.sigma_view_max)
            steps[-1]["ms"] = round(1000 * timed.seconds[-1], 2)

        run_scan(rig, timed, view_count=length, earlier=[rig.capture()], on_view=on_view)
    if len(coverage) < length:
        raise NbvError(f"{contender.label} had no view left after {len(coverage)}")
    return {"views": rig.order, "coverage": coverage, "steps": steps}


def _judged(decision: Decision, gains: FloatArray, open_views: BoolArray) -> Record:
    assert decision.view is not None and decision.proposed is not None
    return {
        "open": int(open_views.sum()),
        "best_gain": gains[open_views].max(),
        "gain": gains[decision.view],
        "proposed_gain": gains[decision.proposed],
        "right": is_right(gains, open_views, decision.view),
        "proposed_right": is_right(gains, open_views, decision.proposed),
        "accepted": bool(decision.accepted),
        "gated": decision.limit is not None,
        "done": decision.done,
        "completeness": decision.completeness,
    }


def _errors(
    decision: Decision,
    gains: FloatArray,
    open_views: BoolArray,
    outer: float,
    largest: tuple[float, ...] | None,
) -> Record:
    """The thesis's measures of a Bayesian prediction, and of each formula applied to it."""
    if decision.mean is None or decision.sigma_view is None:
        return {}
    sigmas = {name: getattr(decision, name) for name in SIGMAS}
    uncertainty = Uncertainty(decision.mean, decision.sigma_view, **sigmas)
    truth = gains[open_views] / outer
    scores = [apply_formula(name, uncertainty, largest) for name in FORMULAS]
    misses = np.abs(decision.mean[open_views] - truth)
    return {
        **sigmas,
        "error": float(np.linalg.norm(misses)),
        "within_2_sigma": float(np.mean(misses <= 2 * decision.sigma_view[open_views] + 1e-4)),
        "sigma_view": decision.sigma_view.round(5).tolist(),
        "formula_errors": [round(float(np.linalg.norm(s[open_views] - truth)), 5) for s in scores],
        "formula_right": [
            int(is_right(gains, open_views, best_open(s, open_views))) for s in scores
        ],
    }
