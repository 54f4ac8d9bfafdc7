"""What the frames so far amount to."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.cleaning import observe
from nbv_planner.perception.estimate import Plane
from nbv_planner.perception.locating import region_of, sample_view
from nbv_planner.perception.registration import Patch, register
from nbv_planner.perception.surfels import Surfels
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace


class _Evidence:
    """The belief, the views used, and where the cameras stood."""

    def __init__(self, views: ViewSpace) -> None:
        self.views = views
        self.belief = Belief(views.region)
        self.used: BoolArray = np.zeros(len(views), bool)
        self._visited: dict[bytes, FloatArray] = {}  # keyed coarsely, so that it stays bounded

    def add(self, frame: Frame) -> None:
        if not isinstance(frame, DepthFrame | CloudFrame):
            raise InputError(f"expected a DepthFrame or a CloudFrame, not {type(frame).__name__}")
        image, on_object = observe(frame, self.views.region)
        self.belief.add(image, on_object, whole_image=isinstance(frame, DepthFrame))
        self.used = self.used | self.views.matching(frame.T_world_camera)
        direction = unit_vectors(self.views.region.to_unit(frame.T_world_camera[:3, 3]))
        self._visited[np.rint(direction * 25).astype(np.int8).tobytes()] = direction

    def situation(self, open_views: BoolArray, rng: np.random.Generator) -> Situation:
        visited = np.reshape([self._visited[key] for key in sorted(self._visited)], (-1, 3))
        return Situation(self.belief, self.views, self.used, open_views, visited, rng)


_FRAMES_THAT_CORRECT = 10  # the region is settled after these
# The first views face each other and share no surface: only the next few show how far off they are.
_FRAMES_REFINED_TOGETHER = 5
_FRAMES_TO_MATCH = 32  # the latest; with the above, this bounds memory
_WORTH_CORRECTING = 0.08  # how far the region's edge must move, as a share of its diagonal
_SUPPORT_MAY_FALL, _SUPPORT_MAY_RISE = 0.008, 0.02  # unheeded; one set too high cuts the object
_SEEN_ALL_ROUND = 0.75  # the length of the mean viewing direction


class History:
    """Tracks each frame, and keeps the belief and the candidates in step with the estimate."""

    def __init__(
        self,
        views: ViewSpace,
        correct_region: bool = False,
        refine_poses: bool = False,
        make_views: Callable[[Region], ViewSpace] | None = None,
    ) -> None:
        self._first_views, self._planner = views, _Evidence(views)
        self._make_views = make_views or (lambda region: ViewSpace(region, views.poses))
        self._correct_region, self._refine_poses = correct_region, refine_poses
        self.poses: list[FloatArray] = []  # refined, one a frame
        self._reported: list[FloatArray] = []
        self._patches: list[Patch] = []
        self._first_frames: list[Frame] = []
        self._samples: list[Surfels] = []

    @property
    def views(self) -> ViewSpace:
        return self._planner.views

    @property
    def belief(self) -> Belief:
        return self._planner.belief

    @property
    def used(self) -> BoolArray:
        """(N,) the views that a frame was taken from, by its reported or its refined pose."""
        return self._planner.used

    @property
    def support(self) -> Plane | None:
        """What the object stands on, as given or as seen."""
        height = self.views.region.support_z
        return None if height is None else Plane(np.array([0, 0, 1.0]), height)

    def situation(self, open_views: BoolArray, rng: np.random.Generator) -> Situation:
        return self._planner.situation(open_views, rng)

    def add(self, frame: Frame) -> None:
        if not isinstance(frame, DepthFrame | CloudFrame):
            raise InputError(f"expected a DepthFrame or a CloudFrame, not {type(frame).__name__}")
        image = frame.as_depth()
        before, self.poses = self.poses, self._refined_poses(image)
        self._reported.append(frame.T_world_camera)
        has_moved = not np.array_equal(before, self.poses[:-1])
        region = None
        if len(self.poses) <= _FRAMES_THAT_CORRECT:
            pairs = zip([*self._first_frames, frame], self.poses, strict=True)
            self._first_frames = [replace(first, T_world_camera=pose) for first, pose in pairs]
            if has_moved:
                self._samples = []
            region = self._better_region(image) if self._correct_region else None
        starts_over = has_moved or region is not None
        if region is not None:
            self._planner = _Evidence(self._make_views(region))
        if starts_over:
            self._planner = _Evidence(self.views)
            for first in self._first_frames:
                self._planner.add(first)
        else:
            self._planner.add(replace(frame, T_world_camera=self.poses[-1]))
        # A refined pose may have left its candidate's tolerance; the robot was still there.
        for reported in self._reported if starts_over else self._reported[-1:]:
            self._planner.used[self.views.matching(reported)] = True

    def _refined_poses(self, image: DepthFrame) -> list[FloatArray]:
        if not self._refine_poses:
            return [*self.poses, image.T_world_camera]
        region = self.views.region
        patch = Patch.of(observe(image, region), region)
        self._patches = [*self._patches[-_FRAMES_TO_MATCH:], patch]
        if len(self._patches) <= _FRAMES_REFINED_TOGETHER:
            return register(self._patches, region)
        return [*self.poses, register(self._patches, region, self.poses[-_FRAMES_TO_MATCH:])[-1]]

    def _better_region(self, newest: DepthFrame) -> Region | None:
        current = self.views.region
        eyes = np.array(self.poses)[:, :3, 3] - current.center
        ranges = np.linalg.norm(eyes, axis=1)
        given = self._first_views.region  # so that an early mistake does not steer later searches
        search = replace(given, diagonal=max(float(np.median(ranges)), given.diagonal))
        moved = [frame.as_depth() for frame in self._first_frames[len(self._samples) : -1]]
        for image in (*moved, replace(newest, T_world_camera=self.poses[-1])):
            self._samples.append(sample_view(image, search))
        seen = region_of(self._samples, self.poses, search)
        if seen is None:
            return None
        shift = np.linalg.norm(np.subtract(seen.center, current.center))
        growth = seen.diagonal - current.diagonal
        all_round = np.linalg.norm((eyes / ranges[:, None]).mean(axis=0)) < _SEEN_ALL_ROUND
        # Part of an object proves that the region is too small, never that it is too large.
        change = shift + (abs(growth) if all_round else growth) / 2
        if change > _WORTH_CORRECTING * current.diagonal:
            return seen
        if seen.support_z is None:
            return None
        rise = np.inf if current.support_z is None else seen.support_z - current.support_z
        settled = -_SUPPORT_MAY_FALL < rise / seen.diagonal < _SUPPORT_MAY_RISE
        return None if settled else replace(current, support_z=seen.support_z)
