"""The files that a finished scan leaves: cloud, meshes, scan.json and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.watertight import watertight
from nbv_planner.geometry import transform_points
from nbv_planner.recording.cameras import RegionEntry
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh
from nbv_sim.truth import TRUTH_POINTS, Truth
from nbv_tools import folder
from nbv_tools.export import write_cloud, write_mesh
from nbv_tools.record import SCAN_FILE, ModelRecord, PoseRecord, ScanRecord
from nbv_tools.report.page import write_report

_WATERTIGHT_NOTE = "Watertight: surface that no view saw is a guess."
_ERROR_SAMPLES = 20_000


def write_outputs(
    out: Path,
    record: ScanRecord,
    frames: Sequence[DepthFrame],
    model: Model,
    T_file_world: FloatArray | None = None,
) -> None:
    """Write them all, and complete `record`. Models left from an earlier run are removed."""
    T = np.eye(4) if T_file_world is None else T_file_world
    meshes = [(folder.MESH_STEM, model.surface, "")]
    if record.settings.watertight:
        meshes.append((folder.WATERTIGHT_STEM, watertight(model), _WATERTIGHT_NOTE))
    written = [folder.CLOUD_FILE]
    write_cloud(out / folder.CLOUD_FILE, model.cloud, T)
    for stem, surface, note in meshes:
        for kind in dict.fromkeys(["ply", *record.settings.export]):
            written.append(f"{stem}.{kind}")
            write_mesh(out / written[-1], surface, T, note)
    folder.remove([file for file in folder.model_files(out) if file.name not in written])
    record.poses = [
        PoseRecord(reported=frame.T_world_camera.tolist(), refined=pose.tolist())
        for frame, pose in zip(frames, model.poses, strict=True)
    ]
    record.model = ModelRecord(
        region=RegionEntry.of(model.region),
        points=len(model.cloud.points),
        triangles=len(model.surface.faces),
        voxel_m=model.voxel,
        files=written,
        T_file_world=None if np.allclose(T, np.eye(4)) else T.tolist(),
        watertight_file=f"{folder.WATERTIGHT_STEM}.ply" if record.settings.watertight else None,
    )
    write_report(out / folder.REPORT_FILE, record, model)
    record.write(out / SCAN_FILE)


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
