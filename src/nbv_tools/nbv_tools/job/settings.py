"""How a scan or a fusion was asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from nbv_planner.common.documents import Section
from nbv_planner.errors import InputError
from nbv_planner.planner import Planner
from nbv_planner.planning.methods import DEFAULT_METHOD
from nbv_planner.region import Region
from nbv_planner.scan import MAX_FRAMES
from nbv_planner.views import ViewSpace

RECORDING_RIG = "recording"  # the frames were taken elsewhere, and only fused here
MAX_PLACEMENTS = 12
_PROTOCOL_VIEWS = 10
_METHODS_THAT_STOP = (DEFAULT_METHOD, "visibility-net")


class OutputSettings(Section):
    """What to make of the frames. These may change when a scan is resumed."""

    export: list[str] = Field(default_factory=list)  # mesh formats besides PLY
    watertight: bool = False
    voxel: float | None = Field(default=None, gt=0)  # metres; by default it follows the data
    triangles: int | None = Field(default=None, ge=100)  # the most in each mesh
    reference: str | None = None  # a mesh file to measure the model against
    reference_units: str | None = None


class ScanSettings(OutputSettings):
    object: str = "object"
    object_checksum: int | None = None
    rig: str = "free"
    robot: str | None = None  # a preset's name, or a profile, URDF or xacro
    size: float | None = Field(default=None, gt=0)  # the object's diagonal
    sensor: str | None = None
    circuit: Literal["adaptive", "fixed"] | None = None
    method: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)  # the planner's
    seed: int = Field(default=0, ge=0)
    views: int | None = Field(default=None, ge=1, le=MAX_FRAMES)
    placements: int = Field(default=1, ge=1, le=MAX_PLACEMENTS)
    turn: list[list[float]] | None = None  # the simulated object's rotation, in a later placement
    other_recordings: list[str] = Field(default_factory=list)  # fused with `object`
    noise: bool = False
    drift: bool = False
    up: str | None = None
    units: str | None = None

    @property
    def view_count(self) -> int | None:
        """None to stop when done. The fixed circuit, and methods that cannot tell, take ten."""
        can_tell = self.circuit != "fixed" and (self.method or DEFAULT_METHOD) in _METHODS_THAT_STOP
        return self.views or (None if can_tell else _PROTOCOL_VIEWS)

    def planner(
        self, views: ViewSpace, make_views: Callable[[Region], ViewSpace] | None = None
    ) -> Planner:
        """The free camera knows its object's bounds; a robot has to find them."""
        return Planner(
            views,
            self.method or DEFAULT_METHOD,
            self.seed,
            correct_region=self.rig != "free",
            make_views=make_views,
            **self.options,
        )

    def input_files(self) -> list[Path]:
        """A setting that names a file holds its absolute path."""
        values = [*self.model_dump().values(), *self.options.values(), *self.other_recordings]
        return [Path(value) for value in values if isinstance(value, str) and value.startswith("/")]

    def check_resumes(self, before: "ScanSettings", out: Path) -> None:
        for name, value in self.model_dump(
            exclude={"views", "placements", *OutputSettings.model_fields}
        ).items():
            if (earlier := getattr(before, name, None)) != value:
                raise InputError(f"cannot resume {out}: its {name} was {earlier!r}, not {value!r}")
