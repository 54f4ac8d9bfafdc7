"""A scan in several placements, on any rig: scan, propose a resting pose, have it turned, scan."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.scan import Step
from nbv_tools.job.folder import Folder
from nbv_tools.job.log import ScanLog
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import MAX_PLACEMENTS


class Turn(NamedTuple):
    """What is to be done to the object before a placement is scanned."""

    placement: int  # from 2
    rotation: FloatArray  # (3, 3) from how it lay in the first
    words: str


# Has the object turned, and sets up its scan. There is no turn if that scan has begun already.
TurnOver = Callable[[ScanJob, Turn | None], Setup]


def scan_placements(
    job: ScanJob,
    first: Setup | None,
    turn_over: TurnOver,
    count: int | None = None,
    on_view: Callable[[Step], None] = lambda step: None,
    cancel: Event | None = None,
) -> ScanLog:
    """Scan up to `count` placements: one, or as many as the saved scan asked for.

    Each after the first is a scan of its own in a subfolder, and they are aligned from their
    frames alone. Once `job.is_turned`, the first is never scanned again, and `first` may be None.
    """
    count = count or (job.saved.settings.placements if job.saved else 1)
    if count > MAX_PLACEMENTS:
        raise InputError(f"ask for at most {MAX_PLACEMENTS} placements")
    if job.saved and job.is_turned:
        log = job.saved
        log.settings = (first.settings if first else log.settings).model_copy()
        log.settings.placements = max(count, log.placement)
    else:
        assert first is not None
        first.settings.placements = count
        log = job.run(first, on_view, cancel)
    if log.settings.placements > 1:
        from nbv_tools.job.later_placements import LaterPlacements  # it loads Open3D

        folder = Folder(job.out, log.settings.input_files())
        with folder.writing():
            LaterPlacements(folder, log, first).scan(turn_over, on_view, cancel)
    return log
