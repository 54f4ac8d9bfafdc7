"""Simulated scans of one mesh, recorded as training samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import BoolArray
from nbv_planner.networks import inputs
from nbv_planner.networks.inputs import Sample
from nbv_planner.planning.belief import SIDE
from nbv_planner.planning.evidence.cells import CELLS
from nbv_planner.planning.history import History
from nbv_planner.planning.methods import scorer_class
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.uncertainty import best_open
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import box
from nbv_sim.truth import Truth
from nbv_tools.bench.protocols import SCAN_VIEWS, reachable_at, space_of
from nbv_tools.bench.sightings import SENSORS, Sightings, normalised

PAPER_CLOUD_POINTS = 512
SENSOR_SHARES = (0.7, 0.1, 0.2)
ROUGH_REGION_SHARE = 0.3  # of the altered copies
PEDESTAL_SHARE = 0.2
STRAYING = 0.35  # log-normal noise on the gains that later episodes follow
LEADER_PASSES = 4


@dataclass(frozen=True)
class Recipe:
    """How a dataset is made from each mesh."""

    protocol: str = "sphere"
    copies: int = 1  # the first is the mesh itself; the others are turned and stretched
    episodes: int = 1  # scans of each copy; the very first is greedy and exact, as in the papers
    seed: int = 0
    follow: str | None = None  # a method that chooses the views of later scans


def mesh_samples(mesh: Mesh, recipe: Recipe, rng: np.random.Generator) -> Iterator[Sample]:
    for copy in range(recipe.copies):
        shape = normalised(_altered(mesh, rng) if copy else mesh)
        truth = Truth(shape, int(rng.integers(2**31)))
        rough = copy > 0 and rng.random() < ROUGH_REGION_SHARE
        region = _roughened(truth.region, rng) if rough else truth.region
        if copy > 0 and rng.random() < PEDESTAL_SHARE:
            region = replace(region, support_z=float(shape.bounds[0, 2]))
            shape = _on_pedestal(shape, rng)
        views = ViewSpace.standard(space_of(recipe.protocol), region)
        sightings = Sightings.cast(shape, truth, views)
        for episode in range(recipe.episodes):
            yield from _episode(sightings, recipe, copy == episode == 0, rng)


def _altered(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    tumble = Rotation.create_group("O")[rng.integers(24)] if rng.random() < 0.3 else None
    yaw = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4)
    vertices = mesh.vertices * np.exp(rng.normal(0, 0.15, 3))
    vertices = vertices if tumble is None else tumble.apply(vertices)
    return Mesh(Rotation.from_euler("z", yaw, degrees=True).apply(vertices), mesh.faces, None)


def _on_pedestal(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    width, height = mesh.diagonal * rng.uniform(0.15, 0.7), 2 * mesh.diagonal
    center = (0, 0, mesh.bounds[0, 2] - height / 2)
    return merge_meshes([mesh, box(center, (width, width, height), (0, 0, 0))])


def _roughened(region: Region, rng: np.random.Generator) -> Region:
    """The region as someone might guess it."""
    center = region.center + rng.normal(0, 0.03, 3) * region.diagonal
    return Region(tuple(center), region.diagonal * rng.uniform(0.95, 1.3))


def _episode(
    sightings: Sightings, recipe: Recipe, as_published: bool, rng: np.random.Generator
) -> Iterator[Sample]:
    history = History(sightings.views)
    sensor = "depth" if as_published else rng.choice(SENSORS, p=SENSOR_SHARES)
    first_stop = 0 if as_published else int(rng.integers(SCAN_VIEWS))
    view = int(rng.choice(np.flatnonzero(reachable_at(recipe.protocol, 0, first_stop))))
    leader = None
    if recipe.follow and not as_published:
        leader = scorer_class(recipe.follow)(sightings.views, Options(passes=LEADER_PASSES))
    for step in range(1, SCAN_VIEWS):
        history.add(sightings.frame(view, sensor, rng))
        open_views = reachable_at(recipe.protocol, step, first_stop) & ~history.used
        scores = sightings.gains(history.used)
        if not as_published:
            scores = scores * rng.lognormal(0, STRAYING, len(scores))
        if len(history.belief.surface_voxels):
            situation = history.situation(open_views, rng)
            yield _sample(situation, sightings)
            if leader:
                scores = np.atleast_2d(leader.score(situation)).mean(axis=0)
        view = best_open(scores, open_views)


def _sample(situation: Situation, sightings: Sightings) -> Sample:
    chosen = np.flatnonzero(situation.open)
    sample = {
        "used": situation.used,
        "open": situation.open,
        "gains": sightings.gains(situation.used).astype(np.float32),
        "observable": np.array(sightings.observable, np.float32),
        **inputs.cloud_input(situation, PAPER_CLOUD_POINTS),
        **inputs.outline_input(situation),
        **inputs.voxel_input(situation),
        **inputs.sight_input(situation, chosen),
    }
    everything = np.ones(len(situation.views), bool)
    unseen = np.unpackbits(sightings.covered(everything) & ~sightings.covered(situation.used)) > 0
    cells, cell_count = _cells_of(situation, sightings, unseen), len(sample["cell_indices"])
    view, point = np.nonzero(np.unpackbits(sightings.covers[chosen], axis=1)[:, unseen])
    counts = np.bincount(view * cell_count + cells[point], minlength=len(chosen) * cell_count)
    by_pair = counts.reshape(-1, cell_count)[sample["pair_view"], sample["pair_cell"]]
    sample["pair_points"] = by_pair.astype(np.int16)
    sample["cell_points"] = np.bincount(cells, minlength=cell_count).astype(np.int16)
    return sample


def _cells_of(situation: Situation, sightings: Sightings, points: BoolArray) -> np.ndarray:
    """For each chosen truth point, the described cell that it is in or nearest to."""
    unit = situation.views.region.to_unit(sightings.truth.points[points])
    places = np.clip((unit / SIDE + 0.5) * CELLS, 0, CELLS - 1).astype(int)
    flat, which = np.unique(np.ravel_multi_index(places.T, (CELLS,) * 3), return_inverse=True)
    distinct = np.column_stack(np.unravel_index(flat, (CELLS,) * 3))
    return cdist(distinct, situation.cells.indices).argmin(axis=1)[which]
