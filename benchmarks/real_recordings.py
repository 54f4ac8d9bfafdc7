"""The region from a few frames of a real tray, and a real bunny against its reference mesh.

python benchmarks/real_recordings.py TRAY_FOLDER BUNNY_FOLDER BUNNY_MESH
"""

import argparse
from pathlib import Path

import numpy as np

import nbv_planner as nbv
from nbv_planner.fusion.model import reconstruct
from nbv_planner.geometry import transform_points
from nbv_planner.perception.tracker import track
from nbv_planner.recording import read_recording
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import load_mesh

TRAY_DIAGONAL_M = float(np.linalg.norm([0.25, 0.1, 0.04]))
SUBSETS = 30


def is_the_tray(frames, center):
    """Whether the region that `nbv next` would plan for is centred on the tray, and its size."""
    try:
        region = track(frames).region
    except nbv.InputError:
        return False
    is_centred = np.linalg.norm(np.subtract(region.center, center)) < TRAY_DIAGONAL_M / 5
    return is_centred and 0.7 < region.diagonal / TRAY_DIAGONAL_M < 1.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("tray", "bunny", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()

    frames, rng = read_recording(arguments.tray).frames, np.random.default_rng(arguments.seed)
    center = track(frames).region.center
    subsets = [np.sort(rng.permutation(len(frames))[: 2 + n % 5]) for n in range(SUBSETS)]
    missed = [s.tolist() for s in subsets if not is_the_tray([frames[i] for i in s], center)]
    print(f"tray: found in {SUBSETS - len(missed)} of {SUBSETS} subsets; missed in {missed}")

    model = reconstruct(read_recording(arguments.bunny).frames)
    reference = TrueSurface(load_mesh(arguments.reference))
    for name, points in (("cloud", model.cloud.points), ("mesh", model.surface.vertices)):
        points = points[:: len(points) // 20_000 + 1]
        error = reference.rms_error(transform_points(reference.alignment(points), points))
        print(f"bunny: the {name} is {1000 * error:.2f} mm RMS from the reference")


if __name__ == "__main__":
    main()
