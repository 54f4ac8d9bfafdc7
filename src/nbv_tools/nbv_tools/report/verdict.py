"""The three questions: is the scan good enough, what is missing, and what should be done next."""

import re

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import area_vectors
from nbv_tools.job.log import ScanLog, VerdictEntry

_COMPLETE = 0.95
_COMPLETE_ABOVE = 0.92  # with the underside, whose rim is counted among the other gaps
_USABLE = 0.8
_WORTH_TELLING = 0.02
# The mesh counts the unseen back of a thin leaf as missing, though its shape is known. So the
# planner's estimate is preferred, unless it exceeds the mesh's by more than this.
_MOST_OPTIMISM = 0.25
_FACES_DOWN = -0.7
_LOW = 0.3  # of the height: a camera can look up at what is higher
_ONE_SIDED = 0.3  # the share of the guessed area by which it faces away from the cameras
_READY = "The model is ready to use."


def verdict_of(log: ScanLog, model: Model) -> VerdictEntry:
    """From the planner's estimate and advice where the mesh bears them out, else from the mesh."""
    seen, underneath, findings = _from_the_mesh(model)
    if log.advice and log.completeness is not None and log.completeness < seen + _MOST_OPTIMISM:
        seen, findings = log.completeness, re.findall(r"(About [^:]+): ([^.]+\.)", log.advice)
    missing = [f"{what}." for what, _ in findings]
    level, headline = _level(seen, underneath)
    steps = [step[0].upper() + step[1:] for _, step in findings]
    if level == "good":
        steps = [_READY, *(f"For the rest: {step}" for _, step in findings[:1])]
    if log.stop == "no_view" and level != "good":
        missing.append("The scan ended because every other view was out of reach.")
    if left_out := sum(pose.left_out is not None for pose in log.poses):
        missing.append(f"{left_out} of the {len(log.poses)} frames could not be used.")
    if log.stop in ("cancelled", "failed"):
        ending = "was cancelled" if log.stop == "cancelled" else "failed"
        level, headline = "poor", f"Partial: the scan {ending} with about {seen:.0%} seen."
        steps = ["Resume the scan." if log.stop == "cancelled" else "Mend the fault, then resume."]
    return VerdictEntry(
        level=level,
        headline=headline,
        seen_share=seen,
        missing=missing or ["Nothing of note."],
        next_steps=list(dict.fromkeys(steps)) or [_READY],
    )


def _level(seen: float, underneath: float) -> tuple[str, str]:
    share = f"about {min(seen, 0.99):.0%} of the surface was seen"
    if seen >= _COMPLETE:
        return "good", f"Complete: {share}."
    if seen + underneath >= _COMPLETE_ABOVE and (1 - seen) / 2 < underneath < seen:
        return "fair", f"Complete but for the underside: {share}."
    return (
        ("fair", f"Usable, with gaps: {share}.")
        if seen >= _USABLE
        else ("poor", f"Incomplete: {share}.")
    )


def _from_the_mesh(model: Model) -> tuple[float, float, list[tuple[str, str]]]:
    """The measured share, the share guessed underneath, and each gap with its remedy."""
    whole, up = model.whole, model.up
    vectors = area_vectors(whole.vertices, whole.faces)
    areas = np.linalg.norm(vectors, axis=1)
    below = whole.guessed & (vectors @ up < _FACES_DOWN * areas)
    heights = whole.vertices @ up
    below &= heights[whole.faces[:, 0]] < heights.min() + _LOW * np.ptp(heights)
    elsewhere = whole.guessed & ~below
    underneath, rest = (float(areas[faces].sum() / areas.sum()) for faces in (below, elsewhere))
    gaps = [
        (underneath, "is underneath", "turn the object over, scan it again, and fuse both scans."),
        (rest, *_cause_and_remedy(model, vectors[elsewhere])),
    ]
    findings = [
        (f"About {share:.0%} of the surface {where}", step)
        for share, where, step in sorted(gaps, reverse=True)
        if share >= _WORTH_TELLING
    ]
    return 1 - underneath - rest, underneath, findings


def _cause_and_remedy(model: Model, guessed: FloatArray) -> tuple[str, str]:
    """For guessed faces with these area vectors."""
    looking = np.mean([seen.frame.T_world_camera[:3, 2] for seen in model.observations], axis=0)
    if guessed.sum(axis=0) @ looking <= _ONE_SIDED * np.linalg.norm(guessed, axis=1).sum():
        return "is in gaps that no view measured", "add views that face the marked gaps."
    if looking @ model.up < _FACES_DOWN * np.linalg.norm(looking):
        return "is hidden from above, where the cameras were", "add views from low down, all round."
    return "is at the back, where no camera went", "turn the object round, or view it from behind."
