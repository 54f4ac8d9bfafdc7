"""What the terminal shows while a scan or a fusion runs."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Event

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from nbv_planner.common import progress
from nbv_planner.scan import Step
from nbv_tools.job.folder import REPORT_FILE
from nbv_tools.job.log import ScanLog
from nbv_tools.report import wording

_VERDICT_COLORS = {"good": "green", "fair": "yellow", "poor": "red"}

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
error_console = Console(stderr=True)


def show_view(step: Step, gate: str) -> None:
    decision = step.decision
    for move in step.failed_moves:
        console.print(f"         candidate {move.view} failed: {move.reason}", style="yellow")
    line = Text(f"view {step.index + 1:>2}  candidate {decision.view:>3}")
    if (sigma := getattr(decision, f"sigma_{gate}")) is not None:
        line.append(f"  σ_{gate} {sigma:.2f}")
    if decision.limit is not None:
        line.append(*(("  accepted", "green") if decision.accepted else ("  refused ", "yellow")))
    if decision.completeness is not None:
        line.append(f"  about {decision.completeness:.0%} seen before it")
    console.print(line)


def show_result(log: ScanLog, out: Path) -> None:
    console.print(wording.STOP_REASONS[log.stop])
    if verdict := log.verdict:
        console.print(verdict.headline, style=f"bold {_VERDICT_COLORS[verdict.level]}")
        console.print(f"  Missing: {' '.join(verdict.missing)}")
        console.print(f"  Next: {' '.join(verdict.next_steps)}")
    console.print(f"Size: {wording.size(log)} (width, depth and height of the closed mesh)")
    for figure in wording.figures(log):
        console.print(f"  {figure.value:>10}  {figure.label}")
    for placement in log.placements:
        for note in placement.notes:
            console.print(note)
    for index, pose in enumerate(log.poses):
        if pose.left_out:
            console.print(
                f"Frame {index + 1} (index {index}) was left out: {pose.left_out}", style="yellow"
            )
    for name, offset in ((log.model and log.model.offsets) or {}).items():
        console.print(f"{name} is written about the origin {offset}, to keep its precision.")
    files = [*(log.model.files if log.model else []), REPORT_FILE]
    console.print(f"Wrote {', '.join(files)} to {out}")


@contextmanager
def showing_progress(console: Console = console) -> Iterator[None]:
    """A line for each stage that is under way, on a terminal only, and gone when it is done."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )

    @contextmanager
    def bar(title: str, total: int | None) -> Iterator[Callable[[], None]]:
        task = bars.add_task(title, total=total)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)

    with bars if console.is_terminal else nullcontext(), progress.shown_by(bar):
        yield


@contextmanager
def cancel_on_signal() -> Iterator[Event]:
    """Ctrl-C, `kill` or a closed terminal sets the event. A second such signal acts as usual."""
    cancel = Event()
    signals = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    previous = {number: signal.getsignal(number) for number in signals}

    def on_signal(number: int, _: object) -> None:
        cancel.set()
        signal.signal(number, previous[signal.Signals(number)])

    for number, handler in previous.items():
        if handler != signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_signal)
    try:
        yield cancel
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
