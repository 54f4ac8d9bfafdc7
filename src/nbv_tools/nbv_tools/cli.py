"""The `nbv` command."""

import gc
import logging
import sys
from typing import Annotated

import typer

from nbv_tools.commands.bench import bench
from nbv_tools.commands.calibrate import calibrate
from nbv_tools.commands.dataset import dataset
from nbv_tools.commands.doctor import doctor
from nbv_tools.commands.fuse import fuse
from nbv_tools.commands.next import next_view
from nbv_tools.commands.scan import scan
from nbv_tools.commands.train import train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(scan)
app.command("next")(next_view)
for command in (fuse, dataset, train, calibrate, bench, doctor):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"nbv {version('nbv')}")
        raise typer.Exit


@app.callback()
def _nbv(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Scan an unknown object in as few views as possible.

    Start with: nbv scan plant --out out/plant
    """


def main() -> None:
    """Exit with 0 when done, 1 after one line that says what failed, and 2 for bad usage."""
    logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs absent textures as tracebacks
    gc.set_threshold(100_000)  # collections make the big imports a tenth slower
    try:
        app(prog_name="nbv")
    except Exception as error:
        from nbv_planner.errors import NbvError

        if not isinstance(error, NbvError | OSError):
            raise
        typer.echo(f"nbv: {' '.join(str(error).splitlines())}", err=True)
        sys.exit(1)
