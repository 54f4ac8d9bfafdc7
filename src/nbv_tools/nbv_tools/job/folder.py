"""A result's folder. nbv removes or replaces only what its manifest lists, and never an input."""

import fcntl
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from nbv_planner.common.files import flush_to_disk
from nbv_planner.errors import InputError, NbvError
from nbv_planner.recording.cameras import CAMERAS_FILE
from nbv_planner.recording.writer import FRAMES_FOLDER
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.manifest import MANIFEST_FILE, Manifest, checksum
from nbv_tools.job.settings import MAX_PLACEMENTS, OutputSettings

CLOUD_FILE, REPORT_FILE = "cloud.ply", "report.html"
PLACEMENT_PICTURE = "next-placement.png"
MESH_STEM, WATERTIGHT_STEM = "mesh", "mesh-watertight"
RECORDING_PATTERNS = [CAMERAS_FILE, f"{FRAMES_FOLDER}/[0-9][0-9][0-9][0-9].*.png"]
_STAGING_FOLDER = ".nbv-staging"
_OBJ_COMPANIONS = (".mtl", ".png", ".jpg")

_logger = logging.getLogger(__name__)


def mesh_names(stem: str, settings: OutputSettings) -> list[str]:
    return [f"{stem}.{kind}" for kind in dict.fromkeys(["ply", *settings.export])]


def output_names(settings: OutputSettings) -> list[str]:
    stems = [MESH_STEM, WATERTIGHT_STEM] if settings.watertight else [MESH_STEM]
    meshes = [name for stem in stems for name in mesh_names(stem, settings)]
    if "obj" in settings.export:
        meshes += [f"{stem}.{kind}" for stem in stems for kind in ("mtl", "png")]
    return [CLOUD_FILE, *meshes, PLACEMENT_PICTURE, REPORT_FILE, SCAN_FILE]


def placement_folder(out: Path, number: int) -> Path:
    """Where a scan keeps the frames of its second and later placements."""
    return out / f"placement-{number}"


class Folder:
    """Nothing is written, and the folder need not exist, until `writing` is entered."""

    def __init__(self, path: Path, inputs: Sequence[Path] = ()) -> None:
        self.path, self._staging = path, path / _STAGING_FOLDER
        self._inputs = {file.resolve() for file in inputs}
        if (self._staging / MANIFEST_FILE).exists():
            with self.writing():  # completes the result that a kill interrupted
                pass
        self._own = self._own_files()

    @property
    def is_empty(self) -> bool:
        """Of nbv's files."""
        return not self._own

    def holds(self, name: str) -> bool:
        return name in self._own

    def refuse_earlier_result(self, advice: str) -> None:
        if self._own:
            name = SCAN_FILE if self.holds(SCAN_FILE) else min(self._own)
            raise InputError(f"{self.path / name} already exists; {advice}")

    def refuse_clashes(self, patterns: Iterable[str]) -> None:
        """Raise if writing such a file would replace one that is not nbv's to replace."""
        for file in (file for pattern in patterns for file in sorted(self.path.glob(pattern))):
            if not self.holds(str(file.relative_to(self.path))):
                whose = "is an input" if self._is_input(file) else "was not written by nbv"
                raise InputError(f"{file} {whose}, so it stays; choose another folder with --out")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder and keep other scans out of it. A failed write becomes an NbvError."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"cannot use {self.path} as a folder: {error.strerror}") from error
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(f"another scan is writing to {self.path}") from error
            self._own = self._own_files()
            self._recover_from_a_kill()
            yield
        except OSError as error:
            raise NbvError(
                f"cannot write to {self.path}: {error.strerror or error}; what it held is kept"
            ) from error
        finally:
            os.close(descriptor)

    def claim(self, names: Sequence[str]) -> None:
        """List files before they are written, so that a kill cannot leave one unlisted."""
        self.refuse_clashes(names)
        self._own |= dict.fromkeys(names)
        Manifest(files=self._own).write(self.path / MANIFEST_FILE)

    def clear(self, needed: Sequence[str]) -> None:
        """Remove nbv's files, and free the `needed` names. cameras.json goes before its frames."""
        self._clear_later_placements()
        self.claim([])
        for name in needed:
            self._set_aside_if_edited(name)
        for name in sorted(self._own, key=lambda name: (name == SCAN_FILE, name != CAMERAS_FILE)):
            self._discard(name)
        self._own = {}
        self.claim([])  # so that a file which someone puts under an old name is theirs

    def _clear_later_placements(self) -> None:
        """Only those that this folder's scan began: a person may have named their own alike."""
        last = 1
        with suppress(InputError):
            last = ScanLog.read(self.path / SCAN_FILE).placement
        for number in range(2, min(last, MAX_PLACEMENTS) + 1):
            folder = Folder(placement_folder(self.path, number), list(self._inputs))
            if not folder.is_empty:
                with folder.writing():
                    folder.clear(needed=[])

    @contextmanager
    def replacing_model(self) -> Iterator[Path]:
        """Yield an empty folder. Once it is all written, its files replace the earlier model's."""
        self._staging.mkdir()
        try:
            yield self._staging
            staged = sorted(self._staging.iterdir())
            self.refuse_clashes(file.name for file in staged)
            files: dict[str, int | None] = {n: None for n, crc in self._own.items() if crc is None}
            for file in staged:
                flush_to_disk(file)
                files[file.name] = None if file.name == SCAN_FILE else checksum(file)
            Manifest(files=files).write(self._staging / MANIFEST_FILE)
        except BaseException:
            shutil.rmtree(self._staging)
            raise
        self._move_in()

    def _move_in(self) -> None:
        """Only renames and removals, which a full disk allows and which can be done again."""
        files = Manifest.read(self._staging / MANIFEST_FILE).files
        for name in self._own.keys() - files.keys():
            self._discard(name)
        for name in sorted(files, key=lambda name: name == SCAN_FILE):
            if (self._staging / name).exists():
                self._set_aside_if_edited(name)
                (self._staging / name).replace(self.path / name)
        (self._staging / MANIFEST_FILE).replace(self.path / MANIFEST_FILE)
        shutil.rmtree(self._staging)
        self._own = files

    def _recover_from_a_kill(self) -> None:
        if (self._staging / MANIFEST_FILE).exists():
            self._move_in()
        elif self._staging.exists():
            shutil.rmtree(self._staging)
        for pattern in (".*.[0-9]*.part.json", f"{FRAMES_FOLDER}/.*.[0-9]*.part.png"):
            for draft in self.path.glob(pattern):
                draft.unlink()

    def _own_files(self) -> dict[str, int | None]:
        listed = Manifest.of(self.path).files
        present = {name: crc for name, crc in listed.items() if (self.path / name).is_file()}
        return {name: crc for name, crc in present.items() if not self._is_input(self.path / name)}

    def _is_input(self, file: Path) -> bool:
        file = file.resolve()
        beside_obj = any(i.suffix == ".obj" and i.parent == file.parent for i in self._inputs)
        return file in self._inputs or (beside_obj and file.suffix in _OBJ_COMPANIONS)

    def _is_edited(self, name: str) -> bool:
        written = self._own.get(name)
        file = self.path / name
        return written is not None and file.exists() and checksum(file) != written

    def _discard(self, name: str) -> None:
        """A file that someone has edited is theirs now."""
        if not self._is_edited(name):
            (self.path / name).unlink(missing_ok=True)

    def _set_aside_if_edited(self, name: str) -> None:
        if self._is_edited(name):
            file = self.path / name
            names = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
            kept = file.rename(next(name for name in names if not name.exists()))
            _logger.warning(f"{file} was changed after nbv wrote it, so it is kept as {kept.name}.")
