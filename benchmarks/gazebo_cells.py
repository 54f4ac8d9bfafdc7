"""Gazebo scans among things that the robot is not told of.

    source tools/ros_env.sh && python benchmarks/gazebo_cells.py table shelf ur5:0 fr3:1 gen3:2

`table` and `shelf` are for the TurtleBot. `ARM:SEED` is a table arm with depth noise, a bottle
25 cm from the object, and a wall. Scans that are already in the folder are not run again.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

from nbv_sim.objects import BUILT_IN
from nbv_sim.ros.parameters import simulated_cell

BOTTLE_M, WALL_M = (0.07, 0.07, 0.25), (0.03, 2.0, 1.2)


def options_for(case: str) -> list[str]:
    robot, _, seed = case.partition(":")
    if case in ("table", "shelf"):
        top = simulated_cell({"object": "plant"})[0].mesh.bounds[0, 2]
        table = (0, 0, top - 0.011, 0.8, 0.8, 0.02)
        shelf = (-0.3, -0.95, 0.5, 0.8, 0.4, 0.02)  # above the laser's plane, and over the circle
        boxes, options = [table if case == "table" else shelf], []
    else:
        given = {"robot": robot, "object": BUILT_IN[int(seed) % len(BUILT_IN)], "seed": int(seed)}
        x, y, _ = simulated_cell(given)[1]["center"]
        rng = np.random.default_rng(int(seed))
        bearing = rng.uniform(-2, 2)  # anywhere but in the arm's own base
        bottle = (x + 0.25 * np.cos(bearing), y + 0.25 * np.sin(bearing), BOTTLE_M[2] / 2)
        boxes = [(*bottle, *BOTTLE_M), (x + 0.45, 0, WALL_M[2] / 2, *WALL_M)]
        options = ["--noise", *(f"--{name}={value}" for name, value in given.items())]
    return options + [f"--clutter={','.join(f'{n:.4f}' for n in box)}" for box in boxes]


def main(cases: list[str], out: Path = Path("out/cells"), real_time_factor: float = 3.0):
    out.mkdir(parents=True, exist_ok=True)
    for case in cases:
        folder = out / case.replace(":", "-")
        log = folder.with_suffix(".log")
        if not (log.exists() and "contacts, tilt" in log.read_text()):
            command = [sys.executable, "-m", "nbv_tools.ros.simulate", *options_for(case)]
            command += [f"--out={folder}", "--overwrite", f"--real-time-factor={real_time_factor}"]
            with log.open("w") as output:
                subprocess.run(command, stdout=output, stderr=subprocess.STDOUT, check=False)
        lines = [
            line for line in log.read_text().splitlines() if not line.startswith(("[", "view"))
        ]
        print(f"{case}: {' | '.join(lines[-3:])}", flush=True)


if __name__ == "__main__":
    typer.run(main)
