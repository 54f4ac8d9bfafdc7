"""The next best placement: how to lay the object down so that most of what is missing shows."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.measuring import volume_and_centroid
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface, area_vectors
from nbv_planner.fusion.unseen import STEEPEST_VIEW, Unseen
from nbv_planner.geometry import transform_points, turn_from_z, unit_vectors
from nbv_planner.views import even_directions

_LEAST_TIPPING = np.radians(8)  # a pose that a smaller tilt of the table would upset is not stable
_LEAST_ROCKING = np.radians(1)  # the same, for a pose so low that the object can only rock
_HARMLESS_DROP = 0.05  # of the object's size: how far the centre of mass may sink from such a pose
_SAME_POSE = np.cos(np.radians(12))
_CONTACT = 0.004  # of the object's size: how near the table a point is that bears weight
_HULL_POINTS = 20_000
_DIRECTIONS, _HEADINGS, _MOST_CAMERAS = 150, 12, 50
_FACES = 1000
_GOOD_HEADING = 0.8  # of what the best heading shows
_VIEW_SPREAD = np.radians(20)  # of the next views, round the earlier ones
_LOWEST_VIEW = np.sin(np.radians(15))
_HIDDEN_BY_TABLE = 0.012  # of the size
_VIEWS = 8  # that a placement's scan is expected to take


class Proposal(NamedTuple):
    """The table's frame is the last placement's world, levelled, with its origin on the table."""

    T_table_object: FloatArray  # the object lying as proposed
    T_table_object_now: FloatArray  # as it lies in the last placement
    front: FloatArray  # (3,) in the table's frame: the mean direction of the cameras so far
    shows: float  # the share of the missing surface that a scan of it should see
    missing: float  # the share of the whole surface that is missing now

    @property
    def up(self) -> FloatArray:
        """(3,) in the object's frame: the direction that is to point upwards."""
        return self.T_table_object[2, :3]


def propose_placement(model: Model, on_its_side: bool = False) -> Proposal | None:
    """None if nothing is missing, or if no stable pose would show any of it.

    The next views are expected near those of the last placement, since a fixed arm reaches only
    one side. A pose `on_its_side` overlaps both the first placement and its opposite, and so
    links them.
    """
    whole = model.rough
    centroid = volume_and_centroid(whole)[1]
    size = float(np.linalg.norm(np.ptp(whole.vertices, axis=0)))
    vertices = (whole.vertices - centroid) / size
    ups = stable_ups(vertices)
    if on_its_side:
        ups = ups[np.abs(ups @ model.up) < 0.8]
    if not whole.guessed.any() or len(ups) == 0:
        return None
    now, cameras = _last_placement(model, centroid)
    unseen, directions = Unseen(whole), even_directions(_DIRECTIONS)
    points, visible = (unseen.points - centroid) / size, unseen.visible_along(directions)
    is_clear = points @ ups.T - (vertices @ ups.T).min(axis=0) > _HIDDEN_BY_TABLE
    headings = Rotation.from_euler("z", np.arange(_HEADINGS)[:, None] * 2 * np.pi / _HEADINGS)
    turns = np.array([headings.as_matrix() @ turn_from_z(up).T for up in ups])
    odds = _view_odds(directions @ turns.swapaxes(-1, -2), cameras)
    # The chance that one of a scan's views sees each point, for each pose and heading.
    chances = 1 - (1 - odds @ visible.T) ** _VIEWS
    shows = (chances * is_clear.T[:, None]).mean(axis=2)
    if shows.max() == 0:
        return None
    pose = shows.max(axis=1).argmax()
    # Surface that is seen twice aligns the placements, so it decides between good headings.
    is_good = shows[pose] >= _GOOD_HEADING * shows.max()
    best = pose, (is_good * _seen_again(whole, directions, odds[pose])).argmax()
    T_next, T_now = (_on_table(model.whole.vertices, turn) for turn in (turns[best], now))
    return Proposal(T_next, T_now, cameras.mean(axis=0), float(shows[best]), unseen.share)


def _seen_again(whole: Surface, directions: FloatArray, odds: FloatArray) -> FloatArray:
    """(H,) about how much measured surface would face a view, for (H, D) odds of each direction."""
    faces = whole.faces[~whole.guessed]
    normals = unit_vectors(area_vectors(whole.vertices, faces[:: 1 + len(faces) // _FACES]))
    return (1 - (1 - odds @ (directions @ normals.T > STEEPEST_VIEW)) ** _VIEWS).mean(axis=1)


def _last_placement(model: Model, centroid: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The object's rotation, and the (N, 3) directions of its cameras, in the table's frame."""
    last = model.estimate.placements[-1]
    world_from_object = last.T_object_world[:3, :3].T
    level = turn_from_z(last.support.normal if last.support else model.up).T
    eyes = [seen.frame.T_world_camera[:3, 3] for seen in last.observations if not seen.left_out]
    from_centroid = transform_points(last.T_object_world, np.array(eyes)) - centroid
    turn = level @ world_from_object
    return turn, unit_vectors(from_centroid) @ turn.T


def _view_odds(directions: FloatArray, cameras: FloatArray) -> FloatArray:
    """How likely a view is to be from each of (..., D, 3) directions in the table's frame."""
    some = cameras[:: 1 + len(cameras) // _MOST_CAMERAS]
    nearness = np.exp(((directions @ some.T).max(axis=-1) - 1) / _VIEW_SPREAD**2)
    odds = nearness * (directions[..., 2] > _LOWEST_VIEW)
    return odds / odds.sum(axis=-1, keepdims=True)


def resting_pose(points: FloatArray, up: FloatArray) -> FloatArray:
    """T_table_object for points that lie with that direction up, over the origin of z = 0."""
    return _on_table(points, turn_from_z(unit_vectors(up)).T)


def _on_table(points: FloatArray, turn: FloatArray) -> FloatArray:
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = turn, -turn @ points.mean(axis=0)
    T[2, 3] = -(points @ turn[2]).min()
    return T


def stable_ups(points: FloatArray) -> FloatArray:
    """(N, 3) up in each stable pose of a solid, the steadiest first.

    `points` are on its surface, with the centre of mass at the origin.
    """
    points = points[:: 1 + len(points) // _HULL_POINTS]
    hull = ConvexHull(points, qhull_options="QJ")
    corners, size = points[hull.vertices], np.linalg.norm(np.ptp(points, axis=0))
    low = -hull.equations[:, 3].max() + _HARMLESS_DROP * size
    areas = np.linalg.norm(area_vectors(points, hull.simplices), axis=1)
    found = []
    for *down, offset in hull.equations[np.argsort(-areas)[:300]]:
        feet = corners[corners @ down + offset > -_CONTACT * size]
        base = ConvexHull(feet @ np.linalg.svd([down])[2][1:].T, qhull_options="QJ")
        # The centre of mass is this far inside the base's nearest edge, and -offset above it.
        tipping = np.arctan2(-base.equations[:, 2].max(), -offset)
        if tipping > (_LEAST_ROCKING if -offset < low else _LEAST_TIPPING):
            found.append((tipping, -np.array(down)))
    ups: list[FloatArray] = []
    for _, up in sorted(found, key=lambda pose: -pose[0]):
        if all(up @ other < _SAME_POSE for other in ups):
            ups.append(up)
    return np.reshape(ups, (-1, 3))
