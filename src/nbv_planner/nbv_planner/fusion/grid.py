"""The voxel grid that a model is built on, as fine as the data allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.perception.estimate import Label, Observation

BORDER = 10  # voxels round the readings: room to close an opening
MAX_VOXELS = 150_000_000
_USUAL_MOST_VOXELS = 24_000_000  # unless a voxel size is asked for
_FEWEST_ACROSS = 16
_NOISE_STEP = 4  # pixels; a stereo camera's errors are alike over shorter distances
_MOST_NOISE_FRAMES = 8


@dataclass(frozen=True, eq=False)
class Grid:
    origin: FloatArray
    voxel: float
    shape: tuple[int, ...]
    pixel: float  # how wide a depth pixel usually is on the object

    def to_voxels(self, points: FloatArray) -> FloatArray:
        return (points - self.origin) / self.voxel

    def to_world(self, at: FloatArray) -> FloatArray:
        return self.origin + self.voxel * at.astype(np.float64)


def grid_for(observations: Sequence[Observation], voxel: float | None = None) -> Grid:
    """A grid round the object's pixels, of which each observation must have some.

    By default a voxel is as wide as a pixel, unless frames are noisy or disagree by more.
    """
    corners, pixels = [], []
    for seen in observations:
        on_object = seen.on_object
        points = np.ascontiguousarray(seen.frame.world_points(on_object).T)
        corners += [points.min(axis=1), points.max(axis=1)]
        pixels.append(np.median(seen.frame.depth[on_object]) / seen.frame.K[0, 0])
    low, size = np.min(corners, axis=0), np.ptp(corners, axis=0)
    pixel = float(np.median(pixels))
    coarsest = max(float(np.linalg.norm(size)), pixel) / _FEWEST_ACROSS
    if voxel is None:
        some = observations[:: -(-len(observations) // _MOST_NOISE_FRAMES)]
        noise = min(float(np.median([_noise(seen) for seen in some])), pixel)
        misfit = float(np.median(np.nan_to_num([seen.misfit for seen in observations])))
        wanted = max(pixel, 2 * noise, min(2 * misfit, 3 * pixel))
        voxel = _fitting(size, min(wanted, coarsest), _USUAL_MOST_VOXELS)
    else:
        finest = _fitting(size, pixel / 2, MAX_VOXELS)
        if not finest <= voxel <= max(coarsest, finest):
            raise InputError(
                f"a voxel of {voxel:g} m does not suit these frames, whose pixels are "
                f"{pixel:.2g} m wide: choose from {finest * 1.05:.2g} to {coarsest * 0.95:.2g} m"
            )
    shape = tuple(fft.next_fast_len(int(n) + 2 * BORDER + 1, real=True) for n in size / voxel)
    return Grid(low - BORDER * voxel, voxel, shape, pixel)


def _fitting(size: FloatArray, voxel: float, most: int) -> float:
    """`voxel`, enlarged until a box of that size holds no more than `most`."""
    while np.prod(size / voxel + 2 * BORDER) > most:
        voxel *= 1.02
    return voxel


def _noise(seen: Observation) -> float:
    """σ of the object's readings. Fine detail passes for noise, but the support has none."""
    every = np.s_[::_NOISE_STEP, ::_NOISE_STEP]
    depth, labels = seen.frame.depth[every], seen.labels[every]
    if not (on_object := labels == Label.OBJECT).any():
        return 0.0
    # In 1 / depth, a stereo camera's noise is the same at any distance.
    own, beside = (
        _roughness(1 / np.where(pixels, depth, np.nan))
        for pixels in (on_object, labels == Label.SUPPORT)
    )
    return min(own, beside or own) * float(np.median(depth[on_object])) ** 2


def _roughness(image: FloatArray) -> float:
    """σ from third differences, in which slopes and bends cancel. The largest are of edges."""
    steps = np.abs(np.diff(image, 3))
    steps = np.sort(steps[np.isfinite(steps)])
    steps = steps[: int(0.75 * len(steps))]
    return float(steps.mean()) / (0.515 * np.sqrt(20)) if len(steps) else 0.0
