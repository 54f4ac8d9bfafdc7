"""`nbv scan`."""

from enum import StrEnum
from typing import Annotated

import typer

from nbv_tools.commands import shared

RigName = StrEnum("RigName", "free turtlebot arm")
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
    circuit: Annotated[
        Circuit | None, typer.Option(help="The turtlebot's stops: adaptive by default, or ten.")
    ] = None,
    views: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Take this many, and do not stop when done."),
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
    nbv scan statue.obj --up y --views 10 --noise --out out/statue
    """
    if resume and overwrite:
        raise typer.BadParameter("give --resume or --overwrite, not both")
    from nbv_planner.errors import Cancelled
    from nbv_tools import terminal
    from nbv_tools.job import embedded
    from nbv_tools.job.scan_job import ScanJob

    asked = shared.given(
        object=mesh,
        rig=rig,
        circuit=circuit,
        views=views,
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
    with terminal.showing_progress():
        setup = embedded.set_up(settings, job.earlier)
        try:
            with terminal.cancel_on_signal() as cancel:
                log = job.run(setup, terminal.show_view, cancel)
        except Cancelled as error:
            message = f"stopped; {out} holds the views so far, and --resume goes on"
            raise Cancelled(message) from error
    terminal.show_result(log, out)
