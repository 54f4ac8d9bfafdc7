"""`nbv dataset`"""

from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands.common_options import (
    Jobs,
    Most,
    Ray,
    Seed,
    list_skipped,
    progress_bar,
)


def dataset(
    out: Annotated[Path, typer.Option(help="The dataset's folder. Run again to resume or extend.")],
    meshes: Annotated[
        Path | None, typer.Argument(help="A folder of meshes, with or without an index.csv.")
    ] = None,
    protocol: Annotated[
        str,
        typer.Option(
            help="mixed: tables, clutter, stereo cameras and uneven reach, for a network that "
            "takes any view. Or a protocol of `nbv bench`."
        ),
    ] = "sphere",
    generated: Annotated[int, typer.Option(min=0, help="Built-in objects to add.")] = 0,
    copies: Annotated[
        int, typer.Option(min=1, max=100, help="Of each mesh; later ones are turned and stretched.")
    ] = 1,
    episodes: Annotated[int, typer.Option(min=1, max=100, help="Scans of each copy.")] = 1,
    follow: Annotated[
        str | None, typer.Option(help="A method that leads later scans, in place of the truth.")
    ] = None,
    most: Most = None,
    seed: Seed = 0,
    jobs: Jobs = 0,
    ray: Ray = None,
) -> None:
    """Turn a folder of meshes into training samples.

    Example: nbv dataset my_meshes --out data/sphere --copies 3
    """
    from nbv_planner import InputError
    from nbv_planner.planning.methods import scorer_class
    from nbv_tools.bench.subjects import at_most, folder_subjects, generated_subjects
    from nbv_tools.learning.dataset import SPLITS, build_dataset, shards
    from nbv_tools.learning.episodes import Recipe

    recipe = Recipe(protocol, copies, episodes, seed, follow)
    if follow:
        scorer_class(follow)
    found = folder_subjects(meshes) if meshes else []
    subjects = at_most([s for s in found if s.split in SPLITS], most)
    subjects += generated_subjects(generated, "train")
    if not subjects:
        raise InputError("nothing to learn from: give meshes of the train split, or --generated N")
    with progress_bar("Scanning meshes") as update:
        skipped = build_dataset(subjects, out, recipe, jobs, ray, update)
    list_skipped(skipped)
    train, validation = (len(shards([out], split)) for split in SPLITS)
    if not train:
        raise InputError("no mesh of the train split could be used")
    held_out = sum(subject.split not in SPLITS for subject in found)
    typer.echo(
        f"{out}: {train} training and {validation} validation meshes; "
        f"{held_out} held out for `nbv bench`, {len(skipped)} skipped"
    )
