"""Naming the mistake when frames do not fit their region, or each other."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_planner.perception.surfels import grid_pixels
from nbv_planner.region import Region

_T_LINK_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
_PLAUSIBLE_RANGE_M = (0.02, 30.0)
_FEWEST_POINTS = 30

Sample = tuple[FloatArray, FloatArray]  # a pose, and points in its camera
Repair = Callable[[FloatArray, FloatArray], FloatArray]  # pose, camera points -> world points


def _scaled(depth: float = 1.0, translation: float = 1.0) -> Repair:
    return lambda T, points: depth * points @ T[:3, :3].T + translation * T[:3, 3]


def _reposed(change: Callable[[FloatArray], FloatArray]) -> Repair:
    return lambda T, points: transform_points(change(T), points)


_MISTAKES: dict[str, Repair] = {
    "depth is 1000 times too large: give it in metres": _scaled(depth=1e-3),
    "depth is 1000 times too small: check its unit": _scaled(depth=1e3),
    "the poses' translations are in millimetres: give metres": _scaled(translation=1e-3),
    "the poses' translations are in centimetres: give metres": _scaled(translation=1e-2),
    "the poses are inverted: give T_world_camera, from camera to world": _reposed(invert_pose),
    "the poses are of camera_link (x forward): give the optical frame (x right, y down, "
    "z forward)": _reposed(lambda T: T @ _T_LINK_OPTICAL),
    "the poses look along -z, as in OpenGL: give the optical frame (x right, y down, "
    "z forward)": _reposed(lambda T: T @ np.diag([1.0, -1, -1, 1])),
}
# One frame cannot tell these from a wall behind an empty region; several frames can.
_SUBTLE_MISTAKES: dict[str, Repair] = {
    "depth is 10 times too large: check its unit": _scaled(depth=0.1),
    "depth is 10 times too small: check its unit": _scaled(depth=10.0),
    "depth is 4 times too large: check its unit": _scaled(depth=0.25),
}


def check_fits_region(frame: DepthFrame, region: Region) -> None:
    """Raise if the frame misses the region, and would fill it but for a common mistake.

    A frame that merely looks elsewhere is fine.
    """
    points = frame.camera_points(grid_pixels(frame, 0.015))
    points = points[np.hypot(points[:, 0], points[:, 1]) < 0.35 * points[:, 2]]
    if len(points) < _FEWEST_POINTS:
        return

    def share_inside(repair: Repair) -> float:
        unit_points = region.to_unit(repair(frame.T_world_camera, points))
        return float(np.mean(np.linalg.norm(unit_points, axis=1) < 0.5))

    def aims_at_region(repair: Repair) -> bool:
        eye, ahead = repair(frame.T_world_camera, np.array([[0, 0, 0], [0, 0, 1.0]]))
        return bool(unit_vectors(ahead - eye) @ unit_vectors(region.center - eye) > 0.95)

    needed = 0.25 + 3 * share_inside(_scaled())
    for mistake, repair in _MISTAKES.items():
        if aims_at_region(repair) and share_inside(repair) > needed:
            raise InputError(f"{describe_miss([frame], region)}; it seems that {mistake}")


def describe_miss(frames: Sequence[DepthFrame], region: Region) -> str:
    distance = np.median(
        [np.linalg.norm(frame.T_world_camera[:3, 3] - region.center) for frame in frames]
    )
    return (
        f"nothing lands in the region: {_describe_depth(frames)}, and the camera is "
        f"{distance:.3g} m from the centre of a region {region.diagonal:.3g} m across"
    )


def check_frames_agree(frames: Sequence[DepthFrame]) -> None:
    """Raise if the frames would overlap far better but for a common mistake."""
    frames = frames[:: max(1, len(frames) // 8)]
    samples = [(f.T_world_camera, f.camera_points(grid_pixels(f, 0.02))) for f in frames]
    samples = [sample for sample in samples if len(sample[1]) >= _FEWEST_POINTS]
    if len(samples) < 2:
        return
    as_given = _overlap(samples, _scaled())
    if as_given > 0.5:
        return
    # Frames from opposite sides share no surface, so a sound-looking scan gets more credit.
    needed = 0.5 + 2 * as_given if _looks_like_a_scan(samples, _scaled()) else 0.2 + 1.5 * as_given
    overlaps = {
        mistake: _overlap(samples, repair)
        for mistake, repair in (_MISTAKES | _SUBTLE_MISTAKES).items()
        if _looks_like_a_scan(samples, repair)
    }
    mistake = max(overlaps, key=lambda name: overlaps[name], default=None)
    if mistake and overlaps[mistake] > needed:
        raise InputError(
            f"the frames do not line up ({_describe_depth(frames)}); it seems that {mistake}"
        )


def check_range(frames: Sequence[DepthFrame]) -> None:
    """Raise if no depth camera could have measured these ranges."""
    depths = _depths(frames)
    if len(depths) and not _PLAUSIBLE_RANGE_M[0] < np.median(depths) < _PLAUSIBLE_RANGE_M[1]:
        raise InputError(
            f"{_describe_depth(frames)}: check the depth unit, or give the region if that is right"
        )


def _middle(points: FloatArray) -> FloatArray:
    """The camera points around the optical axis, less the background."""
    central = points[np.argsort(np.hypot(points[:, 0], points[:, 1]) / points[:, 2])[:600]]
    return central[central[:, 2] <= 1.3 * np.median(central[:, 2])]


def _looks_like_a_scan(samples: list[Sample], repair: Repair) -> bool:
    """Whether cameras at different places look at one place, from a range that they can measure."""
    eyes, targets = np.stack(
        [repair(T, np.array([np.zeros(3), np.median(_middle(p), axis=0)])) for T, p in samples], 1
    )
    distance = np.median(np.linalg.norm(targets - eyes, axis=1))
    baseline, scatter = (
        np.linalg.norm(places.std(axis=0)) / distance for places in (eyes, targets)
    )
    return bool(
        _PLAUSIBLE_RANGE_M[0] < distance < _PLAUSIBLE_RANGE_M[1]
        and baseline > 0.05
        and scatter < 0.8
    )


def _overlap(samples: list[Sample], repair: Repair) -> float:
    """The share of each frame's middle that lies close to some other frame's points."""
    clouds = [repair(T, points) for T, points in samples]
    shares = []
    for index, (T, points) in enumerate(samples):
        middle, eye = repair(T, _middle(points)), repair(T, np.zeros((1, 3)))
        others = KDTree(np.vstack(clouds[:index] + clouds[index + 1 :]), balanced_tree=False)
        reach = 0.03 * np.median(np.linalg.norm(middle - eye, axis=1))
        shares.append(np.isfinite(others.query(middle, distance_upper_bound=reach)[0]).mean())
    return float(np.mean(shares))


def _depths(frames: Sequence[DepthFrame]) -> FloatArray:
    return np.concatenate([frame.depth[grid_pixels(frame, 0.01)] for frame in frames])


def _describe_depth(frames: Sequence[DepthFrame]) -> str:
    depths = _depths(frames)
    if len(depths) == 0:
        return "no pixel has a reading"
    low, high = np.quantile(depths, (0.05, 0.95))
    return f"depth reads {low:.3g} to {high:.3g} m"
