"""Frame in to gated 40-pass decision out, and the paper preset's passes.

OMP_NUM_THREADS=1 python benchmarks/decision_speed.py
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import nbv_planner as nbv
from nbv_planner.geometry import look_at
from nbv_planner.networks.base import Passes
from nbv_planner.networks.presets import preset
from nbv_planner.networks.weights import Card
from nbv_planner.views import even_directions
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import BUILT_IN, build_object
from nbv_tools.bench.protocols import PROTOCOLS

UNTRAINED_SEED = 77
HD = DepthCamera(1280, 720, 714.0)
CASES = {
    "33 views": ("sphere", False, DepthCamera(), False),
    "40 open of 240": ("ring", True, DepthCamera(), False),
    "all 240 open": ("ring", False, DepthCamera(), False),
    "33 views, clouds": ("sphere", False, DepthCamera(), True),
    "33 views, 1280×720": ("sphere", False, HD, False),
}


def timed(work: Callable[[], object]) -> np.ndarray:
    """Milliseconds on the wall and on the processor."""
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return 1000 * np.array([time.perf_counter() - wall, time.process_time() - processor])


def decisions(space: str, circuit: bool, camera: DepthCamera, clouds: bool) -> np.ndarray:
    times = []
    for name in BUILT_IN:
        mesh = build_object(name, UNTRAINED_SEED)
        views = nbv.ViewSpace.standard(space, nbv.Region.around(mesh.vertices))
        planner, chosen = nbv.Planner(views), [0]
        for stop in range(1, 10):
            frame = camera.render(mesh, views.poses[chosen[-1]])
            if clouds:
                frame = nbv.CloudFrame(frame.camera_points(), frame.T_world_camera)
            reachable = PROTOCOLS["circuit"].reachable(len(views), stop) if circuit else None
            times.append(timed(partial(step, planner, frame, reachable, chosen)))
    return np.array(times)


def step(planner: nbv.Planner, frame: nbv.Frame, reachable: np.ndarray, chosen: list) -> None:
    planner.add(frame)
    chosen.append(planner.decide(reachable).view)


def many_candidates(count: int = 10_000) -> float:
    """The median CPU milliseconds of a decision among that many views."""
    mesh = build_object("chair", UNTRAINED_SEED)
    region, camera = nbv.Region.around(mesh.vertices), DepthCamera()
    eyes = region.center + 1.2 * region.diagonal * even_directions(count)
    views = nbv.ViewSpace(region, [look_at(eye, region.center) for eye in eyes])
    planner, chosen, times = nbv.Planner(views), [0], []
    for _ in range(6):
        frame = camera.render(mesh, views.poses[chosen[-1]])
        times.append(timed(partial(step, planner, frame, None, chosen))[1])
    return float(np.median(times))


@torch.inference_mode()
def paper_passes() -> None:
    network = Card("bayesian-pc-nbv", "sphere", preset("bayesian-pc-nbv", "paper")).build()
    used = torch.arange(33)[None] < 3
    batch = {"cloud": torch.randint(-100, 100, (1, 1024, 3)), "used": used, "open": ~used}
    one, forty = Passes(1, torch.Generator()), Passes(40, torch.Generator())
    network.predict(batch, Passes(2, torch.Generator()))
    plain = timed(lambda: [network(batch, one) for _ in range(40)])
    thinned = timed(lambda: network.predict(batch, forty))
    print(f"paper preset, 40 passes: {plain[1]:.0f} ms plain, {thinned[1]:.0f} ms thinned")


if __name__ == "__main__":
    for case, settings in CASES.items():
        times = decisions(*settings)
        wall, processor = np.median(times, axis=0)
        print(
            f"{case}: median {wall:.0f} ms ({processor:.0f} CPU), worst {times[:, 1].max():.0f} CPU"
        )
    print(f"10,000 views: median {many_candidates():.0f} CPU ms")
    paper_passes()
