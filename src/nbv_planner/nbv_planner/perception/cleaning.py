"""Each frame is cleaned once, and sampled for everything that follows."""

from dataclasses import dataclass, replace

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.perception.filters import (
    depth_jump,
    drop_outliers,
    fill_cracks,
    smooth,
    speckle_sigma,
)
from nbv_planner.perception.focus import attended_range
from nbv_planner.perception.surfels import normals_at
from nbv_planner.region import Region

_SAMPLES = 12_000  # about this many of a frame's readings stand for it
_NOISE_LAG = 4  # pixels; a stereo camera's errors are alike over fewer
_WORTH_SMOOTHING = 0.0004  # of the span of the depths that matter
_BORDER = 0.06  # of the image's size; stereo cameras read nothing in a band at the very edge


@dataclass(frozen=True, eq=False)
class CleanFrame:
    """A frame without its false readings, and one sample for each block of its pixels.

    Samples are in the camera's frame, so they stay valid when the pose is refined.
    """

    image: DepthFrame  # at its reported pose
    noise: float  # a reading at depth z has a σ of noise × z²
    stride: int  # the side of a block, in pixels
    sample_at: IntArray  # (rows, columns) each block's sample, or -1
    pixels: IntArray  # (M,) each sample's place in the flattened image
    points: FloatArray  # (M, 3)
    normals: FloatArray  # (M, 3) towards the camera; zero where unknown

    @property
    def sigmas(self) -> FloatArray:
        """(M,) the σ of each sample's reading."""
        return self.noise * self.points[:, 2] ** 2

    def in_mask(self) -> BoolArray:
        """(M,) the samples that may be the object."""
        mask = self.image.mask
        return np.ones(len(self.pixels), bool) if mask is None else mask.ravel()[self.pixels]

    def image_positions(self, chosen: IntArray | BoolArray) -> FloatArray:
        """(M, 2) where those samples are in the image, from -1 to 1 across and down."""
        height, width = self.image.depth.shape
        rows, columns = np.divmod(self.pixels[chosen], width)
        return np.column_stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1])


def at_border(image_positions: FloatArray) -> BoolArray:
    return np.abs(image_positions) > 1 - 2 * _BORDER


def clean(frame: DepthFrame, region: Region | None = None) -> CleanFrame:
    """Drop strays and edge phantoms, and smooth noise. `region` says which depths matter."""
    if region is None:
        distance = np.nan_to_num(attended_range(frame), nan=1.0)
        near, far = 0.5 * distance, 2.0 * distance
    else:
        distance = float(np.linalg.norm(frame.T_world_camera[:3, 3] - region.center))
        near, far = distance - 0.65 * region.diagonal, distance + 0.65 * region.diagonal
    jump = depth_jump(frame.K)
    depth = drop_outliers(frame.depth, jump, near, far)
    noise, speckle = _noise(depth, near, far), speckle_sigma(depth, jump, near, far)
    fill_cracks(depth, jump, near, far)
    if speckle > _WORTH_SMOOTHING * (far - near):
        depth = smooth(depth, speckle)
    image = replace(frame, depth=depth)
    readings = 16 * np.count_nonzero(depth[::4, ::4] < 2 * far)
    stride = max(2, round(np.sqrt(readings / _SAMPLES)))
    sample_at = np.empty((-(-depth.shape[0] // stride), -(-depth.shape[1] // stride)), np.int32)
    pixels = np.empty(sample_at.size, np.int64)
    pixels = pixels[: _pick_samples(depth, stride, jump, sample_at, pixels)].copy()
    rows, columns = np.divmod(pixels, depth.shape[1])
    rays = np.column_stack([columns, rows, np.ones(len(pixels))]) @ np.linalg.inv(frame.K).T
    points = rays * depth.ravel()[pixels, None]
    return CleanFrame(image, noise, stride, sample_at, pixels, points, normals_at(image, pixels))


def _noise(depth: FloatArray, near: float, far: float) -> float:
    """σ of 1 / depth, from fourth differences, in which slopes and curvature cancel."""
    lattice = depth[::5, ::_NOISE_LAG]
    with np.errstate(invalid="ignore", divide="ignore"):
        inverse = np.where((lattice > near) & (lattice < far), 1 / lattice, np.nan)
    bends = np.abs(np.diff(inverse, 4, axis=1))
    bends = bends[np.isfinite(bends)]
    # The lower quartile, since the edges of a faceted object bend too.
    return float(np.quantile(bends, 0.25)) / (0.3186 * np.sqrt(70)) if len(bends) > 20 else 0.0


@numba.njit(cache=True, nogil=True)
def _pick_samples(
    depth: FloatArray, stride: int, jump: float, sample_at: IntArray, pixels: IntArray
) -> int:
    """Each block's middle pixel, unless something stands in front of it, such as a thin stem."""
    height, width = depth.shape
    count = 0
    for block_row in range(sample_at.shape[0]):
        top, bottom = block_row * stride, min((block_row + 1) * stride, height)
        for block_column in range(sample_at.shape[1]):
            left, right = block_column * stride, min((block_column + 1) * stride, width)
            nearest, nearest_pixel = np.inf, -1
            for row in range(top, bottom):
                for column in range(left, right):
                    if depth[row, column] < nearest:
                        nearest, nearest_pixel = depth[row, column], row * width + column
            sample_at[block_row, block_column] = -1 if nearest_pixel < 0 else count
            if nearest_pixel >= 0:
                row, column = (top + bottom) // 2, (left + right) // 2
                is_typical = depth[row, column] < nearest * (1 + jump)
                pixels[count] = row * width + column if is_typical else nearest_pixel
                count += 1
    return count
