"""The truth that each view of a stage covers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.geometry import look_at
from nbv_planner.views import LOWEST_ELEVATION_RAD, ViewSpace, even_directions
from nbv_sim.camera import DepthCamera
from nbv_sim.noise import DepthNoise
from nbv_tools.bench.stages import Stage

SENSORS = ("depth", "cloud", "noisy")
HEAVY_NOISE = DepthNoise(sigma_m=0.003, missing_share=0.1)
OUTER_CAMERA = DepthCamera(256, 256, 250.0)  # sees the whole object from 1.1 diagonals


class Camera(Protocol):
    """A simulated stage, or a recording."""

    @property
    def views(self) -> ViewSpace: ...

    def capture(self, view: int, rng: np.random.Generator) -> DepthFrame: ...


@dataclass(frozen=True)
class Sightings:
    """Sets of truth points, each packed as bits."""

    camera: Camera
    covers: ByteArray  # (N, points / 8) what each view covers
    outer: ByteArray  # what a perfect camera could cover, were the object held in the air
    underneath: ByteArray  # the part of that which it could not cover from above the support

    @classmethod
    def cast(cls, stage: Stage, cache: Path | None = None) -> "Sightings":
        """Ray-cast every view, or read the result from `cache`."""
        if cache and cache.exists():
            rows = np.load(cache)
        else:
            rows = np.packbits(_cast(stage), axis=1)
            if cache:
                cache.parent.mkdir(parents=True, exist_ok=True)
                with atomic_path(cache) as draft:
                    np.save(draft, rows)
        return cls(stage, rows[:-2], rows[-2], rows[-1])

    @property
    def views(self) -> ViewSpace:
        return self.camera.views

    def covered(self, taken: BoolArray) -> ByteArray:
        """The points that any taken view covers."""
        return np.bitwise_or.reduce(self.covers[taken], axis=0)

    def coverage(self, taken: BoolArray) -> float:
        return float(share(self.covered(taken)))

    def gains(self, taken: BoolArray) -> FloatArray:
        """(N,) the share of the truth that each view would newly cover."""
        return share(self.covers & ~self.covered(taken))

    @property
    def observable(self) -> float:
        return self.coverage(np.ones(len(self.views), bool))

    def frame(self, view: int, sensor: str, rng: np.random.Generator) -> Frame:
        """What one of SENSORS gives from a view."""
        frame = self.camera.capture(view, rng)
        if sensor == "cloud":
            return CloudFrame(frame.camera_points(), frame.T_world_camera)
        if sensor == "noisy":
            return replace(frame, depth=HEAVY_NOISE.apply(frame.depth, rng))
        return frame


def share(bits: ByteArray) -> FloatArray:
    """Of all the truth points, along the last axis."""
    return _BITS_IN_BYTE[bits].sum(axis=-1) / (8 * bits.shape[-1])


def _cast(stage: Stage) -> BoolArray:
    """A row for each view, then the outer surface, then its underside."""
    truth, rng = stage.truth, np.random.default_rng(0)
    covers = []
    for pose in stage.views.poses:
        frame = stage.window(stage.camera.render(stage.everything, pose))
        covers.append(truth.covered_by(stage.noise.spoil(frame, rng) if stage.noise else frame))
    directions, center = even_directions(stage.outer_views), np.array(truth.region.center)
    all_round = np.array(
        [
            truth.covered_by(OUTER_CAMERA.render(stage.mesh, look_at(eye, center)))
            for eye in center + 1.1 * truth.region.diagonal * directions
        ]
    )
    observable = np.any(covers, axis=0)
    outer = observable | all_round.any(axis=0)
    above = all_round[directions[:, 2] > LOWEST_ELEVATION_RAD / 2].any(axis=0)
    underneath = outer & ~above & ~observable & (stage.surroundings is not None)
    return np.vstack([covers, outer, underneath])


_BITS_IN_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, np.uint8)
