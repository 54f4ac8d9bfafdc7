"""Which robot: the reference one, or the user's own URDF and SRDF."""

from pathlib import Path
from xml.etree import ElementTree

from jinja2 import StrictUndefined, Template
from pydantic import Field

from nbv_planner.errors import InputError
from nbv_robot.settings import Settings

_FOLDER = Path(__file__).parent
SIMULATED_BALLAST_KG = 4.5
WHEELS_AND_CASTERS = (0.125, 0.0, 0.0, 0.1165, -0.125, 0.0, 0.0, -0.1165)


class Description(Settings):
    """The URDF's root link is the base's frame: Z up, at floor level."""

    urdf: Path | None = None
    srdf: Path | None = None
    group: str = "arm"
    camera_link: str = "camera_depth_optical_frame"
    stow_state: str = "stow"  # the SRDF's group state in which the base may drive
    mobile: bool = True
    ground_contacts: tuple[float, ...] = Field(default=WHEELS_AND_CASTERS, min_length=6)  # x, y, …
    # Of the reference robot only:
    ballast_kg: float = Field(default=0.0, ge=0, le=5)
    hand_eye: tuple[float, float, float, float, float, float] = Field(
        default=(0.0587, 0.009, 0.0543, 0.0, 0.349066, 0.0)  # link_6 to camera_link: xyz, rpy
    )

    def urdf_xml(self, rolling: bool = False) -> str:
        """The URDF; with `rolling`, the reference robot's wheels are joints that turn."""
        if self.urdf is not None:
            return _read_xml(self.urdf)
        template = Template((_FOLDER / "robot.urdf.j2").read_text(), undefined=StrictUndefined)
        return template.render(rolling=rolling, **self.model_dump())

    def srdf_xml(self) -> str:
        if self.urdf is not None and self.srdf is None:
            raise InputError(f"{self.urdf} needs an SRDF with the group {self.group!r}: set srdf")
        return _read_xml(self.srdf or _FOLDER / "robot.srdf")

    def stow_positions(self) -> dict[str, float]:
        """Each joint's position in `stow_state`."""
        states = {
            state.get("name", ""): state
            for state in ElementTree.fromstring(self.srdf_xml()).iter("group_state")
            if state.get("group") == self.group
        }
        if self.stow_state not in states:
            raise InputError(
                f"the SRDF has no state {self.stow_state!r} for the group {self.group!r}; "
                f"set stow_state to one of: {', '.join(states) or '(it has none)'}"
            )
        return {j.attrib["name"]: float(j.attrib["value"]) for j in states[self.stow_state]}


def _read_xml(path: Path) -> str:
    try:
        text = path.read_text()
        ElementTree.fromstring(text)
    except (OSError, UnicodeDecodeError, ElementTree.ParseError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if "<xacro:" in text:
        raise InputError(f"{path} holds xacro macros: expand it first, with `xacro`")
    return text
