"""A camera that can be anywhere at once, around a floating object."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.region import Region
from nbv_planner.scan import Reach
from nbv_planner.views import ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh
from nbv_sim.noise import CameraNoise, PoseDrift
from nbv_sim.objects import BUILT_IN_DIAGONAL_M


class FreeRig:
    """The mesh keeps its own size; noise and drift act as if it were 0.45 m across.

    `earlier` frames resume a scan, which then goes on exactly as if it had never stopped.
    """

    def __init__(
        self,
        mesh: Mesh,
        camera: DepthCamera | None = None,
        noise: CameraNoise | None = None,
        drift: PoseDrift | None = None,
        seed: int = 0,
        earlier: Sequence[Frame] = (),
    ) -> None:
        self.mesh, self.region = mesh, Region.around(mesh.vertices)
        self._camera, self._noise, self._drift = camera or DepthCamera(), noise, drift
        self._scale = BUILT_IN_DIAGONAL_M / self.region.diagonal
        self._seed, self._taken = seed, len(earlier)
        self._goal = np.eye(4)
        for frame in earlier:
            self._true_pose(frame.T_world_camera)

    def reachable(self, views: ViewSpace) -> Reach:
        return Reach(np.ones(len(views), bool))

    def move(self, views: ViewSpace, view: int) -> None:
        self._goal = views.poses[view]

    def capture(self) -> DepthFrame:
        """A frame from where the camera really is, posed where it believes it is."""
        frame = self._camera.render(self.mesh, self._true_pose(self._goal), color=True)
        if self._noise is not None:
            rng = np.random.default_rng([self._seed, self._taken])
            pose = frame.T_world_camera.copy()
            pose[:3, 3] = (pose[:3, 3] - self.region.center) * self._scale
            scaled = replace(frame, depth=frame.depth * self._scale, T_world_camera=pose)
            frame = self._noise.spoil(scaled, rng)
            frame = replace(frame, depth=frame.depth / self._scale)
        self._taken += 1
        return replace(frame, T_world_camera=self._goal)

    def finish(self) -> None:
        """There is nothing to park."""

    def _true_pose(self, believed: FloatArray) -> FloatArray:
        if self._drift is None:
            return believed
        pose = believed.copy()
        pose[:3, 3] = (pose[:3, 3] - self.region.center) * self._scale
        pose = self._drift.report(pose)
        pose[:3, 3] = pose[:3, 3] / self._scale + self.region.center
        return pose
