"""A scan's results in words, for the page and the terminal alike."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbv_tools.job.log import ScanLog, StepEntry

STOP_REASONS = {
    "done": "The scan stopped because another view was not worth taking.",
    "view_count": "The scan stopped at the number of views asked for.",
    "no_view": "The scan stopped because no other view could be reached.",
    "cancelled": "The scan was cancelled.",
    "failed": "The scan failed.",
    "fused": "Fused from frames already taken.",
}
_FILE_USES = {
    "cloud.ply": "the measured points, for CloudCompare or MeshLab",
    "next-placement.png": "how to lay the object for another scan",
    "scan.json": "every figure on this page, for programs",
    "mesh.ply": "the measured surface, open where nothing was seen",
    "mesh-watertight.ply": "closed by guessing the gaps, for volumes",
}
_FORMAT_USES = {
    ".glb": "for the web and Blender",
    ".obj": "for other 3D programs",
    ".stl": "shape only, for printing and CAD",
}


class Figure(NamedTuple):
    value: str
    label: str


def size(log: ScanLog) -> str | None:
    """Width, depth and height."""
    if not (log.model and (measured := log.model.measurements)):
        return None
    sides = measured.width_m, measured.depth_m, measured.height_m
    if min(sides) >= 0.1:
        return " × ".join(f"{side:.2f}" for side in sides) + " m"
    return " × ".join(f"{1000 * side:.{0 if side > 0.01 else 1}f}" for side in sides) + " mm"


def figures(log: ScanLog) -> list[Figure]:
    """Each says which file it describes."""
    found = [Figure(str(len(log.poses)), "views" if log.steps else "frames")]
    if log.model and (measured := log.model.measurements):
        found += [
            Figure(volume(measured.volume_m3), "volume of the closed mesh"),
            Figure(f"{measured.guessed_share:.0%}", "of the closed mesh is guessed"),
        ]
    if residuals := [
        p.residual_m for p in log.poses if p.residual_m is not None and not p.left_out
    ]:
        found.append(
            Figure(length(float(np.median(residuals))), "scatter of readings about mesh.ply")
        )
    if log.model and log.model.reference:
        found.append(
            Figure(length(log.model.reference.rms_m), "RMS from mesh.ply to the reference")
        )
    if log.coverage:
        found.append(Figure(f"{log.coverage[-1]:.1%}", "of the simulated object's surface seen"))
    if log.surface_error_m is not None:
        fitted = ", after a rigid fit" if log.settings.drift else ""
        found.append(Figure(length(log.surface_error_m), f"RMS error of cloud.ply{fitted}"))
    if (largest := max(pose_corrections(log), default=0.0)) > 0:
        found.append(Figure(length(largest), "largest pose correction"))
    if gated := [step.decision for step in log.steps if step.decision.get("limit") is not None]:
        accepted = sum(decision["accepted"] for decision in gated)
        found.append(Figure(f"{accepted} of {len(gated)}", "predictions accepted"))
    if "robot_s" in log.rig_summary:
        found.append(Figure(f"{log.rig_summary['robot_s']:.0f} s", "of robot time"))
    return found


def file_uses(log: ScanLog) -> dict[str, str]:
    """An OBJ's material and picture are told with it."""
    names, uses = [*(log.model.files if log.model else []), "scan.json"], {}
    for name in sorted(names, key=lambda name: (name[0] != "m", "-" in name, ".ply" not in name)):
        path = Path(name)
        if name in _FILE_USES:
            uses[name] = _FILE_USES[name]
        elif path.suffix in _FORMAT_USES:
            uses[name] = f"{path.stem}.ply again: {_FORMAT_USES[path.suffix]}"
            if path.suffix == ".obj" and f"{path.stem}.mtl" in names:
                uses[name] += "; keep its .mtl and .png beside it"
    return uses


def pose_corrections(log: ScanLog) -> list[float]:
    """How far each camera was moved within its placement. Frames that had no poses give none."""
    reported, refined = (
        np.array([getattr(p, k) for p in log.poses]) for k in ("reported", "refined")
    )
    corrections: list[float] = []
    for placement in log.placements:
        own = slice(len(corrections), len(corrections) + placement.frames)
        shifts = (placement.T_object_world @ reported[own] - refined[own])[:, :3, 3]
        had_poses = np.ptp(reported[own], axis=0).any()
        corrections += (np.linalg.norm(shifts, axis=1) * had_poses).round(9).tolist()
    return corrections


def length(metres: float) -> str:
    if metres >= 0.1:
        return f"{metres:.2f} m"
    return f"{1000 * metres:.{2 if metres < 0.001 else 1}f} mm"


def volume(cubic_metres: float) -> str:
    if cubic_metres >= 1:
        return f"{cubic_metres:,.2f} m³"
    return f"{1e6 * cubic_metres:,.{0 if cubic_metres > 1e-5 else 2}f} cm³"


def gate_name(options: dict[str, Any]) -> str:
    """Which σ the gate holds to its limit."""
    return "whole" if options.get("gate") == "whole" else "accuracy"


def explain(step: StepEntry, gate: str) -> str:
    """Why this view was taken."""
    decision = step.decision
    view, proposed, limit = decision["view"], decision["proposed"], decision.get("limit")
    if limit is None:
        return f"Candidate {view} scored highest of the {len(step.open)} that were open."
    sigma = f"σ_{gate} was {decision[f'sigma_{gate}']:.2f}"
    text = f"The network proposed candidate {proposed}. Its {sigma}, "
    if decision["accepted"]:
        return text + f"within the limit of {limit:.2f}, so the gate accepted it."
    outcome = "chose it all the same" if view == proposed else f"chose {view}"
    return text + f"over the limit of {limit:.2f}, so the gate refused it. The fallback {outcome}."
