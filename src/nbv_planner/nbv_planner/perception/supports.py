"""What the object rests on: a plane of the room, a stand, or a height that was given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import UP, turn_from_z, unit_vectors
from nbv_planner.perception.estimate import Plane
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.pedestal import column_top
from nbv_planner.perception.planes import CLEARANCE, SLACK, Patch, across, find_planes
from nbv_planner.perception.samples import Samples
from nbv_planner.perception.surfels import Surfels
from nbv_planner.perception.things import COMPASS, Things
from nbv_planner.region import SURELY_OBJECT_RADIUS, Region

_TOUCHING = 0.04  # in widths of the view
_FEWEST_ON_A_STAND = 12  # samples
_OFF_CENTRE = 0.3  # of the diagonal: twice the error allowed in the height of a region's centre
_PARALLEL = 0.985  # cosine
_HEIGHT_ERROR = 0.045  # of the diagonal: how far pose error may move a support of known height


class Support(NamedTuple):
    plane: Plane
    kind: str  # in words, for the user
    is_seen: bool = True  # whether frames show the plane itself


def room_support(
    room: Sequence[Patch], points: FloatArray, poses: FloatArray, focus: Focus
) -> Support | None:
    """The plane under the thing at `points`: one that it touches, or else the likeliest floor."""
    toward_cameras = unit_vectors(poses[:, :3, 3] - points.mean(axis=0)).mean(axis=0)
    cameras_up = -poses[:, :3, 1].mean(axis=0)
    likely_up = toward_cameras + cameras_up + 0.5 * UP

    def rank(plane: Plane) -> tuple[bool, float]:
        gap = plane.heights(points).min() / focus.width
        return bool(gap < _TOUCHING), float(plane.normal @ likely_up - gap)

    under = [patch.plane for patch in room if np.mean(patch.plane.heights(points) > 0) > 0.9]
    if cameras_up[2] > 0.85:  # the world and the cameras agree on up, so a steep plane is a wall
        under = [plane for plane in under if plane.normal[2] > 0.3]
    return Support(max(under, key=rank), "a large plane") if under else None


def raised_support(
    thing: Samples, ground: Support | None, poses: FloatArray, focus: Focus, region: Region | None
) -> Support | None:
    """The top of a stand or a pedestal, if the lower part of the connected thing is one."""
    pedestal = None if region is None else _pedestal_under(thing, ground, region)
    if region is not None and pedestal is not None:
        carried = thing.points[pedestal.plane.heights(thing.points) > 0]
        if np.linalg.norm(region.to_unit(carried), axis=1).max() < SURELY_OBJECT_RADIUS:
            return pedestal
    return _stand_under(thing, ground, poses, focus) or pedestal


def _stand_under(
    thing: Samples, ground: Support | None, poses: FloatArray, focus: Focus
) -> Support | None:
    """The top of a stool, a turntable or a small table, if the thing is one with an object on it.

    A stand reaches out past the object on most sides, and is either much wider than the object or
    too tall to be framed with it. A seat, a saucer and a statue's plinth are neither, and stay.
    """
    thing = thing.where(slice(None, None, len(thing.points) // 3000 + 1))
    facing = None if ground is None else ground.plane.normal
    stands = [
        top.plane
        for top in find_planes(thing, focus.width, 2, facing)
        if np.mean(top.plane.heights(poses[:, :3, 3]) > 0) > 0.7
        and _is_stand(top, thing, ground, focus, len(poses))
        and not _is_seen_through(top, thing, poses, focus)
    ]
    lowest = max(stands, key=lambda plane: float(plane.heights(focus.center)), default=None)
    return None if lowest is None else Support(lowest, "the top of a stand")


def _is_stand(
    top: Patch, thing: Samples, ground: Support | None, focus: Focus, frame_count: int
) -> bool:
    plane, heights = top.plane, top.plane.heights(thing.points)
    top_outline = _outline(plane, top.samples.points)
    upper = _resting_on(plane, top_outline, thing, focus)
    if len(upper) < _FEWEST_ON_A_STAND:
        return False
    upper_outline, upper_height = _outline(plane, upper), float(plane.heights(upper).max())
    top_width, upper_widths = _widths(top_outline).mean(), _widths(upper_outline)
    size, length = (np.hypot(w, upper_height) for w in (upper_widths.mean(), upper_widths.max()))
    depth = -heights.min() if ground is None else ground.plane.heights(top.samples.points).mean()
    ledges = top_outline - upper_outline
    # Cameras aim at the middle of an object, which is lower if this is the object's own base.
    aimed_at = plane.heights(focus.center) - upper_height / 2
    is_attended = length > 0.25 * focus.width and -aimed_at < np.clip(
        depth / 4, 0.15 * length, 0.4 * length
    )
    # A thing's own foot is not both wider than the thing is tall and many times its width.
    is_far_wider = top_width > min(1.7 * size, max(size, 4 * upper_widths.max()))
    is_thin = depth < 0.12 * top_width  # as a saucer is; and with no room in view, it is one
    if is_thin and (ground is None or not is_far_wider):
        return False
    is_wide = (
        (is_far_wider or top_width > 1.3 * size)
        and top_width > (0.38 if frame_count > 1 else 0.7) * focus.width
        and _widths(top_outline).min() > upper_widths.max()  # unlike a pair of wings
    )
    is_central = np.abs(ledges[:8] - ledges[8:]).max() < top_width / 2  # unlike a chair's back
    is_tall = is_central and depth > max(1.2 * size, 0.8 * focus.width)
    return bool(np.mean(ledges > 0) > 0.6 and is_attended and (is_wide or is_tall))


def _is_seen_through(top: Patch, thing: Samples, poses: FloatArray, focus: Focus) -> bool:
    """Whether many lines of sight pass inside its outline, as through the mouth of a bin."""
    eyes, plane, slack = poses[thing.frames, :3, 3], top.plane, SLACK * focus.width
    above, below = plane.heights(eyes), -plane.heights(thing.points)
    crosses = (above > 0) & (below > slack)
    shares = above[crosses] / (above + below)[crosses]
    crossings = eyes[crosses] + shares[:, None] * (thing.points - eyes)[crosses]
    inside = across(plane, crossings) @ COMPASS.T < _outline(plane, top.samples.points) - slack
    return bool(inside.all(axis=1).sum() > len(top.samples.points) / 2)


def _resting_on(plane: Plane, top_outline: FloatArray, thing: Samples, focus: Focus) -> FloatArray:
    """The points above a plane, but for specks and for things whose middle is not over it."""
    upper = thing.where(
        plane.heights(thing.points) > 3 * thing.sigmas + 2 * CLEARANCE * focus.width
    )
    if len(upper.points) < _FEWEST_ON_A_STAND:
        return upper.points
    parts = Things(upper, focus._replace(width=2 * focus.width))  # larger cells for fewer samples
    is_over = (across(plane, parts.centers) @ COMPASS.T < top_outline).all(axis=1)
    return upper.points[(is_over & (parts.sizes > 0.05 * parts.sizes.max()))[parts.of_sample]]


def _outline(plane: Plane, points: FloatArray) -> FloatArray:
    """How far the points reach along the plane in each direction of the compass."""
    return np.sort(COMPASS @ across(plane, points).T)[:, int(0.99 * (len(points) - 1))]


def _widths(reaches: FloatArray) -> FloatArray:
    return reaches[:8] + reaches[8:]


def _pedestal_under(thing: Samples, ground: Support | None, region: Region) -> Support | None:
    """The top of a column that rises into the region from well below it.

    A pot looks the same, so this needs a region: whoever gave it said where the object is not.
    """
    up = UP if ground is None else ground.plane.normal
    R_world_upright = turn_from_z(up)
    points = region.to_unit(thing.points) @ R_world_upright
    lowest = float(points[:, 2].min())
    if ground is not None:
        lowest = -float(ground.plane.heights(np.array(region.center))) / region.diagonal
    if lowest > -0.7 or points[:, 2].min() > -0.52:
        return None
    every = len(points) // 10_000 + 1
    top = column_top(Surfels(points[::every], thing.normals[::every] @ R_world_upright))
    if top is None or np.sum(points[:, 2] > top + 0.02) < _FEWEST_ON_A_STAND:
        return None
    # A column that fills the region is the object itself, unless it carries something wider.
    if top > 0.3 and _width(points[points[:, 2] > top]) < 1.5 * _width(points[points[:, 2] < top]):
        return None
    # A bottle or a vase may continue the column. The region's centre is the object's middle, so
    # its foot is about as far below that as its top is above.
    foot = -min(float(points[:, 2].max()), 0.5)
    top = foot if top > foot + _OFF_CENTRE else top
    offset = float(up @ region.center) + top * region.diagonal
    return Support(Plane(up, offset), "the top of a pedestal", is_seen=False)


def support_at(
    height: float, samples: Samples, room: Sequence[Patch], size: float, focus: Focus
) -> Support:
    """The level at that height, as the frames see it if they do: pose error moves it a little."""
    foot = np.append(focus.center[:2], height)
    kind = "the given height"
    for plane, _ in room:
        if plane.normal[2] > _PARALLEL and abs(plane.heights(foot)) < _HEIGHT_ERROR * size:
            return Support(plane, kind)
    samples = samples.where(focus.distances(samples.points) < 1)
    heights = samples.points[:, 2] - height
    below = samples.points[(heights < -_HEIGHT_ERROR * size) & (heights > -size / 2)]
    level = samples.where(np.abs(heights) < SLACK * focus.width)
    for _, top in find_planes(level, focus.width, 1, UP):
        # A pedestal's top is no wider than its column. A tile or a saucer on it is.
        if len(below) and _width(top.points) < 1.25 * _width(below):
            return Support(Plane(UP, float(np.median(top.points[:, 2]))), kind, is_seen=False)
    return Support(Plane(UP, height), kind, is_seen=False)


def _width(upright_points: FloatArray) -> float:
    return float(np.ptp(upright_points[:, :2], axis=0).max())
