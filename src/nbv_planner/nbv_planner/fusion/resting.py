"""The next best placement: how to lay the object down so that most of what is missing shows."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.measuring import volume_and_centroid
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import area_vectors
from nbv_planner.fusion.unseen import Unseen
from nbv_planner.views import even_directions

_LEAST_TIPPING = np.radians(8)  # a pose that a smaller tilt of the table would upset is not stable
_SAME_POSE = np.cos(np.radians(12))
_CONTACT = 0.004  # of the object's size: how near the table a point is that bears weight
_HULL_POINTS = 20_000
_DIRECTIONS = 150
_LOWEST_VIEW = np.sin(np.radians(15))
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
    centroid = volume_and_centroid(whole)[1]
    size = float(np.linalg.norm(np.ptp(whole.vertices, axis=0)))
    vertices = (whole.vertices - centroid) / size
    ups = stable_ups(vertices)
    if on_its_side:
        support = model.estimate.placements[0].support
        ups = ups[np.abs(ups @ (support.normal if support else (0, 0, 1))) < 0.8]
    if not whole.guessed.any() or len(ups) == 0:
        return None
    unseen, directions = Unseen(whole), even_directions(_DIRECTIONS)
    points, visible = (unseen.points - centroid) / size, unseen.visible_along(directions)
    floors = (vertices @ ups.T).min(axis=0)
    open_views = directions @ ups.T > _LOWEST_VIEW
    # The chance that one of a scan's views, spread over those that are open, sees each point.
    chances = 1 - (1 - visible @ (open_views / open_views.sum(axis=0))) ** _VIEWS
    shows = (chances * (points @ ups.T - floors > _HIDDEN_BY_TABLE)).mean(axis=0)
    best = int(shows.argmax())
    if shows[best] == 0:
        return None
    T = resting_pose(whole.vertices, ups[best])
    return Proposal(ups[best], T, float(shows[best]), unseen.share)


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
