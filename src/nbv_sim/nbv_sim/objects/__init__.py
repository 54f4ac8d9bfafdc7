"""Built-in objects. Each name is a seeded family, standing on z = 0, in metres."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nbv_planner.errors import InputError
from nbv_sim.mesh import Mesh
from nbv_sim.objects.basket import basket
from nbv_sim.objects.chair import chair
from nbv_sim.objects.fresco import fresco
from nbv_sim.objects.plant import plant
from nbv_sim.objects.vessels import mug, vase

_FAMILIES: dict[str, Callable[[np.random.Generator], Mesh]] = {
    "plant": plant,
    "fresco": fresco,
    "chair": chair,
    "mug": mug,
    "vase": vase,
    "basket": basket,
}
BUILT_IN = tuple(_FAMILIES)
BUILT_IN_DIAGONAL_M = 0.45


def build_object(name: str, seed: int = 0) -> Mesh:
    """A member of the family `name`, 0.45 m across its bounding box, centred on the Z axis."""
    if name not in _FAMILIES:
        raise InputError(f"no built-in object {name!r}; choose from {', '.join(BUILT_IN)}")
    mesh = _FAMILIES[name](np.random.default_rng(seed)).fitted(BUILT_IN_DIAGONAL_M)
    return Mesh(mesh.vertices - [0.0, 0.0, mesh.bounds[0, 2]], mesh.faces, mesh.colors)
