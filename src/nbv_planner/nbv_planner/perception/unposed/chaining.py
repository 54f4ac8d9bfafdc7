"""Placing frames one after another against those already placed, then all together."""

from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.common.progress import counted
from nbv_planner.geometry import invert_pose
from nbv_planner.perception.aligning.comparing import Tally
from nbv_planner.perception.aligning.fitting import (
    ANY_MOTION,
    ON_THE_TABLE,
    Body,
    Fits,
    angles_between,
    fit,
    settle,
)
from nbv_planner.perception.aligning.sights import Sights, moved_samples
from nbv_planner.perception.unposed.guessing import free_turns, turns_on_table

AMBIGUOUS = "it fits equally well at several turns"
NO_FIT = "it fits the other frames at no turn"
# Tolerances, as shares of the object's size.
_SEARCHING = (0.08, 0.06, 0.05, 0.04, 0.03, 0.03, 0.025, 0.025)
_TIGHTEST, _LOOSEST = 0.007, 0.03
_USUAL_STEP = np.radians(65)
_RIVAL_TURNS = np.radians((12, 40))  # nearer is the same fit; farther, a symmetry of the object
_RIVAL_COST = 1.25  # times the best
_WORST_COST = 0.3
_LEAST_OVERLAP = 0.08  # of a frame's points, summed over the frames that it is fitted to
_MOST_PARTNERS = 14
_LEVELLING = 0.05


class Chain(NamedTuple):
    cameras: FloatArray  # (N, 4, 4) in a common frame; for a frame left out, its neighbour's
    left_out: dict[int, str]
    misfits: FloatArray  # (N,) metres


class Chainer:
    """`levels` holds each T_level_camera: a frame with its origin by the object, and z up."""

    def __init__(self, sights: Sights, levels: FloatArray, on_table: bool) -> None:
        self._sights, self._levels, self._size = sights, levels, sights.size
        self._motions, self._on_table = ON_THE_TABLE if on_table else ANY_MOTION, on_table
        self._samples = np.array(
            [moved_samples(T, s[:600]) for T, s in zip(levels, sights.samples, strict=True)], "f4"
        )
        self._searched: dict[tuple[int, int], Fits] = {}
        # Noise shows in how closely neighbouring frames can be made to agree.
        some = range(0, len(levels) - 1, 1 + len(levels) // 8)
        tallies = [self._search(index, index + 1).tally for index in some]
        spread = np.median([np.sqrt(t.squares[0] / max(t.agreeing[0], 1e-9)) for t in tallies])
        self._tolerance = self._size * np.clip(4 * spread * _SEARCHING[-1], _TIGHTEST, _LOOSEST)

    def chain(self, first: int) -> Chain:
        """Go on from frame `first` to the end, then try those that are left from both sides."""
        count = len(self._levels)
        poses: dict[int, FloatArray] = {first: np.eye(4)}
        left_out: dict[int, str] = {}
        misfits = np.full(count, np.nan)
        order = [*range(first + 1, count), *range(first - 1, -1, -1)]
        for again in (False, True):
            for index in counted(order, "Placing frames"):
                placed = self._place(index, poses, again)
                if isinstance(placed, str):
                    left_out[index] = placed
                else:
                    poses[index] = placed
                    left_out.pop(index, None)
            while len(poses) > 1 and not poses.keys().isdisjoint(order):
                frames = np.array(sorted(poses))
                tally = self._settle(poses, frames)
                misfits[frames] = self._tolerance * np.sqrt(tally.squares / (tally.agreeing + 1e-9))
                limit = np.clip(4 * np.median(tally.cost), _WORST_COST / 4, _WORST_COST)
                if tally.cost.max() < limit:
                    break
                left_out[worst := int(frames[tally.cost.argmax()])] = NO_FIT
                del poses[worst]
            order = sorted(left_out, reverse=True)
        nearest = [min(poses, key=lambda other: abs(other - index)) for index in range(count)]
        return Chain(np.array([poses[i] @ self._levels[i] for i in nearest]), left_out, misfits)

    def _search(self, fixed: int, moving: int) -> Fits:
        """The best few poses of one frame's level in another's."""
        if (fixed, moving) not in self._searched:
            starts = free_turns()
            if self._on_table:
                starts = turns_on_table(self._samples[fixed], self._samples[moving], self._size)
            one, other = (self._body({i: np.eye(4)}).thinned(1, 120) for i in (fixed, moving))
            tolerances = self._size * np.array(_SEARCHING)
            fits = fit(self._sights, one, other, starts, tolerances, self._size, self._motions)
            self._searched[fixed, moving] = fits.distinct(16, self._size)
        return self._searched[fixed, moving]

    def _place(self, index: int, poses: dict[int, FloatArray], again: bool) -> FloatArray | str:
        """The pose of that frame's level, or why it has none."""
        count = len(self._levels)
        nearest = sorted(poses, key=lambda other: abs(other - index))
        # The last frames are also neighbours of the first, if the object went all the way round.
        round_the_end = min(poses, key=lambda other: count - abs(other - index))
        guides = dict.fromkeys([*nearest[:2], round_the_end] if again else nearest[:1])
        starts = np.vstack([poses[guide] @ self._search(guide, index).poses for guide in guides])
        others = dict.fromkeys([*nearest[:2], *nearest[:1:-1][:: 1 + len(nearest) // 5]])
        fixed = self._body({other: poses[other] for other in others}).thinned(count, 250)
        moving = self._body({index: np.eye(4)}).thinned(1, 250)
        tolerances = np.geomspace(0.035 * self._size, self._tolerance, 5).repeat((1, 1, 1, 1, 3))
        fits = fit(self._sights, fixed, moving, starts, tolerances, self._size, self._motions)

        previous = nearest[0]
        steps = angles_between(fits.poses, poses[previous])
        excess = np.maximum(steps - _USUAL_STEP * abs(index - previous), 0) / np.radians(25)
        costs = fits.tally.cost * np.minimum(1 + excess**2, 3)
        if self._on_table and len(nearest) > 1:  # people keep turning the same way
            before = _yaws(invert_pose(poses[nearest[1]]) @ poses[previous]) * (
                previous - nearest[1]
            )
            now = _yaws(invert_pose(poses[previous]) @ fits.poses) * (index - previous)
            costs *= np.where((now * before < 0) & (steps > 0.1), 1.6, 1)
        costs[fits.tally.agreeing * len(others) < _LEAST_OVERLAP] = np.inf
        best = int(costs.argmin())
        if np.isinf(costs[best]) or fits.tally.cost[best] > _WORST_COST:
            return NO_FIT
        apart = angles_between(fits.poses, fits.poses[best])
        rivals = (apart > _RIVAL_TURNS[0]) & (apart < _RIVAL_TURNS[1])
        return AMBIGUOUS if (costs[rivals] < _RIVAL_COST * costs[best]).any() else fits.poses[best]

    def _body(self, poses: dict[int, FloatArray]) -> Body:
        frames, stacked = np.array(list(poses)), np.array(list(poses.values()))
        samples = np.array([moved_samples(T, self._samples[i]) for i, T in poses.items()], "f4")
        return Body(frames, stacked @ self._levels[frames], samples)

    def _settle(self, poses: dict[int, FloatArray], frames: IntArray) -> Tally:
        """Correct all `poses` together, which closes the loop. Returns each frame's mean tally."""
        cameras = np.array([poses.get(i, np.eye(4)) @ T for i, T in enumerate(self._levels)])
        axes = cameras[frames, :3, 2]
        ranked = np.argsort(-axes @ axes.T + 9 * np.eye(len(frames)), axis=1)[:, :-1]
        ranks = np.unique(np.geomspace(1, len(frames) - 1, 2 * _MOST_PARTNERS).round()).astype(int)
        partners = ranked[:, ranks - 1]
        ends = np.column_stack([np.arange(len(frames)).repeat(len(ranks)), partners.ravel()])
        bodies = np.zeros(len(cameras), int)
        bodies[frames] = np.arange(len(frames))
        tolerances = self._tolerance * np.array([2.5, 2, 1.5, 1.2, 1, 1, 1, 1])
        levelling = _LEVELLING * self._on_table
        points = int(np.clip(200_000 // len(ends), 200, 1500))
        moves, tallies = settle(
            self._sights, cameras, bodies, frames[ends], points, tolerances, self._size, levelling
        )
        sums = np.array([np.bincount(ends.ravel(), column.repeat(2)) for column in tallies.T])
        poses.update({int(i): move @ poses[i] for i, move in zip(frames, moves, strict=True)})
        return Tally(*sums / np.bincount(ends.ravel()))


def _yaws(poses: FloatArray) -> FloatArray:
    return np.arctan2(poses[..., 1, 0], poses[..., 0, 0])
