"""The format of scan.json: what was asked for, what was decided, and what came of it."""

from typing import Any

from pydantic import Field

from nbv_planner.common.documents import Document, Section
from nbv_planner.errors import Cancelled, NbvError
from nbv_planner.recording.cameras import Pose, RegionEntry
from nbv_tools.job.settings import ScanSettings

SCAN_FILE = "scan.json"


class FailedMoveEntry(Section):
    view: int
    reason: str


class StepEntry(Section):
    decision: dict[str, Any]
    open: list[int]
    decide_s: float
    failed_moves: list[FailedMoveEntry] = Field(default_factory=list)
    positions: list[list[float]] | None = None  # of the candidates, if no longer `candidates`
    missing: list[list[float]] = Field(default_factory=list)  # x, y, z, expected share


class PoseEntry(Section):
    reported: Pose
    refined: Pose
    misfit_m: float | None = None  # the typical distance from the other frames' surface
    residual_m: float | None = None  # RMS, from its readings to the fused surface
    left_out: str | None = None  # why the frame is not in the model


class SupportEntry(Section):
    normal: tuple[float, float, float]  # up
    offset: float  # the plane is where normal · x equals this


class PlacementEntry(Section):
    frames: int
    T_object_world: Pose
    support: SupportEntry | None = None
    notes: list[str] = Field(default_factory=list)  # what was taken as the support, or cut


class MeasurementsEntry(Section):
    """Of the closed mesh, whether or not it was written, but for `measured_area_m2`."""

    width_m: float
    depth_m: float
    height_m: float
    area_m2: float
    volume_m3: float
    measured_area_m2: float  # of the open mesh
    measured_share: float
    guessed_share: float


class ReferenceEntry(Section):
    """From the open mesh's vertices to a reference mesh, after one rigid fit."""

    file: str
    rms_m: float
    mean_m: float
    p95_m: float
    max_m: float
    unfitted_rms_m: float
    T_reference_world: Pose


class NextPlacementEntry(Section):
    """How to lay the object down so that most of what is missing shows."""

    up: list[float]  # the direction, in the model's frame, that is to point upwards
    shows: float  # the share of the missing surface that a scan of it should see
    picture: str


class ModelEntry(Section):
    region: RegionEntry
    points: int
    triangles: int
    voxel_m: float
    files: list[str]
    T_file_world: list[list[float]] | None = None  # if the files are in a mesh file's coordinates
    offsets: dict[str, list[float]] | None = None  # by file: add this to its vertices
    watertight_file: str | None = None  # closed by guessing what was not seen
    measurements: MeasurementsEntry | None = None
    reference: ReferenceEntry | None = None
    next_placement: NextPlacementEntry | None = None


class VerdictEntry(Section):
    level: str  # "good", "fair" or "poor"
    headline: str
    seen_share: float  # of the outer surface, estimated
    missing: list[str]
    next_steps: list[str]


class ScanLog(Document):
    settings: ScanSettings
    stop: str = "running"  # then a `Stop`, "cancelled", "failed" or "fused"
    error: str | None = None
    placement: int = 1  # the last that was begun
    verdict: VerdictEntry | None = None
    completeness: float | None = None  # the planner's estimate
    advice: str | None = None  # the planner's: what is missing, why, and what to do
    surface_error_m: float | None = None  # RMS, where the truth is known
    rig_summary: dict[str, float] = Field(default_factory=dict)
    model: ModelEntry | None = None
    placements: list[PlacementEntry] = Field(default_factory=list)
    coverage: list[float] | None = None  # after each view, where the truth is known
    region: RegionEntry | None = None  # as first given
    last_region: RegionEntry | None = None  # as the planner had corrected it by the end
    candidates: list[Pose] = Field(default_factory=list)
    steps: list[StepEntry] = Field(default_factory=list)
    last_failed_moves: list[FailedMoveEntry] = Field(default_factory=list)
    last_missing: list[list[float]] = Field(default_factory=list)
    poses: list[PoseEntry] = Field(default_factory=list)

    def note_error(self, error: Exception) -> None:
        """Only the first error is kept: it is the cause of any others."""
        if self.error is None:
            self.stop = "cancelled" if isinstance(error, Cancelled) else "failed"
            self.error = str(error) if isinstance(error, NbvError) else repr(error)
            self.completeness = None
