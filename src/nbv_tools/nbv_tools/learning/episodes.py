"""Simulated scans of one mesh, recorded as training samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.networks.base import ANY_SPACE
from nbv_planner.networks.inputs import Sample
from nbv_planner.planning.belief import CUT_WITH_SUPPORT, Belief
from nbv_planner.planning.evidence.sightlines import IN_SIGHT
from nbv_planner.planning.methods import build_scorer
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.planning.uncertainty import best_open
from nbv_planner.views import ViewSpace
from nbv_sim.mesh import Mesh
from nbv_sim.noise import pose_error
from nbv_sim.objects.shapes import box
from nbv_tools.bench.protocols import SCAN_VIEWS, protocol_named
from nbv_tools.bench.sightings import HEAVY_NOISE, SENSORS, Sightings
from nbv_tools.bench.stages import Stage
from nbv_tools.learning import mixed
from nbv_tools.learning.samples import any_view_sample, fixed_output_sample

SENSOR_SHARES = (0.7, 0.1, 0.2)
ROUGH_REGION_SHARE = 0.3  # of the altered copies
PEDESTAL_SHARE = 0.2
STRAYING = 0.35  # log-normal noise on the gains that later episodes follow
LEADER_PASSES = 4
STRAY_READING = 0.03  # of the diagonal: a tracker drops a reading that is further from the truth

Reach = Callable[[int], BoolArray]  # the views that are open at each step


@dataclass(frozen=True)
class Recipe:
    """How a dataset is made from each mesh."""

    protocol: str = "sphere"
    copies: int = 1  # the first is the mesh itself; the others are turned and stretched
    episodes: int = 1  # scans of each copy; the very first is greedy and exact, as in the papers
    seed: int = 0
    follow: str | None = None  # a method that chooses the views of later scans

    def __post_init__(self) -> None:
        if self.protocol != mixed.MIXED and protocol_named(self.protocol).stage is None:
            raise InputError("a dataset is made from meshes, not from a replay")

    @property
    def space(self) -> str:
        """The view space that its samples teach."""
        return ANY_SPACE if self.protocol == mixed.MIXED else protocol_named(self.protocol).space


def mesh_samples(mesh: Mesh, recipe: Recipe, rng: np.random.Generator) -> Iterator[Sample]:
    for copy in range(recipe.copies):
        shape = _altered(mesh, rng) if copy else mesh
        if recipe.protocol == mixed.MIXED:
            yield from _mixed_episodes(shape, recipe, rng)
            continue
        protocol = protocol_named(recipe.protocol)
        assert protocol.stage is not None
        stage = protocol.stage(shape, int(rng.integers(2**31)))
        if copy and protocol.space != ANY_SPACE:
            stage = _unsettled(stage, protocol.space, rng)
        sightings = Sightings.cast(stage)
        for episode in range(recipe.episodes):
            as_published = copy == episode == 0
            first_stop = 0 if as_published else int(rng.integers(SCAN_VIEWS))
            reach = partial(protocol.reachable, len(stage.views), first_stop=first_stop)
            sensor = "depth" if as_published else str(rng.choice(SENSORS, p=SENSOR_SHARES))
            scan = _Scan(stage, sightings, recipe, sensor, rng, is_greedy=as_published)
            yield from scan.run(reach, protocol.views)


def _mixed_episodes(mesh: Mesh, recipe: Recipe, rng: np.random.Generator) -> Iterator[Sample]:
    """One long scan, then short ones, since the first decisions matter most."""
    stage, kind = mixed.mixed_stage(mesh, rng)
    sightings = Sightings.cast(stage)
    for episode in range(recipe.episodes):
        reach = partial(mixed.open_views, stage, kind, start_rad=rng.uniform(0, 2 * np.pi))
        sensor = "cloud" if rng.random() < 0.08 else "depth"
        length = rng.integers(4, 7) if episode else rng.integers(8, 13)
        yield from _Scan(stage, sightings, recipe, sensor, rng).run(reach, int(length))


def _altered(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    tumble = Rotation.create_group("O")[rng.integers(24)] if rng.random() < 0.3 else None
    yaw = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4)
    vertices = mesh.vertices * np.exp(rng.normal(0, 0.15, 3))
    vertices = vertices if tumble is None else tumble.apply(vertices)
    return Mesh(Rotation.from_euler("z", yaw, degrees=True).apply(vertices), mesh.faces, None)


def _unsettled(stage: Stage, space: str, rng: np.random.Generator) -> Stage:
    """The papers' stage, sometimes with a rough region or a pedestal."""
    region, pedestal = stage.truth.region, None
    if rng.random() < ROUGH_REGION_SHARE:
        region = mixed.roughened(region, rng)
    if rng.random() < PEDESTAL_SHARE:
        region = replace(region, support_z=float(stage.mesh.bounds[0, 2]))
        width, height = stage.mesh.diagonal * rng.uniform(0.15, 0.7), 2 * stage.mesh.diagonal
        pedestal = box(
            (0, 0, stage.mesh.bounds[0, 2] - height / 2), (width, width, height), (0, 0, 0)
        )
    return replace(stage, views=ViewSpace.standard(space, region), surroundings=pedestal)


@dataclass(frozen=True)
class _Scan:
    stage: Stage
    sightings: Sightings
    recipe: Recipe
    sensor: str
    rng: np.random.Generator
    is_greedy: bool = False

    def run(self, reach: Reach, length: int) -> Iterator[Sample]:
        stage, views = self.stage, self.stage.views
        belief, used = Belief(views.region), np.zeros(len(views), bool)
        looked_at = np.zeros(len(stage.truth.points), bool)
        view = best_open(self.rng.random(len(views)), reach(0))
        for step in range(1, length):
            alone = stage.camera.render(stage.mesh, views.poses[view])
            belief.add(*self._tracked(alone), whole_image=not stage.noise)
            if stage.noise and stage.noise.dark_share:
                looked_at |= stage.truth.covered_by(stage.window(alone))
            used = used | (np.arange(len(views)) == view)
            open_views = reach(step) & ~used
            if open_views.sum() < 2:
                return
            scores = self.sightings.gains(used)
            if len(belief.surface_voxels):
                visited = views.directions[used]
                situation = Situation(belief, views, used, open_views, visited, self.rng)
                sample = any_view_sample(situation, stage, self.sightings, looked_at)
                if self.recipe.space != ANY_SPACE:
                    sample |= fixed_output_sample(situation)
                yield sample
                scores = self._leading_scores(situation, sample, scores)
            view = best_open(scores, open_views)

    def _tracked(self, alone: DepthFrame) -> tuple[DepthFrame, BoolArray]:
        """A cleaned frame and its object's pixels, from the truth, since tracking is slower."""
        stage, rng = self.stage, self.rng
        diagonal, exact = stage.truth.region.diagonal, alone
        if stage.surroundings:
            around = stage.camera.render(stage.surroundings, alone.T_world_camera)
            exact = replace(alone, depth=np.minimum(alone.depth, around.depth))
        if stage.noise:
            alone, exact = (stage.window(frame, 0.15 * diagonal) for frame in (alone, exact))
        depth = stage.noise.spoil(exact, rng).depth if stage.noise else exact.depth
        depth = HEAVY_NOISE.apply(depth, rng) if self.sensor == "noisy" else depth
        with np.errstate(invalid="ignore"):
            dropped = np.abs(depth - exact.depth) > STRAY_READING * diagonal
        depth = np.where(dropped | (np.isinf(depth) & (self.sensor == "cloud")), np.nan, depth)
        pose = exact.T_world_camera
        if stage.noise:
            pose = pose @ pose_error(rng, 0.004 * diagonal * rng.random() ** 2, 0.0)
        frame = DepthFrame(depth, exact.K, pose)
        on_object = frame.measured & (alone.depth == exact.depth)
        if (support_z := stage.views.region.support_z) is not None:
            strip = rng.uniform(0.3, 1.5) * CUT_WITH_SUPPORT * diagonal
            on_object[on_object] = frame.world_points(on_object)[:, 2] > support_z + strip
        return frame, on_object

    def _leading_scores(
        self, situation: Situation, sample: Sample, gains: FloatArray
    ) -> FloatArray:
        if self.is_greedy:
            return gains
        if self.recipe.follow:
            options = Options(passes=LEADER_PASSES)
            leader = build_scorer(self.recipe.follow, situation.views, options)
            return np.atleast_2d(leader.score(situation)).mean(axis=0)
        # A real planner is also drawn to hidden space that turns out to be empty or unreadable.
        in_sight = np.square(sample["pair_sight"][:, IN_SIGHT], dtype=float)
        hidden = np.bincount(sample["view_indices"][sample["pair_view"]], in_sight, len(gains))
        scores = gains / (gains.max() + 1e-9) + hidden / (hidden.max() + 1e-9)
        return scores * self.rng.lognormal(0, STRAYING, len(scores))
