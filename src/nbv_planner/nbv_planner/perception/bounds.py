"""The region that a segmentation shows, and whether it is worth changing to."""

from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import UP, turn_from_z, unit_vectors
from nbv_planner.perception.estimate import Plane
from nbv_planner.perception.segmentation import Segmentation
from nbv_planner.region import SURELY_OBJECT_RADIUS, Region

_LEVEL = 0.997  # cosine; a support that is tilted more has no height in the world
# Lengths of the mean viewing direction.
_ONE_SIDED, _ALL_ROUND = 0.9, 0.75
_LEAST_DEPTH = 0.7  # of its width, for an object seen from one side
# Shares of the diagonal.
_WORTH_CORRECTING = 0.1
_SUPPORT_SETTLED = 0.01


def seen_region(found: Segmentation, eyes: FloatArray) -> Region:
    """The object's upright bounding box, down to its support and with a guess at its far side."""
    plane = found.support.plane if found.support else None
    R_world_upright = turn_from_z(UP if plane is None else plane.normal)
    points = found.points @ R_world_upright
    low, high = points.min(axis=0), points.max(axis=0)
    looking = unit_vectors((low + high) / 2 - eyes @ R_world_upright).mean(axis=0)
    if np.linalg.norm(looking) > _ONE_SIDED and np.hypot(*looking[:2]) > 0.5:
        away = unit_vectors(looking * (1, 1, 0))
        width, depth = np.ptp(points @ np.cross(away, UP)), np.ptp(points @ away)
        unseen = max(0.0, _LEAST_DEPTH * min(width, 2 * (high - low)[2]) - depth) * away
        low, high = np.minimum(low, low + unseen), np.maximum(high, high + unseen)
    # Overhangs hide an object's foot from above, but a wide gap is a stand that gave no reading.
    if plane is not None and low[2] - plane.offset < (high - low)[2]:
        low[2] = plane.offset
    diagonal = max(float(np.linalg.norm(high - low)), 0.01 * found.focus.width)
    return standing_on(Region(tuple(R_world_upright @ (low + high) / 2), diagonal), plane)


def standing_on(region: Region, plane: Plane | None) -> Region:
    """The region with that plane's height under its centre, if the plane is level."""
    if plane is None or plane.normal[2] < _LEVEL:
        return region
    drop = float(plane.heights(np.array(region.center))) / plane.normal[2]
    return replace(region, support_z=float(region.center[2] - drop))


def needs_correcting(current: Region, seen: Region, points: FloatArray, eyes: FloatArray) -> bool:
    """Part of an object can prove that a region is too small, but not that it is too large."""
    radii = np.linalg.norm(current.to_unit(points), axis=1)
    if np.count_nonzero(radii > SURELY_OBJECT_RADIUS) > 0.002 * len(radii):
        return True
    if np.linalg.norm(unit_vectors(eyes - seen.center).mean(axis=0)) > _ALL_ROUND:
        return False
    shift = np.linalg.norm(np.subtract(seen.center, current.center))
    return bool(
        shift + abs(seen.diagonal - current.diagonal) / 2 > _WORTH_CORRECTING * current.diagonal
    )


def support_has_moved(before: Plane | None, now: Plane | None, region: Region) -> bool:
    if before is None or now is None:
        return before is not now
    center = np.array(region.center)
    rise = abs(float(now.heights(center) - before.heights(center))) / region.diagonal
    return bool(rise + np.linalg.norm(now.normal - before.normal) / 4 > _SUPPORT_SETTLED)
