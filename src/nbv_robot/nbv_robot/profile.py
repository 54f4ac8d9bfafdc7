"""Robot profiles: one YAML file that tells both simulators and the hardware which robot it is."""

import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from nbv_planner.errors import InputError
from nbv_robot.description import SIMULATED_BALLAST_KG, Description
from nbv_robot.description.camera import guess_flange, link_names
from nbv_robot.description.files import Packages
from nbv_robot.settings import ArmLimits, Settings

VERSION = 1
_FOLDER = Path(__file__).with_name("profiles")
PRESETS = tuple(sorted(file.stem for file in _FOLDER.glob("*.yaml")))
_MERGED = ("ros", "xacro_args", "cable_limits")  # with those of the profile that is extended


class _Cell(Settings):
    center: tuple[float, float, float] | None = None
    diagonal: float | None = Field(default=None, gt=0)
    ros: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    """`center` and `diagonal` say roughly where the object is. `ros` holds the other parameters
    of the nodes, such as the controller and the topics."""

    name: str
    description: Description
    limits: ArmLimits = field(default_factory=ArmLimits)
    center: tuple[float, float, float] | None = None
    diagonal: float | None = None
    ros: dict[str, Any] = field(default_factory=dict)

    @property
    def sensor(self) -> str:
        return self.description.sensor

    def parameters(self) -> dict[str, Any]:
        """All that the profile sets, by the names of the nodes' parameters."""
        values = {"center": self.center, "diagonal": self.diagonal}
        for group in (self.description, self.limits):
            values |= group.model_dump(mode="json", exclude_unset=True)
        return {name: value for name, value in values.items() if value is not None} | self.ros

    def changed(self, **description: Any) -> "Profile":
        """This profile, with the given values replaced in its description."""
        values = self.description.model_dump(exclude_unset=True) | description
        return replace(self, description=_checked(Description, values, self.name))

    def simulated(self) -> tuple["Profile", list[str]]:
        """This profile with a simulator's choices for what it leaves open, and a note on each."""
        robot = self.description
        if robot.urdf is None:
            fitted = {"rear_caster": True, "ballast_kg": SIMULATED_BALLAST_KG}
            unstated = fitted.keys() - robot.model_fields_set
            return self.changed(**{name: fitted[name] for name in unstated}), []
        shipped = robot.as_shipped()
        optical = [link for link in link_names(shipped) if "optical" in link]
        if optical and robot.camera_link not in optical:
            depth = [link for link in optical if "depth" in link] or optical
            if len(depth) == 1 and "camera_link" not in robot.model_fields_set:
                return self.changed(camera_link=depth[0]), [f"the camera is {depth[0]}"]
        if optical or robot.hand_eye or robot.camera_link in link_names(shipped):
            return self, []
        from nbv_robot.mounting import nominal_hand_eye

        flange = robot.flange or guess_flange(shipped)
        hand_eye = nominal_hand_eye(robot, flange)
        note = (
            f"{self.name} has no camera, so a {robot.sensor} is mounted on the flange {flange}, "
            f"with hand_eye: {list(hand_eye)}"
        )
        return self.changed(flange=flange, hand_eye=hand_eye), [note]


def load_profile(robot: str | Path) -> Profile:
    """A preset's name, a profile, or a URDF or xacro, which ` name:=value` arguments may follow."""
    source, *arguments = re.split(r"\s+(?=\w+:=)", str(robot).strip())
    values = _read(source, Path(), ())
    values["xacro_args"] = values["xacro_args"] | dict(a.split(":=", 1) for a in arguments)
    if "urdf" in values:
        values.setdefault("mobile", False)
    groups = (Description, ArmLimits, _Cell)
    known = [name for group in groups for name in group.model_fields]
    for key in values.keys() - set(known):
        close = get_close_matches(str(key), known, 1, 0.8)
        advice = f"is it {close[0]!r}?" if close else "a node's other parameters go under `ros`"
        raise InputError(f"{source}: unknown key {key!r}; {advice}")
    description, limits, cell = (
        _checked(group, {k: v for k, v in values.items() if k in group.model_fields}, source)
        for group in groups
    )
    name = Path(source).name.split(".")[0]
    return Profile(name, description, limits, cell.center, cell.diagonal, cell.ros)


def _read(source: str, folder: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    """The file's keys, over those of the profile that it extends."""
    path = _FOLDER / f"{source}.yaml" if source in PRESETS else folder / Path(source).expanduser()
    if not path.is_file():
        raise InputError(
            f"{source!r} is neither a robot ({', '.join(PRESETS)}) nor a profile, URDF or xacro"
        )
    values: dict[str, Any] = {name: {} for name in _MERGED}
    if path.suffix.lower() not in (".yaml", ".yml"):
        return values | {"urdf": path.absolute()}
    if path.resolve() in extending:
        raise InputError(f"{path} extends itself")
    own = _read_yaml(path)
    if (parent := own.pop("extends", None)) is not None:
        values = _read(str(parent), path.parent, (*extending, path.resolve()))
    for name in _MERGED:
        if not isinstance(more := own.pop(name, None) or {}, dict):
            raise InputError(f"{path}: {name} must hold `name: value` lines")
        values[name] |= more
    folders = own.get("package_paths", [])
    if not isinstance(folders, list):
        raise InputError(f"{path}: package_paths must be a list of folders")
    if folders := [Packages(path).resolve(str(folder)) for folder in folders]:
        own["package_paths"] = folders
    if "urdf" in own:  # an inherited SRDF is of the other URDF
        values.pop("srdf", None)
    for name in own.keys() & {"urdf", "srdf"}:
        own[name] = own[name] and Packages(path, folders).resolve(str(own[name]))
    return values | own


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `name: value` lines")
    if (version := values.pop("version", VERSION)) != VERSION:
        raise InputError(f"{path} is of version {version}, and this nbv reads {VERSION}")
    return values


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key: a second `boxes` would silently drop the first one's obstacles."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in (key for key in keys if keys.count(key) > 1):
            raise yaml.YAMLError(f"the key {key!r} is given twice")
        return super().construct_mapping(node, deep)


def _checked(group: type[Settings], values: dict[str, Any], source: str) -> Any:
    try:
        return group(**values)
    except ValidationError as error:
        first = error.errors()[0]
        key, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {key}: {cause}") from error
