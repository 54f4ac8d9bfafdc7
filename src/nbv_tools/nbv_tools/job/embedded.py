"""The rig and the planner of a scan in the embedded simulator, from its settings."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.planner import Planner
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.scan import Rig
from nbv_planner.views import ViewSpace
from nbv_sim.free_rig import FreeRig
from nbv_sim.mesh import Mesh, load_mesh
from nbv_sim.noise import PoseDrift
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.stereo import STEREO
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import RECORDING_RIG, ScanSettings

_CHECKSUM_BYTES = 1 << 24


def settings_for(job: ScanJob, asked: dict[str, Any]) -> ScanSettings:
    """What was asked for, on top of the saved settings when resuming, or else of the defaults."""
    saved = job.saved.settings if job.saved else None
    if saved and saved.rig in ("ros", RECORDING_RIG):
        raise InputError(f"{job.out} was not scanned by `nbv scan` (its rig is {saved.rig!r})")
    defaults = saved.model_dump() if saved else {"object": "plant", "method": DEFAULT_METHOD}
    settings = ScanSettings(**defaults | asked)
    if settings.object not in BUILT_IN:
        path = Path(settings.object)
        if not path.is_file():
            raise InputError(
                f"{path} is neither a mesh file nor a built-in object ({', '.join(BUILT_IN)})"
            )
        with path.open("rb") as file:
            settings.object_checksum = zlib.crc32(file.read(_CHECKSUM_BYTES))
        settings.object = str(path.absolute())
    if settings.rig == "turtlebot":
        settings.circuit = settings.circuit or "adaptive"
    if saved:
        settings.check_resumes(saved, job.out)
    return settings


def set_up(settings: ScanSettings, earlier: Sequence[Frame] = ()) -> Setup:
    """The simulated rig, its object and its planner. `earlier` frames resume a scan."""
    if settings.object in BUILT_IN:
        mesh = build_object(settings.object, settings.seed)
    else:
        mesh = load_mesh(settings.object, settings.up, settings.units)
    rig, views, placed = _build_rig(mesh, settings, earlier)
    T_file_world = np.linalg.inv(mesh.T_mesh_file) if settings.rig == "free" else None
    planner = planner_for(views, settings)
    return Setup(settings, rig, planner, truth=placed, T_file_world=T_file_world)


def planner_for(views: ViewSpace, settings: ScanSettings) -> Planner:
    """The free camera knows its object's bounds; a robot has to find them."""
    method, exact = settings.method or DEFAULT_METHOD, settings.rig == "free"
    return Planner(views, method, settings.seed, correct_region=not exact, **settings.options)


def _build_rig(
    mesh: Mesh, settings: ScanSettings, earlier: Sequence[Frame]
) -> tuple[Rig, ViewSpace, Mesh]:
    noise = STEREO if settings.noise else None
    drift = PoseDrift(settings.seed) if settings.drift else None
    if settings.rig == "free":
        rig = FreeRig(mesh, noise=noise, drift=drift, seed=settings.seed, earlier=earlier)
        sphere = ViewSpace.sphere(rig.region)
        enough = (settings.views or 0) <= len(sphere)
        return rig, sphere if enough else ViewSpace.ring(rig.region), mesh
    from nbv_sim.robot_rig import build_rig

    circuit = settings.circuit or "adaptive"
    return build_rig(mesh, settings.rig, circuit, noise, drift, settings.seed, earlier)
