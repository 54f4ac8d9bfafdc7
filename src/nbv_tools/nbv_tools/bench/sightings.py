"""One object, a view space around it, and the truth that each view covers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh
from nbv_sim.noise import DepthNoise
from nbv_sim.truth import TRUTH_POINTS, Truth

OBJECT_DIAGONAL = 0.45  # metres; only the noise depends on it
SENSORS = ("depth", "cloud", "noisy")
HEAVY_NOISE = DepthNoise(sigma_m=0.003, missing_share=0.1)


def normalised(mesh: Mesh) -> Mesh:
    """The mesh centred, at the protocols' size."""
    region = Region.around(mesh.vertices[np.unique(mesh.faces)])
    return Mesh(region.to_unit(mesh.vertices) * OBJECT_DIAGONAL, mesh.faces, None)


@dataclass(frozen=True)
class Sightings:
    mesh: Mesh
    truth: Truth
    views: ViewSpace
    covers: np.ndarray  # (N, TRUTH_POINTS / 8): a bit for each truth point that a view covers

    @classmethod
    def cast(
        cls, mesh: Mesh, truth: Truth, views: ViewSpace, cache: Path | None = None
    ) -> "Sightings":
        """Ray-cast every view, or read the result from `cache`."""
        if cache and cache.exists():
            return cls(mesh, truth, views, np.load(cache))
        camera = DepthCamera()
        covered = [truth.covered_by(camera.render(mesh, pose)) for pose in views.poses]
        covers = np.packbits(covered, axis=1)
        if cache:
            cache.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(cache) as draft:
                np.save(draft, covers)
        return cls(mesh, truth, views, covers)

    def covered(self, taken: BoolArray) -> np.ndarray:
        """The bits of the points that any taken view covers."""
        return np.bitwise_or.reduce(self.covers[taken], axis=0)

    def coverage(self, taken: BoolArray) -> float:
        return float(np.unpackbits(self.covered(taken)).mean())

    def gains(self, taken: BoolArray) -> FloatArray:
        """(N,) the share of the truth that each view would newly cover."""
        return _BITS_IN_BYTE[self.covers & ~self.covered(taken)].sum(axis=1) / TRUTH_POINTS

    @property
    def observable(self) -> float:
        return self.coverage(np.ones(len(self.views), bool))

    def frame(self, view: int, sensor: str, rng: np.random.Generator) -> Frame:
        """What one of SENSORS gives from a view."""
        exact = DepthCamera().render(self.mesh, self.views.poses[view])
        if sensor == "cloud":
            return CloudFrame(exact.camera_points(), exact.T_world_camera)
        if sensor == "noisy":
            return DepthFrame(HEAVY_NOISE.apply(exact.depth, rng), exact.K, exact.T_world_camera)
        return exact


_BITS_IN_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, np.uint8)
