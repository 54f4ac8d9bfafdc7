"""Kill a scan at random moments, resume it, and compare with a scan that was left alone.

python benchmarks/scan_resume.py --kills 50

Scans are forked from a warm process and use a small camera, so that kills land among the writes.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import nbv_planner as nbv
import nbv_tools.job.outputs  # noqa: F401  # loaded once here, and not in every fork
from nbv_planner.planner import Planner
from nbv_planner.scan import run_scan
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.objects import build_object
from nbv_sim.stereo import STEREO
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings

VIEWS = 6
MESH, CAMERA = build_object("mug"), DepthCamera(96, 72, 71.0)
FORK = multiprocessing.get_context("fork")


def rig_and_planner(earlier=()):
    rig = FreeRig(MESH, CAMERA, STEREO, earlier=earlier)
    views = nbv.ViewSpace.sphere(rig.region)
    return rig, Planner(views, "farthest", correct_region=False)


def scan(out, announced):
    def announce(step):
        announced.value = step.index + 1

    job = ScanJob(out, resume=True)
    job.run(Setup(ScanSettings(views=VIEWS), *rig_and_planner(job.earlier)), announce)


def run(out, seconds=None):
    """Scan or resume, killed after `seconds`. Gives the exit code and the frames announced."""
    announced = FORK.RawValue("i", 0)
    process = FORK.Process(target=scan, args=(out, announced))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode, announced.value


def files(out):
    paths = [*out.glob("frames/[0-9]*.png"), *out.glob("[a-z]*.ply")]
    return {path.name: path.read_bytes() for path in paths}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng, tally = parser.parse_args().kills, np.random.default_rng(0), Counter()
    run_scan(*rig_and_planner(), view_count=2)  # loads the kernels
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        run(Path(folder))
        duration, expected = time.perf_counter() - started, files(Path(folder))
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder)
            code, announced = run(out, rng.uniform(0, duration))
            if code == 0:
                continue
            kept = len(ScanJob(out, resume=True).earlier)
            tally["kills"] += 1
            tally["while capturing" if kept < VIEWS else "while fusing or writing"] += 1
            tally["frames lost"] += max(0, announced - kept)
            tally["damaged files"] += sum(expected[n] != b for n, b in files(out).items())
            tally["resumed to the same bytes"] += run(out)[0] == 0 and files(out) == expected
        print(dict(tally), flush=True)


if __name__ == "__main__":
    main()
