"""The size of a model, and how much of it was measured."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface, area_vectors
from nbv_planner.geometry import lengths, turn_from_z


class Measurements(NamedTuple):
    """In metres. All but `measured_area` are of the closed mesh."""

    width: float  # of the rectangle round the object, seen from above
    depth: float
    height: float  # along `Model.up`
    area: float
    volume: float
    measured_area: float  # of the open mesh
    measured_share: float  # of `area`; the rest is guessed


def measure_model(model: Model) -> Measurements:
    closed = model.closed
    level = turn_from_z(model.up).T
    local = (closed.vertices - closed.vertices[0]) @ level.T
    width, depth = _rectangle(local[:, :2])
    return Measurements(
        width,
        depth,
        float(np.ptp(local[:, 2])),
        float(face_areas(closed).sum()),
        volume_and_centroid(closed)[0],
        float(face_areas(model.surface).sum()),
        float(np.average(~model.whole.guessed, weights=face_areas(model.whole))),
    )


def face_areas(surface: Surface) -> FloatArray:
    return lengths(area_vectors(surface.vertices, surface.faces))


def volume_and_centroid(closed: Surface) -> tuple[float, FloatArray]:
    """From the tetrahedra between each face and one point."""
    apex = closed.vertices.mean(axis=0)
    middles = sum(closed.vertices.take(corner, axis=0) for corner in closed.faces.T) / 3 - apex
    volumes = np.einsum("ij,ij->i", area_vectors(closed.vertices, closed.faces), middles) / 3
    return float(volumes.sum()), apex + 0.75 * volumes @ middles / volumes.sum()


def _rectangle(points: FloatArray) -> tuple[float, float]:
    """The smallest, which has a side on the convex hull.

    A roundish outline has no sides of its own, and is measured along x and y.
    """
    hull = ConvexHull(points)
    corners, normals = points[hull.vertices], hull.equations[:, :2]
    sides = np.array([np.ptp(corners @ n.T, axis=0) for n in (normals, normals[:, ::-1] * (1, -1))])
    best = sides[:, sides.prod(axis=0).argmin()]
    aligned = np.ptp(corners, axis=0)
    if hull.volume < 0.88 * best.prod() and aligned.prod() < 1.25 * best.prod():
        return float(aligned[0]), float(aligned[1])
    return float(best.max()), float(best.min())
