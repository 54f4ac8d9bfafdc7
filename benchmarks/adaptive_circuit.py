"""The embedded TurtleBot: the default planner's adaptive circuit against db-nbv's ten stops.

python benchmarks/adaptive_circuit.py MESHES --split test
"""

from functools import partial
from pathlib import Path

import numpy as np
import typer

from nbv_planner import NbvError, Planner
from nbv_planner.scan import run_scan
from nbv_sim.robot_rig import build_rig
from nbv_sim.truth import Truth
from nbv_tools.bench.contenders import Contender
from nbv_tools.bench.results import figure
from nbv_tools.bench.subjects import Subject, at_most, folder_subjects, in_splits
from nbv_tools.bench.summary import estimate
from nbv_tools.workers import map_items

BASELINE = "db-nbv"


def scan(labels: list[str], subject: Subject) -> list[tuple[float, int, float]]:
    """Coverage, views and robot seconds for each method; the baseline takes the fixed stops."""
    mesh, rows = subject.load(), []
    for label in labels:
        fixed = label == BASELINE
        rig, views, placed = build_rig(mesh, "turtlebot", "fixed" if fixed else "adaptive")
        planner: Planner = Contender.parse(label).planner(views, 0)
        truth, steps = Truth(placed), []
        run_scan(rig, planner, view_count=10 if fixed else None, on_view=steps.append)
        covered = np.any([truth.covered_by(step.frame) for step in steps], axis=0)
        rows.append((covered.mean(), len(steps), rig.elapsed_s))
    return rows


def main(
    meshes: Path,
    split: str = "test",
    method: list[str] | None = None,
    most: int | None = None,
    jobs: int = 0,
) -> None:
    labels = [BASELINE, *(method or ["bayesian-pc-nbv"])]
    subjects = at_most(in_splits(folder_subjects(meshes), [split]), most)
    results = dict(map_items(partial(scan, labels), subjects, jobs))
    for subject, result in results.items():
        if isinstance(result, NbvError):
            print(f"failed: {subject.name}: {result}")
    table = np.array([rows for rows in results.values() if not isinstance(rows, NbvError)])
    print(f"{split}, {len(table)} objects: coverage, points over {BASELINE}, views, robot seconds")
    for n, label in enumerate(labels):
        coverage, views, seconds = table[:, n].T
        ahead = figure(estimate(coverage - table[:, 0, 0]), 2, 100)
        print(f"{label:45}{coverage.mean():.4f}  {ahead}  {views.mean():.2f}  {seconds.mean():.1f}")


if __name__ == "__main__":
    typer.run(main)
