"""The scan loop: decide, move, capture, until another view is not worth taking."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from threading import Event
from typing import NamedTuple, Protocol

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import Cancelled, MoveError
from nbv_planner.frames import Frame
from nbv_planner.views import ViewSpace

MAX_FRAMES = 1000


class Reach(NamedTuple):
    open: BoolArray  # (N,) the views that the rig can take next
    travel_s: FloatArray | None = None  # (N,) how long each would take to get to


class Rig(Protocol):
    """Whatever carries the camera. `views` may change between calls, as the region is corrected."""

    def reachable(self, views: ViewSpace) -> Reach: ...

    def move(self, views: ViewSpace, view: int) -> None:
        """Take the camera to that view, or raise MoveError so that the next best is tried."""

    def capture(self) -> Frame: ...

    def finish(self) -> None:
        """Park. Not called after an error or a cancel, when nothing more may move."""


class ViewPlanner(Protocol):
    """A `Planner`, or something that stands in for one."""

    @property
    def views(self) -> ViewSpace: ...

    def add(self, frame: Frame) -> object: ...

    def decide(
        self, reachable: BoolArray | None = None, travel_s: FloatArray | None = None
    ) -> Decision: ...


class FailedMove(NamedTuple):
    view: int
    reason: str


class Stop(StrEnum):
    DONE = "done"  # the planner expects too little from another view
    VIEW_COUNT = "view_count"
    NO_VIEW = "no_view"  # every view is used, out of reach or has failed


@dataclass(frozen=True, eq=False)
class Step:
    """One view taken, and how it was chosen."""

    index: int
    views: ViewSpace
    open: BoolArray
    decision: Decision
    decide_s: float
    failed_moves: tuple[FailedMove, ...]  # better views that the rig could not get to
    frame: Frame


class Outcome(NamedTuple):
    stop: Stop
    last_decision: Decision  # made after the last frame, and not acted on
    failed_moves: tuple[FailedMove, ...]  # since the last frame


def run_scan(
    rig: Rig,
    planner: ViewPlanner,
    *,
    view_count: int | None = None,
    earlier: Sequence[Frame] = (),
    on_view: Callable[[Step], None] = lambda step: None,
    cancel: Event | None = None,
) -> Outcome:
    """Scan until the planner is done or, if given, there are `view_count` frames in all.

    `earlier` frames resume a scan. `on_view` gets each frame before anything else happens to it,
    so that it can be saved first. Setting `cancel` raises Cancelled before the next move.
    """
    for frame in earlier:
        planner.add(frame)
    taken = len(earlier)
    failed: list[FailedMove] = []
    while True:
        _raise_if_set(cancel)
        views = planner.views
        reach = rig.reachable(views)
        open_views = reach.open & ~np.isin(np.arange(len(views)), [move.view for move in failed])
        started = time.perf_counter()
        decision = planner.decide(open_views, reach.travel_s)
        decide_s = time.perf_counter() - started
        stop = _reason_to_stop(decision, taken, view_count)
        _raise_if_set(cancel)
        if stop or decision.view is None:
            rig.finish()
            return Outcome(stop or Stop.NO_VIEW, decision, tuple(failed))
        try:
            rig.move(views, decision.view)
        except MoveError as error:
            failed.append(FailedMove(decision.view, str(error)))
            continue
        frame = rig.capture()
        on_view(Step(taken, views, open_views, decision, decide_s, tuple(failed), frame))
        planner.add(frame)
        taken, failed = taken + 1, []


def _reason_to_stop(decision: Decision, taken: int, view_count: int | None) -> Stop | None:
    if taken >= (view_count or MAX_FRAMES):
        return Stop.VIEW_COUNT
    if view_count is None and taken and decision.done and decision.view is not None:
        return Stop.DONE
    return None


def _raise_if_set(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise Cancelled("the scan was cancelled")
