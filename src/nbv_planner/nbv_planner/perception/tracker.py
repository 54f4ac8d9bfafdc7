"""Frames in, estimate out: clean, pose and label, a frame at a time or all at once."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.progress import counted
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.geometry import UP, transform_points, unit_vectors
from nbv_planner.perception import bounds, checks, notes
from nbv_planner.perception.cleaning import clean
from nbv_planner.perception.estimate import Estimate, Label, Observation, Placement, Plane
from nbv_planner.perception.focus import Focus, focus_of, focus_on
from nbv_planner.perception.registration import Registration
from nbv_planner.perception.segmentation import Given, Segmentation, segment
from nbv_planner.region import Region

# While scanning. The first views face each other and share no surface, so only the next few show
# how far off they are. Later frames are matched against the latest ones, which bounds memory.
_REFINED_TOGETHER, _OPEN_TO_REVISION, _REMEMBERED = 5, 12, 32
_SEGMENTED_WHILE_SCANNING = 8
_KEY_FRAMES = 36  # of a recording: refined together, and the rest are placed against them
_WORTH_REVISING = 0.004  # of the diagonal, for a pose
_WORTH_RELABELLING = 0.05  # of the object's samples


class Tracker:
    """`region` says where to look; with `crop` it is never corrected, and all outside is cut."""

    def __init__(
        self,
        region: Region | None = None,
        *,
        support_z: float | None = None,
        crop: bool = False,
        refine_poses: bool = True,
    ) -> None:
        if region is not None:
            region = region if support_z is None else replace(region, support_z=support_z)
            support_z = region.support_z
        self._given = Given(region, crop and region is not None, support_z)
        self._refine_poses = refine_poses
        self.region = region
        self.support = None if support_z is None else Plane(UP, support_z)
        self._registration = Registration()
        self._found: Segmentation | None = None
        self._told: list[Observation] = []  # what `add` has given out, while it may be revised
        self._count = 0

    def add(self, frame: Frame) -> list[Observation]:
        """The new frame's observation; or all of them, if it changes what earlier ones mean."""
        image, registration = frame.as_depth(), self._registration
        self._check_early_frame(image)
        registration.append(clean(image, self.region))
        self._count += 1
        if self._count > _REMEMBERED:
            registration.forget_oldest()
        newest = len(registration.frames) - 1
        if self._refine_poses and newest and self.region:
            self._attend_to(self.region)
            if self._count <= _REFINED_TOGETHER:
                registration.place_together(range(self._count))
            else:
                registration.place(newest, registration.placed)
        settled = self._found if self._count > _REFINED_TOGETHER else None
        if not (settled and settled.explains(registration.frames[-1], registration.poses[-1])):
            self._segment(_SEGMENTED_WHILE_SCANNING)
        placed = self._placed()
        if self._count > _OPEN_TO_REVISION:
            self._told = []
            return [self._observation(newest, placed)]
        if self._correct_region() or self._earlier_frames_changed(placed):
            self._told = [self._observation(index, placed) for index in range(self._count)]
            return list(self._told)
        self._told.append(self._observation(newest, placed))
        return self._told[-1:]

    def add_all(self, frames: Sequence[Frame]) -> Estimate:
        """The estimate from a whole recording. Raises InputError if it shows no one object."""
        images, registration = [frame.as_depth() for frame in frames], self._registration
        self._check_recording(images)
        for image in counted(images, "Cleaning frames"):
            registration.append(clean(image, self.region))
        self._segment(_SEGMENTED_WHILE_SCANNING)  # roughly, to know what to match
        rough = bounds.seen_region(self._found, self._eyes()) if self._found else self.region
        if rough and len(images) > 1:
            focus = self._attend_to(rough)
            keys = _spread(registration.poses, focus, range(len(images)), _KEY_FRAMES)
            others = sorted(set(range(len(images))) - set(keys))
            if self._refine_poses:
                registration.place_together(keys)
                keys = sorted(set(keys) & set(registration.placed))
                if len(keys) > 1:
                    registration.polish(keys)
                for index in counted(others, "Placing frames"):
                    registration.place(index, keys)
            else:
                registration.judge(range(len(images)), keys)
            self._check_most_agree()
            self._segment(_KEY_FRAMES)
        return self._estimate(images)

    def _placed(self) -> list[int]:
        everything = list(range(len(self._registration.frames)))
        return (self._refine_poses and self._registration.placed) or everything

    def _attend_to(self, region: Region) -> Focus:
        focus = focus_on(region, [frame.image for frame in self._registration.frames])
        self._registration.attend_to(focus, region.diagonal / 2)
        return focus

    def _segment(self, most_frames: int) -> None:
        frames, poses, given = self._registration.frames, self._registration.poses, self._given
        images = [frames[index].image for index in self._placed()]
        # From the region as first given, so that an early mistake does not steer later searches.
        if focus := focus_on(given.region, images) if given.region else focus_of(images):
            chosen = _spread(poses, focus, self._placed(), most_frames)
            self._found = segment([frames[index] for index in chosen], poses[chosen], focus, given)

    def _observation(self, index: int, placed: Container[int]) -> Observation:
        registration = self._registration
        frame, pose = registration.frames[index], registration.poses[index]
        reported, verdict = frame.image.T_world_camera, registration.verdicts[index]
        left_out = None if index in placed else notes.why_left_out(reported, verdict.conflict)
        if self._found is None or left_out:
            labels = np.zeros(frame.image.depth.shape, np.uint8)
        else:
            labels = self._found.labels(frame, pose)
        image = replace(frame.image, T_world_camera=pose)
        return Observation(image, labels, reported, verdict.misfit, left_out)

    def _eyes(self) -> FloatArray:
        return self._registration.poses[self._placed(), :3, 3]

    def _correct_region(self) -> bool:
        """Whether the region or the support has changed. Slight changes are not worth a rebuild."""
        found, region = self._found, self.region
        if found is None:
            return False
        seen = bounds.seen_region(found, self._eyes())
        if region is None or (
            not self._given.crop
            and bounds.needs_correcting(region, seen, found.points, self._eyes())
        ):
            region = seen
        support = found.support.plane if found.support else self.support
        if region is self.region and not bounds.support_has_moved(self.support, support, region):
            return False
        self.region, self.support = bounds.standing_on(region, support), support
        return True

    def _earlier_frames_changed(self, placed: Container[int]) -> bool:
        if self.region is None or self._found is None:
            return False
        center, registration = np.array(self.region.center), self._registration
        changed = total = 0
        for index, told in enumerate(self._told):
            frame, pose = registration.frames[index], registration.poses[index]
            T_now_told = pose @ np.linalg.inv(told.frame.T_world_camera)
            shift = (
                np.linalg.norm(transform_points(T_now_told, center) - center) / self.region.diagonal
            )
            turn = np.linalg.norm(T_now_told[:3, :3] - np.eye(3)) / 5
            if shift + turn > _WORTH_REVISING or (told.left_out is None) != (index in placed):
                return True
            was_object = told.labels.ravel()[frame.pixels[::8]] == Label.OBJECT
            points = transform_points(pose, frame.points[::8])
            changed += self._found.count_relabelled(points, was_object)
            total += int(was_object.sum())
        return changed > _WORTH_RELABELLING * total + 3

    def _estimate(self, images: Sequence[DepthFrame]) -> Estimate:
        found, given = self._found, self._given
        if found is None:
            if len(images) == 1 and given.region:
                checks.check_fits_region(images[0], given.region)
            if given.region:
                raise InputError(checks.describe_miss(images, given.region))
            if not any(image.measured.any() for image in images):
                raise InputError("no frame has a single depth reading")
            raise InputError("no object was found where the cameras aim; give the region")
        support = found.support.plane if found.support else None
        region = bounds.seen_region(found, self._eyes())
        if given.crop and given.region:
            region = bounds.standing_on(given.region, support)
        placed = set(self._placed())
        observations = [
            self._observation(index, placed) for index in counted(range(len(images)), "Labelling")
        ]
        for index, seen in enumerate(observations):
            is_alone = not seen.on_object.any() and seen.frame.measured.any()
            if is_alone and seen.left_out is None:
                observations[index] = replace(seen, left_out=notes.why_left_out(seen.reported, 0))
        cuts = notes.describe_cuts(found, region.support_z)
        return Estimate([Placement(observations, support, notes=cuts)], region)

    def _check_early_frame(self, image: DepthFrame) -> None:
        """Mistakes of units and axes show at once. A refused frame changes nothing."""
        is_unset = np.array_equal(image.T_world_camera, np.eye(4)) and self._count > 0
        if self._given.region and (self._count < 2 or self._found is None) and not is_unset:
            checks.check_fits_region(image, self._given.region)
        is_in_doubt = any(not v.cost or v.conflict > 0.1 for v in self._registration.verdicts)
        if self._refine_poses and self._count == 3 and is_in_doubt:
            checks.check_frames_agree([*(f.image for f in self._registration.frames), image])

    def _check_recording(self, images: Sequence[DepthFrame]) -> None:
        if not images:
            raise InputError("there are no frames to fuse")
        checks.check_frames_agree(images)
        if self._given.region is None:
            checks.check_range(images)

    def _check_most_agree(self) -> None:
        count = len(self._registration.frames)
        astray = count - len(self._registration.placed)
        if self._refine_poses and 2 * astray > count:
            raise InputError(
                f"{astray} of {count} frames contradict the others, even with their poses refined. "
                "Check that each pose belongs to its image, that the intrinsics are this camera's, "
                "and that the object did not move"
            )


def track(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
    crop: bool = True,
) -> Estimate:
    """The estimate of one placement. Without `crop`, the region only says where to look."""
    return Tracker(region, support_z=support_z, crop=crop, refine_poses=refine_poses).add_all(
        frames
    )


def _spread(poses: FloatArray, focus: Focus, among: Sequence[int], count: int) -> list[int]:
    """Up to `count` of those frames, the last among them, that look from the most unlike sides."""
    if len(among) <= count:
        return list(among)
    directions = unit_vectors(poses[among, :3, 3] - focus.center)
    chosen, likeness = [len(among) - 1], np.full(len(among), -1.0)
    while len(chosen) < count:
        likeness = np.maximum(likeness, directions @ directions[chosen[-1]])
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return sorted(among[index] for index in chosen)
