"""Which frames to move, which to leave as reported, and which cannot be placed at all."""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.perception.alignment import FAR_OFF, Alignment, Verdict
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.probes import Probes, choose_probes

# The farthest match allowed at each step, in widths of the view.
_NEAR_GATES = (0.06, 0.04, 0.025, 0.015, 0.01, 0.006, 0.006)
_FAR_GATES = (*np.geomspace(0.3, 0.07, 12), *np.repeat(_NEAR_GATES, 2))

_AT_EASE = 0.14  # the cost that noise and outlines cause by themselves
_ASTRAY = 0.45  # the conflict of a frame that is in the wrong place
_IN_DOUBT = 0.1  # the conflict at which a wider search is worth its time
_WORTHWHILE = 0.9  # new poses must cut the cost to this share
_WORTH_RESCALING = 0.65
_MOST_POLISHES = 3

Verdicts = dict[int, Verdict]


class Registration:
    """The refined pose of each frame so far."""

    def __init__(self) -> None:
        self.frames: list[CleanFrame] = []
        self.poses: FloatArray = np.empty((0, 4, 4))
        self.verdicts: list[Verdict] = []
        self._probes: list[Probes] = []
        self._focus: Focus | None = None
        self._radius = 0.0

    @property
    def placed(self) -> list[int]:
        """The frames that are not astray. It takes two others to outvote one."""
        everything = dict(enumerate(self.verdicts))
        return self._sound(everything) if len(everything) > 2 else list(everything)

    def _sound(self, verdicts: Verdicts) -> list[int]:
        """Those that neither contradict their neighbours, nor miss them far more than usual."""
        far_off = FAR_OFF * self._focus.width if self._focus else np.inf
        usual = median_low(verdict.misfit for verdict in verdicts.values())
        limit = np.clip(4 * usual, far_off / 4, far_off)
        return [
            index
            for index, (misfit, conflict, _) in verdicts.items()
            if conflict < _IN_DOUBT or (conflict < _ASTRAY and misfit < limit)
        ]

    def append(self, frame: CleanFrame) -> None:
        self.frames.append(frame)
        self.poses = np.concatenate([self.poses, [frame.image.T_world_camera]])
        self.verdicts.append(Verdict())

    def forget_oldest(self) -> None:
        del self.frames[0], self.verdicts[0], self._probes[:1]
        self.poses = self.poses[1:]

    def attend_to(self, focus: Focus, radius: float) -> None:
        """Match the shape within that radius of the focus from now on."""
        shift = np.inf if self._focus is None else np.linalg.norm(focus.center - self._focus.center)
        if self._focus is None or shift + abs(radius - self._radius) > 0.3 * radius:
            self._focus, self._radius, self._probes = focus, radius, []
        for frame, pose in list(zip(self.frames, self.poses, strict=True))[len(self._probes) :]:
            self._probes.append(choose_probes(frame, pose, self._focus, self._radius))

    def judge(self, moving: Sequence[int], among: Sequence[int]) -> None:
        """Find those frames' misfits, and move nothing."""
        self._record(self._alignment(moving, among).judge(self.poses))

    def place(self, index: int, among: Sequence[int]) -> None:
        """Register one frame against others that stay where they are."""
        self._improve(self._alignment([index], among))

    def place_together(self, members: Sequence[int]) -> None:
        """Register these frames against each other. A few wrong ones do not drag the rest."""
        alignment = self._alignment(members, members)
        verdicts = alignment.judge(self.poses)
        sound = self._sound(verdicts)
        if not len(members) / 2 < len(sound) < len(members):
            self._improve(alignment, verdicts)
            sound = self._sound({index: self.verdicts[index] for index in members})
            if not len(members) / 2 < len(sound) < len(members):
                return
        for index in members:  # start again from the reported poses, without the wrong frames
            self.poses[index] = self.frames[index].image.T_world_camera
        self._improve(self._alignment(sound, sound))
        for index in sorted(set(members) - set(sound)):
            self.place(index, sound)

    def polish(self, members: Sequence[int]) -> None:
        """Go on while it helps. Frames from above and below share little, and settle slowly."""
        alignment = self._alignment(members, members)
        for _ in range(_MOST_POLISHES):
            before = self.poses
            self._improve(alignment, {index: self.verdicts[index] for index in members})
            if self.poses is before:
                return

    def _alignment(self, moving: Sequence[int], among: Sequence[int]) -> Alignment:
        assert self._focus is not None
        return Alignment(self.frames, self._probes, self._focus, self.poses, moving, among)

    def _improve(self, alignment: Alignment, verdicts: Verdicts | None = None) -> None:
        """Poses that already agree, or that cannot be much bettered, stay exactly as they are."""
        start, best = self.poses, verdicts or alignment.judge(self.poses)
        for gates, measure, limit in (
            (_NEAR_GATES, "cost", _AT_EASE),
            (_FAR_GATES, "conflict", _IN_DOUBT),
        ):
            if max(getattr(verdict, measure) for verdict in best.values()) > limit:
                poses, found = _solved(alignment, start, gates)
                if _cost_ratio(found, best) < _WORTHWHILE and alignment.is_plausible(poses):
                    self.poses, best = poses, found
        self._record(best)

    def _record(self, verdicts: Verdicts) -> None:
        for index, verdict in verdicts.items():
            self.verdicts[index] = verdict


def _solved(
    alignment: Alignment, start: FloatArray, gates: Sequence[float]
) -> tuple[FloatArray, Verdicts]:
    """When all cameras step back or forth together, the model grows or shrinks and little
    else changes, so a sensor's slight bias can drive that step. An error of hand-eye calibration
    does call for it, and then nothing else will do."""
    free = alignment.solve(start, gates)
    verdicts = alignment.judge(free)
    if not alignment.changes_size(free):
        return free, verdicts
    held = alignment.solve(free, _NEAR_GATES[3:], hold_size=True)
    held_verdicts = alignment.judge(held)
    if _cost_ratio(verdicts, held_verdicts) < _WORTH_RESCALING:
        return free, verdicts
    return held, held_verdicts


def _cost_ratio(new: Verdicts, old: Verdicts) -> float:
    """Frames that have parted company no longer disagree, but are no better for it."""
    before = sum(verdict.cost for verdict in old.values())
    return sum(new[index].cost or old[index].cost for index in old) / max(before, 1e-12)
