"""`nbv fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands import shared


def fuse(
    recording: Annotated[
        Path, typer.Argument(help="A folder of depth PNGs with cameras.json, or a rosbag2.")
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
    topic: shared.Topic = None,
    color_topic: Annotated[
        str | None, typer.Option(help="A bag's colour topic, registered to the depth.")
    ] = None,
    world_frame: shared.WorldFrame = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Turn frames already taken into a cloud, a mesh and a report.

    \b
    nbv fuse my_recording --out out/model --export glb
    """
    region = shared.given_region(center, diagonal)
    from nbv_planner.errors import InputError
    from nbv_planner.recording import CAMERAS_FILE, BagTopics, read_recording
    from nbv_tools import folder, progress
    from nbv_tools.record import RECORDING_RIG, SCAN_FILE, ScanRecord, ScanSettings

    holds_frames = (out / CAMERAS_FILE).exists() and (out / SCAN_FILE).exists()
    if holds_frames and ScanRecord.read(out / SCAN_FILE).steps:
        raise InputError(
            f"{out} holds a scan, whose decisions would be lost; choose another folder"
        )
    if not overwrite:
        folder.refuse_to_replace(folder.output_files(out), "replace it with --overwrite")
    frames, recorded_region = read_recording(recording, BagTopics(topic, color_topic, world_frame))
    settings = ScanSettings(
        object=str(recording.absolute()),
        rig=RECORDING_RIG,
        export=[kind.value for kind in export or ()],
        watertight=watertight,
    )
    progress.console.print(f"Fusing {len(frames)} frames from {recording}")

    from nbv_planner.fusion.model import reconstruct
    from nbv_tools.outputs import write_outputs

    model = reconstruct(
        frames, region or recorded_region, support_z=support_z, refine_poses=not keep_poses
    )
    record = ScanRecord(settings=settings, stop="fused")
    with folder.writing_to(out):
        write_outputs(out, record, frames, model)
    progress.show_result(record, out)
