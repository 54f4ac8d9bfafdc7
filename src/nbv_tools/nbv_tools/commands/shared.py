"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from nbv_planner.region import Region

MeshFormat = StrEnum("MeshFormat", "ply obj stl glb")
Axis = StrEnum("Axis", ["x", "y", "z", "-x", "-y", "-z"])
Unit = StrEnum("Unit", "m cm mm in ft")
Gate = StrEnum("Gate", "accuracy whole none")
PoseDirection = StrEnum("PoseDirection", ["camera-to-world", "world-to-camera"])
Point = tuple[float, float, float]

Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Export = Annotated[
    list[MeshFormat] | None,
    typer.Option(case_sensitive=False, help="Also write the mesh in this format; repeatable."),
]
Watertight = Annotated[
    bool, typer.Option("--watertight", help="Also write a closed mesh, guessing what was unseen.")
]
Voxel = Annotated[
    float | None,
    typer.Option(min=1e-6, metavar="M", help="The model's finest detail; by default, the data's."),
]
Triangles = Annotated[int | None, typer.Option(min=100, help="The most that a mesh may have.")]
Up = Annotated[Axis | None, typer.Option(case_sensitive=False, help="The file's up axis.")]
Units = Annotated[Unit | None, typer.Option(case_sensitive=False, help="The file's unit.")]

Method = Annotated[
    str | None,
    typer.Option(
        help="bayesian-pc-nbv (the default), visibility-net, pc-nbv, db-nbv, nbv-net, "
        "nbv-net-regression, area-factor, rear-side, farthest, random, or module:Class."
    ),
]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]
Weights = Annotated[Path | None, typer.Option(help="Weights in place of the shipped ones.")]
GateOption = Annotated[Gate | None, typer.Option(help="The σ that may refuse a prediction.")]
Limit = Annotated[float | None, typer.Option(min=0, help="In place of the calibrated limit.")]

Center = Annotated[
    Point | None,
    typer.Option(metavar="X Y Z", help="Of the object's bounding box; estimated if not given."),
]
Diagonal = Annotated[float | None, typer.Option(help="Of that box, in metres.")]
SupportZ = Annotated[float | None, typer.Option(help="The height of what the object stands on.")]
Intrinsics = Annotated[
    str | None,
    typer.Option(metavar="FX,FY,CX,CY|FILE", help="The depth images' focal lengths and centre."),
]
DepthUnit = Annotated[
    float | None,
    typer.Option(metavar="METRES", help="Of one step of depth: 0.001 for millimetres."),
]
Poses = Annotated[PoseDirection | None, typer.Option(help="Which way the recorded poses go.")]
DepthImages = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="Such as 'depth/*.png', if a folder has several sets."),
]
Topic = Annotated[str | None, typer.Option(help="A bag's depth image or cloud topic.")]
WorldFrame = Annotated[str | None, typer.Option(help="A bag's fixed frame; by default TF's root.")]


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in values.items() if value is not None}


def planner_options(weights: Path | None, gate: Gate | None, limit: float | None) -> dict[str, Any]:
    return given(weights=weights and str(weights.resolve()), gate=gate and gate.value, limit=limit)


def given_region(center: Point | None, diagonal: float | None) -> "Region | None":
    from nbv_planner.region import Region

    if center is None and diagonal is None:
        return None
    if center is None or diagonal is None:
        raise typer.BadParameter("give both --center and --diagonal, or neither")
    return Region(center, diagonal)
