"""What the arm must keep out of: the floor, the object's support and the object's region."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.region import Region

_FLOOR_SIZE = (6.0, 6.0, 0.2)
_GROWTH_M = 0.025  # a site grows in steps, since each size has its reach worked out anew


@dataclass(frozen=True)
class Obstacle:
    """An upright `box` (x, y, z), `cylinder` (radius, height) or `sphere` (radius)."""

    name: str
    shape: str
    size: tuple[float, ...]
    center: tuple[float, ...]  # in the base's frame


@dataclass(frozen=True)
class Site:
    """The object's region, and the radius about it within which its support stands."""

    region: Region
    support_radius: float

    def grown_to_hold(self, region: Region) -> "Site":
        """This site about the same centre, so that stops stay alike, and holding `region` too."""
        lowest = self.region.center[2] - self.region.diagonal / 2
        if region.support_z is not None and region.support_z < lowest:
            # The pedestal was taken for part of the object, and it is kept out of already.
            return self
        needed = 2 * math.dist(region.center, self.region.center) + region.diagonal
        diagonal = max(self.region.diagonal, math.ceil(round(needed / _GROWTH_M, 6)) * _GROWTH_M)
        return replace(self, region=replace(self.region, diagonal=diagonal))

    def obstacles(self, T_world_base: FloatArray, clearance: float) -> tuple[Obstacle, ...]:
        """Each grown by `clearance`. Rounded, so that all stops of a circuit give equal ones."""
        center = transform_points(invert_pose(T_world_base), np.array(self.region.center))
        x, y, z = np.round(center, 4).tolist()
        radius = self.region.diagonal / 2
        support_z = self.region.support_z
        top = z if support_z is None else z + support_z - self.region.center[2]
        height = max(top, 0.0) + clearance
        return (
            Obstacle("floor", "box", _FLOOR_SIZE, (0.0, 0.0, clearance - _FLOOR_SIZE[2] / 2)),
            Obstacle(
                "support", "cylinder", (self.support_radius + clearance, height), (x, y, height / 2)
            ),
            Obstacle("object", "sphere", (radius + clearance,), (x, y, z)),
        )
