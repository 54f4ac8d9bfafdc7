"""Kill `nbv scan` at random moments, resume it, and compare with a scan that was left alone.

python benchmarks/scan_resume.py --kills 50
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from nbv_tools.record import SCAN_FILE, ScanRecord
from nbv_tools.scanning import saved_frames
from nbv_tools.simulated import scan_in_simulator

VIEWS = 5


def start(out):
    """Returns at the scan's first write, since a kill before that can harm nothing."""
    options = ["--method", "rear-side", "--noise", "--views", str(VIEWS), "--out", str(out)]
    command = [sys.executable, "-u", "-m", "nbv_tools", "scan", "mug", *options]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    while not out.exists() and process.poll() is None:
        time.sleep(0.002)
    return process


def files(out):
    paths = [*out.glob("frames/[0-9]*.png"), *out.glob("[a-z]*.ply")]
    return {path.name: path.read_bytes() for path in paths}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng, tally = parser.parse_args().kills, np.random.default_rng(0), Counter()
    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder) / "reference"
        process, started = start(reference), time.perf_counter()
        process.communicate()
        duration, expected = time.perf_counter() - started, files(reference)
        settings = ScanRecord.read(reference / SCAN_FILE).settings
        while tally["kills"] < kills:
            with tempfile.TemporaryDirectory() as parent:
                process = start(out := Path(parent) / "scan")
                time.sleep(rng.uniform(0, duration))
                process.kill()
                announced = process.communicate()[0].count("candidate")
                if process.returncode == 0:
                    continue
                kept = len(saved_frames(out))
                tally["kills"] += 1
                tally["while capturing" if kept < VIEWS else "while fusing or writing"] += 1
                tally["frames lost"] += max(0, announced - kept)
                tally["damaged files"] += sum(expected[n] != b for n, b in files(out).items())
                scan_in_simulator(out, settings, resume=True, overwrite=False)
                tally["resumed to the same bytes"] += files(out) == expected
    print(dict(tally))


if __name__ == "__main__":
    main()
