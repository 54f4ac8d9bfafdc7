"""Where one frame might lie against another, before any fitting."""

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import FloatArray
from nbv_planner.perception.aligning.fitting import angles_between, even_turns

_YAWS = 72
_POINTS, _MOST_PAIRS = 400, 6000
_CELL, _CELLS = 0.03, 48  # of the object's size; across the grid of shifts
_WIDEST_FREE_TURN = np.radians(75)


def turns_on_table(fixed: FloatArray, moving: FloatArray, size: float) -> FloatArray:
    """(H, 4, 4) for each turn about z, the shift along the table that most pairs of points want.

    A pair has the same height, slope and colour. Both sets of samples have the table at z = 0.
    """
    fixed, moving = fixed[:_POINTS], moving[:_POINTS]
    features, scales = [2, 5, 6, 7, 8], np.array([_CELL * size, 0.3, 0.5, 0.15, 0.15], np.float32)
    differences = np.abs(fixed[:, None, features] - moving[:, features]) / scales
    one, other = np.nonzero(~(differences > 1).any(axis=2))
    # Pairs of points that have few partners say more.
    weights = (np.bincount(one)[one] * np.bincount(other)[other]) ** -0.5
    kept = np.argsort(np.random.default_rng(0).exponential(size=len(one)) / weights)[:_MOST_PAIRS]
    a, b, weights = fixed[one[kept]], moving[other[kept]], weights[kept]
    turns = np.exp(2j * np.pi * np.arange(_YAWS) / _YAWS)
    cosines = (turns[:, None] * (_flat(b[:, 3:]) * _flat(a[:, 3:]).conj())).real + a[:, 5] * b[:, 5]
    yaw, pair = np.nonzero(cosines > 0.92)
    shifts = (_flat(a)[pair] - turns[yaw] * _flat(b)[pair]) / (_CELL * size)
    cells = [np.rint(axis).astype(np.intp) + _CELLS // 2 for axis in (shifts.real, shifts.imag)]
    shape = (_YAWS, _CELLS, _CELLS)
    votes = np.bincount(
        np.ravel_multi_index((yaw, *cells), shape, "clip"), weights[pair], np.prod(shape)
    )
    votes = ndimage.gaussian_filter(votes.reshape(shape).astype("f4"), (0, 0.8, 0.8), truncate=2)
    best = np.unravel_index(votes.reshape(_YAWS, -1).argmax(axis=1), shape[1:])
    poses = even_turns(2, _YAWS)[0]
    poses[:, :2, 3] = (np.column_stack(best) - _CELLS // 2) * _CELL * size
    return poses


def free_turns() -> FloatArray:
    """(H, 4, 4) turns about the origin in any direction, for frames that show no table."""
    turns = even_turns(120, 18).reshape(-1, 4, 4)
    return turns[angles_between(turns, np.eye(4)) < _WIDEST_FREE_TURN]


def _flat(vectors: FloatArray) -> np.ndarray:
    """x and y as a complex number, which a product turns."""
    return vectors[:, 0] + 1j * vectors[:, 1]
