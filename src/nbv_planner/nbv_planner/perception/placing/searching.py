"""Finding how one placement lies against others, from every rotation."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import FloatArray
from nbv_planner.perception.aligning.comparing import Tally, compare
from nbv_planner.perception.aligning.fitting import Body, Fits, even_turns, fit, separations
from nbv_planner.perception.aligning.sights import Sights, moved_samples

_TILTS, _YAWS, _YAWS_KEPT = 160, 24, 4
# Each round: the fits that go on, the frames and points used, and tolerances as shares of the size.
_ROUNDS = (
    (120, 4, 70, (0.09, 0.07, 0.05, 0.04, 0.035, 0.03, 0.03)),
    (24, 6, 250, (0.04, 0.03, 0.025, 0.02, 0.02, 0.015, 0.015)),
)
_TIGHTEST, _LOOSEST = 0.007, 0.03
_ENOUGH_OVERLAP = 0.2  # with less, what overlaps is mostly edges, which look noisier than they are
_SAME_SIDE_UP = np.cos(np.radians(20))
_RIVAL_COST = 1.3  # times the best
_WORST_COST, _SPARE_CONTRADICTED, _SPARE_MISCOLORED = 0.35, 0.02, 0.2
_SAME_SURFACE = 0.025  # of the size
_SAME_TINT = (0.5, 0.25, 0.25)
_MOST_DIFFERENT = 0.02  # the share of points by which two alignments of the same shape may differ


class Match(NamedTuple):
    pose: FloatArray  # T_fixed_moving
    cost: float
    is_sound: bool  # whether the two disagree little more than each one's own frames do
    tolerance: float  # metres
    rivals: int  # other poses that fit as well
    matters: bool  # whether any of those would give another model


def match(sights: Sights, fixed: Body, moving: Body, size: float) -> Match:
    fits = _searched(sights, fixed, moving, size)
    # Noise shows in how closely frames agree: each placement's own, and the best fit's.
    searched = size * _ROUNDS[-1][-1][-1]
    tallies = [_own_tally(sights, body, searched) for body in (fixed, moving)] + [fits.tally]
    spread = max(np.sqrt(t.squares[0] / max(t.agreeing[0], _ENOUGH_OVERLAP)) for t in tallies)
    tolerance = float(np.clip(4 * spread * searched, _TIGHTEST * size, _LOOSEST * size))
    one, other = (body.thinned(12, 1000) for body in (fixed, moving))
    fits = fit(sights, one, other, fits.poses, tolerance * np.array([2, 1.5, 1, 1, 1, 1]), size)
    fits = fits.distinct(len(fits.poses), size)
    # The object is said to have been turned over, so of two like fits the one that turns it wins.
    costs = fits.tally.cost * np.where(fits.poses[:, 2, 2] > _SAME_SIDE_UP, 2, 1)
    pose = fits.poses[best := int(costs.argmin())]
    rivals = (costs < _RIVAL_COST * costs[best]) & (separations(fits.poses, pose, size) > 0.05)
    whole = np.vstack([fixed.samples[0], moved_samples(pose, moving.samples[0])])
    matters = any(
        _differs(moved_samples(T, other.samples[0]), whole, size) for T in fits.poses[rivals]
    )
    found = fits.where([best]).tally
    is_sound = any(
        _is_sound(found, _own_tally(sights, body, tolerance)) for body in (fixed, moving)
    )
    return Match(pose, float(found.cost[0]), is_sound, tolerance, int(rivals.sum()), matters)


def _searched(sights: Sights, fixed: Body, moving: Body, size: float) -> Fits:
    turns = even_turns(_TILTS, _YAWS)
    one, other = fixed.thinned(3, 50), moving.thinned(3, 50)
    costs = fit(
        sights, one, other, turns.reshape(-1, 4, 4), np.array([0.07 * size]), size
    ).tally.cost
    # Every tilt goes on, because a face laid on the other face looks better at first than two
    # sides that share only a rim. Upright and upside down are so usual that all their yaws do.
    best = np.argsort(costs.reshape(_TILTS, _YAWS), axis=1)[2:, :_YAWS_KEPT]
    starts = np.vstack([*even_turns(2, 2 * _YAWS), *turns[np.arange(2, _TILTS)[:, None], best]])
    for kept, frames, points, tolerances in _ROUNDS:
        one, other = fixed.thinned(frames, points), moving.thinned(frames, points)
        fits = fit(sights, one, other, starts, size * np.array(tolerances), size).distinct(
            kept, size
        )
        starts = fits.poses
    return fits


def _own_tally(sights: Sights, body: Body, tolerance: float) -> Tally:
    """How the body's frames agree with each other, which shows what the camera's faults cause."""
    pairs = np.argwhere(~np.eye(len(body.frames), dtype=bool))
    T_source, T_target = body.cameras[pairs.T]
    samples = sights.samples[:, :300]
    tallies, _ = compare(sights, samples, body.frames[pairs], T_source, T_target, tolerance, False)
    return Tally(*tallies.sum(axis=0)[:, None] / max(len(pairs), 1))


def _is_sound(found: Tally, usual: Tally) -> bool:
    miscolored, usually = (tally.miscolored / (tally.agreeing + 0.02) for tally in (found, usual))
    return bool(
        found.contradicted < 3 * usual.contradicted + _SPARE_CONTRADICTED
        and miscolored < 1.5 * usually + _SPARE_MISCOLORED
        and found.cost < _WORST_COST
    )


def _differs(samples: FloatArray, whole: FloatArray, size: float) -> bool:
    """Whether some samples have no point of `whole` nearby with their colour."""
    distances, nearest = KDTree(whole[:, :3]).query(samples[:, :3], 8)
    unlike = (np.abs(whole[nearest, 6:] - samples[:, None, 6:]) > _SAME_TINT).any(axis=2)
    return bool(
        np.mean((unlike | (distances > _SAME_SURFACE * size)).all(axis=1)) > _MOST_DIFFERENT
    )
