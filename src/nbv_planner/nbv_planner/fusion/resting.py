"""The next best placement: how to lay the object down so that most of what is missing shows."""

from typing import NamedTuple

import numpy as np
import open3d as o3d
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.fusion.measuring import face_areas, volume_and_centroid
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import area_vectors
from nbv_planner.geometry import unit_vectors
from nbv_planner.views import even_directions

_LEAST_TIPPING = np.radians(8)  # a pose that a smaller tilt of the table would upset is not stable
_SAME_POSE = np.cos(np.radians(12))
_CONTACT = 0.004  # of the object's size: how near the table a point is that bears weight
_HULL_POINTS = 20_000
_POINTS, _DIRECTIONS = 600, 150
_LOWEST_VIEW, _STEEPEST_VIEW = np.sin(np.radians(15)), np.cos(np.radians(68))
_HIDDEN_BY_TABLE = 0.012  # of the size
_VIEWS = 8  # that a placement's scan is expected to take


class Proposal(NamedTuple):
    up: FloatArray  # (3,) in the object's frame: the direction that is to point upwards
    T_table_object: FloatArray  # the object lying so, over the origin of a table at z = 0
    shows: float  # the share of the missing surface that a scan of it should see
    missing: float  # the share of the whole surface that is missing now


def propose_placement(model: Model, on_its_side: bool = False) -> Proposal | None:
    """None if nothing is missing, or if no stable pose would show any of it.

    A pose `on_its_side` overlaps both the first placement and its opposite, and so links them.
    """
    whole = model.whole
    areas, guessed = face_areas(whole), whole.guessed
    centroid = volume_and_centroid(whole)[1]
    size = float(np.linalg.norm(np.ptp(whole.vertices, axis=0)))
    vertices = (whole.vertices - centroid) / size
    ups = stable_ups(vertices)
    if on_its_side:
        support = model.estimate.placements[0].support
        ups = ups[np.abs(ups @ (support.normal if support else (0, 0, 1))) < 0.8]
    if not guessed.any() or len(ups) == 0:
        return None
    odds = areas * guessed / areas[guessed].sum()
    faces = whole.faces[np.random.default_rng(0).choice(len(odds), _POINTS, p=odds)]
    points, normals = vertices[faces].mean(axis=1), unit_vectors(area_vectors(vertices, faces))
    directions = even_directions(_DIRECTIONS)
    visible = _visible(vertices, whole.faces, points, normals, directions)
    floors = (vertices @ ups.T).min(axis=0)
    open_views = directions @ ups.T > _LOWEST_VIEW
    # The chance that one of a scan's views, spread over those that are open, sees each point.
    chances = 1 - (1 - visible @ (open_views / open_views.sum(axis=0))) ** _VIEWS
    shows = (chances * (points @ ups.T - floors > _HIDDEN_BY_TABLE)).mean(axis=0)
    best = int(shows.argmax())
    if shows[best] == 0:
        return None
    T = resting_pose(whole.vertices, ups[best])
    return Proposal(ups[best], T, float(shows[best]), float(np.average(guessed, weights=areas)))


def resting_pose(points: FloatArray, up: FloatArray) -> FloatArray:
    """T_table_object for points that lie with that direction up, over the origin of z = 0."""
    T = np.eye(4)
    T[:3, :3] = Rotation.align_vectors((0, 0, 1), up)[0].as_matrix()
    T[:3, 3] = -T[:3, :3] @ points.mean(axis=0)
    T[2, 3] = -(points @ up).min()
    return T


def stable_ups(points: FloatArray) -> FloatArray:
    """(N, 3) up in each stable pose of a solid, the steadiest first.

    `points` are on its surface, with the centre of mass at the origin.
    """
    points = points[:: 1 + len(points) // _HULL_POINTS]
    hull = ConvexHull(points, qhull_options="QJ")
    corners, contact = points[hull.vertices], _CONTACT * np.linalg.norm(np.ptp(points, axis=0))
    areas = np.linalg.norm(area_vectors(points, hull.simplices), axis=1)
    found = []
    for *down, offset in hull.equations[np.argsort(-areas)[:300]]:
        feet = corners[corners @ down + offset > -contact]
        base = ConvexHull(feet @ np.linalg.svd([down])[2][1:].T, qhull_options="QJ")
        # The centre of mass is this far inside the base's nearest edge, and -offset above it.
        found.append((np.arctan2(-base.equations[:, 2].max(), -offset), -np.array(down)))
    ups: list[FloatArray] = []
    for tipping, up in sorted(found, key=lambda pose: -pose[0]):
        if tipping > _LEAST_TIPPING and all(up @ other < _SAME_POSE for other in ups):
            ups.append(up)
    return np.reshape(ups, (-1, 3))


def _visible(
    vertices: FloatArray,
    faces: np.ndarray,
    points: FloatArray,
    normals: FloatArray,
    views: FloatArray,
) -> BoolArray:
    """(M, D) whether a camera far off in each direction would read each point."""
    scene, tensor = o3d.t.geometry.RaycastingScene(), o3d.core.Tensor.from_numpy
    scene.add_triangles(tensor(vertices.astype("f4", "C")), tensor(faces.astype("u4", "C")))
    visible = normals @ views.T > _STEEPEST_VIEW
    point, view = np.nonzero(visible)
    rays = np.column_stack([points[point] + 0.002 * normals[point], views[view]]).astype("f4")
    visible[point, view] = ~scene.test_occlusions(tensor(rays)).numpy()
    return visible
