"""Which frames to move, which to leave as reported, and which cannot be placed at all."""

from collections.abc import Sequence

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.perception.alignment import Alignment, Verdict, choose_probes
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.focus import Focus

# The farthest match allowed at each step, in widths of the view.
_NEAR_GATES = (0.06, 0.04, 0.025, 0.015, 0.01, 0.006, 0.006)
_FAR_GATES = (*np.geomspace(0.3, 0.06, 12), 0.05, 0.04, 0.03, *_NEAR_GATES[2:])

_AT_EASE = 0.14  # the cost that noise and outlines cause by themselves
_ASTRAY = 0.4  # the conflict of a frame that is in the wrong place
_IN_DOUBT = 0.1  # the conflict at which a wider search is worth its time
_WORTHWHILE = 0.9  # new poses must cut the cost to this share
_WORTH_RESCALING = 0.65

Verdicts = dict[int, Verdict]


class Registration:
    """The refined pose of each frame so far."""

    def __init__(self) -> None:
        self.frames: list[CleanFrame] = []
        self.poses: FloatArray = np.empty((0, 4, 4))
        self.verdicts: list[Verdict] = []
        self._probes: list[FloatArray] = []
        self._focus: Focus | None = None

    @property
    def placed(self) -> list[int]:
        return [index for index in range(len(self.frames)) if not self.is_astray(index)]

    def is_astray(self, index: int) -> bool:
        """It takes two other frames to outvote one."""
        return len(self.frames) > 2 and self.verdicts[index].conflict > _ASTRAY

    def append(self, frame: CleanFrame) -> None:
        self.frames.append(frame)
        self.poses = np.concatenate([self.poses, [frame.image.T_world_camera]])
        self.verdicts.append(Verdict())

    def forget_oldest(self) -> None:
        del self.frames[0], self.verdicts[0], self._probes[:1]
        self.poses = self.poses[1:]

    def attend_to(self, focus: Focus) -> None:
        """Match near this focus from now on."""
        if self._focus is None or self._focus.distances(focus.center) > 0.15:
            self._focus, self._probes = focus, []
        for index in range(len(self._probes), len(self.frames)):
            self._probes.append(choose_probes(self.frames[index], self.poses[index], self._focus))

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
        sound = [index for index in members if verdicts[index].conflict < _ASTRAY]
        if not max(len(members) / 2, 1) < len(sound) < len(members):
            self._improve(alignment, verdicts)
            sound = [index for index in members if not self.is_astray(index)]
            if not len(members) / 2 < len(sound) < len(members):
                return
        for index in members:  # start again from the reported poses, without the wrong frames
            self.poses[index] = self.frames[index].image.T_world_camera
        self._improve(self._alignment(sound, sound))
        for index in sorted(set(members) - set(sound)):
            self.place(index, sound)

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
                if _cost_ratio(found, best) < _WORTHWHILE:
                    self.poses, best = poses, found
        self._record(best)

    def _record(self, verdicts: Verdicts) -> None:
        for index, verdict in verdicts.items():
            self.verdicts[index] = verdict


def _solved(
    alignment: Alignment, start: FloatArray, gates: Sequence[float]
) -> tuple[FloatArray, Verdicts]:
    """When all cameras step one way in their own frames, the model grows or shrinks and little
    else changes, so a sensor's slight bias can drive that step. An error of hand-eye calibration
    does call for it, and then nothing else will do."""
    free = alignment.solve(start, gates)
    verdicts = alignment.judge(free)
    if not alignment.shares_a_shift(free):
        return free, verdicts
    held = alignment.solve(free, _NEAR_GATES[3:], hold_scale=True)
    held_verdicts = alignment.judge(held)
    if _cost_ratio(verdicts, held_verdicts) < _WORTH_RESCALING:
        return free, verdicts
    return held, held_verdicts


def _cost_ratio(new: Verdicts, old: Verdicts) -> float:
    """Frames that have parted company no longer disagree, but are no better for it."""
    before = sum(verdict.cost for verdict in old.values())
    return sum(new[index].cost or old[index].cost for index in old) / max(before, 1e-12)
