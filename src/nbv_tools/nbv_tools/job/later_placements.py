"""A scan's second and later placements, and the model of them all."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np

from nbv_planner.errors import NbvError
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.resting import propose_placement
from nbv_planner.perception.estimate import Estimate
from nbv_planner.perception.placing.joining import Unmatched
from nbv_planner.planning.options import Options
from nbv_planner.recording import CAMERAS_FILE, ReadOptions
from nbv_planner.scan import Step, Stop
from nbv_tools.job.folder import PLACEMENT_PICTURE, Folder, placement_folder
from nbv_tools.job.fuse_job import read_source
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.modelling import measure, model_of, placement_of
from nbv_tools.job.outputs import write_outputs
from nbv_tools.job.placements import Turn, TurnOver
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.turned_planner import TurnedPlanner
from nbv_tools.placement_picture import write_placement_picture

_SAME_SIDE_DEG, _UPSIDE_DOWN_DEG = 15, 150


class LaterPlacements:
    def __init__(self, folder: Folder, log: ScanLog, first: Setup | None) -> None:
        self._folder, self._log, self._first = folder, log, first
        self._estimates: list[Estimate] = []
        self._unmatched: Unmatched | None = None
        self._model = self._model_with(folder.path)

    def scan(
        self, turn_over: TurnOver, on_view: Callable[[Step], None], cancel: Event | None
    ) -> None:
        log = self._log
        log.error = None
        for number in range(2, log.settings.placements + 1):
            out, was_begun = placement_folder(self._folder.path, number), number <= log.placement
            saved = was_begun and (out / SCAN_FILE).exists()
            job = ScanJob(out, resume=saved, overwrite=was_begun and not saved)
            try:
                if job.saved and job.saved.stop in tuple(Stop):
                    log.stop = job.saved.stop
                elif job.earlier:
                    setup = self._for_the_unseen(turn_over(job, None))
                    log.stop = job.run(setup, on_view, cancel).stop
                elif turn := self._begin(number, job.out):
                    job = ScanJob(job.out, overwrite=True)
                    setup = self._for_the_unseen(turn_over(job, turn))
                    log.stop = job.run(setup, on_view, cancel).stop
                else:
                    break
            except Exception as error:
                log.note_error(error)
                with suppress(Exception):  # the frames so far may be too few to align
                    self._add(job.out)
                with suppress(Exception):
                    self._write()
                raise
            self._add(job.out)
        if self._unmatched:
            log.note_error(self._unmatched)
        self._write()
        if self._unmatched:
            raise NbvError(f"{self._unmatched}. Resume with {log.placement + 1} placements")

    def _for_the_unseen(self, setup: Setup) -> Setup:
        """A placement that is to settle an unmatched one is scanned in full."""
        if self._unmatched:
            return setup
        least_gain = setup.settings.options.get("least_gain", Options.least_gain)
        return replace(setup, planner=TurnedPlanner(setup.planner, self._model, least_gain))

    def _begin(self, number: int, out: Path) -> Turn | None:
        """None if no resting pose would show more. The turn is on disk before anyone makes it."""
        model = self._model
        proposal = propose_placement(model, on_its_side=self._unmatched is not None)
        if proposal is None:
            return None
        self._log.placement, self._log.stop = number, "running"
        self._log.write(self._folder.path / SCAN_FILE)
        with (folder := Folder(out)).writing():
            folder.claim([PLACEMENT_PICTURE])
            write_placement_picture(out / PLACEMENT_PICTURE, model, proposal)
        up = proposal.T_table_object_now[2, :3]
        angle = np.degrees(np.arccos(np.clip(up @ proposal.up, -1, 1)))
        how = "upside down" if angle > _UPSIDE_DOWN_DEG else f"over by {angle:.0f}°"
        how = "round" if angle < _SAME_SIDE_DEG else how
        words = f"turn the object {how}, as {out / PLACEMENT_PICTURE} shows, in the same place"
        return Turn(number, proposal.T_table_object[:3, :3], words)

    def _add(self, recording: Path) -> None:
        if (recording / CAMERAS_FILE).exists():
            try:
                self._model, self._unmatched = self._model_with(recording), None
            except Unmatched as error:  # the next placement may settle it
                self._unmatched = error

    def _model_with(self, recording: Path) -> Model:
        self._estimates.append(placement_of(read_source(recording, ReadOptions())))
        return model_of(self._estimates, self._log.settings)

    def _write(self) -> None:
        log, model, first = self._log, self._model, self._first
        if first and first.truth is not None:
            log.coverage, log.surface_error_m = measure(model, first.truth, log.settings.drift)
        if len(model.estimate.placements) > 1:  # these spoke of the first placement alone
            log.completeness, log.advice, log.last_missing = None, None, []
        write_outputs(self._folder, log, model, first.T_file_world if first else None)
