"""A scan's folder: whose it is, and what may be replaced in it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nbv_planner.errors import InputError, NbvError
from nbv_planner.recording import CAMERAS_FILE
from nbv_planner.recording.folder import FRAMES_FOLDER
from nbv_tools.record import SCAN_FILE

MESH_FORMATS = ("ply", "obj", "stl", "glb")
CLOUD_FILE, REPORT_FILE = "cloud.ply", "report.html"
MESH_STEM, WATERTIGHT_STEM = "mesh", "mesh-watertight"
_FRAME_PATTERNS = [
    f"{FRAMES_FOLDER}/[0-9][0-9][0-9][0-9].{kind}.png" for kind in ("depth", "color")
]


def model_files(out: Path) -> list[Path]:
    """The files there that can be made again from the frames."""
    meshes = [f"{stem}.{kind}" for stem in (MESH_STEM, WATERTIGHT_STEM) for kind in MESH_FORMATS]
    return _present(out, [CLOUD_FILE, REPORT_FILE, *meshes])


def output_files(out: Path) -> list[Path]:
    return model_files(out) + _present(out, [SCAN_FILE])


def scan_files(out: Path) -> list[Path]:
    """Every file there that a scan would write, in an order that is safe to delete in."""
    return model_files(out) + _present(out, [CAMERAS_FILE, *_FRAME_PATTERNS, SCAN_FILE])


def refuse_to_replace(files: list[Path], advice: str) -> None:
    if files:
        raise InputError(f"{files[-1]} already exists; {advice}")


def remove(files: list[Path]) -> None:
    for file in files:
        file.unlink()


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Make the folder and keep other scans out of it. A failed write becomes an NbvError."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(out, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot use {out} as a folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another scan is writing to {out}") from error
        remove(_present(out, [".*.[0-9]*.part.*", f"{FRAMES_FOLDER}/.*.part.png"]))  # from a kill
        yield
    except OSError as error:
        raise NbvError(
            f"cannot write to {out}: {error.strerror or error}; the frames so far are kept"
        ) from error
    finally:
        os.close(descriptor)


def _present(out: Path, patterns: list[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(out.glob(pattern))]
