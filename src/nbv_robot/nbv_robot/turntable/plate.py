"""The object and the plate under it, in frames of a still camera between which the table turned."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import transform_points
from nbv_planner.perception.estimate import Plane
from nbv_robot import cells
from nbv_robot.faults import Fault, RobotError
from nbv_robot.turntable.axis import Surface

FEWEST_POINTS = 100
# These are shares of the object's distance from the camera.
_CHANGED = 0.015
_CELL = 0.012
_NOISE = 0.006
_PLANES = 5
_LEAST_PLANE = 0.03  # of the samples round the object
_IMAGE_MIDDLE = 0.06  # as a tangent
_ATTENTION = 0.3  # the same: what moves further from the middle, such as a person, counts less


def find_object(frames: Sequence[DepthFrame]) -> tuple[list[FloatArray], Plane]:
    """The object's world points in each frame, and the plate."""
    eye, seeds = frames[0].T_world_camera[:3, 3], _seeds(frames)
    middle = np.median(seeds, axis=0)
    distance = float(np.linalg.norm(middle - eye))
    noise, radius = _NOISE * distance, np.linalg.norm(seeds - middle, axis=1).max()
    points = frames[0].world_points()
    around = points[np.linalg.norm(points - middle, axis=1) < max(2 * radius, 0.4 * distance)]
    under = [
        plane
        for plane in _planes(Surface.seen_from(eye, around), eye, noise / 2)
        if (np.quantile(plane.heights(seeds), [0.02, 0.5]) > (-noise, noise)).all()
    ]
    if not under:
        raise RobotError(
            Fault.NO_OBJECT,
            "the camera must see an object and the plate that it stands on: "
            "aim it down at the object, by 20° or more",
        )
    # The nearest under the object; of two that are about as near, the fuller, which comes first.
    gaps = np.array([np.quantile(plane.heights(seeds), 0.02) for plane in under])
    plate, clouds = under[np.argmax(gaps < gaps.min() + 5 * noise)], []
    for frame in frames:
        points = frame.world_points()
        near = np.linalg.norm(points - middle, axis=1) < distance
        points = points[near & (plate.heights(points) > noise)]
        groups = _groups(np.vstack([seeds, points]), _CELL * distance)
        clouds.append(points[np.isin(groups[len(seeds) :], groups[: len(seeds)])])
    if min(map(len, clouds)) < FEWEST_POINTS:
        raise RobotError(Fault.NO_OBJECT, "the camera loses the object as the table turns")
    return clouds, plate


def _seeds(frames: Sequence[DepthFrame]) -> FloatArray:
    """World points that surely belong to the object: those that moved between the frames.

    A round object on the axis never seems to move, so the middle of the image is taken then.
    """
    first, moved = frames[0], []
    for one, other in combinations(frames, 2):
        for near, far in ((one, other), (other, one)):
            moved.append(
                near.camera_points(near.measured & (far.depth > (1 + _CHANGED) * near.depth))
            )
    points = np.vstack(moved)
    if len(points) >= FEWEST_POINTS:
        groups = _groups(points, 2 * _CELL * float(np.median(points[:, 2])))
        aside = np.linalg.norm(points[:, :2], axis=1) / points[:, 2]
        scores = np.bincount(groups, np.exp(-((aside / _ATTENTION) ** 2)))
        points = points[groups == scores.argmax()] if scores.max() > FEWEST_POINTS else points[:0]
    if len(points) < FEWEST_POINTS:
        points = first.camera_points()
        points = points[np.linalg.norm(points[:, :2], axis=1) < _IMAGE_MIDDLE * points[:, 2]]
    if len(points) < FEWEST_POINTS:
        raise RobotError(
            Fault.NO_OBJECT, "the camera sees nothing on the turntable: is it too near or too far?"
        )
    return transform_points(first.T_world_camera, points)


def _groups(points: FloatArray, cell: float) -> IntArray:
    """Which connected group each point is in. A cell with a lone stray connects nothing."""
    keys, own, counts = np.unique(
        cells.keys_of(points, cell), return_inverse=True, return_counts=True
    )
    pairs = KDTree(cells.centers_of(keys, 1.0)).query_pairs(1.8, output_type="ndarray")
    pairs = pairs[(counts[pairs] > 2).all(axis=1)]
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(keys), len(keys)))
    return connected_components(graph, directed=False)[1][own]


def _planes(surface: Surface, eye: FloatArray, tolerance: float) -> Iterator[Plane]:
    """The fullest planes, with normals that face the eye."""
    points, normals = surface.points, surface.normals
    for _ in range(_PLANES):
        offsets = (points[:200] * normals[:200]).sum(axis=1)
        on = np.abs(points @ normals[:200].T - offsets) < 2 * tolerance
        on &= np.abs(normals @ normals[:200].T) > 0.9
        if on.sum(axis=0).max(initial=0) < _LEAST_PLANE * len(surface.points):
            return
        inside = on[:, on.sum(axis=0).argmax()]
        for _ in range(4):
            center = points[inside].mean(axis=0)
            normal = np.linalg.svd(points[inside] - center, full_matrices=False)[2][-1]
            inside = (np.abs((points - center) @ normal) < tolerance) & (
                abs(normals @ normal) > 0.9
            )
            if inside.sum() < 3:
                return
        normal *= np.sign((eye - center) @ normal)
        if inside.sum() >= _LEAST_PLANE * len(surface.points):
            yield Plane(normal, float(normal @ center))
        points, normals = points[~inside], normals[~inside]
