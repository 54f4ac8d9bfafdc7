"""When a scan that ran to its end is still a failure, and why."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.region import Region
from nbv_planner.scan import Outcome, Rig
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace

if TYPE_CHECKING:
    from nbv_planner.fusion.model import Model

_FEWEST_PIXELS = 100  # on the object, in a frame that can be said to show it
_MIDDLE = 0.1  # of the diagonal: the radius round the centre where an object should give readings
_USUAL_BLIND_RANGE_M = 0.35  # the longest among common cameras, for one that is not known


def out_of_reach(taken: int, outcome: Outcome, rig: Rig, views: ViewSpace) -> str:
    """Why a scan ended with one view or none."""
    what = "only one view could be reached" if taken else "no view could be reached"
    if outcome.failed_moves:
        tried = len(outcome.failed_moves)
        return f"{what}: {tried} moves failed, the last with: {outcome.failed_moves[-1].reason}"
    if explain := getattr(rig, "explain", None):
        return f"{what}: {explain()}"
    distance = np.median(np.linalg.norm(views.positions - views.region.center, axis=1))
    return (
        f"{what}: an object {views.region.diagonal:.2f} m across is viewed from {distance:.2f} m, "
        "where the camera cannot go. Move the object, or correct its stated size or place"
    )


def blindness(frames: Sequence[DepthFrame], region: Region, sensor: Sensor | None) -> str | None:
    """Why the camera gave no readings of the object, if it was too near or too far to give any."""
    eyes = np.array([frame.T_world_camera[:3, 3] for frame in frames])
    distances = np.linalg.norm(eyes - region.center, axis=1)
    unseen = [_blind_at_the_center(frame, region) for frame in frames]
    if np.mean(unseen) <= 0.5:
        return None
    distance = float(np.median(distances[unseen]))
    if distance - region.diagonal / 2 < (sensor.near if sensor else _USUAL_BLIND_RANGE_M):
        limit = f", which reads from {sensor.near:.2f} m" if sensor else ""
        return f"at {distance:.2f} m the object is too near for this camera{limit}"
    if sensor and distance > sensor.far:
        limit = f", which reads to {sensor.far:.2f} m"
        return f"at {distance:.2f} m the object is too far for this camera{limit}"
    return None


def _blind_at_the_center(frame: DepthFrame, region: Region) -> bool:
    """Whether the region's middle gave no reading, and nothing was read well in front of it."""
    center = transform_points(invert_pose(frame.T_world_camera), np.array(region.center))
    if center[2] <= 0:
        return False
    column, row = frame.K[:2] @ center / center[2]
    radius = frame.K[0, 0] * _MIDDLE * region.diagonal / center[2]
    rows, columns = (
        slice(max(int(x - radius), 0), max(int(x + radius) + 1, 0)) for x in (row, column)
    )
    middle = frame.measured[rows, columns]
    in_front = frame.measured & (frame.depth < center[2] - _MIDDLE * region.diagonal)
    return bool(middle.size and middle.mean() < 0.5 and in_front.sum() < _FEWEST_PIXELS)


def nothing_seen(model: "Model", blindness: str | None = None) -> str | None:
    """Why this model is no result, if it is none."""
    pixels = [np.count_nonzero(seen.on_object) for seen in model.estimate.placed]
    showing = sum(count >= _FEWEST_PIXELS for count in pixels)
    if blindness:
        return f"almost nothing was seen: {blindness}"
    if 2 * showing < len(pixels) and showing < 3:
        return (
            f"almost nothing was seen: the object shows in {showing} of {len(pixels)} frames. It "
            "may be too near for this camera, dark, shiny or clear, or not where it was said to be"
        )
    return None
