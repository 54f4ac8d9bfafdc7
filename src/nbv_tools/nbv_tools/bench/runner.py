"""Run contenders over subjects, keeping each result so that a run can resume."""

import hashlib
import json
import multiprocessing
import os
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from inspect import getfile
from pathlib import Path

import numpy as np
import trimesh
from threadpoolctl import threadpool_limits

import nbv_sim
from nbv_planner import NbvError, Region, ViewSpace
from nbv_planner.common.files import atomic_path
from nbv_sim.mesh import Mesh
from nbv_tools.bench.contenders import ORACLE, Contender, code_digest
from nbv_tools.bench.protocols import protocol_named
from nbv_tools.bench.replay import recorded_sightings
from nbv_tools.bench.sightings import Sightings, share
from nbv_tools.bench.stages import Stage
from nbv_tools.bench.subjects import Subject, stable_hash
from nbv_tools.bench.trial import Record, run_trial
from nbv_tools.workers import map_items


@dataclass(frozen=True)
class Bench:
    protocol: str
    contenders: list[Contender]
    starts: int = 1  # first views for each object
    seed: int = 0


@dataclass(frozen=True)
class Results:
    """`objects[i]` describes a subject; `trials[label][i]` is its list of trials."""

    objects: list[Record]
    trials: dict[str, list[list[Record]]]
    skipped: dict[str, str]


def run_bench(
    bench: Bench,
    subjects: list[Subject],
    store: Path,
    jobs: int = 0,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    space = protocol_named(bench.protocol).space
    views = ViewSpace.standard(space if space == "ring" else "sphere", Region((0, 0, 0), 1))
    folders = {}
    for contender in bench.contenders:
        if contender.method != ORACLE:
            contender.planner(views, 0)  # a bad method or weights file stops the run at once
        name = f"{contender.fingerprint()}-{bench.protocol}-{bench.starts}-{bench.seed}"
        folders[contender.label] = store / name
        folders[contender.label].mkdir(parents=True, exist_ok=True)

    def path_of(label: str, subject: Subject) -> Path:
        return folders[label] / f"{subject.key}.json"

    work = [
        (subject, missing)
        for subject in subjects
        if (missing := [c for c in bench.contenders if not path_of(c.label, subject).exists()])
    ]
    skipped = {}
    results = map_items(partial(_run_subject, bench), work, jobs, ray)
    for done, ((subject, _), result) in enumerate(results, len(subjects) - len(work) + 1):
        if isinstance(result, NbvError):
            skipped[subject.name] = str(result)
        else:
            for label, record in result.items():
                with atomic_path(path_of(label, subject)) as draft:
                    draft.write_text(json.dumps(record))
        on_progress(done, len(subjects))

    kept = [subject for subject in subjects if subject.name not in skipped]
    if not kept:
        raise NbvError(f"no mesh could be benchmarked; the first: {next(iter(skipped.values()))}")
    stored = {
        label: [json.loads(path_of(label, subject).read_bytes()) for subject in kept]
        for label in folders
    }
    objects = [
        {"name": s.name, "split": s.split, "category": s.category, "scanned": s.scanned}
        | record["object"]
        for s, record in zip(kept, next(iter(stored.values())), strict=True)
    ]
    trials = {label: [record["trials"] for record in records] for label, records in stored.items()}
    return Results(objects, trials, skipped)


def cached_sightings(subject: Subject, protocol: str) -> Sightings:
    """Ray casting is kept in the user's cache folder, by the mesh, the views and the code."""
    build = protocol_named(protocol).stage
    if build is None:
        assert subject.path is not None
        return recorded_sightings(subject.path)
    stage = build(subject.load(), stable_hash(subject.name) % 2**31)
    arrays = stage.everything.vertices, stage.everything.faces, stage.views.poses
    content = hashlib.sha256(b"".join(array.tobytes() for array in arrays))
    content.update(code_digest(nbv_sim).encode())
    content.update(b"".join(Path(getfile(kind)).read_bytes() for kind in (Stage, Sightings)))
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nbv" / "rays"
    return Sightings.cast(stage, root / f"{content.hexdigest()[:32]}.npy")


def _run_subject(bench: Bench, work: tuple[Subject, list[Contender]]) -> dict[str, Record]:
    subject, contenders = work
    sightings = cached_sightings(subject, bench.protocol)
    protocol, stage = protocol_named(bench.protocol), sightings.camera
    described = {
        "observable": sightings.observable,
        "outer": float(share(sightings.outer)),
        "detail": _detail(stage.mesh) if isinstance(stage, Stage) else 0.0,
    }
    seeds = [stable_hash(f"{subject.name} {bench.seed} {start}") for start in range(bench.starts)]
    for contender in contenders:
        if contender.method != ORACLE:
            contender.planner(sightings.views, 0)  # loads the libraries whose threads are limited
    with threadpool_limits(1):
        return {
            contender.label: {
                "object": described,
                "trials": [run_trial(sightings, protocol, contender, seed) for seed in seeds],
            }
            for contender in contenders
        }


def _detail(mesh: Mesh) -> float:
    """Total absolute curvature: each edge's length times its bend."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces)
    edges = surface.vertices[surface.face_adjacency_edges]
    lengths = np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1)
    return float(lengths @ np.nan_to_num(surface.face_adjacency_angles))


def peak_memory_mb(contender: Contender, subject: Subject, protocol: str) -> int:
    """The most memory that a fresh process holds while it makes one scan."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_scan_and_weigh, contender, subject, protocol).result()


def _scan_and_weigh(contender: Contender, subject: Subject, protocol: str) -> int:
    run_trial(cached_sightings(subject, protocol), protocol_named(protocol), contender, 0)
    # getrusage would report the parent's peak, which a child inherits.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kilobytes) // 1024
