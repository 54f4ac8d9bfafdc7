"""Filling in the page."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from nbv_planner.common.files import atomic_path
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface
from nbv_planner.region import Region
from nbv_tools.job.log import ScanLog, StepEntry
from nbv_tools.report import wording

# With Plotly's 5 MB, these keep the page under 10 MB.
_MOST_TRIANGLES = 170_000
_MOST_MISSING_POINTS = 12_000
_POSITION_STEPS = 30_000  # to the diagonal


def write_report(path: Path, log: ScanLog, model: Model) -> None:
    templates = Environment(
        loader=PackageLoader("nbv_tools.report", ""), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    gate = log.settings.options.get("gate")
    page = templates.get_template("scan.html.j2").render(
        name=Path(log.settings.object).name,
        log=log,
        stop_reason=wording.STOP_REASONS[log.stop],
        figures=wording.headline_figures(log),
        explanations=[wording.explain(step, gate) for step in log.steps],
        corrections=[wording.length(shift) for shift in wording.pose_corrections(log)],
        data=_page_data(log, model),
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _page_data(log: ScanLog, model: Model) -> dict[str, Any]:
    """What the script draws. Positions are in the region's unit space."""
    region, poses = model.region, np.array(model.poses)
    most_missing = _MOST_MISSING_POINTS // (len(log.steps) + 1)
    return {
        "mesh": _mesh_data(_simplified(model.surface, model.voxel), region),
        "eyes": _positions(poses[:, :3, 3], region),
        "rotations": poses[:, :3, :3].round(3).tolist(),
        "candidates": _positions(np.reshape(log.candidates, (-1, 4, 4))[:, :3, 3], region),
        "steps": [_step_data(step, region, most_missing) for step in log.steps],
        "lastMissing": _missing(log.last_missing[:most_missing], region),
        "coverage": log.coverage,
        "completeness": [step.decision.get("completeness") for step in log.steps[1:]]
        + [log.completeness],
    }


def _step_data(step: StepEntry, region: Region, most_missing: int) -> dict[str, Any]:
    decision = step.decision
    return {
        "open": step.open,
        "scores": [float(f"{decision['scores'][view]:.3g}") for view in step.open],
        "view": decision["view"],
        "refused": None if decision["accepted"] else decision["proposed"],
        "failed": [move.view for move in step.failed_moves],
        "sigma": decision.get("sigma_accuracy"),
        "limit": decision.get("limit"),
        "candidates": step.positions and _positions(step.positions, region),
        "missing": _missing(step.missing[:most_missing], region),
    }


def _positions(points: ArrayLike, region: Region) -> list[list[float]]:
    return region.to_unit(np.reshape(points, (-1, 3))).round(3).tolist()


def _missing(rows: list[list[float]], region: Region) -> list[list[float]]:
    """The places that hold enough expected surface to be worth a mark."""
    return _positions([row[:3] for row in rows if row[3] > 1e-5], region)


def _mesh_data(surface: Surface, region: Region) -> dict[str, Any]:
    """Faces are in the order first seen, so the model after any view is the start of the list."""
    first_view = surface.first_view[surface.faces].max(axis=1)

    def packed(values: np.ndarray, dtype: str) -> str:
        return b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()

    return {
        "steps": _POSITION_STEPS,
        "vertices": packed(np.rint(region.to_unit(surface.vertices).T * _POSITION_STEPS), "<i2"),
        "faces": packed(surface.faces[np.argsort(first_view, kind="stable")].T, "<u4"),
        "colors": None if surface.colors is None else packed(surface.colors, "u1"),
        "facesAfter": np.cumsum(np.bincount(first_view)).tolist(),
    }


def _simplified(surface: Surface, voxel: float) -> Surface:
    """Vertices merged on ever coarser grids until few enough faces are left."""
    coarse, cell = surface, voxel
    a, b, c = (surface.vertices[corner] for corner in surface.faces.T)
    facing = np.repeat(np.cross(b - a, c - a) @ (0.3, 0.2, 1.0), 3)
    side = np.bincount(surface.faces.ravel(), facing) > 0  # a leaf's two sides must not merge
    while len(coarse.faces) > _MOST_TRIANGLES:
        cells = ((surface.vertices - surface.vertices.min(axis=0)) / cell).astype(np.int64)
        keys = 2 * np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1) + side
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.column_stack([np.bincount(group, axis) for axis in surface.vertices.T])
        faces = group[surface.faces]
        colors = None if surface.colors is None else surface.colors[first]
        coarse = Surface(
            sums / np.bincount(group)[:, None], faces, colors, surface.first_view[first]
        )
        coarse = coarse.with_faces((faces != np.roll(faces, 1, axis=1)).all(axis=1))
        cell *= 1.25
    return coarse
