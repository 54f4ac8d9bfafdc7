"""A scan's results in words, for the page and the terminal alike."""

from typing import NamedTuple

import numpy as np

from nbv_tools.job.log import ScanLog, StepEntry

STOP_REASONS = {
    "done": "Finished: another view was not worth taking.",
    "view_count": "Finished: the number of views asked for was taken.",
    "no_view": "Finished: no other view could be reached.",
    "cancelled": "Cancelled: this is the model so far.",
    "failed": "Failed: this is the model so far.",
    "fused": "Fused from frames already taken.",
}


class Figure(NamedTuple):
    value: str
    label: str


def headline_figures(log: ScanLog) -> list[Figure]:
    figures = [Figure(str(len(log.poses)), "views")]
    if log.coverage:
        figures.append(Figure(f"{log.coverage[-1]:.1%}", "of the true surface"))
    if log.completeness is not None:
        figures.append(Figure(f"{log.completeness:.0%}", "complete, estimated"))
    if log.surface_error_m is not None:
        label = "RMS error, after a rigid fit" if log.settings.drift else "RMS error"
        figures.append(Figure(length(log.surface_error_m), label))
    gated = [step.decision for step in log.steps if step.decision.get("limit") is not None]
    if gated:
        accepted = sum(decision["accepted"] for decision in gated)
        figures.append(Figure(f"{accepted} of {len(gated)}", "predictions accepted"))
    if "robot_s" in log.rig_summary:
        figures.append(Figure(f"{log.rig_summary['robot_s']:.0f} s", "of robot time"))
    if (largest := max(pose_corrections(log), default=0.0)) > 0:
        figures.append(Figure(length(largest), "largest pose correction"))
    if log.model:
        figures.append(Figure(length(log.model.region.diagonal), "across"))
    return figures


def pose_corrections(log: ScanLog) -> list[float]:
    """How far registration moved each camera."""
    changes = (np.subtract(pose.refined, pose.reported) for pose in log.poses)
    return [float(np.linalg.norm(change[:3, 3])) for change in changes]


def length(metres: float) -> str:
    if metres >= 0.1:
        return f"{metres:.2f} m"
    return f"{1000 * metres:.{2 if metres < 0.001 else 1}f} mm"


def explain(step: StepEntry, gate: str | None) -> str:
    """Why this view was taken."""
    decision = step.decision
    view, proposed, limit = decision["view"], decision["proposed"], decision.get("limit")
    best = max(step.open, key=lambda index: decision["scores"][index], default=view)
    if limit is None:
        text = f"Candidate {proposed} scored highest of the {len(step.open)} that were open."
    else:
        name = "whole" if gate == "whole" else "accuracy"
        sigma = f"σ_{name} was {decision[f'sigma_{name}']:.2f}"
        text = f"The network proposed candidate {proposed}. Its {sigma}, "
        if decision["accepted"]:
            text += f"within the limit of {limit:.2f}, so the gate accepted it."
        else:
            outcome = "chose it all the same" if best == proposed else f"preferred {best}"
            text += (
                f"over the limit of {limit:.2f}, so the gate refused it. The fallback {outcome}."
            )
    if decision["scores"][view] < decision["scores"][best]:
        text += f" Candidate {view} was taken first, to save travel."
    return text
