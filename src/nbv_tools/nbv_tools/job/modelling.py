"""From frames to a model, the same for a scan and for `nbv fuse`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbv_planner.common.progress import stage
from nbv_planner.frames import DepthFrame
from nbv_planner.fusion.model import Model, fuse
from nbv_planner.geometry import transform_points
from nbv_planner.perception.estimate import Estimate
from nbv_planner.perception.placing.joining import join_placements
from nbv_planner.perception.unposed.posing import track_any
from nbv_planner.region import Region
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh
from nbv_sim.truth import TRUTH_POINTS, Truth
from nbv_tools.job.settings import OutputSettings

_ERROR_SAMPLES = 20_000


class Source(NamedTuple):
    """The frames of one placement, and what is known of where the object is in them."""

    frames: Sequence[DepthFrame]
    region: Region | None = None
    crop: bool = True  # False: the region only says where to look
    support_z: float | None = None
    refine_poses: bool = True


def build_model(sources: Sequence[Source], settings: OutputSettings) -> Model:
    return model_of([placement_of(source) for source in sources], settings, sources[0].refine_poses)


def placement_of(source: Source) -> Estimate:
    with stage(f"Finding the object in {len(source.frames)} frames"):
        return track_any(
            source.frames,
            source.region,
            support_z=source.support_z,
            refine_poses=source.refine_poses,
            crop=source.crop,
        )


def model_of(
    placements: Sequence[Estimate], settings: OutputSettings, refine_poses: bool = True
) -> Model:
    with stage("Fusing"):
        return fuse(join_placements(placements, refine_poses), settings.voxel, settings.triangles)


def measure(model: Model, truth: Mesh, align: bool) -> tuple[list[float], float]:
    """Coverage after each view, and the cloud's RMS error; with `align`, after one rigid fit."""
    surface, points = TrueSurface(truth), Truth(truth)
    sample = model.cloud.points[:: len(model.cloud.points) // _ERROR_SAMPLES + 1]
    T = surface.alignment(sample) if align else np.eye(4)
    covered, coverage = np.zeros(TRUTH_POINTS, bool), []
    for seen in model.estimate.observations:
        frame, on_object = seen.frame, seen.on_object
        depth = np.where(on_object, frame.depth, np.nan)
        covered |= points.covered_by(
            replace(frame, depth=depth, T_world_camera=T @ frame.T_world_camera)
        )
        coverage.append(float(covered.mean()))
    return coverage, surface.rms_error(transform_points(T, sample))
