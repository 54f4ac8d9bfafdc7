"""JSON files that people edit, read with messages that name the line or the key."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from nbv_planner.common.files import atomic_path
from nbv_planner.errors import InputError


class Section(BaseModel):
    """Keys of the user's own are allowed, unless one looks like a misspelling of ours."""

    model_config = ConfigDict(allow_inf_nan=False, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspellings(cls, data: Any) -> Any:
        if isinstance(data, dict):
            absent = {name.lower(): name for name in cls.model_fields if name not in data}
            for key in sorted(data.keys() - cls.model_fields.keys()):
                if close := get_close_matches(key.strip().lower(), absent, 1, 0.85):
                    raise ValueError(f"unknown key {key!r}; is it {absent[close[0]]!r}?")
        return data


class Document(Section):
    """A whole file. A subclass raises the default of `version` when its format changes."""

    version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        with explained(path):
            data = read_json(path)
            known = cls.model_fields["version"].default
            version = data.get("version") if isinstance(data, dict) else None
            if isinstance(version, int | float) and version > known:
                raise ValueError(f"it is of version {version}, and this nbv reads {known}: upgrade")
            return cls.model_validate(data)

    def write(self, path: Path) -> None:
        with atomic_path(path) as draft:
            draft.write_text(self.as_text() + "\n", encoding="utf-8")

    def as_text(self) -> str:
        """JSON with a line for each key and for each entry of a list, to keep it editable."""

        def entry(value: Any) -> str:
            if isinstance(value, list) and value:
                return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
            return json.dumps(value)

        data = self.model_dump(exclude_none=True)
        return "{\n" + ",\n".join(f" {json.dumps(k)}: {entry(v)}" for k, v in data.items()) + "\n}"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """What goes wrong in reading the file becomes an InputError that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}); "
            "comments and trailing commas are not allowed"
        ) from error
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}: {key.lstrip('.') + ': ' if key else ''}{message}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {repeated!r} is given twice")
    return data
