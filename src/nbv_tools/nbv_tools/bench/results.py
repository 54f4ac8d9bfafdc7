"""A benchmark's outputs: `bench.json`, `bench.html` and the terminal's table."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nbv_planner.common.files import atomic_path
from nbv_tools.bench.protocols import auc, protocol_named
from nbv_tools.bench.runner import Bench, Results
from nbv_tools.bench.study import study
from nbv_tools.bench.summary import curves, groups_of, summarise
from nbv_tools.bench.trial import Record
from nbv_tools.bench.verdict import colors, verdict

FORMAT_VERSION = 1


def write_results(out: Path, bench: Bench, results: Results, megabytes: dict[str, int]) -> Record:
    protocol = protocol_named(bench.protocol)
    areas = {label: auc(curves(trials)) for label, trials in results.trials.items()}
    groups = {
        name: {
            "objects": len(members),
            # With one object, its first views are all that can vary.
            "verdict": verdict(
                {
                    label: values[members].mean(axis=int(len(members) > 1))
                    for label, values in areas.items()
                }
            ),
            "methods": {
                label: summarise(results, label, members, protocol.of_outer_surface)
                | {"memory_mb": megabytes.get(label), "study": study([trials[i] for i in members])}
                for label, trials in results.trials.items()
            },
        }
        for name, members in groups_of(results.objects).items()
    }
    summary = {
        "nbv_bench": FORMAT_VERSION,
        "protocol": bench.protocol,
        "starts": bench.starts,
        "seed": bench.seed,
        "groups": groups,
        "objects": [
            described | {"auc": {label: values[i].mean() for label, values in areas.items()}}
            for i, described in enumerate(results.objects)
        ],
        "skipped": results.skipped,
    }
    pages = Environment(
        loader=PackageLoader("nbv_tools.bench"), autoescape=True, undefined=StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"sort_keys": False}
    pages.filters["figure"] = figure
    page = pages.get_template("bench.html").render(
        bench=summary, protocol=protocol, colors=colors(list(areas)), plotly=get_plotlyjs()
    )
    for name, text in (("bench.json", json.dumps(summary, allow_nan=False)), ("bench.html", page)):
        with atomic_path(out / name) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
    return summary


def figure(estimate: Record | None, digits: int = 3, scale: float = 1, spread: bool = True) -> str:
    """An estimate as `mean ± interval`."""
    if estimate is None:
        return "–"
    text = f"{scale * estimate['mean']:.{digits}f}"
    if spread and estimate["interval"] is not None:
        text += f" ± {scale * estimate['interval']:.{digits}f}"
    return text


def print_tables(summary: Record) -> None:
    for name, group in summary["groups"].items():
        title = Text(f"{summary['protocol']}, {name}: {group['objects']} objects")
        table = Table(title=title, box=None, title_justify="left")
        table.add_column("method", overflow="fold")
        for heading in ("AUC", "gap to oracle", "final", "right %", "accepted %", "ms"):
            table.add_column(heading, justify="right", no_wrap=True)
        for label, row in sorted(group["methods"].items(), key=lambda item: item[1]["gap"]["mean"]):
            table.add_row(
                Text(label),
                figure(row["auc"], spread=False),
                figure(row["gap"], 4),
                figure(row["final"], spread=False),
                figure(row["right"], 1, 100, spread=False),
                figure(row["gate"] and row["gate"]["accepted"], 1, 100, spread=False),
                "–" if row["median_ms"] is None else f"{row['median_ms']:.0f}",
            )
        Console().print(table, Text(group["verdict"]), "", sep="\n")
