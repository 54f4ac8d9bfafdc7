"""Where on its table an arm sees the most of an object."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import IntArray
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace, even_directions
from nbv_robot.arm import Arm
from nbv_robot.keep_out import CELL_RADIUS_M, KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.losses import Loss

_SHARES_OF_REACH = np.linspace(0.25, 0.9, 9)
_WELL_SEEN_RAD = np.radians(55)  # between a surface's normal and the way to the camera
_SIDES = even_directions(300, lowest=-0.1)


class Place(NamedTuple):
    region: Region
    lost: IntArray  # (views,) the `Loss` of each
    sides_seen: float  # the share of a ball's top and sides that the views in reach see well


def held_back(
    sensor: Sensor,
    kinematics: Kinematics,
    clearance: float,
    diagonal: float,
    least_distance: float = 0.0,
) -> Sensor:
    """The sensor with its least range raised, so that views are made far enough back.

    A tool that juts past the lens then clears the object, and no view is nearer to the object's
    centre than `least_distance`.
    """
    body, T_body_camera = kinematics.placement(kinematics.camera_link)
    skin = kinematics.collisions.shape.skin
    tool = skin.points[skin.body == body].reshape(-1, 3)
    x, y, z = transform_points(invert_pose(T_body_camera), tool).T
    room = (diagonal / 2 + clearance + CELL_RADIUS_M) ** 2 - x**2 - y**2
    gap = np.max(z[room > 0] + np.sqrt(room[room > 0]), initial=least_distance) - diagonal / 2
    return replace(sensor, near=float(np.clip(gap, sensor.near, 0.9 * sensor.far)))


def survey_place(arm: Arm, region: Region, sensor: Sensor, every: int = 1) -> Place:
    """How well an arm at the origin sees a region, judged on one view in `every`."""
    sensor = held_back(sensor, arm.kinematics, arm.limits.clearance, region.diagonal)
    views, keep_out = ViewSpace.around(region, sensor), KeepOut(region, 0.0)
    stow, base = arm.kinematics.stow, np.eye(4)
    lost = arm.survey(keep_out, views.poses[::every], base[None], stow).lost
    if not arm.is_safe_path(keep_out, base, stow[None]):
        lost = np.minimum(lost, Loss.OBJECT)
    cosines = _SIDES @ views.directions[::every][lost == Loss.NONE].T
    return Place(region, lost, float((cosines > np.cos(_WELL_SEEN_RAD)).any(axis=1).mean()))


def best_place(arm: Arm, diagonal: float, height: float, sensor: Sensor) -> Region:
    """The region on the table where the arm sees most of an object of this diagonal and height.

    It is sought on the side that the stowed camera faces.
    """
    kinematics = arm.kinematics
    shoulder = kinematics.body_poses(kinematics.stow[None])[0, 1, :2, 3]
    camera = kinematics.camera_pose(kinematics.stow)
    x, y = camera[:2, 3] + 0.3 * kinematics.reach * camera[:2, 2] - shoulder
    bearing = round(math.atan2(y, x) / (math.pi / 4)) * math.pi / 4
    way = kinematics.reach * np.array([math.cos(bearing), math.sin(bearing)])
    centers = (shoulder + _SHARES_OF_REACH[:, None] * way).round(2) + 0.0
    regions = [Region((x, y, height / 2), diagonal, support_z=0.0) for x, y in centers]
    places = [survey_place(arm, region, sensor, every=3) for region in regions]
    return max(places, key=lambda p: p.sides_seen + 0.2 * np.mean(p.lost == Loss.NONE)).region
