"""`nbv fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands import shared


def fuse(
    recordings: Annotated[
        list[Path],
        typer.Argument(
            metavar="RECORDING...",
            help="A folder of depth images, or a ROS bag. Several are placements of one object.",
        ),
    ],
    out: shared.Out,
    center: shared.Center = None,
    diagonal: shared.Diagonal = None,
    support_z: shared.SupportZ = None,
    keep_poses: Annotated[
        bool, typer.Option("--keep-poses", help="Use the poses as given, without refining them.")
    ] = False,
    export: shared.Export = None,
    watertight: shared.Watertight = False,
    voxel: shared.Voxel = None,
    triangles: shared.Triangles = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="MESH", help="Measure the model against this mesh.")
    ] = None,
    reference_units: shared.Units = None,
    intrinsics: shared.Intrinsics = None,
    depth_unit: shared.DepthUnit = None,
    poses: shared.Poses = None,
    depth_images: shared.DepthImages = None,
    topic: shared.Topic = None,
    color_topic: Annotated[
        str | None, typer.Option(help="A bag's colour topic, if it has several.")
    ] = None,
    world_frame: shared.WorldFrame = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Turn frames already taken into a cloud, a mesh and a report.

    \b
    nbv fuse my_recording --out out/model --export glb
    nbv fuse face_up face_down --out out/fragment --watertight
    """
    region = shared.given_region(center, diagonal)
    from nbv_planner.recording import ReadOptions
    from nbv_tools import terminal
    from nbv_tools.job import fuse_job
    from nbv_tools.job.settings import RECORDING_RIG, ScanSettings
    from nbv_tools.job.stored import placements_in

    settings = ScanSettings(
        object=str(recordings[0].absolute()),
        other_recordings=[str(path.absolute()) for path in recordings[1:]],
        rig=RECORDING_RIG,
        export=[kind.value for kind in export or ()],
        watertight=watertight,
        voxel=voxel,
        triangles=triangles,
        reference=str(reference.absolute()) if reference else None,
        reference_units=reference_units and reference_units.value,
    )
    folder = fuse_job.output_folder(out, settings, overwrite)
    options = ReadOptions(
        topic, color_topic, world_frame, intrinsics, depth_unit, poses, depth_images
    )
    with terminal.showing_progress():
        sources = []
        for path in dict.fromkeys(p for r in recordings for p in placements_in(r)):
            source = fuse_job.read_source(path, options)
            source = source._replace(support_z=support_z, refine_poses=not keep_poses)
            sources.append(source._replace(region=region, crop=True) if region else source)
            terminal.console.print(f"Fusing {len(source.frames)} frames from {path}")
        log = fuse_job.fuse_into(folder, sources, settings)
    terminal.show_result(log, out)
