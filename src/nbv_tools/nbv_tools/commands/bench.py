"""`nbv bench`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands.common_options import (
    Jobs,
    Most,
    Protocol,
    Ray,
    Seed,
    Starts,
    list_skipped,
    progress_bar,
)

BUILT_IN_OBJECTS = 12
GATE_STUDY = [
    "bayesian-pc-nbv",
    "bayesian-pc-nbv,gate=none",
    "bayesian-pc-nbv,limit=0",
    "bayesian-pc-nbv,gate=whole",
    "bayesian-pc-nbv,fallback=least-change",
    "bayesian-pc-nbv,fallback=rear-side",
]


def bench(
    meshes: Annotated[
        Path | None,
        typer.Argument(
            help="A folder of meshes, by default the built-in objects; or a recording to replay."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="Run again to resume.")] = Path("out/bench"),
    method: Annotated[
        list[str] | None,
        typer.Option(help="NAME or module:Class, then any ,option=value. Repeatable; default all."),
    ] = None,
    protocol: Protocol = "sphere",
    split: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable. Default: test if there is an index.csv, otherwise all."),
    ] = None,
    study: Annotated[bool, typer.Option("--study", help="Add each gate and fallback.")] = False,
    memory: Annotated[bool, typer.Option(help="Measure each method's peak memory.")] = True,
    starts: Starts = 1,
    most: Most = None,
    seed: Seed = 0,
    jobs: Jobs = 0,
    ray: Ray = None,
) -> None:
    """Compare methods in closed loop, side by side with the oracle.

    Example: nbv bench my_meshes --method bayesian-pc-nbv --method rear-side
    """
    from nbv_planner import METHODS, InputError
    from nbv_tools.bench.contenders import ORACLE, Contender
    from nbv_tools.bench.results import print_tables, write_results
    from nbv_tools.bench.runner import Bench, peak_memory_mb, run_bench
    from nbv_tools.bench.subjects import (
        Subject,
        at_most,
        folder_subjects,
        generated_subjects,
        in_splits,
    )

    labels = dict.fromkeys([ORACLE, *(method or METHODS), *(GATE_STUDY if study else [])])
    plan = Bench(protocol, [Contender.parse(label) for label in labels], starts, seed)
    if protocol == "replay":
        if meshes is None:
            raise InputError("a replay needs a recording: nbv bench RECORDING --protocol replay")
        subjects = [Subject(meshes.resolve().name, "recording", "recording", meshes)]
    elif meshes is None:
        subjects = generated_subjects(BUILT_IN_OBJECTS, "built-in")
    elif split or (meshes / "index.csv").exists():
        subjects = in_splits(folder_subjects(meshes), split or ["test"])
    else:
        subjects = [replace(subject, split="all") for subject in folder_subjects(meshes)]
    subjects = at_most(subjects, most)
    with progress_bar("Scanning meshes") as update:
        results = run_bench(plan, subjects, out / "trials", jobs, ray, update)
    list_skipped(results.skipped)
    first = next(subject for subject in subjects if subject.name not in results.skipped)
    weighed = [c for c in plan.contenders if memory and c.label == c.method != ORACLE]
    megabytes: dict[str, int] = {}
    with progress_bar("Measuring memory", shown=bool(weighed)) as update:
        for contender in weighed:
            megabytes[contender.label] = peak_memory_mb(contender, first, protocol)
            update(len(megabytes), len(weighed))
    print_tables(write_results(out, plan, results, megabytes))
    typer.echo(f"wrote {out / 'bench.json'} and {out / 'bench.html'}")
