"""Time and peak memory of whole `nbv` commands, each in a fresh process, as docs/speed.md lists.

python benchmarks/scan_speed.py scans
python benchmarks/scan_speed.py recordings [RECORDING...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import trimesh

import nbv_planner as nbv
from nbv_planner.recording import CAMERAS_FILE, RecordingWriter
from nbv_planner.recording.cameras import Cameras
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_sim.scenes import generate_scene, record_scene

# A process inherits its parent's peak memory, so a small one starts the command and measures it.
MEASURE = """
import resource, subprocess, sys
command = [sys.executable, "-m", "nbv_tools", *sys.argv[1:]]
subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024**2)
"""
USUAL, FINE = DepthCamera(), DepthCamera(1280, 720, 825.0)


def run(label, *arguments, **environment):
    command = [sys.executable, "-c", MEASURE, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    cpu_s, peak_gb = map(float, subprocess.check_output(command, env=environment).split())
    print(f"| {label} | {cpu_s:.1f} | {peak_gb:.2f} |", flush=True)


def mesh_file(folder, triangles):
    sections = round((triangles / 2) ** 0.5)
    path = folder / f"torus-{triangles}.ply"
    trimesh.creation.torus(0.12, 0.04, sections, sections).export(path)
    return path


def recording(folder, count, camera, seed=0):
    """Stereo frames of a plant in a lab, with inexact poses and no region."""
    scene, path = generate_scene(build_object("plant"), seed), folder / f"{count}-{camera.width}"
    writer = RecordingWriter(path, nbv.Region.around(scene.mesh.vertices))
    for frame in record_scene(scene, seed, count, camera, any_world=False).frames:
        writer.append(frame)
    cameras = Cameras.read(path / CAMERAS_FILE)
    cameras.model_copy(update={"region": None}).write(path / CAMERAS_FILE)
    return path


def time_scans(folder):
    out = "--overwrite", "--out", folder / "out"
    cache = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    run("--help", "--help")
    run("scan plant, the first after installing", "scan", "plant", *out, **cache)
    run("scan plant", "scan", "plant", *out, **cache)
    run("next, on that scan", "next", folder / "out")
    run("fuse, on that scan", "fuse", folder / "out", "--out", folder / "fused")
    run("scan plant --rig turtlebot", "scan", "plant", "--rig", "turtlebot", *out)
    run("scan mug --robot ur5", "scan", "mug", "--robot", "ur5", *out)
    run("scan mug --rig turntable", "scan", "mug", "--rig", "turntable", *out)
    for triangles in (50_000, 2_000_000):
        label = f"scan, ten views of {triangles:,} triangles"
        run(label, "scan", mesh_file(folder, triangles), "--views", 10, *out)


def time_recordings(folder, given):
    sizes = [] if given else [(10, USUAL), (48, FINE), (300, USUAL)]
    for path in [*given, *(recording(folder, *size) for size in sizes)]:
        run(f"next {path.name}", "next", path)
        run(f"fuse {path.name}", "fuse", path, "--overwrite", "--out", folder / "out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["scans", "recordings"])
    parser.add_argument("recordings", nargs="*", type=Path, help="in place of the simulated ones")
    arguments = parser.parse_args()
    print("| command | CPU seconds | peak memory, GB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.study == "scans":
            time_scans(Path(folder))
        else:
            time_recordings(Path(folder), arguments.recordings)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
