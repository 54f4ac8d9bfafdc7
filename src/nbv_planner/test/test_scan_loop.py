from dataclasses import replace
from threading import Event

import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.scan import Reach, Stop, run_scan

VIEWS = nbv.ViewSpace.sphere(nbv.Region((0, 0, 0), 1))


class LoggingRig:
    def __init__(self, open_views=range(33), failing=()):
        self.open, self.failing, self.log = np.isin(np.arange(33), open_views), failing, []

    def reachable(self, views):
        return Reach(self.open)

    def move(self, views, view):
        self.log.append(("move", view))
        if view in self.failing:
            raise nbv.MoveError("blocked")
        self.pose = views.poses[view]

    def capture(self):
        return nbv.DepthFrame(np.full((4, 4), np.inf), np.eye(3), self.pose)

    def finish(self):
        self.log.append(("finish", None))


class LowestFirst:
    """Takes the open views in order, and is done after `enough` frames."""

    views = VIEWS

    def __init__(self, enough=99):
        self.used, self.enough = np.zeros(33, bool), enough

    def add(self, frame):
        self.used |= VIEWS.matching(frame.T_world_camera)

    def decide(self, reachable=None, travel_s=None):
        view = next(iter(np.flatnonzero(reachable & ~self.used).tolist()), None)
        decision = nbv.Decision(view, np.zeros(33), view)
        return replace(decision, done=view is None or self.used.sum() >= self.enough)


def scan(rig, planner, **options):
    steps = []
    return run_scan(rig, planner, on_view=steps.append, **options), steps


def test_stops_when_done_unless_a_count_is_given():
    outcome, steps = scan(LoggingRig(), LowestFirst(enough=3))
    assert (outcome.stop, len(steps)) == (Stop.DONE, 3)
    outcome, steps = scan(LoggingRig(), LowestFirst(enough=3), view_count=5)
    assert (outcome.stop, len(steps)) == (Stop.VIEW_COUNT, 5)


def test_running_out_of_views_is_a_named_outcome():
    rig = LoggingRig(open_views=[4, 7])
    outcome, _ = scan(rig, LowestFirst(), view_count=10)
    assert outcome.stop == Stop.NO_VIEW
    assert rig.log == [("move", 4), ("move", 7), ("finish", None)]


def test_a_failed_move_gives_way_to_the_next_best_and_says_why():
    _, steps = scan(LoggingRig(failing=[0, 1]), LowestFirst(), view_count=1)
    assert steps[0].decision.view == 2
    assert steps[0].failed_moves == ((0, "blocked"), (1, "blocked"))


def test_ends_when_every_move_fails():
    outcome, steps = scan(LoggingRig(failing=range(33)), LowestFirst())
    assert (outcome.stop, len(outcome.failed_moves), steps) == (Stop.NO_VIEW, 33, [])


def test_each_frame_is_handed_over_before_the_next_move():
    rig = LoggingRig()
    run_scan(rig, LowestFirst(), view_count=2, on_view=lambda s: rig.log.append(("save", s.index)))
    assert [name for name, _ in rig.log] == ["move", "save", "move", "save", "finish"]


def test_nothing_moves_after_a_cancel():
    rig, cancel = LoggingRig(), Event()
    with pytest.raises(nbv.Cancelled):
        run_scan(rig, LowestFirst(), on_view=lambda step: cancel.set(), cancel=cancel)
    assert rig.log == [("move", 0)]


def test_resumes_from_earlier_frames():
    _, first = scan(LoggingRig(), LowestFirst(), view_count=2)
    _, rest = scan(LoggingRig(), LowestFirst(), view_count=4, earlier=[s.frame for s in first])
    assert [(step.index, step.decision.view) for step in rest] == [(2, 2), (3, 3)]
