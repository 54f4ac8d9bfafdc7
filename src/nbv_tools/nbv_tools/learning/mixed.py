"""The mixed world: stages drawn at random from all that a planner meets."""

from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.geometry import look_at
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import STANDARD_DIRECTIONS, ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh
from nbv_sim.scenes import generate_scene
from nbv_sim.stereo import StereoNoise
from nbv_sim.truth import COVER_RADIUS, Truth
from nbv_tools.bench.stages import Stage, normalised, rolled

MIXED = "mixed"
SUPPORTED_SHARE = 0.55
REACHES = {"all round": 0.55, "one side": 0.25, "lap": 0.2}
VIEW_COUNTS = {"all round": 36, "one side": 28, "lap": 72}
DARK_SHARES = (0.0, 0.02, 0.02, 0.02, 0.08, 0.25)
LAP_STEP_RAD = np.radians(36)


def mixed_stage(mesh: Mesh, rng: np.random.Generator) -> tuple[Stage, str]:
    """A stage, and which of REACHES its rig has."""
    reach = str(rng.choice(list(REACHES), p=list(REACHES.values())))
    seed, supported = int(rng.integers(2**31)), rng.random() < SUPPORTED_SHARE
    as_published = not supported and rng.random() < 0.65
    surroundings, mesh = None, normalised(mesh)
    if supported:
        scene = generate_scene(mesh, seed, rng.uniform(0.1, 0.5))
        mesh, surroundings = scene.mesh, scene.surroundings
    radius = COVER_RADIUS if as_published else rng.uniform(0.005, 0.011)
    truth = Truth(mesh, seed, radius * mesh.diagonal)
    region = truth.region if as_published or rng.random() < 0.45 else roughened(truth.region, rng)
    if supported and rng.random() < 0.95:  # otherwise the tracker has not found it
        region = replace(region, support_z=0.0)
    directions = _directions(reach, supported, as_published, rng)
    if as_published:
        eyes = region.center + region.diagonal * directions
        views = ViewSpace(region, [look_at(eye, region.center) for eye in eyes])
        return Stage(mesh, truth, views, outer_views=40), reach
    noise = None
    if rng.random() < (0.85 if supported else 0.45):
        near = float(rng.choice([0.07, 0.2, 0.2]))
        dark_share = rng.choice(DARK_SHARES)
        noise = StereoNoise(baseline_m=near / 4, near_m=near, dark_share=dark_share, seed=seed)
    camera, views = _uneven_views(region, directions, noise, rng)
    return Stage(mesh, truth, views, camera, surroundings, noise, outer_views=40), reach


def open_views(stage: Stage, reach: str, step: int, start_rad: float) -> BoolArray:
    """On a lap, those of a wedge that moves on at each step; otherwise all."""
    x, y, _ = stage.views.directions.T
    turn = np.arctan2(y, x) - start_rad + step * LAP_STEP_RAD
    return np.cos(turn) >= (np.cos(LAP_STEP_RAD) if reach == "lap" else -1)


def roughened(region: Region, rng: np.random.Generator) -> Region:
    """The region as someone might guess it, or as the first frames show it."""
    center = region.center + rng.normal(0, rng.choice([0.01, 0.03, 0.06]), 3) * region.diagonal
    return Region(tuple(center), region.diagonal * rng.triangular(0.8, 1.05, 1.6))


def _directions(
    reach: str, supported: bool, as_published: bool, rng: np.random.Generator
) -> FloatArray:
    if as_published and reach == "all round":
        return STANDARD_DIRECTIONS["sphere"]
    low, high = (0.08, 1.0) if supported else (-0.5, 0.87) if as_published else (-1.0, 1.0)
    height, azimuth = rng.uniform(low, high, 2000), rng.uniform(0, 2 * np.pi, 2000)
    level = np.sqrt(1 - height**2)
    directions = np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), height])
    if reach == "one side":
        cone = np.radians(rng.uniform(15, 90))
        directions = directions[directions @ directions[0] > np.cos(cone)]
    return directions[: VIEW_COUNTS[reach]]


def _uneven_views(
    region: Region, directions: FloatArray, noise: StereoNoise | None, rng: np.random.Generator
) -> tuple[DepthCamera, ViewSpace]:
    """Mixed distances, some aims off the centre, and a lens that may not hold the whole object."""
    near = noise.near_m if noise else 0.0
    usual = max(rng.uniform(0.9, 2.4) * region.diagonal, near + region.diagonal / 2)
    distances = usual * np.exp(
        rng.uniform(-1, 1, (len(directions), 1)) * rng.choice([0, 0.15, 0.3])
    )
    distances = np.maximum(distances, 0.65 * region.diagonal)
    aside = rng.normal(size=directions.shape) * rng.choice([0, 0.03, 0.03, 0.1]) * region.diagonal
    eyes, aims = region.center + distances * directions, region.center + aside
    poses = np.array(list(map(look_at, eyes, aims)))
    # Pixels are about a third of a voxel wide on the object, and the image is 0.8 to 1.6 diagonals.
    focal = usual / (rng.uniform(0.003, 0.005) * region.diagonal)
    height = int(rng.triangular(0.75, 1.4, 1.6) * region.diagonal / usual * focal)
    camera = DepthCamera(height * 3 // 2, height, focal)
    sensor = Sensor(camera.K, (camera.width, camera.height), near)
    return camera, ViewSpace(region, rolled(poses, rng) if rng.random() < 0.5 else poses, sensor)
