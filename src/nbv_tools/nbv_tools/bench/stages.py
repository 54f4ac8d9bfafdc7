"""Where a simulated scan takes place: an object, what is around it, a camera and its views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace, even_directions
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import box
from nbv_sim.stereo import StereoNoise
from nbv_sim.truth import Truth

OBJECT_DIAGONAL = 0.45  # metres; only the noise depends on it
TABLE_OBJECT_DIAGONAL, TABLE_COVER_RADIUS = 0.2, 0.002
OBJVIEW_CAMERA = DepthCamera(512, 512, 256 / np.tan(np.radians(45 / 2)))


@dataclass(frozen=True, eq=False)
class Stage:
    mesh: Mesh
    truth: Truth
    views: ViewSpace
    camera: DepthCamera = DepthCamera()  # noqa: RUF009 (it is frozen)
    surroundings: Mesh | None = None
    noise: StereoNoise | None = None
    outer_views: int = 64  # with the candidates, these views define the outer surface

    @cached_property
    def everything(self) -> Mesh:
        return merge_meshes([self.mesh, self.surroundings]) if self.surroundings else self.mesh

    def capture(self, view: int, rng: np.random.Generator) -> DepthFrame:
        exact = self.camera.render(self.everything, self.views.poses[view])
        return self.noise.spoil(exact, rng) if self.noise else exact

    def window(self, frame: DepthFrame, margin: float = 0.0) -> DepthFrame:
        """The part of a frame that shows the object, and `margin` metres around it.

        Noise costs time for every pixel, and the rest of the image covers nothing.
        """
        corners = transform_points(invert_pose(frame.T_world_camera), self._box_corners)
        nearest = corners[:, 2].min()
        if nearest <= 0:
            return frame
        pixels, focal = (corners @ frame.K.T)[:, :2] / corners[:, 2:], frame.K[0, 0]
        pad = 4 + focal * margin / nearest
        # A stereo camera reads nothing at the left of its image, which the second lens misses.
        blind = focal * self.noise.baseline_m / nearest if self.noise else 0
        size = np.array(frame.depth.shape[::-1])
        left, top = np.clip(pixels.min(axis=0) - (pad + blind, pad), 0, size - 8).astype(int)
        right, bottom = np.maximum(pixels.max(axis=0) + pad, (left + 8, top + 8)).astype(int)
        K = frame.K - [[0, 0, left], [0, 0, top], [0, 0, 0]]
        return DepthFrame(frame.depth[top:bottom, left:right], K, frame.T_world_camera)

    @cached_property
    def _box_corners(self) -> FloatArray:
        return np.stack(np.meshgrid(*self.mesh.bounds.T), axis=-1).reshape(-1, 3)


def normalised(mesh: Mesh) -> Mesh:
    """The mesh centred, at the protocols' size."""
    region = Region.around(mesh.vertices[np.unique(mesh.faces)])
    return Mesh(region.to_unit(mesh.vertices) * OBJECT_DIAGONAL, mesh.faces, None)


def standard_stage(space: str, mesh: Mesh, seed: int) -> Stage:
    """The papers' floating object, in the `sphere` or the `ring` of views."""
    mesh = normalised(mesh)
    truth = Truth(mesh)
    return Stage(mesh, truth, ViewSpace.standard(space, truth.region))


def table_stage(mesh: Mesh, seed: int, count: int = 60) -> Stage:
    """A 0.2 m object on a table, and uneven views from a stereo camera."""
    rng, mesh = np.random.default_rng(seed), normalised(mesh).fitted(TABLE_OBJECT_DIAGONAL)
    truth, table_z = Truth(mesh, radius=TABLE_COVER_RADIUS), float(mesh.bounds[0, 2])
    eyes = even_directions(count, np.sin(np.radians(7))) * rng.uniform(0.32, 0.5, (count, 1))
    poses = rolled(
        np.array([look_at(eye, rng.normal(0, 0.01 / np.sqrt(3), 3)) for eye in eyes]), rng
    )
    table = box((0, 0, table_z - 0.015), (1.2, 1.2, 0.03), (170, 130, 90))
    views = ViewSpace(replace(truth.region, support_z=table_z), poses)
    return Stage(mesh, truth, views, surroundings=table, noise=StereoNoise(seed=seed))


def objview_stage(mesh: Mesh, seed: int) -> Stage:
    """The object in the unit sphere, which is all that the planner is told, and 128 views."""
    mesh = normalised(mesh)
    mesh = mesh.fitted(OBJECT_DIAGONAL / np.linalg.norm(mesh.vertices, axis=1).max())
    poses = [look_at(3 * eye, (0, 0, 0)) for eye in even_directions(128)]
    views = ViewSpace(Region((0, 0, 0), 2), poses)
    return Stage(mesh, Truth(mesh, radius=0.01), views, OBJVIEW_CAMERA, outer_views=360 - 128)


def rolled(poses: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(N, 4, 4) cameras, each turned about its axis by any angle."""
    turns = Rotation.from_euler("z", rng.uniform(-np.pi, np.pi, (len(poses), 1)))
    poses[:, :3, :3] @= turns.as_matrix()
    return poses
