"""Time and peak memory of whole `nbv` commands, each in a fresh process.

python benchmarks/scan_speed.py commands [RECORDING]
python benchmarks/scan_speed.py scaling
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trimesh

import nbv_planner as nbv
from nbv_planner.recording import RecordingWriter
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.noise import PoseDrift
from nbv_sim.objects import build_object
from nbv_sim.stereo import STEREO

# A process inherits its parent's peak memory, so a small one starts the command and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024**2)
"""


def run(label, *arguments, **environment):
    command = [
        sys.executable,
        "-c",
        MEASURE,
        sys.executable,
        "-m",
        "nbv_tools",
        *map(str, arguments),
    ]
    started = time.perf_counter()
    cpu_s, peak_gb = map(
        float, subprocess.check_output(command, env=os.environ | environment).split()
    )
    wall_s = time.perf_counter() - started
    print(f"{wall_s:7.2f} s {cpu_s:7.2f} CPU s {peak_gb:5.2f} GB  {label}", flush=True)


def mesh_file(folder, triangles):
    sections = round((triangles / 2) ** 0.5)
    path = folder / f"torus-{triangles}.ply"
    trimesh.creation.torus(0.12, 0.04, sections, sections).export(path)
    return path


def recording(folder, count, camera):
    """Noisy frames of a plant with drifting poses, so that registration has work to do."""
    rig = FreeRig(build_object("plant"), camera, STEREO, PoseDrift(0))
    views, path = nbv.ViewSpace.ring(rig.region), folder / f"{count}-{camera.width}"
    writer = RecordingWriter(path, rig.region)
    for index in range(count):
        rig.move(views, 30 * (3 * index % 8) + 30 * index // count)
        writer.append(rig.capture())
    return path


def commands(folder, real):
    out = "--overwrite", "--out", folder / "out"
    cache = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    run("--help", "--help")
    run("scan plant, the first after installing", "scan", "plant", *out, **cache)
    run("scan plant", "scan", "plant", *out, **cache)
    run("scan, 50,000 triangles, ten views", "scan", mesh_file(folder, 50_000), "--views", 10, *out)
    print(f"report.html: {(folder / 'out/report.html').stat().st_size / 1e6:.1f} MB")
    run("next, on that scan", "next", folder / "out")
    run("fuse, on that scan", "fuse", folder / "out", "--out", folder / "fused")
    run("scan plant --rig turtlebot", "scan", "plant", "--rig", "turtlebot", *out)
    if real:
        run(f"next {real.name}", "next", real)
        run(f"fuse {real.name}", "fuse", real, "--out", folder / "real")


def scaling(folder):
    out = "--overwrite", "--out", folder / "out"
    usual, fine = DepthCamera(), DepthCamera(1280, 720, 825.0)
    for count, camera in ((10, usual), (100, usual), (10, fine)):
        label = f"fuse, {count} frames of {camera.width}×{camera.height}"
        run(label, "fuse", recording(folder, count, camera), *out)
    for triangles in (200_000, 2_000_000):
        label = f"scan, {triangles:,} triangles, ten views"
        run(label, "scan", mesh_file(folder, triangles), "--views", 10, *out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["commands", "scaling"])
    parser.add_argument("recording", nargs="?", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.study == "commands":
            commands(Path(folder), arguments.recording)
        else:
            scaling(Path(folder))
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
