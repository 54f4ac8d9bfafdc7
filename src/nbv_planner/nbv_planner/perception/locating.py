"""Estimating the region from the frames themselves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.checks import check_frames_agree, check_range
from nbv_planner.perception.cleaning import GRIPPER_RANGE, clean, observe
from nbv_planner.perception.support import find_support
from nbv_planner.perception.surfels import Surfels, grid_pixels, join_surfels, world_surfels
from nbv_planner.region import Region

_MOST_FRAMES = 24
_MOST_SEARCHES = 4
_SPACING_RAD = 0.008
# Lengths are shares of the cameras' distance from the point they aim at.
_SEARCH_RADIUS = 0.75
_CELL = 0.02
_ONE_SIDED = 0.9  # the length of the mean viewing direction


def locate(frames: Sequence[Frame], support_z: float | None = None) -> Region:
    """The region of whatever the cameras aim at, with the height of its support if one is seen."""
    images = [frame.as_depth() for frame in frames[:: -(-len(frames) // _MOST_FRAMES) or 1]]
    check_frames_agree(images)
    check_range(images)
    search = replace(_aim(images), support_z=support_z)
    views = [sample_view(image, search) for image in images]
    region = region_of(views, [image.T_world_camera for image in images], search)
    if region is None:
        raise InputError("no object was found where the cameras aim; give the region")
    return region


def check_region(images: Sequence[DepthFrame], region: Region) -> None:
    """Raise if most frames miss a given region and a common mistake explains it."""
    hits = [observe(image, region).on_object.any() for image in images[:: len(images) // 8 + 1]]
    if 2 * sum(hits) <= len(hits):
        check_frames_agree(images)


def sample_view(image: DepthFrame, search: Region) -> Surfels:
    """As much of a frame as `region_of` needs, without the gripper in front of the lens."""
    image = clean(image, search)
    distance = np.linalg.norm(image.T_world_camera[:3, 3] - search.center)
    return world_surfels(
        image, grid_pixels(image, _SPACING_RAD) & (image.depth > GRIPPER_RANGE * distance)
    )


def region_of(
    views: Sequence[Surfels], poses: Sequence[FloatArray], search: Region
) -> Region | None:
    """The region of the object at the centre of `search`, whose diagonal is the viewing range."""
    for _ in range(_MOST_SEARCHES):
        points, support_z = _object_points(views, search)
        if len(points) < 10:
            return None
        if np.linalg.norm(search.to_unit(points), axis=1).max() < _SEARCH_RADIUS - _CELL:
            break
        # It goes on: follow it, but not down, where a pedestal would lead.
        center = np.append((points.min(axis=0) + points.max(axis=0))[:2] / 2, search.center[2])
        distance = np.median(np.linalg.norm(np.array(poses)[:, :3, 3] - center, axis=1))
        search = Region(tuple(center), max(float(distance), search.diagonal), search.support_z)
    low, high = _with_unseen_side(points, poses)
    if support_z is not None and low[2] - support_z < np.max(high - low):
        low[2] = support_z
    return replace(Region.around(np.array([low, high])), support_z=support_z)


def _object_points(views: Sequence[Surfels], search: Region) -> tuple[FloatArray, float | None]:
    if search.support_z is None and (level := find_support(join_surfels(views), search)):
        search = level.under(search)
    points = np.vstack([_above_support(view, search) for view in views])
    points = points[np.linalg.norm(points, axis=1) < _SEARCH_RADIUS]
    if len(points):
        floor = np.inf if search.support_z is None else search.support_z - search.center[2]
        points = points[_main_object(points, floor / search.diagonal)]
    return search.to_world(points), search.support_z


def clusters(points: FloatArray, cell: float) -> IntArray:
    """A label for each point, from 0; points in touching cells share theirs."""
    cells = tuple(((points - points.min(axis=0)) / cell).astype(np.intp).T)
    occupied = np.zeros([index.max() + 1 for index in cells], bool)
    occupied[cells] = True
    return ndimage.label(occupied, np.ones((3, 3, 3)))[0][cells] - 1


def _aim(images: Sequence[DepthFrame]) -> Region:
    """Where the optical axes meet; if they hardly do, where they strike."""
    struck = [_central_point(image) for image in images if image.measured.any()]
    if not struck:
        raise InputError("no frame has a single depth reading")
    poses = np.array([image.T_world_camera for image in images])
    eyes, axes = poses[:, :3, 3], poses[:, :3, 2]
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    pull = 0.01 * len(images)
    target = np.einsum("nij,nj->i", across, eyes) + pull * np.median(struck, axis=0)
    center = np.linalg.solve(across.sum(axis=0) + pull * np.eye(3), target)
    depths = np.median([np.linalg.norm(struck - eye, axis=1).mean() for eye in eyes])
    if not 0.5 * depths < np.median(np.einsum("ni,ni->n", center - eyes, axes)) < 2 * depths:
        center = np.median(struck, axis=0)
    return Region(tuple(center), float(np.median(np.linalg.norm(eyes - center, axis=1))))


def _central_point(image: DepthFrame) -> FloatArray:
    """The middle of the nearer readings around the optical axis, in the world."""
    pixels = grid_pixels(image, _SPACING_RAD)
    points = image.camera_points(pixels if pixels.any() else None)
    off_axis = np.hypot(points[:, 0], points[:, 1]) / points[:, 2]
    central = points[off_axis <= max(0.2, np.quantile(off_axis, 0.1))]
    near = central[central[:, 2] <= 1.3 * np.quantile(central[:, 2], 0.2)]
    return image.T_world_camera[:3] @ np.append(np.median(near, axis=0), 1)


def _above_support(view: Surfels, search: Region) -> FloatArray:
    points = search.to_unit(view.points)
    level = None if search.support_z is None else find_support(view, search)
    return points if level is None else points[level.above(points) > 0.005]


def _main_object(points: FloatArray, floor: float) -> BoolArray:
    """The weightiest cluster near the centre, and those close to it or beneath it."""
    labels = clusters(points, _CELL)
    radii = np.linalg.norm(points, axis=1)
    index = np.arange(labels.max() + 1)
    sizes = np.bincount(labels)
    main = np.bincount(labels, np.exp(-((radii / 0.25) ** 2))).argmax()
    lows, highs = np.full((len(index), 3), np.inf), np.full((len(index), 3), -np.inf)
    np.minimum.at(lows, labels, points)
    np.maximum.at(highs, labels, points)
    runs_out = np.bincount(labels, radii > _SEARCH_RADIUS - _CELL) > 0  # a wall, or the robot
    eligible = (sizes >= max(4, 0.001 * sizes[main])) & ~runs_out
    allowed_gaps = 0.15 * np.sqrt(np.minimum(1, 10 * sizes / sizes[main]))  # crumbs must be closer
    chosen = index == main
    for _ in range(3):
        low, high = lows[chosen].min(axis=0), highs[chosen].max(axis=0)
        low[2] = min(low[2], max(floor, low[2] - np.max(high - low)))
        gaps = np.linalg.norm(np.maximum(0, np.maximum(lows - high, low - highs)), axis=1)
        chosen |= eligible & (gaps < allowed_gaps * np.linalg.norm(high - low))
    return chosen[labels]


def _with_unseen_side(
    points: FloatArray, poses: Sequence[FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """The bounding box; seen from one side only, the object is taken to be fairly deep."""
    low, high = points.min(axis=0), points.max(axis=0)
    looking = unit_vectors((low + high) / 2 - np.array(poses)[:, :3, 3]).mean(axis=0)
    if np.linalg.norm(looking) < _ONE_SIDED or np.hypot(*looking[:2]) < 0.5:
        return low, high
    away = unit_vectors(looking * (1, 1, 0))
    width, depth = np.ptp(points @ np.cross(away, (0, 0, 1))), np.ptp(points @ away)
    unseen = max(0.0, 0.7 * width - depth) * away
    return np.minimum(low, low + unseen), np.maximum(high, high + unseen)
