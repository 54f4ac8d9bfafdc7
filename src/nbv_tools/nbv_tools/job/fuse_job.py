"""Recordings, fused into a folder."""

from collections.abc import Sequence
from pathlib import Path

from nbv_planner.errors import InputError
from nbv_planner.recording import CAMERAS_FILE, ReadOptions, read_recording
from nbv_planner.region import Region
from nbv_tools.job import failures
from nbv_tools.job.accuracy import load_reference
from nbv_tools.job.folder import Folder, output_names, placement_folder
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.manifest import Manifest
from nbv_tools.job.modelling import Source, build_model
from nbv_tools.job.outputs import write_outputs
from nbv_tools.job.settings import ScanSettings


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


def placements_in(path: Path) -> list[Path]:
    """The recording itself, and after it the further placements of a scan that took several."""
    if not placement_folder(path, 2).is_dir() or not (path / SCAN_FILE).is_file():
        return [path]
    count = ScanLog.read(path / SCAN_FILE).placement
    further = [placement_folder(path, number) for number in range(2, count + 1)]
    return [path, *(folder for folder in further if (folder / CAMERAS_FILE).exists())]


def read_source(path: Path, options: ReadOptions) -> Source:
    """A region that a person wrote crops. One that a scan wrote only says where to look."""
    frames, region = read_recording(path, options)
    folder = path if path.is_dir() else path.parent
    if region is None or CAMERAS_FILE not in Manifest.of(folder).files:
        return Source(frames, region)
    if not (folder / SCAN_FILE).exists():
        return Source(frames, region, crop=False)
    log = ScanLog.read(folder / SCAN_FILE)
    written: list[Region] = [
        entry.to_region() for entry in (log.region, log.model and log.model.region) if entry
    ]
    if log.model and region not in written:
        return Source(frames, region)
    return Source(frames, log.last_region.to_region() if log.last_region else region, crop=False)


def fuse_into(folder: Folder, sources: Sequence[Source], settings: ScanSettings) -> ScanLog:
    load_reference(settings)  # so that a bad one is refused before the work
    model = build_model(sources, settings)
    if reason := failures.nothing_seen(model):
        raise InputError(reason)
    log = ScanLog(settings=settings, stop="fused")
    with folder.writing():
        write_outputs(folder, log, model)
    return log
