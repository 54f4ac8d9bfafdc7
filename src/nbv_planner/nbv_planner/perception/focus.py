"""Where the cameras attend, which also sets the scale of every other length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.region import Region

_USUAL_FIELD = (0.75, 1.1)  # image height over focal length; other lenses count as the nearest
_SAMPLES_DOWN = 48  # an image


class Focus(NamedTuple):
    center: FloatArray
    width: float  # of the view at the centre, in metres: about the largest object that fits
    scatter: float = 0.0  # how far from the centre single cameras aim, as round a large object

    def distances(self, points: FloatArray) -> FloatArray:
        """From the centre, in widths."""
        offsets = points - self.center
        return np.sqrt(np.einsum("...i,...i->...", offsets, offsets)) / self.width


def focus_on(region: Region, frames: Sequence[DepthFrame]) -> Focus:
    center = np.array(region.center)
    return Focus(center, max(_view_width(frames, center), region.diagonal))


def focus_of(frames: Sequence[DepthFrame]) -> Focus | None:
    """Where the optical axes meet; if they hardly do, where they strike. None with no readings."""
    ranges = np.array([attended_range(frame) for frame in frames])
    read = np.isfinite(ranges)
    if not read.any():
        return None
    poses = np.array([frame.T_world_camera for frame in frames])[read]
    eyes, axes, ranges = poses[:, :3, 3], poses[:, :3, 2], ranges[read]
    struck = eyes + axes * ranges[:, None]
    # A camera is sure that the object is near its axis, and only guesses how far along.
    sureness = np.eye(3) - 0.95 * axes[:, :, None] * axes[:, None, :]
    center = np.median(struck, axis=0)
    for _ in range(5):
        misses = np.linalg.norm(np.einsum("nij,nj->ni", sureness, struck - center), axis=1)
        weighted = sureness / (1 + (misses / (0.2 * np.median(ranges))) ** 2)[:, None, None]
        center = np.linalg.solve(weighted.sum(axis=0), np.einsum("nij,nj->i", weighted, struck))
    return Focus(center, _view_width(frames, center), float(np.quantile(misses, 0.75)))


def attended_range(frame: DepthFrame) -> float:
    """The depth of the nearer readings in the middle of the image; NaN if it has no reading."""
    height, width = frame.depth.shape
    step = max(1, min(height, width) // _SAMPLES_DOWN)
    middle = frame.depth[height // 6 : height - height // 6, width // 6 : width - width // 6]
    for pixels in (middle[::step, ::step], frame.depth):
        readings = pixels[(pixels > 0) & (pixels < np.inf)]
        if len(readings) >= 10:
            return float(np.quantile(readings, 0.2))
    return np.nan


def _view_width(frames: Sequence[DepthFrame], center: FloatArray) -> float:
    widths = [
        np.linalg.norm(frame.T_world_camera[:3, 3] - center)
        * np.clip(min(frame.depth.shape) / frame.K[0, 0], *_USUAL_FIELD)
        for frame in frames
    ]
    return max(float(np.median(widths)), 1e-9)
