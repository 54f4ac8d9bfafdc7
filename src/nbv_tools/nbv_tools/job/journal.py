"""Keeping a scan's folder up to date while it runs."""

import numpy as np

from nbv_planner.frames import DepthFrame
from nbv_planner.recording import RecordingWriter
from nbv_planner.region import Region
from nbv_planner.scan import FailedMove, Outcome, Reach, Rig, Step, ViewPlanner
from nbv_planner.views import ViewSpace
from nbv_tools.job.folder import Folder, output_names
from nbv_tools.job.log import SCAN_FILE, FailedMoveEntry, ScanLog, StepEntry

_MISSING_POINTS = 400


class Journal:
    """A rig that stands between the loop and the real one, so the planner sees frames as stored.

    With `overwrite`, the folder's earlier result stays until there is a frame to put in its place.
    """

    def __init__(
        self,
        folder: Folder,
        log: ScanLog,
        rig: Rig,
        planner: ViewPlanner,
        earlier: list[DepthFrame],
        overwrite: bool,
    ) -> None:
        self.folder, self.log, self.frames = folder, log, list(earlier)
        self._rig, self._planner = rig, planner
        self._holds_old_result = overwrite and not folder.is_empty
        self._writer = RecordingWriter(folder.path, planner.views.region, resume=bool(earlier))
        self.write_log()

    def reachable(self, views: ViewSpace) -> Reach:
        return self._rig.reachable(views)

    def move(self, views: ViewSpace, view: int) -> None:
        self._rig.move(views, view)

    def capture(self) -> DepthFrame:
        return self._writer.as_stored(self._rig.capture())

    def finish(self) -> None:
        self._rig.finish()

    def save(self, step: Step) -> None:
        """The decision goes first: one without a frame is dropped on resuming."""
        if self._holds_old_result:
            self.folder.clear(needed=output_names(self.log.settings))
            self._holds_old_result = False
        first_positions = np.array(self.log.candidates)[:, :3, 3]
        moved = not np.array_equal(step.views.positions, first_positions)
        self.log.steps.append(
            StepEntry(
                decision=step.decision.to_dict(),
                open=np.flatnonzero(step.open).tolist(),
                decide_s=step.decide_s,
                failed_moves=_entries(step.failed_moves),
                positions=step.views.positions.tolist() if moved else None,
                missing=self._missing_surface(),
            )
        )
        frame = step.frame.as_depth()
        self.folder.claim([SCAN_FILE, *self._writer.names_for(frame)])
        self.log.write(self.folder.path / SCAN_FILE)
        self._writer.append(frame)
        self.frames.append(frame)

    def note_outcome(self, outcome: Outcome) -> None:
        log, decision = self.log, outcome.last_decision
        log.stop, log.completeness = outcome.stop.value, decision.completeness
        log.advice = decision.advice or None
        log.last_failed_moves = _entries(outcome.failed_moves)
        log.last_missing = self._missing_surface()

    def write_log(self) -> None:
        if not self._holds_old_result:
            self.folder.claim([SCAN_FILE])
            self.log.write(self.folder.path / SCAN_FILE)

    def correct_region(self, region: Region) -> None:
        self._writer.correct_region(region)

    def _missing_surface(self) -> list[list[float]]:
        """The likeliest places of unseen surface, where the planner can tell."""
        if not hasattr(self._planner, "missing_surface"):
            return []
        points, weights = self._planner.missing_surface()
        likeliest = np.argsort(-weights)[:_MISSING_POINTS]
        decimals = 3 - int(np.log10(self._planner.views.region.diagonal) // 1)
        rounded = points[likeliest].round(decimals), weights[likeliest].astype(float).round(6)
        return np.column_stack(rounded).tolist()


def _entries(moves: tuple[FailedMove, ...]) -> list[FailedMoveEntry]:
    return [FailedMoveEntry(view=move.view, reason=move.reason) for move in moves]
