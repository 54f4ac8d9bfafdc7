"""Planning for an object that has been turned over: only what no placement has shown counts."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.decision import Decision
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.fusion.model import Model, fuse_shape
from nbv_planner.fusion.unseen import Unseen
from nbv_planner.geometry import transform_points
from nbv_planner.perception.placing.joining import join_placements
from nbv_planner.perception.tracker import track
from nbv_planner.scan import ViewPlanner
from nbv_planner.views import ViewSpace

_FEWEST_FRAMES = 3  # from which the object is found again
_GOOD_ENOUGH = 0.7  # of the best open view's gain
_VOXELS_ACROSS = 100  # enough to plan by, and quick


class TurnedPlanner:
    """Lets `planner` choose among the views that show most of what `earlier` had to guess.

    It is done when no view would add `least_gain` of the whole surface. The frames are aligned
    anew for each decision, and while they cannot be, `planner` chooses among all views. So a scan
    is never cut short with too few frames to join to the earlier model.
    """

    def __init__(self, planner: ViewPlanner, earlier: Model, least_gain: float) -> None:
        self._planner, self._earlier, self._least_gain = planner, earlier, least_gain
        self._frames: list[Frame] = []
        self._gains: FloatArray | None = None

    @property
    def views(self) -> ViewSpace:
        return self._planner.views

    def add(self, frame: Frame) -> None:
        self._planner.add(frame)
        self._frames.append(frame)
        self._gains = None

    def decide(
        self, reachable: BoolArray | None = None, travel_s: FloatArray | None = None
    ) -> Decision:
        if self._gains is None and len(self._frames) >= _FEWEST_FRAMES:
            with suppress(InputError):  # the frames so far may be too few to align
                self._gains = self._view_gains()
        if self._gains is None:
            return self._planner.decide(reachable, travel_s)
        gains = self._gains if reachable is None else self._gains * reachable
        if gains.max() > self._least_gain:
            decision = self._planner.decide(gains >= _GOOD_ENOUGH * gains.max(), travel_s)
            if decision.view is not None and not decision.done:
                return decision
        decision = self._planner.decide(reachable, travel_s)
        # Without travel times, a view that is closed now may open later.
        best = (self._gains if travel_s is None else gains).max()
        return replace(decision, done=decision.done or bool(best <= self._least_gain))

    def _view_gains(self) -> FloatArray:
        """(N,) the share of the whole surface that each view would add."""
        earlier, turned = self._earlier, track(self._frames, self.views.region, crop=False)
        joined = join_placements([earlier.estimate, turned], refine_poses=False)
        voxel = max(earlier.voxel, joined.region.diagonal / _VOXELS_ACROSS)
        closed, placement = fuse_shape(joined, voxel).whole, joined.placements[-1]
        if not closed.guessed.any():
            return np.zeros(len(self.views))
        unseen, eyes = Unseen(closed), self.views.positions
        taken = np.array([frame.T_world_camera[:3, 3] for frame in self._frames])
        visible = unseen.visible_from(
            transform_points(placement.T_object_world, np.vstack([taken, eyes]))
        )
        # What a camera faced and did not read is too dark or shiny for it.
        readable = ~visible[:, : len(taken)].any(axis=1)
        gains = unseen.share * (visible[:, len(taken) :] & readable[:, None]).mean(axis=0)
        return gains if placement.support is None else gains * (placement.support.heights(eyes) > 0)
