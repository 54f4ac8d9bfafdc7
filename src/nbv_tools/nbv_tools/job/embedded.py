"""The rig and the planner of a scan in the embedded simulator, from its settings."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.mesh import Mesh, load_mesh
from nbv_sim.noise import PoseDrift
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.stereo import STEREO, StereoNoise
from nbv_tools.job.placements import Turn
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import RECORDING_RIG, OutputSettings, ScanSettings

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
    if settings.robot and Path(settings.robot.partition(":=")[0]).suffix:
        settings.robot = str(Path(settings.robot).expanduser().absolute())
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
    if settings.turn:
        mesh = mesh.transformed(block_diag(settings.turn, 1))
    noise = STEREO if settings.noise else None
    drift = PoseDrift(settings.seed) if settings.drift else None
    if settings.rig == "free":
        return _set_up_free(mesh, settings, noise, drift, earlier)
    from nbv_sim.robot_rig import build_rig

    rig, views, placed = build_rig(
        mesh,
        settings.rig,
        settings.circuit or "adaptive",
        noise,
        drift,
        settings.seed,
        earlier,
        robot=settings.robot,
        size=settings.size,
        sensor=settings.sensor,
        has_true_size=settings.object not in BUILT_IN,
    )
    planner = settings.planner(views, rig.make_views)
    return Setup(settings, rig, planner, rig.sensor, truth=placed)


def set_up_turned(first: Setup, job: ScanJob, turn: Turn | None) -> Setup:
    """A later placement, with the object laid as proposed, give or take 15°, as by hand."""
    if turn is None:
        assert job.saved is not None
        return set_up(
            job.saved.settings.model_copy(update={"views": first.settings.views}), job.earlier
        )
    assert first.truth is not None
    rng = np.random.default_rng([first.settings.seed, turn.placement])
    rotation = Rotation.from_euler("z", rng.uniform(-0.25, 0.25)).as_matrix() @ turn.rotation
    size = first.truth.transformed(block_diag(rotation, 1)).diagonal
    changes = {"turn": rotation.tolist(), "size": size, "placements": 1}
    return set_up(first.settings.model_copy(update=changes | OutputSettings().model_dump()))


def _set_up_free(
    mesh: Mesh,
    settings: ScanSettings,
    noise: StereoNoise | None,
    drift: PoseDrift | None,
    earlier: Sequence[Frame],
) -> Setup:
    T_file_world = None if settings.size else np.linalg.inv(mesh.T_mesh_file)
    mesh = mesh.fitted(settings.size, mesh.center) if settings.size else mesh
    sensor = Sensor.named(settings.sensor) if settings.sensor else None
    camera = DepthCamera(*sensor.size, float(sensor.K[0, 0])) if sensor else None
    rig = FreeRig(mesh, camera, noise, drift, settings.seed, earlier)
    views = ViewSpace.around(rig.region, sensor) if sensor else ViewSpace.sphere(rig.region)
    views = views if (settings.views or 0) <= len(views) else ViewSpace.ring(rig.region)
    return Setup(settings, rig, settings.planner(views), sensor, mesh, T_file_world)
