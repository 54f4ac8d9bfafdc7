"""The planner on the embedded robots with a stereo camera: its gate, coverage and robot time.

python benchmarks/robot_planning.py MESHES --split test --split novel --most 20
"""

from functools import partial
from pathlib import Path

import numpy as np
import typer

from nbv_planner import NbvError, Planner
from nbv_planner.scan import Step, run_scan
from nbv_sim.camera import DepthCamera
from nbv_sim.robot_rig import build_rig
from nbv_sim.stereo import STEREO, StereoNoise
from nbv_sim.truth import Truth
from nbv_tools.bench.contenders import Contender
from nbv_tools.bench.protocols import is_right
from nbv_tools.bench.results import figure
from nbv_tools.bench.sightings import Sightings, share
from nbv_tools.bench.stages import Stage
from nbv_tools.bench.subjects import Subject, at_most, folder_subjects, in_splits
from nbv_tools.bench.summary import estimate
from nbv_tools.workers import map_items

RIGS = {"turtlebot": {"kind": "turtlebot"}, "arm": {"kind": "arm"}}
SAME_STOP_S = 3.0
AUC_VIEWS = 10  # a scan that stops sooner keeps its last coverage


def scan(rig_name: str, label: str, subject: Subject, judged: bool) -> dict:
    rig, views, placed = build_rig(subject.load(), noise=STEREO, **RIGS[rig_name])
    contender, truth = Contender.parse(label), Truth(placed)
    planner = Planner(
        views,
        contender.method,
        correct_region=True,
        make_views=rig.make_views,
        **vars(contender.options),
    )
    camera = DepthCamera(*rig.sensor.size, rig.sensor.K[0, 0])
    covered, coverage, gated, cast = np.zeros(len(truth.points), bool), [], [], {}

    def on_view(step: Step) -> None:
        decision = step.decision
        if decision.limit is not None:
            gated.append([decision.accepted, np.nan, np.nan])
        if judged and decision.limit is not None and decision.accepted:
            if step.views not in cast:
                stage = Stage(
                    placed, truth, step.views, camera, None, StereoNoise.of(rig.sensor), 2
                )
                cast[step.views] = Sightings.cast(stage).covers
            gains, travel_s = share(cast[step.views] & ~np.packbits(covered)), reaches[-1].travel_s
            no_farther = step.open & (travel_s <= travel_s[decision.view] + SAME_STOP_S)
            gated[-1][1:] = (
                is_right(gains, among, decision.view) for among in (step.open, no_farther)
            )
        covered[truth.covered_by(step.frame)] = True
        coverage.append(covered.mean())

    reaches, reachable = [], rig.reachable
    rig.reachable = lambda views: reaches.append(reachable(views)) or reaches[-1]
    run_scan(rig, planner, on_view=on_view)
    curve = (coverage + coverage[-1:] * AUC_VIEWS)[:AUC_VIEWS]
    area = (sum(curve) - curve[-1] / 2) / AUC_VIEWS
    return {"totals": (area, coverage[-1], len(coverage), rig.elapsed_s), "gated": gated}


def scans_of(rig_name: str, labels: list[str], subject: Subject) -> list[dict]:
    return [scan(rig_name, label, subject, label == labels[0]) for label in labels]


def main(
    meshes: Path,
    split: list[str] | None = None,
    rig: list[str] | None = None,
    method: list[str] | None = None,
    most: int | None = None,
    jobs: int = 0,
) -> None:
    labels = method or ["bayesian-pc-nbv", "bayesian-pc-nbv,limit=0"]
    subjects = at_most(in_splits(folder_subjects(meshes), split or ["test"]), most)
    for rig_name in rig or RIGS:
        results = []
        for subject, result in map_items(partial(scans_of, rig_name, labels), subjects, jobs):
            if isinstance(result, NbvError):
                print(f"failed: {subject.name}: {result}")
            else:
                results.append(result)
        gated = np.array([row for result in results for row in result[0]["gated"]], float)
        accepted, right, right_nearby = np.nanmean(gated, axis=0)
        print(
            f"{rig_name}, {len(results)} objects: {accepted:.0%} of {len(gated)} accepted; "
            f"{right:.0%} of those right, and {right_nearby:.0%} among views no farther away"
        )
        totals = np.array([[one["totals"] for one in result] for result in results])
        for n, label in enumerate(labels):
            _, final, views, seconds = totals[:, n].mean(axis=0)
            behind = figure(estimate(totals[:, 0, 0] - totals[:, n, 0]), 4)
            print(
                f"  {label}: AUC {behind} behind; {final:.3f}, {views:.1f} views, {seconds:.0f} s"
            )


if __name__ == "__main__":
    typer.run(main)
