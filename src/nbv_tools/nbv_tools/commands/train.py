"""`nbv train`"""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands.common_options import Seed, progress_bar


def train(
    datasets: Annotated[list[Path], typer.Argument(help="Folders made by `nbv dataset`.")],
    out: Annotated[Path, typer.Option(help="The run's folder. Run again to resume.")],
    method: Annotated[str, typer.Option(help="Any method that learns.")] = "bayesian-pc-nbv",
    recipe: Annotated[
        str, typer.Option(help="fast, or paper: the paper's own sizes, loss and schedule.")
    ] = "fast",
    preset: Annotated[
        str | None, typer.Option(help="The network: any-view (bayesian-pc-nbv), compact or paper.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Training time; 10 unless a paper sets the length.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="A length that repeats exactly.")] = None,
    batch: Annotated[int | None, typer.Option(help="Samples a step, for each process.")] = None,
    trunk_dropout: Annotated[float | None, typer.Option(help="After each convolution.")] = None,
    head_dropout: Annotated[float | None, typer.Option(help="After each dense layer.")] = None,
    seed: Seed = 0,
    start_from: Annotated[
        str | None,
        typer.Option(
            help="Weights to go on from: a file, or bayesian-pc-nbv for the shipped ones."
        ),
    ] = None,
) -> None:
    """Train a network, on the GPU if there is one.

    Example: nbv train data/sphere --out runs/mine --minutes 20
    """
    from nbv_planner import InputError

    if not find_spec("matplotlib"):
        raise InputError("training needs Matplotlib: install nbv's `train` extra")
    import torch

    from nbv_tools.learning.checkpoint import RunState
    from nbv_tools.learning.settings import TrainSettings
    from nbv_tools.learning.training import Trainer

    torch.set_flush_denormal(True)  # dying weights otherwise slow a CPU many times over
    settings = TrainSettings(
        method, recipe, preset, minutes, steps, batch, trunk_dropout, head_dropout, seed, start_from
    )
    trainer = Trainer(datasets, out, settings)
    with progress_bar(f"Training on {trainer.device}", shown=trainer.rank == 0) as update:

        def show(progress: float, state: RunState) -> None:
            latest = state.curve[-1] if state.curve else {}
            figures = [f"{key} {latest[key]:.3f}" for key in ("loss", "right") if key in latest]
            update(progress, 1, ", ".join([f"step {state.step}", *figures]))

        weights = trainer.run(show)
    if trainer.rank == 0:
        then = "; set its gate with `nbv calibrate`" if trainer.network.is_bayesian else ""
        typer.echo(f"wrote {weights} and {out / 'curve.png'}{then}")
