"""The faults of an active stereo camera such as a RealSense D435: what `--noise` means."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.sensor import Sensor
from nbv_sim.noise import string_phantoms

_BLOTCH_PIXELS = 4
_PATCH_WAVES = 8
_PATCH_WAVELENGTH_M = 0.08


@dataclass(frozen=True)
class StereoNoise:
    """Depth is `focal` × `baseline_m` ÷ disparity, so its error grows with depth squared."""

    focal: float = 600.0  # pixels, of the images that are matched
    baseline_m: float = 0.05
    disparity_sigma: float = 0.08  # pixels, in blotches several pixels wide
    disparity_step: float = 1 / 32
    near_m: float = 0.2
    far_m: float = 10.0
    steepest_rad: float = np.radians(76.0)  # between a ray and the surface's normal
    dark_share: float = 0.02  # of all surface: dark or shiny patches, which never give a reading
    phantom_share: float = 0.15  # of the pixels on a depth edge, strung between its two sides
    exposure_spread: float = 0.25  # from the darkest frame to the brightest
    seed: int = 0  # where the dark patches lie

    @classmethod
    def of(cls, sensor: Sensor, seed: int = 0) -> "StereoNoise":
        """With that sensor's range. A stereo camera's nearest reading is about four baselines."""
        near_m = sensor.near or cls.near_m
        return cls(baseline_m=near_m / 4, near_m=near_m, far_m=sensor.far, seed=seed)

    def spoil(self, exact: DepthFrame, rng: np.random.Generator) -> DepthFrame:
        """The frame as this camera gives it. `exact` must carry the camera's true pose."""
        inverse = np.zeros(exact.depth.shape, np.float32)
        np.divide(1, exact.depth, out=inverse, where=exact.measured)
        read = (exact.depth > self.near_m) & (exact.depth < self.far_m)
        read &= _incidence_cosines(inverse, exact.K) > np.cos(self.steepest_rad)
        read &= _seen_by_second_lens(inverse * np.float32(exact.K[0, 0] * self.baseline_m))
        read[read] = ~self.is_dark(exact.world_points(read))
        depth = exact.depth.copy()
        string_phantoms(depth, self.phantom_share, rng)
        product = np.float32(self.focal * self.baseline_m)
        disparity = product / depth[read] + self.disparity_sigma * _blotches(depth.shape, rng)[read]
        steps = np.maximum(np.rint(disparity / self.disparity_step), 1)
        depth[read], depth[~read] = product / (steps * self.disparity_step), np.nan
        gain = 1 + self.exposure_spread * rng.uniform(-0.5, 0.5)
        levels = np.clip(np.arange(256) * gain + 0.5, 0, 255).astype(np.uint8)
        return replace(
            exact, depth=depth, color=None if exact.color is None else levels[exact.color]
        )

    def is_dark(self, points: FloatArray) -> BoolArray:
        """A smooth field fixed to the world, so that a patch drops out from every side."""
        rng = np.random.default_rng(self.seed)
        waves = rng.normal(size=(3, _PATCH_WAVES)) * np.pi / _PATCH_WAVELENGTH_M
        phases = rng.uniform(0, 2 * np.pi, (1001, _PATCH_WAVES))
        limit = np.quantile(np.sin(phases).sum(axis=1), self.dark_share) if self.dark_share else -9
        field = np.sin((points @ waves + phases[0]).astype(np.float32))
        return field @ np.ones(_PATCH_WAVES, np.float32) < limit


STEREO = StereoNoise()


def _incidence_cosines(inverse: FloatArray, K: FloatArray) -> FloatArray:
    """On a plane, 1 / depth is linear in row and column, and its slopes give the normal."""

    def gentler_slope(axis: int) -> FloatArray:
        """Of the two sides, so that an outline does not count as a steep surface."""
        ahead, behind = np.roll(inverse, -1, axis) - inverse, inverse - np.roll(inverse, 1, axis)
        return np.where(np.abs(ahead) < np.abs(behind), ahead, behind)

    (fx, _, cx), (_, fy, cy) = K[:2].astype(np.float32)
    x = (np.arange(inverse.shape[1], dtype=np.float32) - cx) / fx
    y = (np.arange(inverse.shape[0], dtype=np.float32)[:, None] - cy) / fy
    a, b = gentler_slope(1) * fx, gentler_slope(0) * fy
    lengths = np.sqrt((a * a + b * b + (inverse - a * x - b * y) ** 2) * (x * x + y * y + 1))
    return inverse / np.maximum(lengths, 1e-12)


def _seen_by_second_lens(disparity: FloatArray) -> BoolArray:
    """That lens is to the right, and misses a point that something nearer is imaged on."""
    columns = np.arange(disparity.shape[1], dtype=np.float32) - disparity
    leftmost_after = np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1]
    return (columns >= 0) & (columns < leftmost_after + 0.5)


def _blotches(shape: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
    """Noise of unit spread that is alike over a few pixels, as matching whole windows makes it."""
    field = ndimage.uniform_filter(rng.standard_normal(shape, np.float32), _BLOTCH_PIXELS)
    return field * _BLOTCH_PIXELS
