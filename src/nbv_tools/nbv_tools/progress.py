"""What the terminal shows while a scan runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from rich.console import Console
from rich.text import Text

from nbv_planner.scan import Step
from nbv_tools.folder import REPORT_FILE
from nbv_tools.record import ScanRecord
from nbv_tools.report.wording import STOP_REASONS, headline_figures

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show_view(step: Step) -> None:
    decision = step.decision
    for move in step.failed_moves:
        console.print(f"         candidate {move.view} failed: {move.reason}", style="yellow")
    line = Text(f"view {step.index + 1:>2}  candidate {decision.view:>3}")
    if decision.sigma_accuracy is not None:
        line.append(f"  σ_accuracy {decision.sigma_accuracy:.2f}")
        line.append(*(("  accepted", "green") if decision.accepted else ("  refused ", "yellow")))
    if decision.completeness is not None:
        line.append(f"  about {decision.completeness:.0%} seen before it")
    console.print(line)


def show_result(record: ScanRecord, out: Path) -> None:
    console.print(STOP_REASONS[record.stop], style="bold")
    for figure in headline_figures(record):
        console.print(f"  {figure.value:>10}  {figure.label}")
    files = [*(record.model.files if record.model else []), REPORT_FILE]
    console.print(f"Wrote {', '.join(files)} to {out}")


@contextmanager
def cancel_on_interrupt() -> Iterator[Event]:
    """The first Ctrl-C sets the event, so that the scan ends tidily; a second one interrupts."""
    cancel = Event()

    def on_interrupt(*_: object) -> None:
        cancel.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
