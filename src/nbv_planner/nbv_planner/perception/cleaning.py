"""Which readings to trust, and which of them are the object."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.perception.checks import check_fits_region
from nbv_planner.perception.filters import (
    depth_jump,
    drop_outliers,
    fill_cracks,
    noise_sigma,
    smooth,
)
from nbv_planner.perception.support import find_support
from nbv_planner.perception.surfels import grid_pixels, join_surfels, world_surfels
from nbv_planner.region import Region

# Lengths are shares of the region's diagonal. An exact region holds its object within 0.5.
OBJECT_RADIUS = 0.65
_SURELY_OBJECT_RADIUS = 0.56
_NOISE_WORTH_SMOOTHING = 0.0005
GRIPPER_RANGE = 0.4  # of the way to the centre: anything nearer is the robot itself
_SUPPORT_SPACING_RAD = 0.017
_NO_CUT = np.array([0.0, 0.0, 0.0, 1.0])


class Observation(NamedTuple):
    frame: DepthFrame  # NaN where a reading is missing or untrusted; +inf is kept
    on_object: BoolArray  # (H, W); False for the support and all that is outside the region


def observe(frame: Frame, region: Region) -> Observation:
    """Clean a frame and pick out the object. Raises InputError for wrong units or axes."""
    image = clean(frame.as_depth(), region)
    on_object, outside = _select(image, region, _NO_CUT)
    if outside and not (on_object.any() and _is_ahead(image, region)):
        check_fits_region(image, region)
    if outside or region.support_z is not None:
        surfels = world_surfels(image, grid_pixels(image, _SUPPORT_SPACING_RAD))
        support = find_support(surfels, region, _SURELY_OBJECT_RADIUS)
        if support is not None:
            eye = region.to_unit(image.T_world_camera[:3, 3])
            on_object, _ = _select(image, region, support.cut_seen_from(eye))
    return Observation(image, on_object)


def with_seen_support(images: Sequence[DepthFrame], region: Region) -> Region:
    """The region with its support at the height where these frames, together, see it."""
    views = (
        world_surfels(image, grid_pixels(image, _SUPPORT_SPACING_RAD))
        for image in (clean(image, region) for image in images[:: len(images) // 24 + 1])
    )
    support = find_support(join_surfels(views), region, _SURELY_OBJECT_RADIUS)
    return region if support is None else support.under(region)


def clean(image: DepthFrame, region: Region) -> DepthFrame:
    """The frame without strays and edge phantoms, and smoothed if it is noisy."""
    distance = float(np.linalg.norm(image.T_world_camera[:3, 3] - region.center))
    near, far = (distance + side * OBJECT_RADIUS * region.diagonal for side in (-1, 1))
    jump = depth_jump(image.K)
    depth = drop_outliers(image.depth, jump, near, far)
    sigma = noise_sigma(depth, jump, near, far)
    fill_cracks(depth, jump, near, far)
    if sigma > _NOISE_WORTH_SMOOTHING * region.diagonal:
        depth = smooth(depth, sigma)
    return replace(image, depth=depth)


def _is_ahead(image: DepthFrame, region: Region) -> bool:
    offset = region.center - image.T_world_camera[:3, 3]
    return bool(offset @ image.T_world_camera[:3, 2] > 0.7 * np.linalg.norm(offset))


def _select(image: DepthFrame, region: Region, cut: FloatArray) -> tuple[BoolArray, int]:
    T_unit_camera = image.T_world_camera[:3] / region.diagonal
    T_unit_camera[:, 3] = region.to_unit(image.T_world_camera[:3, 3])
    nearest = GRIPPER_RANGE * np.linalg.norm(T_unit_camera[:, 3]) * region.diagonal
    inside = np.zeros(image.depth.shape, bool)
    return inside, _mark_inside(image.depth, image.K, T_unit_camera, cut, nearest, inside)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _mark_inside(
    depth: FloatArray,
    K: FloatArray,
    T: FloatArray,
    cut: FloatArray,
    nearest: float,
    inside: BoolArray,
) -> int:
    """Mark the pixels in the object's ball and above the cut; count those that may be beyond it."""
    outside = 0
    pitch = 1 / K[0, 0]
    for row in range(depth.shape[0]):
        down = (row - K[1, 2]) / K[1, 1]
        for column in range(depth.shape[1]):
            reading = depth[row, column]
            if reading < np.inf:
                across = (column - K[0, 2]) * pitch
                x = (T[0, 0] * across + T[0, 1] * down + T[0, 2]) * reading + T[0, 3]
                y = (T[1, 0] * across + T[1, 1] * down + T[1, 2]) * reading + T[1, 3]
                z = (T[2, 0] * across + T[2, 1] * down + T[2, 2]) * reading + T[2, 3]
                radius_squared = x * x + y * y + z * z
                above = cut[0] * x + cut[1] * y + cut[2] * z + cut[3] > 0
                inside[row, column] = (
                    above and reading > nearest and radius_squared < OBJECT_RADIUS**2
                )
                outside += radius_squared > _SURELY_OBJECT_RADIUS**2
    return outside
