"""The format of scan.json."""

from typing import Any, Literal

from pydantic import Field

from nbv_planner.common.documents import Document, Section
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.recording.cameras import Pose, RegionEntry
from nbv_planner.scan import MAX_FRAMES

SCAN_FILE = "scan.json"
RECORDING_RIG = "recording"  # the frames were taken elsewhere, and only fused here
_PROTOCOL_VIEWS = 10
_METHODS_THAT_STOP = (DEFAULT_METHOD, "visibility-net")


def default_view_count(method: str | None, circuit: str | None) -> int | None:
    """None to stop when done; ten for the fixed circuit, and for a method that never says so."""
    stops_itself = circuit != "fixed" and (method or DEFAULT_METHOD) in _METHODS_THAT_STOP
    return None if stops_itself else _PROTOCOL_VIEWS


class ScanSettings(Section):
    """How a scan was asked for. Only `views` and the outputs may change on resuming."""

    object: str = "object"
    object_checksum: int | None = None
    rig: str = "free"
    circuit: Literal["adaptive", "fixed"] | None = None
    method: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)  # the planner's
    seed: int = Field(default=0, ge=0)
    views: int | None = Field(default=None, ge=1, le=MAX_FRAMES)
    noise: bool = False
    drift: bool = False
    up: str | None = None
    units: str | None = None
    export: list[str] = Field(default_factory=list)  # mesh formats besides PLY
    watertight: bool = False


class FailedMoveRecord(Section):
    view: int
    reason: str


class StepRecord(Section):
    decision: dict[str, Any]
    open: list[int]
    decide_s: float
    failed_moves: list[FailedMoveRecord] = Field(default_factory=list)
    positions: list[list[float]] | None = None  # of the candidates, if no longer `candidates`
    missing: list[list[float]] = Field(default_factory=list)  # x, y, z, expected share


class PoseRecord(Section):
    reported: Pose
    refined: Pose


class ModelRecord(Section):
    region: RegionEntry
    points: int
    triangles: int
    voxel_m: float
    files: list[str]
    T_file_world: list[list[float]] | None = None  # if the files are in a mesh file's coordinates
    watertight_file: str | None = None  # closed by guessing what was not seen


class ScanRecord(Document):
    settings: ScanSettings
    stop: str = "running"  # then a `Stop`, "cancelled" or "failed"
    error: str | None = None
    completeness: float | None = None  # the planner's estimate
    surface_error_m: float | None = None  # RMS, where the truth is known
    rig_summary: dict[str, float] = Field(default_factory=dict)
    model: ModelRecord | None = None
    coverage: list[float] | None = None  # after each view, where the truth is known
    region: RegionEntry | None = None  # as first given
    candidates: list[Pose] = Field(default_factory=list)
    steps: list[StepRecord] = Field(default_factory=list)
    last_failed_moves: list[FailedMoveRecord] = Field(default_factory=list)
    last_missing: list[list[float]] = Field(default_factory=list)
    poses: list[PoseRecord] = Field(default_factory=list)
