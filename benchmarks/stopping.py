"""Whether `done` and `completeness` tell the truth, in scans that run until the planner stops.

python benchmarks/stopping.py MESHES --split test --split novel --most 60
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import typer

from nbv_planner import NbvError
from nbv_sim.objects.shapes import box
from nbv_tools.bench.contenders import Contender
from nbv_tools.bench.sightings import Sightings, share
from nbv_tools.bench.stages import standard_stage, table_stage
from nbv_tools.bench.subjects import Subject, at_most, folder_subjects, in_splits, stable_hash
from nbv_tools.workers import map_items

FLAT_HEIGHT = 0.08  # of the object's width


def scan(sightings: Sightings, reachable: np.ndarray, method: str, seed: int) -> dict:
    rng, planner = np.random.default_rng(seed), Contender.parse(method).planner(sightings.views, 0)
    outer, errors, view = share(sightings.outer), [], rng.choice(np.flatnonzero(reachable))
    travel_s = None if reachable.all() else np.zeros(len(reachable))
    while True:
        planner.add(sightings.frame(view, "depth", rng))
        decision = planner.decide(reachable, travel_s)
        seen, view = sightings.coverage(planner.used) / outer, decision.view
        errors.append(abs((decision.completeness or 0) - seen))
        if decision.done:
            left = sightings.coverage(reachable) / outer - seen
            return {"views": len(errors), "left": left, "errors": errors[2:]}


def scans_of(method: str, subject: Subject) -> dict[str, dict]:
    mesh, seed = subject.load(), stable_hash(subject.name) % 2**31
    extents = np.ptp(mesh.vertices, axis=0)
    squash = min(1, FLAT_HEIGHT * np.hypot(*extents[:2]) / max(extents[2], 1e-9))
    flat = replace(mesh, vertices=mesh.vertices * (1, 1, squash))
    floating = Sightings.cast(standard_stage("sphere", mesh, seed))
    table = Sightings.cast(table_stage(mesh, seed))
    everything = np.ones(60, bool)
    return {
        "sphere": scan(floating, np.ones(33, bool), method, seed),
        "table": scan(table, everything, method, seed),
        "table, one side": scan(table, table.views.directions[:, 0] > 0.3, method, seed),
        "table, flat": scan(Sightings.cast(table_stage(flat, seed)), everything, method, seed),
    }


def main(
    meshes: Path,
    split: list[str] | None = None,
    method: str = "bayesian-pc-nbv",
    most: int | None = None,
    jobs: int = 0,
) -> None:
    subjects = at_most(in_splits(folder_subjects(meshes), split or ["test"]), most)
    results = [result for _, result in map_items(partial(scans_of, method), subjects, jobs)]
    results = [result for result in results if not isinstance(result, NbvError)]
    print(f"{len(results)} objects")
    for case in results[0]:
        scans = [result[case] for result in results]
        left = np.array([one["left"] for one in scans])
        errors = np.concatenate([one["errors"] for one in scans])
        print(
            f"{case}: {np.mean([one['views'] for one in scans]):.1f} views; "
            f"{np.mean(left <= 0.02):.0%} end within 2 points of all in reach (mean "
            f"{100 * left.mean():.1f}); completeness within 5 points {np.mean(errors <= 0.05):.0%} "
            f"of the time (mean {100 * errors.mean():.1f}, worst {100 * errors.max():.0f})"
        )
    book = box((0, 0, 0), (0.16, 0.11, 0.02), (0, 0, 0))
    books = [Sightings.cast(table_stage(book, seed)) for seed in range(8)]
    counts = [scan(one, np.ones(60, bool), method, n)["views"] for n, one in enumerate(books)]
    print(f"a book on a table: {sorted(counts)} views")


if __name__ == "__main__":
    typer.run(main)
