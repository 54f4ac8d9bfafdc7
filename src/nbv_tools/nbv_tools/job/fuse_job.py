"""Recordings, fused into a folder."""

from collections.abc import Sequence
from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording import CAMERAS_FILE, ReadOptions
from nbv_tools.job import failures
from nbv_tools.job.accuracy import load_reference
from nbv_tools.job.folder import Folder, output_names
from nbv_tools.job.log import ScanLog
from nbv_tools.job.modelling import Source, build_model
from nbv_tools.job.outputs import write_outputs
from nbv_tools.job.settings import ScanSettings
from nbv_tools.job.stored import read_with_region


def output_folder(out: Path, settings: ScanSettings, overwrite: bool) -> Folder:
    """`out`, once it is known that fusing into it would lose nothing."""
    folder = Folder(out, settings.input_files())
    if folder.holds(CAMERAS_FILE):
        raise InputError(
            f"{out} holds a scan, whose decisions would be lost; choose another folder"
        )
    folder.refuse_clashes(output_names(settings))
    if not overwrite:
        folder.refuse_earlier_result("replace it with --overwrite")
    return folder


def read_source(path: Path, options: ReadOptions) -> Source:
    return Source(*read_with_region(path, options))


def fuse_into(folder: Folder, sources: Sequence[Source], settings: ScanSettings) -> ScanLog:
    load_reference(settings)  # so that a bad one is refused before the work
    model = build_model(sources, settings)
    if reason := failures.nothing_seen(model):
        raise InputError(reason)
    log = ScanLog(settings=settings, stop="fused")
    with folder.writing():
        write_outputs(folder, log, model)
    return log
