"""A frame reduced to what aligning needs: small images round the object, and points on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import transform_points
from nbv_planner.perception.estimate import Observation, Plane
from nbv_planner.perception.surfels import camera_normals

SIDE = 176  # cells across each image
SAMPLES = 2000
# The images' channels. A tint is the logarithm of brightness, and of two ratios between colours.
DEPTH, NORMAL, TINT, EMPTY_TO, OUTLINE = 0, 1, 4, 7, 8
_MARGIN = 1.25  # the images' width over the object's
_UNREAD_RIM = 16  # cells of surface that may be too steep or dark to read, beside the outline
_DARK = 20.0  # added to colours, whose ratios are noise near black
_TINTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.7, -0.7, 0], [0.4, 0.4, -0.8]], np.float32)


class Sights(NamedTuple):
    """One row for each frame, in its own camera's frame."""

    images: FloatArray  # (N, SIDE, SIDE, 9); NaN where the object was not measured
    lenses: FloatArray  # (N, 8): fx, fy, cx, cy; the support's normal and offset, or zeros
    samples: FloatArray  # (N, SAMPLES, 9): position, normal and tint, in random order

    @property
    def size(self) -> float:
        """About the object's diagonal."""
        spans = [
            np.ptp(np.quantile(s[:300, :3], (0.01, 0.99), axis=0), axis=0) for s in self.samples
        ]
        return float(np.quantile(np.linalg.norm(spans, axis=1), 0.75))


def sights_of(observations: Sequence[Observation], supports: Sequence[Plane | None]) -> Sights:
    """Each support is in its frame's world. Each frame must have object pixels."""
    count = len(observations)
    sights = Sights(
        np.full((count, SIDE, SIDE, 9), np.nan, np.float32),
        np.zeros((count, 8)),
        np.zeros((count, SAMPLES, 9), np.float32),
    )
    for seen, support, *rows in zip(observations, supports, *sights, strict=True):
        _fill(seen, *rows)
        if support is not None:
            pose = seen.frame.T_world_camera
            rows[1][4:] = *support.normal @ pose[:3, :3], -support.heights(pose[:3, 3])
    return sights


def moved_samples(T: FloatArray, samples: FloatArray) -> FloatArray:
    points, normals = transform_points(T, samples[:, :3]), samples[:, 3:6] @ T[:3, :3].T
    return np.column_stack([points, normals, samples[:, 6:]])


def _fill(seen: Observation, image: FloatArray, lens: FloatArray, samples: FloatArray) -> None:
    frame, on_object = seen.frame, seen.on_object
    spans = [np.flatnonzero(on_object.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    stride = int(np.ceil(_MARGIN * (np.ptp(spans, axis=1).max() + 1) / SIDE))
    top, left = (int(span.mean()) - stride * SIDE // 2 for span in spans)
    rows, columns = top + stride * np.arange(SIDE), left + stride * np.arange(SIDE)
    in_rows, in_columns = (rows >= 0) & (rows < len(on_object)), (columns >= 0)
    in_columns &= columns < on_object.shape[1]
    cells, pixels = np.ix_(in_rows, in_columns), np.ix_(rows[in_rows], columns[in_columns])
    K = frame.K
    lens[:4] = np.array([K[0, 0], K[1, 1], K[0, 2] - left, K[1, 2] - top]) / stride

    depth, shown = np.zeros((SIDE, SIDE), np.float32), np.zeros((SIDE, SIDE), bool)
    depth[cells], shown[cells] = np.fmax(frame.depth[pixels], 0), on_object[pixels]
    if not shown.any():
        return
    chosen = np.zeros_like(on_object)
    chosen[pixels] = on_object[pixels]
    points, normals = frame.camera_points(chosen), camera_normals(frame, chosen)
    image[shown, DEPTH], image[shown, NORMAL : NORMAL + 3] = points[:, 2], normals
    if np.count_nonzero(depth) < 1.2 * np.count_nonzero(shown):
        # Depth that was masked shows no background, but the object cannot be far outside it.
        far_out = (
            ndimage.distance_transform_edt(~ndimage.binary_fill_holes(depth > 0)) > _UNREAD_RIM
        )
        depth[far_out & np.outer(in_rows, in_columns)] = np.inf
    image[..., EMPTY_TO] = np.where(shown, ndimage.minimum_filter(depth, 3), depth)
    image[..., OUTLINE] = ndimage.distance_transform_edt(~shown & (depth > 0))
    if frame.color is not None:
        image[..., TINT : TINT + 3] = _tints(frame, chosen, shown)
    values = np.column_stack([points, normals, image[shown, TINT : TINT + 3]])
    # Surface seen at a slant has few pixels, and is what two frames far apart have in common.
    facing = np.abs(np.einsum("ij,ij->i", points, normals)) / np.linalg.norm(points, axis=1)
    odds = np.where(facing > 0, 1 / np.maximum(facing, 0.35), 1e-3)
    drawn = np.random.default_rng(0).choice(
        len(odds), SAMPLES, len(odds) < SAMPLES, odds / odds.sum()
    )
    samples[:] = values[drawn]


def _tints(frame: DepthFrame, pixels: BoolArray, shown: BoolArray) -> FloatArray:
    """Blurred a little, and NaN along the outline, where colour and depth seldom match."""
    colors = np.zeros((SIDE, SIDE, 4), np.float32)
    colors[shown, :3], colors[shown, 3] = frame.colors_at(pixels), 1
    colors = ndimage.gaussian_filter(colors, (1.0, 1.0, 0), truncate=2.5)
    tints = np.log(colors[..., :3] / np.maximum(colors[..., 3:], 1e-6) + _DARK) @ _TINTS.T
    return np.where(colors[..., 3:] > 0.8, tints, np.nan)
