"""`nbv next`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nbv_tools.commands import shared

Space = StrEnum("Space", "sphere ring")


def next_view(
    recording: Annotated[
        Path,
        typer.Argument(help="A folder of depth images, a ROS bag, or a PLY, PCD or XYZ cloud."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the decision as JSON.")] = False,
    space: Annotated[
        Space | None, typer.Option(help="The candidates: sphere (33, the default) or ring (240).")
    ] = None,
    distance: Annotated[
        float | None,
        typer.Option(help="From the candidates to the centre; by default, as for the frames."),
    ] = None,
    method: shared.Method = None,
    seed: shared.Seed = None,
    weights: shared.Weights = None,
    gate: shared.GateOption = None,
    limit: shared.Limit = None,
    center: shared.Center = None,
    diagonal: shared.Diagonal = None,
    support_z: shared.SupportZ = None,
    camera: Annotated[
        shared.Point | None,
        typer.Option(metavar="X Y Z", help="Where a cloud was seen from, in its coordinates."),
    ] = None,
    up: shared.Up = None,
    units: shared.Units = None,
    intrinsics: shared.Intrinsics = None,
    depth_unit: shared.DepthUnit = None,
    poses: shared.Poses = None,
    depth_images: shared.DepthImages = None,
    topic: shared.Topic = None,
    world_frame: shared.WorldFrame = None,
) -> None:
    """Say where to look next, given the frames already taken.

    \b
    nbv next my_recording --json
    nbv next partial.ply --camera 0 -1 0.5
    """
    region = shared.given_region(center, diagonal)
    from nbv_planner.recording import ReadOptions
    from nbv_planner.recording.cloud_file import CLOUD_SUFFIXES
    from nbv_tools import advising, terminal

    options = shared.planner_options(weights, gate, limit) or None
    asked = shared.given(method=method, seed=seed, options=options)
    layout = advising.Layout(region, support_z, space, distance)
    is_cloud = recording.suffix.lower() in CLOUD_SUFFIXES and not recording.is_dir()
    if not is_cloud and (camera or up or units):
        raise typer.BadParameter("--camera, --up and --units are for cloud files only")
    reading = ReadOptions(topic, None, world_frame, intrinsics, depth_unit, poses, depth_images)
    with terminal.showing_progress(terminal.error_console):  # the answer may be piped
        if is_cloud:
            answer = advising.advise_on_cloud(recording, camera, up, units, asked, layout)
        else:
            answer = advising.advise_on_recording(recording, reading, asked, layout)
    typer.echo(json.dumps(answer) if as_json else _in_words(answer))


def _in_words(answer: dict[str, Any]) -> str:
    if answer["view"] is None:
        return "Every candidate view has been taken, or is below the support."

    def triple(values: Any) -> str:
        return "(" + ", ".join(f"{round(value, 3) + 0.0:.3f}" for value in values) + ")"

    region = answer["region"]
    position = triple(row[3] for row in answer["T_world_camera"][:3])
    lines = [
        f"Next: view {answer['view']}, from {position} towards {triple(region['center'])}.",
        f"The object is taken to lie in a region {region['diagonal']:.3g} m across.",
        *answer["notes"],
    ]
    if answer["sigma_accuracy"] is not None:
        refusal = f"view {answer['proposed']} was refused, and {answer['chosen_by']} chose"
        verdict = "accepted" if answer["accepted"] else refusal
        lines.append(f"σ_accuracy {answer['sigma_accuracy']:.2f}: {verdict}.")
    if answer["completeness"] is not None:
        lines.append(f"About {answer['completeness']:.0%} of the whole surface has been seen.")
    if answer["done"]:
        lines.append("Another view is not worth taking.")
    return "\n".join([*lines, answer["advice"]]).strip()
