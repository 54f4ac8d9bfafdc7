"""The record of accuracy in scan.json: the model's size, and its distance from a reference."""

from pathlib import Path

import numpy as np

from nbv_planner.errors import InputError
from nbv_planner.fusion.measuring import measure_model
from nbv_planner.fusion.model import Model
from nbv_planner.geometry import transform_points
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh, load_mesh
from nbv_tools.job.log import MeasurementsEntry, ReferenceEntry
from nbv_tools.job.settings import OutputSettings

_SAMPLES = 30_000
_LARGEST_SIZE_RATIO = 5.0


def measurements_entry(model: Model) -> MeasurementsEntry:
    size = measure_model(model)
    return MeasurementsEntry(
        width_m=size.width,
        depth_m=size.depth,
        height_m=size.height,
        area_m2=size.area,
        volume_m3=size.volume,
        measured_area_m2=size.measured_area,
        measured_share=size.measured_share,
        guessed_share=1 - size.measured_share,
    )


def load_reference(settings: OutputSettings) -> Mesh | None:
    if settings.reference is None:
        return None
    return load_mesh(settings.reference, units=settings.reference_units)


def check_reference_size(reference: Mesh, diagonal: float, name: str) -> None:
    if not 1 / _LARGEST_SIZE_RATIO < reference.diagonal / diagonal < _LARGEST_SIZE_RATIO:
        raise InputError(
            f"{name} is {reference.diagonal:.3g} m across, and the object {diagonal:.3g} m: "
            "give its unit with --reference-units"
        )


def reference_entry(model: Model, settings: OutputSettings) -> ReferenceEntry | None:
    """Distances from the open mesh's vertices to the reference, after one rigid fit."""
    if (reference := load_reference(settings)) is None:
        return None
    vertices, file = model.surface.vertices, str(settings.reference)
    check_reference_size(
        reference, float(np.linalg.norm(np.ptp(vertices, axis=0))), Path(file).name
    )
    surface, points = TrueSurface(reference), vertices[:: 1 + len(vertices) // _SAMPLES]
    T = surface.alignment_from_anywhere(points)
    distances = np.linalg.norm(surface.offsets(transform_points(T, points)), axis=1)
    return ReferenceEntry(
        file=file,
        rms_m=np.sqrt(np.mean(distances**2)),
        mean_m=float(distances.mean()),
        p95_m=float(np.quantile(distances, 0.95)),
        max_m=float(distances.max()),
        unfitted_rms_m=surface.rms_error(points),
        T_reference_world=T.tolist(),
    )
