"""A posed recording as a stage: its own poses are the candidates, and all its frames the truth."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from nbv_planner import DepthFrame, InputError, ViewSpace
from nbv_planner.perception.tracker import track
from nbv_planner.recording import read_recording
from nbv_sim.truth import COVER_RADIUS, TRUTH_POINTS
from nbv_tools.bench.sightings import Sightings

FEWEST_FRAMES = 3


@dataclass(frozen=True)
class RecordedStage:
    views: ViewSpace
    frames: list[DepthFrame]

    def capture(self, view: int, rng: np.random.Generator) -> DepthFrame:
        return self.frames[view]


def recorded_sightings(path: Path) -> Sightings:
    frames, region = read_recording(path)
    estimate = track(frames, region)
    seen = estimate.placed
    if len(seen) < FEWEST_FRAMES:
        raise InputError(f"a replay needs {FEWEST_FRAMES} posed frames or more, not {len(seen)}")
    radius = COVER_RADIUS * estimate.region.diagonal
    clouds = [one.frame.world_points(one.on_object) for one in seen]
    # One point for each small cube, so that what many frames saw counts no more than the rest.
    everything = np.vstack(clouds)
    cubes = np.floor((everything - everything.min(axis=0)) / radius).astype(np.int64)
    _, first = np.unique(np.ravel_multi_index(cubes.T, cubes.max(axis=0) + 1), return_index=True)
    truth = everything[np.random.default_rng(0).choice(first, TRUTH_POINTS)]
    covers = np.packbits(
        [KDTree(cloud).query(truth, distance_upper_bound=radius)[0] < np.inf for cloud in clouds],
        axis=1,
    )
    views = ViewSpace(estimate.region, [one.frame.T_world_camera for one in seen])
    stage = RecordedStage(views, [replace(one.frame, mask=one.on_object) for one in seen])
    outer = np.bitwise_or.reduce(covers, axis=0)
    return Sightings(stage, covers, outer, np.zeros_like(outer))
