"""The files that a scan or a fusion leaves: cloud, meshes, scan.json and the report."""

from pathlib import Path

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.progress import stage
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.resting import propose_placement
from nbv_planner.fusion.surface import Surface
from nbv_planner.fusion.texture import Textured, texture
from nbv_planner.perception.estimate import Observation, Placement
from nbv_planner.recording.cameras import RegionEntry
from nbv_tools.export import TEXTURED_FORMATS, write_cloud, write_mesh
from nbv_tools.job.accuracy import measurements_entry, reference_entry
from nbv_tools.job.folder import (
    CLOUD_FILE,
    MESH_STEM,
    PLACEMENT_PICTURE,
    REPORT_FILE,
    WATERTIGHT_STEM,
    Folder,
    mesh_names,
)
from nbv_tools.job.log import (
    SCAN_FILE,
    ModelEntry,
    NextPlacementEntry,
    PlacementEntry,
    PoseEntry,
    ScanLog,
    SupportEntry,
)
from nbv_tools.job.settings import OutputSettings
from nbv_tools.placement_picture import write_placement_picture
from nbv_tools.report.page import write_report
from nbv_tools.report.verdict import verdict_of

_WATERTIGHT_NOTE = "Watertight: surface that no view saw is a guess."


def write_outputs(
    folder: Folder, log: ScanLog, model: Model, T_file_world: FloatArray | None = None
) -> None:
    """Complete `log`, and replace the folder's earlier model with all of this one or none of it."""
    T = np.eye(4) if T_file_world is None else T_file_world
    log.poses = list(map(_pose_entry, model.estimate.observations, model.residuals))
    log.placements = [_placement_entry(placement) for placement in model.estimate.placements]
    log.verdict = verdict_of(log, model)
    with folder.replacing_model() as staging:
        with stage("Writing the model"):
            textured = _texture_for(model, model.surface, log.settings)
            log.model = _write_model(staging, model, textured, log.settings, T)
            if log.verdict.level != "good" and (turn := _write_next_placement(staging, model)):
                log.model.next_placement = turn
                log.model.files.append(turn.picture)
        with stage("Writing the report"):
            write_report(staging / REPORT_FILE, log, model, textured)
        log.write(staging / SCAN_FILE)


def _texture_for(model: Model, surface: Surface, settings: OutputSettings) -> Textured | None:
    return texture(model, surface) if {*TEXTURED_FORMATS} & {*settings.export} else None


def _write_model(
    out: Path, model: Model, textured: Textured | None, settings: OutputSettings, T: FloatArray
) -> ModelEntry:
    """Every file that is written in `out`, an empty folder, becomes part of the result."""
    meshes = [(MESH_STEM, model.surface, "", textured)]
    if settings.watertight:
        closed_texture = _texture_for(model, model.closed, settings)
        meshes.append((WATERTIGHT_STEM, model.closed, _WATERTIGHT_NOTE, closed_texture))
    write_cloud(out / CLOUD_FILE, model.cloud, T)
    offsets = {}
    for stem, surface, note, own_texture in meshes:
        for name in mesh_names(stem, settings):
            if (offset := write_mesh(out / name, surface, T, note, own_texture)).any():
                offsets[name] = offset.tolist()
    return ModelEntry(
        region=RegionEntry.of(model.region),
        points=len(model.cloud.points),
        triangles=len(model.surface.faces),
        voxel_m=model.voxel,
        files=sorted((file.name for file in out.iterdir()), key=lambda name: name.split(".")),
        T_file_world=None if np.allclose(T, np.eye(4)) else T.tolist(),
        offsets=offsets or None,
        watertight_file=f"{WATERTIGHT_STEM}.ply" if settings.watertight else None,
        measurements=measurements_entry(model),
        reference=reference_entry(model, settings),
    )


def _write_next_placement(out: Path, model: Model) -> NextPlacementEntry | None:
    last = model.estimate.placements[-1]
    if last.support is None or (proposal := propose_placement(model)) is None:
        return None
    write_placement_picture(out / PLACEMENT_PICTURE, model, proposal)
    return NextPlacementEntry(
        up=proposal.up.tolist(), shows=proposal.shows, picture=PLACEMENT_PICTURE
    )


def _pose_entry(seen: Observation, residual: float | None) -> PoseEntry:
    return PoseEntry(
        reported=seen.reported.tolist(),
        refined=seen.frame.T_world_camera.tolist(),
        misfit_m=seen.misfit if np.isfinite(seen.misfit) else None,
        residual_m=residual,
        left_out=seen.left_out,
    )


def _placement_entry(placement: Placement) -> PlacementEntry:
    plane = placement.support
    return PlacementEntry(
        frames=len(placement.observations),
        T_object_world=placement.T_object_world.tolist(),
        support=SupportEntry(normal=tuple(plane.normal), offset=plane.offset) if plane else None,
        notes=list(placement.notes),
    )
