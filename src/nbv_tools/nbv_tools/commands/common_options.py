"""Options and terminal output shared by the commands that work through many meshes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

Protocol = Annotated[
    str,
    typer.Option(
        help="sphere (33 views), circuit (40 of 240 at each stop), arm (one stop), table (60 views "
        "from a stereo camera), sparse (15 of those), objview (128), or replay (a recording's own)."
    ),
]
Jobs = Annotated[int, typer.Option(min=0, help="Worker processes; 0 uses every core.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or on `auto`.")
]
Most = Annotated[int | None, typer.Option(min=1, help="Use a fixed sample of this many meshes.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Starts = Annotated[int, typer.Option(min=1, max=100, help="First views tried on each object.")]


@contextmanager
def progress_bar(title: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total, note="")`."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False)
    with Progress(*columns, console=Console(stderr=True), disable=not shown) as progress:
        task = progress.add_task(title, total=None, note="")
        yield lambda done, total, note="": progress.update(
            task, completed=done, total=total, note=note
        )


def list_skipped(skipped: dict[str, str]) -> None:
    for name, reason in skipped.items():
        typer.echo(f"skipped {name!r}: {reason}", err=True)
