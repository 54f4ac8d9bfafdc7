"""From a file's axes and units to ours: Z up, metres."""

from __future__ import annotations

import numpy as np

from nbv_planner.errors import InputError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_TURN_TO_Z_UP = {
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "x": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-x": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
}


def to_z_up_metres(up: str, units: str | float) -> np.ndarray:
    """The 4×4 turn and scale for that up axis and unit (a name, or metres per unit)."""
    if up.lower() not in _TURN_TO_Z_UP:
        raise InputError(f"unknown up axis {up!r}; use one of {', '.join(_TURN_TO_Z_UP)}")
    if isinstance(units, str):
        if units.lower() not in METRES_PER_UNIT:
            raise InputError(f"unknown unit {units!r}; use one of {', '.join(METRES_PER_UNIT)}")
        units = METRES_PER_UNIT[units.lower()]
    T = np.eye(4)
    T[:3, :3] = units * np.array(_TURN_TO_Z_UP[up.lower()])
    return T
