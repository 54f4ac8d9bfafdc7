"""Frame in to gated decision out, tracking included, with stereo frames and inexact poses.

OMP_NUM_THREADS=1 python benchmarks/tracking_speed.py
"""

import time
from dataclasses import replace

import numpy as np

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.noise import pose_error
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.scenes import generate_scene

VIEWS = 8
CAMERAS = {"640×480": DepthCamera(), "1280×720": DepthCamera(1280, 720, 714.0)}


def scan(name, seed, camera):
    """CPU milliseconds of `add` and of `decide`, for each view of one closed-loop scan."""
    scene, rng = generate_scene(build_object(name, seed), seed), np.random.default_rng(seed)
    roughly = nbv.Region(tuple(scene.mesh.center + 0.01), 1.1 * scene.mesh.diagonal)
    sensor = nbv.Sensor(camera.K, (camera.width, camera.height), near=0.2)
    planner, everything, times = (
        nbv.Planner(nbv.ViewSpace.around(roughly, sensor)),
        scene.everything,
        [],
    )
    pose = planner.views.poses[40]
    for _ in range(VIEWS):
        frame = scene.noise.spoil(camera.render(everything, pose), rng)
        frame = replace(frame, T_world_camera=pose @ pose_error(rng, 0.003, np.radians(0.3)))
        started = time.process_time()
        planner.add(frame)
        added = time.process_time()
        eyes = planner.views.positions
        in_the_clear = (eyes[:, 2] > 0.15) & (eyes[:, 0] < 0.2)  # the wall stands towards +x
        pose = planner.decide(in_the_clear).pose
        times.append((added - started, time.process_time() - added))
    return 1000 * np.array(times)


if __name__ == "__main__":
    scan("mug", 0, CAMERAS["640×480"])
    for size, camera in CAMERAS.items():
        times = np.vstack([scan(name, 500 + n, camera) for n, name in enumerate([*BUILT_IN] * 2)])
        (add, decide), total = times.mean(axis=0), times.sum(axis=1)
        print(
            f"{size}: mean {total.mean():.0f} ms ({add:.0f} to add, {decide:.0f} to decide), "
            f"median {np.median(total):.0f}, worst {total.max():.0f}"
        )
