"""The next view for frames already taken."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbv_planner.common.conventions import to_z_up_metres
from nbv_planner.common.progress import LOADING, counted, stage
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import transform_points, turn_from_z
from nbv_planner.perception.checks import describe_miss
from nbv_planner.perception.estimate import Estimate
from nbv_planner.perception.unposed.posing import track_any
from nbv_planner.planner import Planner
from nbv_planner.recording import ReadOptions
from nbv_planner.recording.cloud_file import frames_for_cloud, load_cloud
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace
from nbv_tools.job.settings import ScanSettings
from nbv_tools.job.stored import read_with_region, scan_in

Answer = dict[str, Any]  # the decision's fields, its T_world_camera, the region and notes


class Layout(NamedTuple):
    """What the user says of the object and the candidates."""

    region: Region | None = None
    support_z: float | None = None
    space: str | None = None
    distance: float | None = None


def advise_on_recording(
    path: Path, reading: ReadOptions, asked: dict[str, Any], layout: Layout
) -> Answer:
    """A scan's own folder is replayed with its own candidates, unless a layout is given."""
    frames, region, crop = read_with_region(path, reading)
    scan = scan_in(path) if path.is_dir() else None
    settings = (scan.settings if scan else ScanSettings()).model_copy(update=asked)
    if scan and scan.region and layout == Layout():
        return _replay(frames, ViewSpace(scan.region.to_region(), scan.candidates), settings)
    if layout.region:
        region, crop = layout.region, True
    with stage(f"Finding the object in {len(frames)} frames"):
        estimate = track_any(frames, region, support_z=layout.support_z, crop=crop)
    planner = _planner(_upright_views(estimate, layout), settings)
    with stage("Finding what has been seen"):
        planner.read(estimate)
    left_out = [
        f"Frame {index + 1} (index {index}) was left out: {seen.left_out}"
        for index, seen in enumerate(estimate.observations)
        if seen.left_out
    ]
    return _answer(planner, [*estimate.placements[0].notes, *left_out])


def advise_on_cloud(
    path: Path,
    camera: tuple[float, float, float] | None,
    up: str | None,
    units: str | None,
    asked: dict[str, Any],
    layout: Layout,
) -> Answer:
    """A cloud is all object, and without `camera` its viewpoints are guessed."""
    T_world_file = to_z_up_metres(up or "z", units or "m")
    eye = None if camera is None else transform_points(T_world_file, np.array(camera))
    frames, bounds = frames_for_cloud(load_cloud(path, up, units), eye)
    region = replace(layout.region or bounds, support_z=layout.support_z)
    views = ViewSpace.standard(layout.space or "sphere", region, layout.distance)
    planner = _planner(views, ScanSettings().model_copy(update=asked))
    for frame in frames:
        planner.add(frame)
    if not len(planner.belief.points()):
        raise InputError(describe_miss([frame.as_depth() for frame in frames], region))
    return _answer(planner, [])


def _replay(frames: list[DepthFrame], views: ViewSpace, settings: ScanSettings) -> Answer:
    with stage(LOADING):
        planner = settings.planner(views)
    for frame in counted(frames, "Replaying the scan"):
        planner.add(frame)
    if len(frames) > 1 and not len(planner.belief.points()):
        raise InputError(describe_miss(frames, planner.views.region))
    return _answer(planner, [])


def _planner(views: ViewSpace, settings: ScanSettings) -> Planner:
    chosen = settings.model_dump(include={"method", "seed"}, exclude_none=True)
    with stage(LOADING):
        return Planner(
            views, **chosen, correct_region=False, refine_poses=False, **settings.options
        )


def _upright_views(estimate: Estimate, layout: Layout) -> ViewSpace:
    """A standard view space that stands on the support, as far out as the frames were taken."""
    region, support = estimate.region, estimate.placements[0].support
    eyes = np.array([seen.frame.T_world_camera[:3, 3] for seen in estimate.placed])
    usual = max(
        float(np.median(np.linalg.norm(eyes - region.center, axis=1))), 0.8 * region.diagonal
    )
    distance = usual if layout.distance is None else layout.distance
    views = ViewSpace.standard(layout.space or "sphere", region, distance)
    if support is None or region.support_z is not None:
        return views
    T = np.eye(4)
    T[:3, :3] = turn_from_z(support.normal)
    T[:3, 3] = region.center - T[:3, :3] @ region.center
    return ViewSpace(region, T @ views.poses)


def _answer(planner: Planner, notes: list[str]) -> Answer:
    fields = planner.decide().to_dict()
    region = asdict(planner.views.region)
    return fields | {"T_world_camera": fields["pose"], "region": region, "notes": notes}
