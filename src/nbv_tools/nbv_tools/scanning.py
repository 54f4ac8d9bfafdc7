"""A scan, run into a folder, on any rig."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import Cancelled, InputError, NbvError
from nbv_planner.frames import DepthFrame
from nbv_planner.recording import CAMERAS_FILE, RecordingWriter, read_recording
from nbv_planner.recording.cameras import RegionEntry
from nbv_planner.scan import FailedMove, Reach, Rig, Step, ViewPlanner, run_scan
from nbv_planner.views import ViewSpace
from nbv_sim.mesh import Mesh
from nbv_tools import folder
from nbv_tools.record import SCAN_FILE, FailedMoveRecord, ScanRecord, ScanSettings, StepRecord

_MAY_CHANGE_ON_RESUME = {"views", "export", "watertight"}
_MISSING_POINTS = 400


def scan_to_folder(
    rig: Rig,
    planner: ViewPlanner,
    out: Path,
    settings: ScanSettings,
    *,
    resume: bool = False,
    overwrite: bool = False,
    truth: Mesh | None = None,
    T_file_world: FloatArray | None = None,
    on_view: Callable[[Step], None] = lambda step: None,
    cancel: Event | None = None,
) -> ScanRecord:
    """Scan, saving each frame before the rig moves again, then write the model and the report.

    After a cancel or an NbvError, the model of the frames so far is written before it is raised.
    `T_file_world` gives the coordinates that the cloud and the meshes are written in.
    """
    with folder.writing_to(out):
        record, earlier = _begin(out, settings, planner.views, resume, overwrite)
        journal = _Journal(rig, planner, out, record, earlier)

        def save_then_tell(step: Step) -> None:
            journal.save(step)
            on_view(step)

        try:
            outcome = run_scan(
                journal,
                planner,
                view_count=settings.views,
                earlier=earlier,
                on_view=save_then_tell,
                cancel=cancel,
            )
        except NbvError as error:
            record.stop = "cancelled" if isinstance(error, Cancelled) else "failed"
            record.error = str(error)
            with suppress(NbvError, OSError):  # the first error is the one to tell
                journal.conclude(truth, T_file_world)
            raise
        record.stop, record.completeness = outcome.stop.value, outcome.last_decision.completeness
        record.last_failed_moves = _failures(outcome.failed_moves)
        record.last_missing = _missing_surface(planner)
        journal.conclude(truth, T_file_world)
        return record


def saved_frames(out: Path) -> list[DepthFrame]:
    """The frames that a scan into `out` would resume from."""
    return read_recording(out).frames if (out / CAMERAS_FILE).exists() else []


def refuse_existing_scan(out: Path) -> None:
    advice = "carry on with --resume, replace it with --overwrite, or choose another folder"
    folder.refuse_to_replace(folder.scan_files(out), advice)


def _begin(
    out: Path, settings: ScanSettings, views: ViewSpace, resume: bool, overwrite: bool
) -> tuple[ScanRecord, list[DepthFrame]]:
    region, candidates = RegionEntry.of(views.region), views.poses.tolist()
    record, earlier = ScanRecord(settings=settings, region=region, candidates=candidates), []
    if resume and (out / SCAN_FILE).exists():
        before = ScanRecord.read(out / SCAN_FILE)
        check_resumable(out, before.settings, settings)
        earlier = saved_frames(out)
        if len(before.steps) < len(earlier):
            raise InputError(f"{out} has frames that its {SCAN_FILE} does not; use `nbv fuse`")
        record.region, record.candidates = before.region, before.candidates
        record.steps = before.steps[: len(earlier)]
    elif overwrite:
        folder.remove(folder.scan_files(out))
    else:
        refuse_existing_scan(out)
    record.write(out / SCAN_FILE)
    return record, earlier


def check_resumable(out: Path, before: ScanSettings, now: ScanSettings) -> None:
    for name, value in now.model_dump(exclude=_MAY_CHANGE_ON_RESUME).items():
        if (earlier := getattr(before, name, None)) != value:
            raise InputError(f"cannot resume {out}: its {name} was {earlier!r}, not {value!r}")


class _Journal:
    """Stands between the loop and the rig, and keeps the folder up to date."""

    def __init__(
        self,
        rig: Rig,
        planner: ViewPlanner,
        out: Path,
        record: ScanRecord,
        earlier: list[DepthFrame],
    ) -> None:
        self._rig, self._planner, self._out, self._record = rig, planner, out, record
        self._frames = list(earlier)
        self._support_is_given = planner.views.region.support_z is not None
        self._writer = RecordingWriter(out, planner.views.region)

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
        first_positions = np.array(self._record.candidates)[:, :3, 3]
        moved = not np.array_equal(step.views.positions, first_positions)
        self._record.steps.append(
            StepRecord(
                decision=step.decision.to_dict(),
                open=np.flatnonzero(step.open).tolist(),
                decide_s=step.decide_s,
                failed_moves=_failures(step.failed_moves),
                positions=step.views.positions.tolist() if moved else None,
                missing=_missing_surface(self._planner),
            )
        )
        self._record.write(self._out / SCAN_FILE)
        self._writer.append(step.frame)
        self._frames.append(step.frame.as_depth())

    def conclude(self, truth: Mesh | None, T_file_world: FloatArray | None) -> None:
        # Open3D takes over a second to load, which the first view should not wait for.
        from nbv_planner.fusion.model import reconstruct
        from nbv_tools.outputs import measure, write_outputs

        record = self._record
        record.rig_summary = getattr(self._rig, "summary", dict)()
        record.write(self._out / SCAN_FILE)
        if not self._frames:
            reasons = [f": {move.reason}" for move in record.last_failed_moves[-1:]]
            raise NbvError(f"no view could be reached, so nothing was scanned{''.join(reasons)}")
        region = self._planner.views.region
        # A support that the planner found is found again, once all poses are refined together.
        was_found = region.support_z is not None and not self._support_is_given
        model = reconstruct(self._frames, None if was_found else region)
        self._writer.correct_region(model.region)
        if truth is not None:
            record.coverage, record.surface_error_m = measure(model, truth, record.settings.drift)
        write_outputs(self._out, record, self._frames, model, T_file_world)


def _failures(moves: tuple[FailedMove, ...]) -> list[FailedMoveRecord]:
    return [FailedMoveRecord(view=move.view, reason=move.reason) for move in moves]


def _missing_surface(planner: ViewPlanner) -> list[list[float]]:
    """The likeliest places of unseen surface, where the planner can tell."""
    if not hasattr(planner, "missing_surface"):
        return []
    points, weights = planner.missing_surface()
    likeliest = np.argsort(-weights)[:_MISSING_POINTS]
    decimals = 3 - int(np.log10(planner.views.region.diagonal) // 1)
    rounded = points[likeliest].round(decimals), weights[likeliest].astype(float).round(6)
    return np.column_stack(rounded).tolist()
