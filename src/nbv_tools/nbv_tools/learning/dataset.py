"""A dataset on disk: `dataset.json`, and a compressed shard a mesh in its split's folder."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError, NbvError
from nbv_planner.networks.inputs import Sample
from nbv_tools.bench.subjects import Subject, stable_hash
from nbv_tools.learning.episodes import Recipe, mesh_samples
from nbv_tools.learning.samples import ADDED_KEYS
from nbv_tools.workers import map_items

FORMAT_VERSION = 1
SPLITS = ("train", "validation")
SHUFFLE_BUFFER = 2048  # samples; this, not the dataset's size, sets the memory used


def build_dataset(
    subjects: list[Subject],
    folder: Path,
    recipe: Recipe,
    jobs: int = 0,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, str]:
    """Write the shards that are missing. Returns why each skipped mesh was skipped."""
    manifest = folder / "dataset.json"
    if manifest.exists():
        if (found := read_recipe(folder)) != recipe:
            raise InputError(f"{folder} was made with other settings ({found}); choose a new --out")
    elif folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty and is not a dataset; choose a new --out")
    for split in SPLITS:
        (folder / split).mkdir(parents=True, exist_ok=True)
    with atomic_path(manifest) as draft:
        draft.write_text(json.dumps({"nbv_dataset": FORMAT_VERSION, **asdict(recipe)}, indent=1))

    def shard_of(subject: Subject) -> Path:
        return folder / subject.split / f"{stable_hash(subject.name):012x}.npz"

    def is_current(subject: Subject) -> bool:
        shard, source = shard_of(subject), subject.path
        changed = source.stat().st_mtime if source and source.exists() else 0
        return shard.exists() and shard.stat().st_mtime >= changed

    missing = [subject for subject in subjects if not is_current(subject)]
    skipped = {}
    results = map_items(partial(_shard_bytes, recipe), missing, jobs, ray)
    for done, (subject, result) in enumerate(results, len(subjects) - len(missing) + 1):
        if isinstance(result, NbvError):
            skipped[subject.name] = str(result)
        else:
            with atomic_path(shard_of(subject)) as draft:
                draft.write_bytes(result)
        on_progress(done, len(subjects))
    return skipped


def _shard_bytes(recipe: Recipe, subject: Subject) -> bytes:
    rng = np.random.default_rng([recipe.seed, stable_hash(subject.name)])
    samples = list(mesh_samples(subject.load(), recipe, rng))
    if not samples:
        raise InputError("no view sees any of it")
    buffer = io.BytesIO()
    # An .npz, written by hand because NumPy's own compression level takes four times as long.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key in samples[0]:
            rows = [np.atleast_1d(sample[key]) for sample in samples]
            lengths = np.array([len(row) for row in rows])
            for name, array in ((key, np.concatenate(rows)), (f"{key}.lengths", lengths)):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array)
    return buffer.getvalue()


def read_recipe(folder: Path) -> Recipe:
    manifest = folder / "dataset.json"
    try:
        settings = json.loads(manifest.read_bytes())
        version = settings.pop("nbv_dataset")
        if version == FORMAT_VERSION:
            return Recipe(**settings)
    except FileNotFoundError as error:
        raise InputError(f"{folder} is not a dataset; make one with `nbv dataset`") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{manifest} is damaged: {error}") from error
    raise InputError(
        f"{manifest} has dataset format {version}, and this nbv reads {FORMAT_VERSION}: upgrade nbv"
    )


def shards(folders: Sequence[Path], split: str) -> list[Path]:
    return [path for folder in folders for path in sorted((folder / split).glob("[!.]*.npz"))]


def read_shard(path: Path, keys: Sequence[str]) -> list[Sample]:
    """Only the named arrays are decompressed."""
    try:
        with np.load(path) as shard:
            columns = [_column(shard, key) for key in keys]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged; delete it and run `nbv dataset` again") from error
    rows = zip(*columns, strict=True)
    return [{key: array.copy() for key, array in zip(keys, row, strict=True)} for row in rows]


def _column(shard: Mapping[str, np.ndarray], key: str) -> list[np.ndarray]:
    if key not in shard and key in ADDED_KEYS:
        source, convert = ADDED_KEYS[key]
        return [convert(array) for array in _column(shard, source)]
    return np.split(shard[key], np.cumsum(shard[f"{key}.lengths"])[:-1])


def stream(
    paths: Sequence[Path], keys: Sequence[str], rng: np.random.Generator
) -> Iterator[Sample]:
    """Samples in random order, for ever."""
    buffer: list[Sample] = []
    capacity = SHUFFLE_BUFFER
    while True:
        for index in rng.permutation(len(paths)):
            for sample in read_shard(paths[index], keys):
                if len(buffer) < capacity:
                    buffer.append(sample)
                else:
                    slot = rng.integers(capacity)
                    yield buffer[slot]
                    buffer[slot] = sample
        capacity = len(buffer)
