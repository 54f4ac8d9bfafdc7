"""A recording as nbv meets it again: perhaps a scan's own folder, with a region and placements."""

from pathlib import Path

from nbv_planner.frames import DepthFrame
from nbv_planner.recording import CAMERAS_FILE, ReadOptions, read_recording
from nbv_planner.region import Region
from nbv_tools.job.folder import placement_folder
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.manifest import Manifest


def scan_in(path: Path) -> ScanLog | None:
    """The log of the scan that took these frames. Another program's scan.json is not one."""
    folder = path if path.is_dir() else path.parent
    is_a_scan = {CAMERAS_FILE, SCAN_FILE} <= Manifest.of(folder).files.keys()
    return ScanLog.read(folder / SCAN_FILE) if is_a_scan and (folder / SCAN_FILE).exists() else None


def placements_in(path: Path) -> list[Path]:
    """The recording itself, and after it the further placements of a scan that took several."""
    log = scan_in(path) if path.is_dir() else None
    further = [placement_folder(path, n) for n in range(2, log.placement + 1)] if log else []
    return [path, *(folder for folder in further if (folder / CAMERAS_FILE).exists())]


def read_with_region(
    path: Path, options: ReadOptions
) -> tuple[list[DepthFrame], Region | None, bool]:
    """The frames, their region, and whether it crops.

    A region that a person wrote crops. One that a scan wrote only says where to look.
    """
    frames, region = read_recording(path, options)
    if region is None or (log := scan_in(path)) is None:
        return frames, region, True
    written = [entry.to_region() for entry in (log.region, log.model and log.model.region) if entry]
    if log.model and region not in written:
        return frames, region, True
    return frames, log.last_region.to_region() if log.last_region else region, False
