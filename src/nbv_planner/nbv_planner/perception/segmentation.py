"""Telling the object from its surroundings, by one rule in any world frame.

Large planes are the room. The object is the connected thing that the cameras attend to. The
support is the plane that it rests on and that reaches out past it. Nothing else is cut unless a
region, a mask or a support's height says so.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.geometry import transform_points
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.labelling import Extent, label_pixels
from nbv_planner.perception.planes import (
    SLACK,
    Cut,
    Patch,
    cut_as_given,
    cut_as_seen,
    find_planes,
    is_room,
)
from nbv_planner.perception.samples import Samples
from nbv_planner.perception.supports import (
    Support,
    raised_support,
    room_support,
    support_at,
)
from nbv_planner.perception.things import CELL, Things
from nbv_planner.region import CROP_RADIUS, SURELY_OBJECT_RADIUS, Region

_ROOM_REACH, _THING_REACH = 2.5, 1.3  # from the focus, in widths of the view
_PLANE_SAMPLES = 4000
_MOST_PLANES, _LEAST_PLANE_SHARE = 5, 0.015


class Given(NamedTuple):
    """What the user or the rig says."""

    region: Region | None = None
    crop: bool = False  # False: the region only says where to look
    support_z: float | None = None


@dataclass(frozen=True, eq=False)
class Segmentation:
    focus: Focus
    extent: Extent
    points: FloatArray  # (M, 3) the object's samples
    support: Support | None = None
    other_planes: int = 0
    other_things: int = 0
    cropped_share: float = 0.0  # of the connected thing, outside a region that crops
    unattached_share: float = 0.0  # the size, beside the object's, of what was cut close by

    def count_relabelled(self, points: FloatArray, was_object: BoolArray) -> int:
        """How many of those world points have clearly become the object, or ceased to be it."""
        heights = self.support.plane.heights(points) / self.focus.width if self.support else np.inf
        is_clear = np.abs(heights) > SLACK
        is_object = self.extent.holds(points) & (heights > 0)
        return int(np.count_nonzero(is_clear & (is_object != was_object)))

    def explains(self, frame: CleanFrame, pose: FloatArray) -> bool:
        """Whether a new frame shows the object only where it is already known to be."""
        points = transform_points(pose, frame.points[::3])
        if self.support is not None:
            points = points[self.support.plane.heights(points) > SLACK * self.focus.width / 2]
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        reach = (high - low) / 2 + 4 * CELL * self.focus.width
        is_known = self.extent.holds(
            points[(np.abs(points - (low + high) / 2) < reach).all(axis=1)]
        )
        return len(is_known) > 0 and bool(is_known.mean() > 0.985)

    def labels(self, frame: CleanFrame, pose: FloatArray) -> ByteArray:
        cut = None if self.support is None else _cut(self.support, frame, pose, self.focus)
        return label_pixels(frame, pose, self.extent, cut)


def segment(
    frames: Sequence[CleanFrame], poses: FloatArray, focus: Focus, given: Given
) -> Segmentation | None:
    """None if nothing is found."""
    every = sum(len(frame.points) for frame in frames) // _PLANE_SAMPLES + 1
    sparse = _samples(frames, poses, [np.arange(len(f.points)) % every == 0 for f in frames])
    sparse = sparse._replace(areas=every * sparse.areas)
    if bare := _alone_in_region(sparse, focus, given):
        return bare
    room = _room(sparse, focus, given.region, len(frames))
    support = None
    if given.support_z is not None:
        size = focus.width if given.region is None else given.region.diagonal
        support = support_at(given.support_z, sparse, room, size, focus)
    loose = _clear_of(room, support, frames, poses, focus)
    if not len(loose.points):
        return None
    things = Things(loose, focus)
    main = _attended(things, room, support, poses, focus, given)
    if main is None:
        return None
    support = support or room_support(room, loose.points[things.of_sample == main], poses, focus)
    chosen = _object_among(things, main, room, support, frames, given)
    ground = None if support is None else support.plane
    thing = loose.where(things.column_of(main, chosen, ground)[things.of_sample])
    if given.support_z is None and (
        higher := raised_support(thing, support, poses, focus, given.region)
    ):
        above = _clear_of(room, higher, frames, poses, focus)
        on_top = Things(above, focus) if len(above.points) else None
        if on_top and (main := _attended(on_top, room, higher, poses, focus, given)) is not None:
            support, things = higher, on_top
            chosen = _object_among(things, main, room, support, frames, given)
    return _segmentation(things, chosen, room, support, focus, given)


def _samples(frames: Sequence[CleanFrame], poses: FloatArray, kept: Sequence[BoolArray]) -> Samples:
    return Samples.joined(
        Samples.of(frame, pose, number, np.flatnonzero(chosen))
        for number, (frame, pose, chosen) in enumerate(zip(frames, poses, kept, strict=True))
    )


def _share_in(region: Region, points: FloatArray) -> float:
    return float(np.mean(np.linalg.norm(region.to_unit(points), axis=1) < SURELY_OBJECT_RADIUS))


def _alone_in_region(samples: Samples, focus: Focus, given: Given) -> Segmentation | None:
    """Where the frames show nothing but what the region holds, all of it is the object."""
    region = given.region
    if region is None or given.support_z is not None or not len(samples.points):
        return None
    if _share_in(region, samples.points) < 0.998:
        return None
    extent = Extent.ball_only(np.array(region.center), CROP_RADIUS * region.diagonal)
    return Segmentation(focus, extent, samples.points)


def _room(samples: Samples, focus: Focus, region: Region | None, frame_count: int) -> list[Patch]:
    samples = samples.where(focus.distances(samples.points) < _ROOM_REACH)
    room: list[Patch] = []
    for patch in find_planes(samples, focus.width, _MOST_PLANES):
        if len(patch.samples.points) < _LEAST_PLANE_SHARE * len(samples.points):
            break
        is_in_region = region is not None and _share_in(region, patch.samples.points) > 0.95
        if not is_in_region and is_room(patch, focus.width, frame_count):
            room.append(patch)
    return room


def _cut(support: Support, frame: CleanFrame, pose: FloatArray, focus: Focus) -> Cut:
    cut = (cut_as_seen if support.is_seen else cut_as_given)(support.plane, frame, pose, focus)
    if support.plane.heights(pose[:3, 3]) < -0.05 * focus.width and not support.is_seen:
        # From below, this level is no support's top: it is an underside that overhangs.
        return cut._replace(margin=-cut.margin, noise=-cut.noise)
    return cut


def _clear_of(
    room: Sequence[Patch],
    support: Support | None,
    frames: Sequence[CleanFrame],
    poses: FloatArray,
    focus: Focus,
) -> Samples:
    """The samples near the focus that lie on no plane of the room, and above the support."""
    reach = _THING_REACH * focus.width + focus.scatter
    planes = [plane for plane, _ in room if abs(plane.heights(focus.center)) < reach]
    kept = []
    for frame, pose in zip(frames, poses, strict=True):
        offsets = frame.points - (focus.center - pose[:3, 3]) @ pose[:3, :3]
        loose = frame.in_mask() & (np.einsum("ij,ij->i", offsets, offsets) < reach**2)
        for plane in planes if frame.image.mask is None else ():
            cut = cut_as_seen(plane, frame, pose, focus)
            loose &= np.abs(cut.heights(frame.points)) > cut.margins(frame.points)
        if support is not None:
            cut = _cut(support, frame, pose, focus)
            loose &= cut.heights(frame.points) > cut.margins(frame.points)
        kept.append(loose)
    return _samples(frames, poses, kept)


def _attended(
    things: Things,
    room: Sequence[Patch],
    support: Support | None,
    poses: FloatArray,
    focus: Focus,
    given: Given,
) -> int | None:
    up = support.plane.normal if support else room[0].plane.normal if room else None
    scores = things.attention(up)
    for plane, _ in room:  # what lies behind a plane that all cameras face is not what they study
        if (plane.heights(poses[:, :3, 3]) > 0).all():
            scores[plane.heights(things.centers) < 0] *= 0.05
    if given.region is not None:
        radius = (CROP_RADIUS if given.crop else 1) * given.region.diagonal
        scores *= things.share_within(np.array(given.region.center), radius) > 0
    return int(scores.argmax()) if scores.any() else None


def _object_among(
    things: Things,
    main: int,
    room: Sequence[Patch],
    support: Support | None,
    frames: Sequence[CleanFrame],
    given: Given,
) -> BoolArray:
    plane = None if support is None else support.plane
    eligible = (
        np.ones(len(things.sizes), bool) if plane is None else plane.heights(things.centers) > 0
    )
    chosen = things.with_its_parts(main, plane, eligible)
    is_solid = things.sizes > 0.005 * things.sizes[chosen].sum()
    if given.region is not None and (given.crop or not room):
        center, radius = np.array(given.region.center), given.region.diagonal / 2
        chosen |= eligible & is_solid & (things.share_within(center, radius) > 0.7)
    if all(frame.image.mask is not None for frame in frames):
        chosen |= eligible & (things.sizes > 0.1 * things.sizes[main])
    return chosen


def _segmentation(
    things: Things,
    chosen: BoolArray,
    room: Sequence[Patch],
    support: Support | None,
    focus: Focus,
    given: Given,
) -> Segmentation:
    is_own = chosen[things.of_sample]
    own, others = things.samples.points[is_own], [things.samples.points[~is_own]]
    ball, whole = np.append(focus.center, np.inf), len(own)
    if given.region is not None and given.crop:
        ball = np.append(given.region.center, CROP_RADIUS * given.region.diagonal)
        own = own[np.linalg.norm(own - ball[:3], axis=1) <= ball[3]]
    walls = [patch for patch in room if support is None or patch.plane is not support.plane]
    extent = Extent.around(own, np.vstack(others), CELL * focus.width, ball)
    left = np.count_nonzero(~chosen & (things.sizes > 0.03 * whole))
    doubtful = things.sizes[things.close_to(chosen)].sum() / whole
    cropped = 1 - len(own) / whole
    return Segmentation(
        focus, extent, own, support, len(walls), int(left), cropped, float(doubtful)
    )
