"""Which of a bag's many depth images are worth fusing."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import FloatArray
from nbv_planner.recording.bag.transforms import apart

NEW_VIEW_M = 0.03
_FEWEST_IN_A_SWEEP = 5  # images; fewer were only taken on the way to the next pause
_PAUSES_OF_A_SCAN = 4
_BEYOND_THE_PAUSES_M = 0.9  # about 50° round an object half a metre away
_CHANGED_DEPTH = 0.03
_CHANGED_PIXELS = 0.001
_COARSE_WIDTH = 160
_MOST_TURNS = 72


class Shot(NamedTuple):
    number: int  # among the depth topic's messages
    time: float
    pose: FloatArray
    still: bool


def by_place(shots: list[Shot], most: int) -> list[Shot]:
    """One image from each pause, and one every few centimetres of each sweep.

    Images taken at rest have better poses. So when the camera made many pauses, a move between
    two is used only if it went where no pause is near.
    """
    runs = [list(run) for _, run in groupby(shots, lambda shot: shot.still)]
    pauses = _spaced([run[0] for run in runs if run[0].still and len(run) > 1], NEW_VIEW_M)

    def is_used(run: list[Shot]) -> bool:
        if run[0].still or len(pauses) < 2:
            return True
        gaps = (min(apart(shot.pose, pause.pose) for pause in pauses) for shot in run)
        is_new = len(pauses) < _PAUSES_OF_A_SCAN or max(gaps) > _BEYOND_THE_PAUSES_M
        return len(run) >= _FEWEST_IN_A_SWEEP and is_new

    shots, spacing = [shot for run in runs if is_used(run) for shot in run], NEW_VIEW_M
    while len(chosen := _spaced(shots, spacing)) > most:
        spacing *= 1.25
    return chosen


def by_change(shots: list[Shot], depths: Iterable[FloatArray]) -> list[Shot]:
    """For a camera that TF holds still: the images in which something has moved."""
    chosen, last = [], None
    for shot, depth in zip(shots, depths, strict=True):
        step = max(1, depth.shape[1] // _COARSE_WIDTH)
        coarse = np.nan_to_num(depth[::step, ::step], posinf=0, neginf=0)
        if last is None or _has_changed(last, coarse):
            chosen.append(shot._replace(pose=shots[0].pose))
            last = coarse
    return chosen[:: -(-len(chosen) // _MOST_TURNS)]


def _has_changed(before: FloatArray, after: FloatArray) -> bool:
    """Noise changes single pixels and thin outlines; an object that moves changes patches."""
    changed = np.abs(after - before) > _CHANGED_DEPTH * np.maximum(before, after)
    return bool(ndimage.binary_erosion(changed, np.ones((3, 3))).mean() > _CHANGED_PIXELS)


def _spaced(shots: list[Shot], spacing: float) -> list[Shot]:
    """The middle image of each stretch of that length, taken at rest if any there was."""
    places: list[list[Shot]] = []
    for shot in shots:
        if not places or apart(places[-1][0].pose, shot.pose) > spacing:
            places.append([])
        places[-1].append(shot)
    places = [[shot for shot in place if shot.still] or place for place in places]
    return [place[len(place) // 2] for place in places]
