"""The objects to train on or benchmark: a folder of meshes, or generated ones."""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path

from nbv_planner.errors import InputError
from nbv_sim.mesh import MESH_SUFFIXES, Mesh, load_mesh
from nbv_sim.objects import BUILT_IN, build_object

HASHED_SPLITS = ["train"] * 8 + ["validation", "test"]
FLAGS = dict.fromkeys(["1", "1.0", "true", "yes"], True)
FLAGS |= dict.fromkeys(["0", "0.0", "false", "no", ""], False)
COMPLEX_COUNT = 20
FIRST_TRAINING_SEED = 1000  # lower seeds of the built-in families are kept for benchmarks


def stable_hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6])


@dataclass(frozen=True)
class Subject:
    name: str
    split: str
    category: str
    path: Path | None = None  # None: the built-in family `category`, at `seed`
    seed: int = 0
    scanned: bool = False

    def load(self) -> Mesh:
        return load_mesh(self.path) if self.path else build_object(self.category, self.seed)

    @property
    def key(self) -> str:
        """A file name that changes when the mesh, or any file of the recording, does."""
        files = [self.path, *sorted(self.path.rglob("*"))] if self.path else []
        version = [(f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
        return f"{stable_hash(f'{self.name} {version}'):012x}"


def generated_subjects(count: int, split: str) -> list[Subject]:
    """`count` objects, taking the built-in families in turn."""
    families, first = list(BUILT_IN), FIRST_TRAINING_SEED if split == "train" else 0
    pairs = [(families[n % len(families)], first + n // len(families)) for n in range(count)]
    return [Subject(f"{family}-{seed}", split, family, seed=seed) for family, seed in pairs]


def folder_subjects(folder: Path) -> list[Subject]:
    """The rows of the folder's `index.csv`; without one, every mesh, split 8:1:1 by its name."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if (folder / "index.csv").exists():
        return _indexed(folder / "index.csv")
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in MESH_SUFFIXES and not path.name.startswith(".")
    )
    if not paths:
        raise InputError(f"{folder} holds no {', '.join(sorted(MESH_SUFFIXES))} files")
    subjects = []
    for path in paths:
        name = path.relative_to(folder)
        split = HASHED_SPLITS[stable_hash(name.as_posix()) % len(HASHED_SPLITS)]
        subjects.append(Subject(name.as_posix(), split, name.parent.name or "other", path))
    return subjects


def _indexed(index: Path) -> list[Subject]:
    with index.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        reader = csv.DictReader(file, restval="", skipinitialspace=True, delimiter=delimiter)
        columns = [name.strip().lower() for name in reader.fieldnames or []]
        if not {"path", "split"} <= set(columns):
            raise InputError(
                f"{index} needs the columns `path` and `split` in its first row, "
                f"which has {columns}"
            )
        reader.fieldnames = columns
        subjects = []
        for row in reader:
            name, split = row["path"].strip().replace("\\", "/"), row["split"].strip().lower()
            if name and not split:
                raise InputError(f"{index}, line {reader.line_num}: {name} has no split")
            if name:
                category = row.get("category", "").strip() or "other"
                scanned = FLAGS.get(flag := row.get("scanned", "").strip().lower())
                if scanned is None:
                    raise InputError(
                        f"{index}, line {reader.line_num}: scanned must be 1 or 0, not {flag!r}"
                    )
                subjects.append(Subject(name, split, category, index.parent / name, 0, scanned))
    return subjects


def in_splits(subjects: list[Subject], splits: list[str]) -> list[Subject]:
    """The subjects of the named splits; `all` takes every one."""
    present = sorted({subject.split for subject in subjects})
    for split in splits:
        if split not in (*present, "all"):
            raise InputError(f"no mesh is in split {split!r}; choose all, {', '.join(present)}")
    return [subject for subject in subjects if "all" in splits or subject.split in splits]


def at_most(subjects: list[Subject], count: int | None) -> list[Subject]:
    """A sample fixed by the names, so that a larger one holds every smaller one."""
    kept = set(sorted(subjects, key=lambda subject: stable_hash(subject.name))[:count])
    return [subject for subject in subjects if subject in kept]
