"""What the frames so far amount to: the belief and the candidates, in step with the tracker."""

from collections.abc import Callable

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.estimate import Estimate, Observation, Plane
from nbv_planner.perception.tracker import Tracker
from nbv_planner.planning.belief import Belief
from nbv_planner.planning.scorers.base import Situation
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace


class History:
    def __init__(
        self,
        views: ViewSpace,
        correct_region: bool = True,
        refine_poses: bool = True,
        make_views: Callable[[Region], ViewSpace] | None = None,
    ) -> None:
        self.views, self._make_views = views, make_views
        self._tracker = Tracker(views.region, crop=not correct_region, refine_poses=refine_poses)
        self.support: Plane | None = self._tracker.support
        self.poses: list[FloatArray] = []  # refined, one a frame
        self._whole_images: list[bool] = []  # False for a cloud, whose image has no edges
        self._start_over()

    def add(self, frame: Frame) -> None:
        if not isinstance(frame, DepthFrame | CloudFrame):
            raise InputError(f"expected a DepthFrame or a CloudFrame, not {type(frame).__name__}")
        observations = self._tracker.add(frame)
        self._whole_images.append(isinstance(frame, DepthFrame))
        if len(observations) == len(self._whole_images):
            self._follow(self._tracker.region, self._tracker.support)
        for seen, whole in zip(observations, self._whole_images[-len(observations) :], strict=True):
            self._take(seen, whole)

    def read(self, estimate: Estimate) -> None:
        self.support = estimate.placements[0].support
        self._start_over()
        for seen in estimate.observations:
            self._whole_images.append(True)
            self._take(seen, True)

    def situation(self, open_views: BoolArray, rng: np.random.Generator) -> Situation:
        visited = np.reshape([self._visited[key] for key in sorted(self._visited)], (-1, 3))
        return Situation(self.belief, self.views, self.used, open_views, visited, rng)

    def _follow(self, region: Region | None, support: Plane | None) -> None:
        has_changed = region is not self.views.region or support is not self.support
        if region is not None and has_changed:
            make_views = self._make_views or (lambda new: self.views.following(new, support))
            self.views, self.support = make_views(region), support
        if has_changed or self.poses:
            self._start_over()

    def _start_over(self) -> None:
        self.belief, self.poses = Belief(self.views.region, self.support), []
        self.used: BoolArray = np.zeros(len(self.views), bool)
        self._visited: dict[bytes, FloatArray] = {}  # keyed coarsely, so that it stays bounded

    def _take(self, seen: Observation, whole_image: bool) -> None:
        pose = seen.frame.T_world_camera
        self.poses.append(pose)
        if seen.left_out is None:
            self.belief.add(seen.frame, seen.on_object, whole_image)
        # A refined pose may have left its candidate's tolerance; the robot was still there.
        self.used = self.used | self.views.matching(seen.reported) | self.views.matching(pose)
        direction = unit_vectors(self.views.region.to_unit(pose[:3, 3]))
        self._visited[np.rint(direction * 25).astype(np.int8).tobytes()] = direction
