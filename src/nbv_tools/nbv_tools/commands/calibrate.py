"""`nbv calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from nbv_tools.commands.common_options import (
    Jobs,
    Most,
    Ray,
    Seed,
    Starts,
    list_skipped,
    progress_bar,
)


def calibrate(
    weights: Annotated[Path, typer.Argument(help="A weights file; the limits are stored in it.")],
    meshes: Annotated[Path, typer.Argument(help="A folder of meshes.")],
    split: Annotated[str, typer.Option(help="Meshes that training did not see.")] = "validation",
    accuracy: Annotated[
        float | None, typer.Option(min=0, max=1, help="Wanted share right among the accepted.")
    ] = None,
    error: Annotated[
        float | None, typer.Option(min=0, help="Wanted Euclidean error, for the σ_whole gate.")
    ] = None,
    share: Annotated[
        float | None, typer.Option(min=0, max=1, help="Wanted share of decisions accepted.")
    ] = None,
    starts: Starts = 1,
    most: Most = None,
    seed: Seed = 0,
    jobs: Jobs = 0,
    ray: Ray = None,
) -> None:
    """Set the gate's limits: by default, the widest at which accepting costs no coverage.

    Example: nbv calibrate runs/mine/weights.safetensors my_meshes --accuracy 0.8
    """
    from dataclasses import replace
    from tempfile import TemporaryDirectory

    from nbv_planner import InputError, Options
    from nbv_planner.networks.weights import load_weights, save_weights
    from nbv_tools.bench.contenders import Contender
    from nbv_tools.bench.runner import Bench, run_bench
    from nbv_tools.bench.subjects import at_most, folder_subjects, in_splits
    from nbv_tools.learning import calibration

    network, card = load_weights(weights)
    if not network.is_bayesian:
        raise InputError(f"{weights} has no dropout, so it has no uncertainty to calibrate")
    subjects = at_most(in_splits(folder_subjects(meshes), [split]), most)
    refusing = Options(weights=weights.resolve(), gate="accuracy", limit=0.0)
    contenders = [Contender("refusing", card.method, refusing, "depth")]
    wanted, limits, scans = calibration.Wanted(accuracy, error, share), [], []
    for protocol in calibration.PROTOCOLS_FOR[card.space]:
        bench = Bench(protocol, contenders, starts, seed)
        with TemporaryDirectory() as store, progress_bar(f"Scanning: {protocol}") as update:
            results = run_bench(bench, subjects, Path(store), jobs, ray, update)
        list_skipped(results.skipped)
        scans.append(results.trials["refusing"])
        found, kept = calibration.calibrate(scans[-1], wanted)
        limits.append(found)
        for gate, at in kept.items():
            typer.echo(
                f"{protocol}: σ_{gate} ≤ {at['limit']:.4g} accepts {at['kept']:.1%}: "
                f"{at['accuracy']:.1%} right, error {at['error']:.4f}, "
                f"{100 * at['cost']:+.2f} points a scan given up"
            )
    calibrated = replace(card, calibration=calibration.for_any_count(limits, scans))
    save_weights(weights, network, calibrated)
