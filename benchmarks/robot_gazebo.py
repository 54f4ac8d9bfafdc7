"""Whole scans in Gazebo, each beside the embedded robot's clean scan of the same object.

    source tools/ros_env.sh && python benchmarks/robot_gazebo.py --out out/gazebo [--faults]

Scans that are already in the folder are not run again.
"""

import json
import subprocess
import sys
from pathlib import Path

import typer

from nbv_planner.fusion.model import reconstruct
from nbv_planner.recording import read_recording
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.robot_rig_scene import Scene
from nbv_tools.job.embedded import set_up, settings_for
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.modelling import measure
from nbv_tools.job.scan_job import ScanJob


def gazebo_scan(out: Path, name: str, seed: int, faults: bool) -> dict | None:
    if not (out / "gazebo.json").exists():
        options = ["--out", out, "--object", name, f"--seed={seed}"]
        options += ["--overwrite", *(["--noise", "--drift"] if faults else [])]
        subprocess.run([sys.executable, "-m", "nbv_tools.ros.simulate", *options], check=False)
    if not (out / "gazebo.json").exists():
        return None
    verdict = json.loads((out / "gazebo.json").read_text())
    if "coverage" not in verdict:
        truth = Scene.around(build_object(name, seed), mobile=True).mesh
        verdict["coverage"], _ = measure(reconstruct(read_recording(out).frames), truth, faults)
        (out / "gazebo.json").write_text(json.dumps(verdict))
    return verdict


def embedded_coverage(out: Path, name: str, seed: int) -> list[float]:
    if not ((out / SCAN_FILE).exists() and ScanLog.read(out / SCAN_FILE).coverage):
        job = ScanJob(out, overwrite=True)
        job.run(set_up(settings_for(job, {"object": name, "rig": "turtlebot", "seed": seed})))
    return ScanLog.read(out / SCAN_FILE).coverage


def main(out: Path = Path("out/gazebo"), scans: int = 10, first: int = 0, faults: bool = False):
    """With --faults, Gazebo adds depth noise, odometry drift and hand-eye error."""
    rows = []
    for seed in range(first, first + scans):
        name = BUILT_IN[seed % len(BUILT_IN)]
        embedded = embedded_coverage(out / f"{name}-{seed}-embedded", name, seed)
        folder = out / f"{name}-{seed}-{'faults' if faults else 'clean'}"
        if (scan := gazebo_scan(folder, name, seed, faults)) is None:
            rows.append(f"| {name} {seed} | did not finish |")
            continue
        ours, theirs = (100 * coverage[-1] for coverage in (scan["coverage"], embedded))
        rows.append(
            f"| {name} {seed} | {len(scan['coverage'])} ({len(embedded)}) "
            f"| {ours:.1f} ({theirs:.1f}) | {ours - theirs:+.1f} | {len(scan['contacts'])} "
            f"| {scan['max_tilt_deg']:.2f} | {max(scan['arrival_mm']):.1f} "
            f"| {max(scan['arrival_deg']):.2f} | {scan['simulated_s']:.0f} | {scan['wall_s']:.0f} |"
        )
        print(rows[-1], flush=True)
    columns = "object, views (embedded), coverage % (embedded), difference, contacts, tilt °"
    columns += ", arrival mm, arrival °, robot s, wall s"
    print("| " + columns.replace(", ", " | ") + " |", "| --- " * 10 + "|", *rows, sep="\n")


if __name__ == "__main__":
    typer.run(main)
