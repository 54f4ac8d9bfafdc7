"""The next view for frames already taken."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbv_planner.common.conventions import to_z_up_metres
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.geometry import transform_points
from nbv_planner.perception.checks import describe_miss
from nbv_planner.perception.locating import check_region, locate
from nbv_planner.planner import Planner
from nbv_planner.recording import ReadOptions, read_recording
from nbv_planner.recording.cloud_file import frames_for_cloud, load_cloud
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace
from nbv_tools.job.embedded import planner_for
from nbv_tools.job.log import SCAN_FILE, ScanLog
from nbv_tools.job.settings import ScanSettings

_ABOVE_SUPPORT = 0.05  # of the diagonal: the lowest that a camera can be


class Seen(NamedTuple):
    frames: Sequence[Frame]
    region: Region | None
    scan: ScanLog | None = None  # if the frames are a scan's
    posed: bool = True  # False when the viewpoints are made up


def seen_in_recording(path: Path, options: ReadOptions) -> Seen:
    frames, region = read_recording(path, options)
    scan = ScanLog.read(path / SCAN_FILE) if (path / SCAN_FILE).is_file() else None
    return Seen(frames, region, scan if scan and scan.candidates else None)


def seen_in_cloud(
    path: Path, camera: tuple[float, float, float] | None, up: str | None, units: str | None
) -> Seen:
    points = load_cloud(path, up, units)
    T_world_file = to_z_up_metres(up or "z", units or "m")
    eye = None if camera is None else transform_points(T_world_file, np.array(camera))
    return Seen(*frames_for_cloud(points, eye), posed=False)


def advise(
    seen: Seen,
    asked: dict[str, Any],
    region: Region | None,
    support_z: float | None,
    space: str | None,
    distance: float | None,
) -> dict[str, Any]:
    """The decision's fields, its `T_world_camera` and the region.

    A scan's own folder is replayed with its own candidates and settings, unless others are given.
    """
    settings = (seen.scan.settings if seen.scan else ScanSettings()).model_copy(update=asked)
    as_scanned = all(choice is None for choice in (region, support_z, space, distance))
    if seen.scan and seen.scan.region and as_scanned:
        planner = planner_for(
            ViewSpace(seen.scan.region.to_region(), seen.scan.candidates), settings
        )
    else:
        views = _views(seen, region, support_z, space or "sphere", distance)
        planner = Planner(
            views,
            **settings.model_dump(include={"method", "seed"}, exclude_none=True),
            correct_region=False,
            refine_poses=seen.posed,
            **settings.options,
        )
    for frame in seen.frames:
        planner.add(frame)
    views = planner.views
    images = [frame.as_depth() for frame in seen.frames]
    if len(images) > 1 and not len(planner.belief.points()):
        raise InputError(describe_miss(images, views.region))
    floor = -np.inf if views.region.support_z is None else views.region.support_z
    decision = planner.decide(
        views.positions[:, 2] > floor + _ABOVE_SUPPORT * views.region.diagonal
    )
    pose = None if decision.view is None else views.poses[decision.view].tolist()
    return decision.to_dict() | {"T_world_camera": pose, "region": asdict(views.region)}


def _views(
    seen: Seen, region: Region | None, support_z: float | None, space: str, distance: float | None
) -> ViewSpace:
    region = region or seen.region
    if region is None:
        region = locate(seen.frames, support_z)
    elif seen.posed:
        check_region([frame.as_depth() for frame in seen.frames], region)
    if support_z is not None:
        region = replace(region, support_z=support_z)
    if distance is None and seen.posed:
        eyes = np.array([frame.T_world_camera[:3, 3] for frame in seen.frames])
        usual = float(np.median(np.linalg.norm(eyes - region.center, axis=1)))
        distance = max(usual, 0.8 * region.diagonal)
    return ViewSpace.standard(space, region, distance)
