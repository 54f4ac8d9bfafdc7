"""Stereo frames of an object that someone turns on a table, or lays down another way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.fusion.resting import resting_pose
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.region import Region
from nbv_planner.scan import Reach, ViewPlanner, run_scan
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.noise import pose_error
from nbv_sim.objects.shapes import box
from nbv_sim.stereo import STEREO, StereoNoise

_TABLE = box((0, 0, -0.01), (1.6, 1.6, 0.02), (150, 120, 90))
_UP = np.array([0.0, 0.0, 1.0])
_LARGEST_TURN = np.radians(60)


class Take(NamedTuple):
    frames: list[DepthFrame]
    cameras: FloatArray  # (N, 4, 4) each frame's true pose in the mesh's frame


@dataclass(frozen=True, eq=False)
class TableTop:
    """The mesh should be about 0.2 m across. Frames have colour if it has."""

    mesh: Mesh
    camera: DepthCamera = DepthCamera(focal=600.0)  # noqa: RUF009
    noise: StereoNoise = STEREO

    def turned(self, rng: np.random.Generator, count: int = 14, up: FloatArray = _UP) -> Take:
        """Uneven turns by hand, once round, before a fixed camera. No frame has a pose."""
        T_table_mesh = resting_pose(self.mesh.vertices, up)
        fixed = self._aimed(T_table_mesh, 0, np.radians(rng.uniform(20, 45)), 0.42)
        steps = rng.uniform(0.15, 1, count) ** 1.5
        cameras = []
        for angle in np.cumsum(np.minimum(steps * 2 * np.pi / steps.sum(), _LARGEST_TURN)):
            by_hand = _about_z(angle)
            by_hand[:2, 3] = rng.normal(0, 0.006, 2)
            cameras.append(invert_pose(by_hand @ T_table_mesh) @ fixed)
        frames = [self._frame(T_table_mesh, pose, np.eye(4), rng) for pose in cameras]
        return Take(frames, np.array(cameras))

    def circled(
        self, rng: np.random.Generator, count: int = 8, up: FloatArray = _UP, error_m: float = 0.002
    ) -> Take:
        """Low and high views in turn, all round. Each pose is off by `error_m`, and 0.1° a mm."""
        T_table_mesh = _about_z(rng.uniform(0, 2 * np.pi)) @ resting_pose(self.mesh.vertices, up)
        frames, cameras = [], []
        for index in range(count):
            rise = np.radians(rng.uniform(15, 30) + 35 * (index % 2))
            pose = self._aimed(
                T_table_mesh, 2 * np.pi * index / count, rise, rng.uniform(0.36, 0.46)
            )
            cameras.append(invert_pose(T_table_mesh) @ pose)
            reported = pose @ pose_error(rng, error_m, np.radians(100 * error_m))
            frames.append(self._frame(T_table_mesh, cameras[-1], reported, rng))
        return Take(frames, np.array(cameras))

    def planned(
        self,
        rng: np.random.Generator,
        make_planner: Callable[[ViewSpace], ViewPlanner],
        up: FloatArray = _UP,
        error_m: float = 0.002,
    ) -> Take:
        """The views that a planner chooses from all round, until it is done."""
        T_table_mesh = _about_z(rng.uniform(0, 2 * np.pi)) @ resting_pose(self.mesh.vertices, up)
        region = Region.around(transform_points(T_table_mesh, self.mesh.vertices))
        sensor = Sensor(self.camera.K, (self.camera.width, self.camera.height), self.noise.near_m)
        cameras, frames = [], []

        def capture(goal: FloatArray) -> DepthFrame:
            error = pose_error(rng, error_m, np.radians(100 * error_m))
            cameras.append(invert_pose(T_table_mesh) @ goal @ error)
            frames.append(self._frame(T_table_mesh, cameras[-1], goal, rng))
            return frames[-1]

        planner = make_planner(ViewSpace.around(replace(region, support_z=0.0), sensor))
        run_scan(_HeldCamera(capture), planner)
        return Take(frames, np.array(cameras))

    def _aimed(self, T_table_mesh: FloatArray, turn: float, rise: float, away: float) -> FloatArray:
        middle = Mesh(transform_points(T_table_mesh, self.mesh.vertices), self.mesh.faces).center
        direction = np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)
        return look_at(middle + away * np.array(direction), middle)

    def _frame(
        self,
        T_table_mesh: FloatArray,
        true: FloatArray,
        reported: FloatArray,
        rng: np.random.Generator,
    ) -> DepthFrame:
        """Rendered in the mesh's frame, so that dark patches stay where they are on the object."""
        scene = merge_meshes([self.mesh, _TABLE.transformed(invert_pose(T_table_mesh))])
        color = self.mesh.colors is not None or self.mesh.texture is not None
        frame = self.noise.spoil(self.camera.render(scene, true, color), rng)
        return replace(frame, T_world_camera=reported)


class _HeldCamera:
    """A rig that reaches every view, in no time."""

    def __init__(self, capture_at: Callable[[FloatArray], DepthFrame]) -> None:
        self._capture_at, self._goal = capture_at, np.eye(4)

    def reachable(self, views: ViewSpace) -> Reach:
        return Reach(np.ones(len(views), bool), np.zeros(len(views)))

    def move(self, views: ViewSpace, view: int) -> None:
        self._goal = views.poses[view]

    def capture(self) -> DepthFrame:
        return self._capture_at(self._goal)

    def finish(self) -> None:
        """There is nothing to park."""


def _about_z(angle: float) -> FloatArray:
    T = np.eye(4)
    T[:3, :3] = Rotation.from_euler("z", angle).as_matrix()
    return T
