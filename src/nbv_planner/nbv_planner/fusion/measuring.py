"""The size of a model, and how much of it was measured."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface, area_vectors


class Measurements(NamedTuple):
    """In metres. All but `measured_area` are of the closed mesh."""

    width: float  # the longer side of the smallest rectangle round the object, seen from above
    depth: float
    height: float  # along the first placement's up, or along Z if it has no support
    area: float
    volume: float
    measured_area: float  # of the open mesh
    measured_share: float  # of `area`; the rest is guessed


def measure_model(model: Model) -> Measurements:
    closed, support = model.closed, model.estimate.placements[0].support
    up = np.array([0, 0, 1.0]) if support is None else support.normal
    level = np.linalg.svd(up[None])[2]  # its rows: up, and two directions at right angles to it
    local = (closed.vertices - closed.vertices[0]) @ level.T
    width, depth = _smallest_rectangle(local[:, 1:])
    return Measurements(
        width,
        depth,
        float(np.ptp(local[:, 0])),
        float(face_areas(closed).sum()),
        volume_and_centroid(closed)[0],
        float(face_areas(model.surface).sum()),
        float(np.average(~model.whole.guessed, weights=face_areas(model.whole))),
    )


def face_areas(surface: Surface) -> FloatArray:
    return np.linalg.norm(area_vectors(surface.vertices, surface.faces), axis=1)


def volume_and_centroid(closed: Surface) -> tuple[float, FloatArray]:
    """From the tetrahedra between each face and one point."""
    apex = closed.vertices.mean(axis=0)
    middles = sum(closed.vertices[corner] - apex for corner in closed.faces.T) / 3
    volumes = np.einsum("ij,ij->i", area_vectors(closed.vertices, closed.faces), middles) / 3
    return float(volumes.sum()), apex + 0.75 * volumes @ middles / volumes.sum()


def _smallest_rectangle(points: FloatArray) -> tuple[float, float]:
    """One of its sides lies along an edge of the convex hull."""
    hull = ConvexHull(points)
    corners, normals = points[hull.vertices], hull.equations[:, :2]
    sides = np.array([np.ptp(corners @ n.T, axis=0) for n in (normals, normals[:, ::-1] * (1, -1))])
    best = sides[:, sides.prod(axis=0).argmin()]
    return float(best.max()), float(best.min())
