"""The list of the files that nbv wrote in a folder."""

import re
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import field_validator

from nbv_planner.common.documents import Document
from nbv_planner.errors import InputError
from nbv_planner.recording.cameras import CAMERAS_FILE, Cameras
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.settings import RECORDING_RIG

MANIFEST_FILE = "nbv-manifest.json"
_FRAME_NAME = re.compile(r"frames/\d{4}\.(depth|color|mask)\.png")
_MODEL_NAME = re.compile(r"(cloud|mesh)[\w.-]*")
_SIGNATURES = {"cloud.ply": b"made by nbv", "mesh.ply": b"made by nbv", "report.html": b"nbv scan<"}


class Manifest(Document):
    # Files that grow during a scan have no checksum. The model's files have their CRC-32.
    files: dict[str, int | None]

    @field_validator("files")
    @classmethod
    def _inside_the_folder(cls, files: dict[str, int | None]) -> dict[str, int | None]:
        for name in files:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise ValueError(f"{name!r} is outside the folder")
        return files

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        if (folder / MANIFEST_FILE).is_file():
            return cls.read(folder / MANIFEST_FILE)
        return cls(files=_listed_by_the_scan(folder))


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def _listed_by_the_scan(folder: Path) -> dict[str, int | None]:
    """nbv 0.1 kept no manifest, but named its files in scan.json and cameras.json."""
    try:
        log = ScanLog.read(folder / SCAN_FILE)
    except (InputError, OSError):
        return {}
    model = [name for name in (log.model.files if log.model else []) if _MODEL_NAME.fullmatch(name)]
    model = [name for name in model if name not in _SIGNATURES and (folder / name).is_file()]
    for name, signature in _SIGNATURES.items():  # an interrupted scan does not list these
        with suppress(OSError), (folder / name).open("rb") as file:
            model += [name] if signature in file.read(1024) else []
    growing = [SCAN_FILE]
    if log.settings.rig != RECORDING_RIG and log.steps:
        # A kill can leave the last step's images out of cameras.json.
        growing += [f"frames/{len(log.steps) - 1:04d}.{kind}.png" for kind in ("depth", "color")]
        with suppress(InputError):
            frames = Cameras.read(folder / CAMERAS_FILE).frames
            names = [name for f in frames for name in (f.depth, f.color, f.mask) if name]
            if len(frames) <= len(log.steps) and all(map(_FRAME_NAME.fullmatch, names)):
                growing += [CAMERAS_FILE, *names]
    return dict.fromkeys(growing) | {name: checksum(folder / name) for name in model}
