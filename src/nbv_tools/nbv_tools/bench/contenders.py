"""What is compared: a method with its options, written `method,option=value,…`."""

import hashlib
from dataclasses import dataclass, fields
from functools import cache
from inspect import getsourcefile
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import TypeAdapter, ValidationError

import nbv_planner
import nbv_sim
from nbv_planner import InputError, Options, Planner, ViewSpace
from nbv_planner.planning.methods import scorer_class
from nbv_tools import bench
from nbv_tools.bench.sightings import SENSORS

ORACLE = "oracle"


@dataclass(frozen=True)
class Contender:
    label: str
    method: str
    options: Options
    sensor: str

    @classmethod
    def parse(cls, text: str) -> "Contender":
        """Besides the planner's options, `sensor` is depth, cloud or noisy."""
        method, *settings = (part.strip() for part in text.split(","))
        known = ["sensor", *(field.name for field in fields(Options))]
        given: dict[str, Any] = {}
        for setting in settings:
            name, equals, value = setting.partition("=")
            if not equals or name.strip() not in known:
                raise InputError(
                    f"{setting!r} in {text!r} is not option=value with one of {', '.join(known)}; "
                    "to compare several methods, repeat --method"
                )
            given[name.strip()] = value.strip()
        sensor = given.pop("sensor", "depth")
        if sensor not in SENSORS:
            raise InputError(f"unknown sensor {sensor!r}; choose from {', '.join(SENSORS)}")
        try:
            options = TypeAdapter(Options).validate_python(given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{text!r}: {' '.join(map(str, first['loc']))} {first['msg']}"
            ) from None
        return cls(text, method, options, sensor)

    def planner(self, views: ViewSpace, seed: int) -> Planner:
        """The protocols' regions and poses are exact, so there is nothing to correct."""
        return Planner(
            views, self.method, seed, correct_region=False, refine_poses=False, **vars(self.options)
        )

    def fingerprint(self) -> str:
        """Changes with the settings, weights and code, so that no stale result is resumed."""
        digest = hashlib.sha256(f"{self.label} {code_digest(nbv_planner, nbv_sim, bench)}".encode())
        if self.options.weights:
            digest.update(Path(self.options.weights).expanduser().read_bytes())
        if self.method != ORACLE and (source := getsourcefile(scorer_class(self.method))):
            digest.update(Path(source).read_bytes())
        return digest.hexdigest()[:16]


@cache
def code_digest(*packages: ModuleType) -> str:
    """Changes with any source or weights file of these packages."""
    digest = hashlib.sha256()
    for root in (Path(package.__path__[0]) for package in packages):
        for path in sorted([*root.rglob("*.py"), *root.rglob("*.safetensors")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()
