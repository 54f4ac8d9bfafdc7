"""The scan job: a scan on any rig, run into a folder. `nbv scan` and the scan node both use it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError, NbvError
from nbv_planner.frames import DepthFrame
from nbv_planner.recording import CAMERAS_FILE, read_recording
from nbv_planner.recording.cameras import RegionEntry
from nbv_planner.scan import Outcome, Rig, Step, Stop, ViewPlanner, run_scan
from nbv_planner.sensor import Sensor
from nbv_sim.mesh import Mesh
from nbv_tools.job import failures
from nbv_tools.job.folder import RECORDING_PATTERNS, Folder, output_names
from nbv_tools.job.journal import Journal
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.settings import ScanSettings


@dataclass(frozen=True, eq=False)
class Setup:
    """What a scan runs on.

    A rig may also have `summary()`, its figures for scan.json, and `explain()`, a sentence
    on why views are out of its reach.
    """

    settings: ScanSettings
    rig: Rig
    planner: ViewPlanner
    sensor: Sensor | None = None
    truth: Mesh | None = None  # the object as placed, in simulation
    T_file_world: FloatArray | None = None  # the coordinates to write the model in


class ScanJob:
    """Making one only reads `out`, so a scan that cannot be saved is refused before any motion."""

    def __init__(self, out: Path, *, resume: bool = False, overwrite: bool = False) -> None:
        if resume and overwrite:
            raise InputError("resume the scan or overwrite it, not both")
        self.out, self.overwrites = out, overwrite
        folder = Folder(out)
        self.saved = ScanLog.read(out / SCAN_FILE) if resume and folder.holds(SCAN_FILE) else None
        self._check_folder(folder, ScanSettings())

    @property
    def is_turned(self) -> bool:
        """Whether the saved scan has asked for the object to be turned over."""
        return self.saved is not None and self.saved.placement > 1

    @cached_property
    def earlier(self) -> list[DepthFrame]:
        """The frames that the scan resumes from."""
        if self.saved is None or not (self.out / CAMERAS_FILE).exists():
            return []
        frames = read_recording(self.out).frames
        if len(self.saved.steps) < len(frames):
            raise InputError(f"{self.out} has frames that its {SCAN_FILE} does not; use `nbv fuse`")
        return frames

    def run(
        self,
        setup: Setup,
        on_view: Callable[[Step], None] = lambda step: None,
        cancel: Event | None = None,
    ) -> ScanLog:
        """Scan, saving each frame before the rig moves again, then write the model and the report.

        Whatever error ends the scan, the model of the frames so far is written before it is raised.
        """
        if self.is_turned:
            raise InputError(f"the object of {self.out} has been turned; resume all its placements")
        settings = setup.settings.model_copy(update={"views": setup.settings.view_count})
        if self.saved:
            settings.check_resumes(self.saved.settings, self.out)
        folder = Folder(self.out, settings.input_files())
        with folder.writing():
            self._check_folder(folder, settings)
            log = self._first_log(settings, setup.planner)
            journal = Journal(folder, log, setup.rig, setup.planner, self.earlier, self.overwrites)

            def save_then_tell(step: Step) -> None:
                journal.save(step)
                on_view(step)

            try:
                outcome = run_scan(
                    journal,
                    setup.planner,
                    view_count=settings.views,
                    earlier=self.earlier,
                    on_view=save_then_tell,
                    cancel=cancel,
                )
                journal.note_outcome(outcome)
                _check_views_taken(outcome, journal, setup)
            except Exception as error:
                log.note_error(error)
                with suppress(Exception):  # the first error is the one to tell
                    _conclude(journal, setup)
                raise
            _conclude(journal, setup)
            return log

    def _check_folder(self, folder: Folder, settings: ScanSettings) -> None:
        folder.refuse_clashes([*RECORDING_PATTERNS, *output_names(settings)])
        if not (self.saved or self.overwrites):
            folder.refuse_earlier_result(
                "carry on with --resume, replace it with --overwrite, or choose another folder"
            )

    def _first_log(self, settings: ScanSettings, planner: ViewPlanner) -> ScanLog:
        region, candidates = RegionEntry.of(planner.views.region), planner.views.poses.tolist()
        log = ScanLog(settings=settings, region=region, candidates=candidates)
        if self.saved:
            log.region, log.candidates = self.saved.region, self.saved.candidates
            log.steps = self.saved.steps[: len(self.earlier)]
        return log


def _check_views_taken(outcome: Outcome, journal: Journal, setup: Setup) -> None:
    if outcome.stop == Stop.NO_VIEW and len(journal.frames) <= 1:
        views = setup.planner.views
        raise NbvError(failures.out_of_reach(len(journal.frames), outcome, setup.rig, views))


def _conclude(journal: Journal, setup: Setup) -> None:
    """Write the model. A scan that saw almost nothing is written too, and then raises."""
    # Open3D takes over a second to load, which the first view should not wait for.
    from nbv_tools.job.modelling import Source, build_model, measure
    from nbv_tools.job.outputs import write_outputs

    log, frames, region = journal.log, journal.frames, setup.planner.views.region
    # A support that the planner found is found again, once all poses are refined together.
    hint = replace(region, support_z=log.region.support_z if log.region else None)
    log.last_region = RegionEntry.of(hint)
    log.rig_summary = getattr(setup.rig, "summary", dict)()
    journal.write_log()
    if not frames:
        return
    blindness = failures.blindness(frames, region, setup.sensor)
    try:
        model = build_model([Source(frames, hint, crop=False)], log.settings)
    except InputError as error:
        log.note_error(failure := NbvError(f"{blindness}; {error}" if blindness else error))
        journal.write_log()
        raise failure from error
    nothing_seen = failures.nothing_seen(model, blindness)
    if nothing_seen:
        log.note_error(NbvError(nothing_seen))
    if setup.truth is not None:
        log.coverage, log.surface_error_m = measure(model, setup.truth, log.settings.drift)
    write_outputs(journal.folder, log, model, setup.T_file_world)
    journal.correct_region(model.region)
    if nothing_seen:
        raise NbvError(nothing_seen)
