"""Naming the mistake when frames do not fit their region, or each other."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.perception.surfels import grid_pixels
from nbv_planner.region import Region

_T_LINK_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
_PLAUSIBLE_RANGE_M = (0.02, 30.0)
_FEWEST_POINTS = 30
_MOST_FRAMES = 8
_AGREEING = 0.012  # of the depth
_OPTICAL_FRAME = "give the optical frame (x right, y down, z forward)"


class _Thumbnail(NamedTuple):
    depth: FloatArray
    K: FloatArray
    pose: FloatArray

    @classmethod
    def of(cls, frame: DepthFrame) -> "_Thumbnail":
        stride = max(1, min(frame.depth.shape) // 120)
        depth = frame.depth[::stride, ::stride]
        K = np.diag([1 / stride, 1 / stride, 1]) @ frame.K
        return cls(np.where(depth > 0, depth, np.nan), K, frame.T_world_camera)

    def rays(self, every: int = 1) -> FloatArray:
        rows, columns = np.mgrid[: self.depth.shape[0] : every, : self.depth.shape[1] : every]
        return np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(self.K).T

    def world_points(self, off_axis: float = np.inf) -> FloatArray:
        depth, rays = self.depth[::4, ::4], self.rays(4)
        kept = np.isfinite(depth) & (np.hypot(rays[..., 0], rays[..., 1]) < off_axis)
        return transform_points(self.pose, rays[kept] * depth[kept, None])


Repair = Callable[[_Thumbnail], _Thumbnail]


def _depth_times(factor: float) -> Repair:
    return lambda frame: frame._replace(depth=frame.depth * factor)


def _reposed(change: Callable[[FloatArray], FloatArray]) -> Repair:
    return lambda frame: frame._replace(pose=change(frame.pose))


def _translation_times(factor: float) -> Repair:
    return _reposed(lambda T: T * np.c_[np.ones((4, 3)), [factor, factor, factor, 1]])


def _focal_times(factor: float) -> Repair:
    return lambda frame: frame._replace(K=frame.K @ np.diag([factor, factor, 1]))


def _along_the_ray(frame: _Thumbnail) -> _Thumbnail:
    return frame._replace(depth=frame.depth / np.linalg.norm(frame.rays(), axis=2))


_GROSS_MISTAKES: dict[str, Repair] = {
    "depth is 1000 times too large: give it in metres": _depth_times(1e-3),
    "depth is 1000 times too small: check its unit": _depth_times(1e3),
    "the poses' translations are in millimetres: give metres": _translation_times(1e-3),
    "the poses' translations are in centimetres: give metres": _translation_times(1e-2),
    "the poses are inverted: give T_world_camera, from camera to world": _reposed(invert_pose),
    f"the poses are of camera_link (x forward): {_OPTICAL_FRAME}": _reposed(
        lambda T: T @ _T_LINK_OPTICAL
    ),
    f"the poses look along -z, as in OpenGL: {_OPTICAL_FRAME}": _reposed(
        lambda T: T @ np.diag([1.0, -1, -1, 1])
    ),
}
# One frame cannot show these; several frames can.
_SUBTLE_MISTAKES: dict[str, Repair] = {
    "depth is the length of each ray: give the distance along the camera's z axis": _along_the_ray,
    **{f"depth is {n} times too large: check its unit": _depth_times(1 / n) for n in (4, 5, 10)},
    **{f"depth is {n} times too small: check its unit": _depth_times(n) for n in (4, 5, 10)},
    **{
        f"the focal length is about {n:.2g} times too {word}: are the intrinsics those of this "
        "camera, at this image size?": _focal_times(n**power)
        for n in (1.15, 1.25, 4 / 3, 1.42, 1.5, 1.62, 1.75, 2, 2.25, 3)
        for word, power in (("long", -1), ("short", 1))
    },
}


def check_fits_region(frame: DepthFrame, region: Region) -> None:
    """Raise if the frame misses the region, and would fill it but for a common mistake.

    A frame that merely looks elsewhere is fine.
    """

    def share_inside(thumbnail: _Thumbnail) -> float:
        radii = np.linalg.norm(region.to_unit(thumbnail.world_points(off_axis=0.35)), axis=1)
        return float(np.mean(radii < 0.5)) if len(radii) >= _FEWEST_POINTS else 0.0

    as_given = _Thumbnail.of(frame)
    needed = 0.25 + 3 * share_inside(as_given)
    for mistake, repair in _GROSS_MISTAKES.items() if needed < 1 else ():
        repaired = repair(as_given)
        eye, axis = repaired.pose[:3, 3], repaired.pose[:3, 2]
        if axis @ unit_vectors(region.center - eye) > 0.95 and share_inside(repaired) > needed:
            raise InputError(f"{describe_miss([frame], region)}; it seems that {mistake}")


def check_frames_agree(frames: Sequence[DepthFrame]) -> None:
    """Raise if the frames would agree far better but for a common mistake."""
    frames = [
        frames[i] for i in np.unique(np.linspace(0, len(frames) - 1, _MOST_FRAMES).astype(int))
    ]
    thumbnails = [_Thumbnail.of(frame) for frame in frames]
    if len(frames) < 2:
        return
    overlap, consistency = _agreement(thumbnails)
    if overlap > 0.05 and consistency > 0.97:
        return
    # Two or three frames that nearly agree fit some other lens better by chance.
    mistakes = _GROSS_MISTAKES | (_SUBTLE_MISTAKES if len(frames) > 3 or consistency < 0.3 else {})
    repaired = {name: list(map(repair, thumbnails)) for name, repair in mistakes.items()}
    found = {
        name: _agreement(f) if _looks_like_a_scan(f) else (0, 0) for name, f in repaired.items()
    }
    mistake = max(found, key=lambda name: found[name][0] * found[name][1])
    new_overlap, new_consistency = found[mistake]
    if new_overlap > 1.15 * overlap + 0.03 and new_consistency > max(0.7, 0.4 + 0.6 * consistency):
        raise InputError(
            f"the frames do not line up ({_describe_depth(frames)}); it seems that {mistake}"
        )


def _looks_like_a_scan(frames: Sequence[_Thumbnail]) -> bool:
    """Whether the cameras stand apart, and measure at a range that is possible."""
    depths = np.concatenate([frame.depth[::4, ::4].ravel() for frame in frames])
    usual = np.median(depths[np.isfinite(depths)]) if np.isfinite(depths).any() else 0.0
    baseline = np.linalg.norm(np.std([frame.pose[:3, 3] for frame in frames], axis=0))
    return bool(_PLAUSIBLE_RANGE_M[0] < usual < min(_PLAUSIBLE_RANGE_M[1], 20 * baseline))


def _agreement(frames: Sequence[_Thumbnail]) -> tuple[float, float]:
    """The share of points on another frame's surface: of all, and of those that it could see."""
    clouds = [frame.world_points() for frame in frames]
    agreeing = contradicted = 0
    for index, frame in enumerate(frames):
        local = transform_points(
            invert_pose(frame.pose), np.vstack(clouds[:index] + clouds[index + 1 :])
        )
        local = local[local[:, 2] > 0]
        pixels = np.rint(local @ frame.K[:2].T / local[:, 2:])
        inside = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1)
        columns, rows = pixels[inside].astype(int).T
        beyond = frame.depth[rows, columns] / local[inside, 2] - 1
        agreeing += int(np.sum(np.abs(beyond) < _AGREEING))
        # A floor seen at a slant changes by more than the tolerance from one pixel to the next.
        nearest = ndimage.minimum_filter(np.nan_to_num(frame.depth, nan=0, posinf=np.inf), 3)
        contradicted += int(np.sum(nearest[rows, columns] / local[inside, 2] - 1 > _AGREEING))
    pairings = sum(map(len, clouds)) * (len(frames) - 1)
    return agreeing / max(pairings, 1), agreeing / max(agreeing + contradicted, 1)


def check_range(frames: Sequence[DepthFrame]) -> None:
    """Raise if no depth camera could have measured these ranges."""
    depths = _depths(frames)
    if len(depths) and not _PLAUSIBLE_RANGE_M[0] < np.median(depths) < _PLAUSIBLE_RANGE_M[1]:
        raise InputError(
            f"{_describe_depth(frames)}: check the depth unit, or give the region if that is right"
        )


def describe_miss(frames: Sequence[DepthFrame], region: Region) -> str:
    distance = np.median([np.linalg.norm(f.T_world_camera[:3, 3] - region.center) for f in frames])
    return (
        f"nothing lands in the region: {_describe_depth(frames)}, and the camera is "
        f"{distance:.3g} m from the centre of a region {region.diagonal:.3g} m across"
    )


def _depths(frames: Sequence[DepthFrame]) -> FloatArray:
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    return np.concatenate([frame.depth[grid_pixels(frame, 0.01)] for frame in frames])


def _describe_depth(frames: Sequence[DepthFrame]) -> str:
    depths = _depths(frames)
    if len(depths) == 0:
        return "no pixel has a reading"
    low, high = np.quantile(depths, (0.05, 0.95))
    return f"depth reads {low:.3g} to {high:.3g} m"
