"""Frames in, model out: track, fuse, close, paint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.fusion.cloud import Cloud, frame_residuals, fuse_readings
from nbv_planner.fusion.clustering import clustered
from nbv_planner.fusion.grid import grid_for
from nbv_planner.fusion.meshing import closed_surface, nearest_vertices, simplified
from nbv_planner.fusion.painting import Paint, paint
from nbv_planner.fusion.solid import solid_of
from nbv_planner.fusion.surface import Surface
from nbv_planner.perception.checks import describe_miss
from nbv_planner.perception.estimate import Estimate, Observation, Placement, Plane
from nbv_planner.perception.placing.joining import join_placements
from nbv_planner.perception.unposed.posing import track_any
from nbv_planner.region import Region

FEWEST_TRIANGLES = 100
_LEVEL = 0.1  # the sine of an angle
_CAMERAS_AGREE = 0.5  # the length of the mean of their unit up directions
_FEWEST_POINTS = 10
_ROUGH_TRIANGLES = 60_000


@dataclass(frozen=True, eq=False)
class Model:
    estimate: Estimate
    cloud: Cloud
    whole: Surface  # closed, and at full resolution whatever the triangle budget
    voxel: float
    residuals: list[float | None]  # metres: each frame's RMS distance from the surface
    paint: Paint | None = None  # of `whole`
    triangles: int | None = None  # the most that `surface` and `closed` may have

    @cached_property
    def surface(self) -> Surface:
        """The mesh of what was measured. It has holes where nothing was."""
        return simplified(self.whole.with_faces(~self.whole.guessed), self.triangles)

    @cached_property
    def closed(self) -> Surface:
        """The watertight mesh. Its confidence is zero where it spans a hole."""
        return simplified(self.whole, self.triangles)

    @cached_property
    def rough(self) -> Surface:
        """A light copy of `whole`, to plan and to draw by. It need not be watertight."""
        return clustered(self.whole, _ROUGH_TRIANGLES)[0]

    @property
    def region(self) -> Region:
        return self.estimate.region

    @property
    def up(self) -> FloatArray:
        """The support's normal. With no support, Z, unless the cameras were upright another way."""
        placement = self.estimate.placements[0]
        if placement.support is not None:
            return placement.support.normal
        axes = np.array([seen.frame.T_world_camera[:3, :2] for seen in placement.observations])
        cameras_up, roll = -axes[:, :, 1].mean(axis=0), np.abs(axes[:, 2, 0]).mean()
        is_level = roll < _LEVEL and cameras_up[2] > _LEVEL
        if is_level or np.linalg.norm(cameras_up) < _CAMERAS_AGREE:
            return np.array([0, 0, 1.0])
        return cameras_up / np.linalg.norm(cameras_up)

    @property
    def observations(self) -> list[Observation]:
        """The frames that the model is made of."""
        return self.estimate.placed

    @property
    def poses(self) -> list[FloatArray]:
        """The refined T_world_camera of each frame."""
        return [observation.frame.T_world_camera for observation in self.estimate.observations]

    def vertices_of(self, surface: Surface) -> IntArray | None:
        """The index in `whole` of each vertex of `surface` or `closed`; None if simplified."""
        if surface is self.whole:
            return np.arange(len(surface.vertices))
        measured = self.whole.faces[~self.whole.guessed]
        if surface is self.surface and len(measured) == len(surface.faces):
            return np.flatnonzero(np.bincount(measured.ravel()))
        return None


def reconstruct(
    frames: Sequence[Frame],
    region: Region | None = None,
    *,
    support_z: float | None = None,
    refine_poses: bool = True,
    voxel: float | None = None,
    triangles: int | None = None,
) -> Model:
    """The model of the object in `region`, or else of whatever the cameras aim at."""
    estimate = track_any(frames, region, support_z=support_z, refine_poses=refine_poses)
    return fuse(estimate, voxel, triangles)


def reconstruct_placements(
    recordings: Sequence[Sequence[Frame]], voxel: float | None = None, triangles: int | None = None
) -> Model:
    """The model of one object that rests another way in each recording, in the first's world."""
    return fuse(join_placements([track_any(frames) for frames in recordings]), voxel, triangles)


def fuse(estimate: Estimate, voxel: float | None = None, triangles: int | None = None) -> Model:
    """The model of the pixels that the estimate calls the object.

    `voxel` is in metres, and follows the data by default. `triangles` limits each mesh.
    """
    if triangles is not None and triangles < FEWEST_TRIANGLES:
        raise InputError(f"a mesh needs at least {FEWEST_TRIANGLES} triangles, not {triangles}")
    model = replace(fuse_shape(estimate, voxel), triangles=triangles)
    showing = [seen for seen in model.observations if seen.on_object.any()]
    if (painted := paint(model.whole, showing, model.voxel)) is None:
        return model
    whole, cloud = model.whole._replace(colors=painted.colors), model.cloud
    nearest = nearest_vertices(whole, cloud.points, cloud.normals)
    cloud = cloud._replace(colors=painted.colors[nearest])
    return replace(model, cloud=cloud, whole=whole, paint=painted)


def fuse_shape(estimate: Estimate, voxel: float | None = None) -> Model:
    """The model without its colours."""
    every = estimate.observations
    placed = [seen for seen in every if seen.left_out is None]
    showing = {i: s for i, s in enumerate(every) if s.left_out is None and s.on_object.any()}
    if not showing:
        raise InputError(describe_miss([seen.frame for seen in placed], estimate.region))
    grid = grid_for(list(showing.values()), voxel)
    supports = [_support_of(p) for p in estimate.placements for _ in p.observations]
    readings = fuse_readings(showing, supports, grid)
    cells = readings.cells
    # Once the object has been turned over, its underside is measured and needs no support.
    support = supports[0] if len(estimate.placements) == 1 else None
    too_few = InputError(f"only {len(cells.at)} points land on the object: too few for a mesh")
    if len(cells.at) < _FEWEST_POINTS:
        raise too_few
    solid = solid_of(cells, grid, placed, support)
    if solid.field.max() <= 0:
        raise too_few
    whole = closed_surface(solid, readings, grid)
    del solid
    if whole.guessed.all():
        raise too_few
    cloud = Cloud(grid.to_world(cells.at), cells.normals.astype(float), None, cells.first_view)
    residuals = frame_residuals(every, readings, grid)
    return Model(estimate, cloud, whole, grid.voxel, residuals)


def _support_of(placement: Placement) -> Plane | None:
    """In the object's frame."""
    if placement.support is None:
        return None
    normal = placement.T_object_world[:3, :3] @ placement.support.normal
    return Plane(normal, placement.support.offset + float(normal @ placement.T_object_world[:3, 3]))
