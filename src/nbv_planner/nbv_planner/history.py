"""What the frames so far amount to."""

import numpy as np

from nbv_planner.arrays import BoolArray, FloatArray
from nbv_planner.belief import Belief
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, DepthFrame, Frame
from nbv_planner.geometry import unit_vectors
from nbv_planner.perception.cleaning import observe
from nbv_planner.scorers.base import Situation
from nbv_planner.views import ViewSpace


class History:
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
