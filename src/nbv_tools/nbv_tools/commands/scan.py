"""`nbv scan`."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from nbv_tools.commands import shared

RigName = StrEnum("RigName", "free turtlebot arm turntable")
Circuit = StrEnum("Circuit", "adaptive fixed")


def scan(
    out: shared.Out,
    mesh: Annotated[
        str | None,
        typer.Argument(
            metavar="MESH",
            help="A mesh file, or plant (the default), fresco, chair, mug, vase or basket.",
        ),
    ] = None,
    rig: Annotated[
        RigName | None, typer.Option(help="What carries the camera: free by default.")
    ] = None,
    robot: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="The arm: ur5, fr3, gen3, so101, or a profile, URDF or xacro."
        ),
    ] = None,
    size: Annotated[
        float | None, typer.Option(metavar="M", help="Scale the object to this diagonal.")
    ] = None,
    sensor: Annotated[
        str | None, typer.Option(metavar="NAME", help="The camera: d435, d405, d455 or ideal.")
    ] = None,
    circuit: Annotated[
        Circuit | None, typer.Option(help="The turtlebot's stops: adaptive by default, or ten.")
    ] = None,
    views: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Take this many, and do not stop when done."),
    ] = None,
    placements: Annotated[
        int | None,
        typer.Option(min=1, max=12, help="Scan it in this many resting poses, turning it over."),
    ] = None,
    method: shared.Method = None,
    seed: shared.Seed = None,
    weights: shared.Weights = None,
    gate: shared.GateOption = None,
    limit: shared.Limit = None,
    noise: Annotated[bool, typer.Option("--noise", help="RealSense-like depth faults.")] = False,
    drift: Annotated[bool, typer.Option("--drift", help="Hand-eye and odometry error.")] = False,
    up: shared.Up = None,
    units: shared.Units = None,
    export: shared.Export = None,
    watertight: shared.Watertight = False,
    voxel: shared.Voxel = None,
    triangles: shared.Triangles = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on the scan in DIR, with its own settings.")
    ] = False,
    overwrite: shared.Overwrite = False,
) -> None:
    """Scan a mesh file or a built-in object in the simulator.

    \b
    nbv scan plant --rig turtlebot --out out/plant
    nbv scan mug --rig arm --robot ur5 --size 0.15 --out out/mug
    nbv scan statue.obj --up y --views 10 --noise --out out/statue
    """
    if resume and overwrite:
        raise typer.BadParameter("give --resume or --overwrite, not both")
    if size is not None and not 0 < size < float("inf"):
        raise typer.BadParameter("--size must be above zero, in metres")
    from nbv_planner.common.progress import LOADING, stage
    from nbv_planner.errors import Cancelled
    from nbv_tools import terminal
    from nbv_tools.job import embedded
    from nbv_tools.job.placements import Turn, scan_placements
    from nbv_tools.job.scan_job import ScanJob, Setup
    from nbv_tools.report.wording import gate_name

    asked = shared.given(
        object=mesh,
        rig=rig or ("arm" if robot and not resume else None),
        robot=robot,
        size=size,
        sensor=sensor,
        circuit=circuit,
        views=views,
        placements=placements,
        method=method,
        seed=seed,
        options=shared.planner_options(weights, gate, limit) or None,
        noise=noise or None,
        drift=drift or None,
        up=up,
        units=units,
        export=export or None,
        watertight=watertight or None,
        voxel=voxel,
        triangles=triangles,
    )
    job = ScanJob(out, resume=resume, overwrite=overwrite)
    settings = embedded.settings_for(job, asked)
    if settings.circuit and settings.rig != "turtlebot":
        raise typer.BadParameter("--circuit needs --rig turtlebot")
    if settings.robot and settings.rig == "free":
        raise typer.BadParameter("--robot needs --rig arm")
    with terminal.showing_progress():
        with stage(LOADING):
            setup = embedded.set_up(settings, job.earlier)
        for note in getattr(setup.rig, "notes", ()):
            terminal.console.print(note, markup=False)

        def turn_over(later: ScanJob, turn: Turn | None) -> Setup:
            if turn:
                terminal.console.print(f"Placement {turn.placement}: {turn.words}.")
            return embedded.set_up_turned(setup, later, turn)

        try:
            with terminal.cancel_on_signal() as cancel:
                show_view = partial(terminal.show_view, gate=gate_name(settings.options))
                log = scan_placements(job, setup, turn_over, settings.placements, show_view, cancel)
        except Cancelled as error:
            message = f"stopped; {out} holds the views so far, and --resume goes on"
            raise Cancelled(message) from error
    terminal.show_result(log, out)
