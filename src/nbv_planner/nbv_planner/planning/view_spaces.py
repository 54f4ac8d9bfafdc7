"""A robot's views, which follow the region as the frames correct it."""

import math

from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace

_FOLLOWS = 0.15  # of the diagonal: a smaller correction of the region leaves the poses be


def views_for(
    name: str, stated: Region, sensor: Sensor, distance: float | None, region: Region
) -> ViewSpace:
    """`around`, `ring` or `sphere`, for the `region` that was first `stated` otherwise.

    The last two are one diagonal out by default, or further if the camera needs it.
    """
    if name == "around":
        return ViewSpace.around(region, sensor)
    change = math.dist(region.center, stated.center) + (region.diagonal - stated.diagonal) / 2
    about = region if change > _FOLLOWS * stated.diagonal else stated
    distance = distance or max(about.diagonal, sensor.distances_for(about.diagonal)[1])
    return ViewSpace(region, ViewSpace.standard(name, about, distance).poses, sensor)
