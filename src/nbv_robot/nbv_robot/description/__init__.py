"""Which robot: the reference one, or one from its maker's URDF or xacro."""

from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from jinja2 import StrictUndefined, Template
from pydantic import Field, PositiveFloat, field_validator

from nbv_planner.errors import InputError
from nbv_planner.sensor import Sensor
from nbv_robot.description.camera import guess_flange, link_names, mount_camera
from nbv_robot.description.files import Packages, locate_meshes, read_xml
from nbv_robot.settings import Settings

_FOLDER = Path(__file__).parent
SIMULATED_BALLAST_KG = 4.5
REFERENCE_HAND_EYE = (0.0587, 0.009, 0.0543, 0.0, 0.349066, 0.0)
_WHEELS_AND_FRONT_CASTER = (0.0, 0.1165, 0.0, -0.1165, 0.125, 0.0)
_REAR_CASTER = (-0.125, 0.0)
_USUAL_STOW = "stow"


class Box(Settings):
    """A known obstacle, in the world. It is upright, and turned by `yaw` about its centre."""

    center: tuple[float, float, float]
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    yaw: float = 0.0


class Description(Settings):
    """The URDF's root link is the base's frame: Z up, on the floor or the table."""

    urdf: Path | None = None
    srdf: Path | None = None
    xacro_args: dict[str, str] = Field(default_factory=dict)
    package_paths: tuple[Path, ...] = ()
    group: str = "arm"
    camera_link: str = "camera_depth_optical_frame"
    sensor: str = "d435"
    # Where the URDF has no camera: the link that carries it, and from there to the camera's
    # body frame (x forward) as xyz and rpy.
    flange: str | None = None
    hand_eye: tuple[float, float, float, float, float, float] | None = None
    stow: dict[str, float] | None = None  # where the arm parks, and rests while the base drives
    stow_state: str = _USUAL_STOW  # the SRDF's name for that
    cable_limits: dict[str, tuple[float, float]] = Field(default_factory=dict)
    boxes: tuple[Box, ...] = ()
    mobile: bool = True
    ground_contacts: Annotated[tuple[float, ...], Field(min_length=6)] | None = None  # x, y, …
    rear_caster: bool = False
    ballast_kg: float = Field(default=0.0, ge=0, le=5)  # of the reference robot only

    @field_validator("xacro_args", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """A ROS parameter cannot be a mapping, so a list of `name:=value` will do."""
        if isinstance(given, list | tuple):
            given = dict(str(entry).split(":=", 1) for entry in given)
        if not isinstance(given, dict):
            return given
        return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in given.items()}

    @field_validator("sensor")
    @classmethod
    def _known_sensor(cls, name: str) -> str:
        Sensor.named(name)
        return name

    @property
    def contacts(self) -> tuple[float, ...]:
        """Where a mobile base touches the floor. A stock TurtleBot 4 has no rear caster."""
        return self.ground_contacts or _WHEELS_AND_FRONT_CASTER + _REAR_CASTER * self.rear_caster

    def urdf_xml(self, rolling: bool = False) -> str:
        """Plain URDF, with the camera. With `rolling`, the reference robot's wheels can turn."""
        if self.urdf is None:
            text = (_FOLDER / "robot.urdf.j2").read_text()
            values = self.model_dump() | {"hand_eye": self.hand_eye or REFERENCE_HAND_EYE}
            return Template(text, undefined=StrictUndefined).render(rolling=rolling, **values)
        robot = self.as_shipped()
        links = link_names(robot)
        if self.camera_link not in links and not any("optical" in link for link in links):
            flange = self.flange or guess_flange(robot)
            if self.hand_eye is None:
                raise InputError(
                    f"{self.urdf} has no {self.camera_link}: set hand_eye to the calibrated pose "
                    f"of the camera on {flange}, as x, y, z, roll, pitch, yaw"
                )
            mount_camera(robot, flange, self.hand_eye, self.sensor, self.camera_link)
        return ElementTree.tostring(robot, encoding="unicode")

    def as_shipped(self) -> Element:
        """The user's URDF, expanded and with its meshes found."""
        assert self.urdf is not None
        packages = Packages(self.urdf, self.package_paths)
        robot = read_xml(self.urdf, self.xacro_args, packages)
        if not link_names(robot):
            raise InputError(f"{self.urdf} has no links: give the file that calls its macros")
        locate_meshes(robot, packages)
        return robot

    def stated_srdf(self) -> Element:
        """Empty where there is none."""
        path = self.srdf or (None if self.urdf else _FOLDER / "robot.srdf")
        if path is None:
            return Element("robot")
        return read_xml(path, self.xacro_args, Packages(path, self.package_paths))

    def stated_stow(self) -> dict[str, float] | None:
        """Each joint's stowed position, from `stow` or the SRDF; None if neither has it."""
        if self.stow is not None:
            return self.stow
        srdf = self.stated_srdf()
        groups = [group.get("name", "") for group in srdf.findall("group")]
        if groups and self.group not in groups:
            raise InputError(
                f"the SRDF has no group {self.group!r}; set group to one of: {', '.join(groups)}"
            )
        states = {
            state.get("name", ""): state
            for state in srdf.iter("group_state")
            if state.get("group") == self.group
        }
        if self.stow_state in states:
            return {j.attrib["name"]: float(j.attrib["value"]) for j in states[self.stow_state]}
        if self.stow_state == _USUAL_STOW:
            return None
        raise InputError(
            f"the SRDF has no state {self.stow_state!r} for the group {self.group!r}; "
            f"set stow_state to one of: {', '.join(states) or '(it has none)'}"
        )
