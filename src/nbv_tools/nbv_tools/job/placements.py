"""A simulated scan in several placements: scan, propose a resting pose, turn the object, scan."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.errors import NbvError
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.resting import propose_placement
from nbv_planner.perception.placing.joining import Unmatched
from nbv_planner.recording import ReadOptions
from nbv_planner.scan import Step
from nbv_tools.job import embedded
from nbv_tools.job.folder import Folder, placement_folder
from nbv_tools.job.fuse_job import read_source
from nbv_tools.job.log import ScanLog
from nbv_tools.job.modelling import measure, model_of, placement_of
from nbv_tools.job.outputs import write_outputs
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import OutputSettings, ScanSettings


def scan_further_placements(
    out: Path,
    log: ScanLog,
    first: Setup,
    resume: bool,
    on_view: Callable[[Step], None] = lambda step: None,
    cancel: Event | None = None,
) -> None:
    """After the first placement's scan in `out`, whose `log` and model become those of all.

    Each further one is a scan of its own in a subfolder. How the object was turned is used only
    to simulate it: the placements are aligned from their frames, as real ones are.
    """
    settings, unmatched = log.settings, None
    estimates = [placement_of(read_source(out, ReadOptions()))]
    model = model_of(estimates, settings)
    for number in range(2, settings.placements + 1):
        job = ScanJob(placement_folder(out, number), resume=resume, overwrite=not resume)
        turned = job.saved.settings if job.saved else _turned(first, model, number, unmatched)
        if turned is None:
            break
        turned = turned.model_copy(update={"views": settings.views})
        job.run(embedded.set_up(turned, job.earlier), on_view, cancel)
        estimates.append(placement_of(read_source(job.out, ReadOptions())))
        try:
            model, unmatched = model_of(estimates, settings), None
        except Unmatched as error:  # the next placement may settle it
            unmatched = error
    if unmatched:
        log.stop, log.error = "failed", str(unmatched)
    if first.truth is not None:
        log.coverage, log.surface_error_m = measure(model, first.truth, settings.drift)
    if len(model.estimate.placements) > 1:  # these spoke of the first placement alone
        log.completeness, log.advice, log.last_missing = None, None, []
    folder = Folder(out, settings.input_files())
    with folder.writing():
        write_outputs(folder, log, model, first.T_file_world)
    if unmatched:
        raise NbvError(f"{unmatched}. Go on with --resume --placements {settings.placements + 1}")


def _turned(
    first: Setup, model: Model, number: int, unmatched: Unmatched | None
) -> ScanSettings | None:
    """The settings of the next placement's scan, or None if it would show nothing new."""
    assert first.truth is not None
    proposal = propose_placement(model, on_its_side=unmatched is not None)
    if proposal is None:
        return None
    rng = np.random.default_rng([first.settings.seed, number])
    by_hand = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
    turn = by_hand.as_matrix() @ proposal.T_table_object[:3, :3]
    size = replace(first.truth, vertices=first.truth.vertices @ turn.T).diagonal
    changes = {"turn": turn.tolist(), "placements": 1, **OutputSettings().model_dump()}
    return first.settings.model_copy(update=changes | {"size": size})
