"""Fresco fragments: a painted face on a slab of mortar with a broken edge."""

from __future__ import annotations

import numpy as np

from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import ripples, sheet

_PIGMENTS = np.array([[158, 44, 34], [208, 152, 58], [52, 98, 140], [74, 112, 84], [48, 40, 40]])
_PLASTER = np.array([232, 218, 188])
_MORTAR = np.array([176, 164, 146])
_SIDES = 88


def fresco(rng: np.random.Generator) -> Mesh:
    outline = _broken_outline(rng)
    thickness, curvature = rng.uniform(0.12, 0.4), rng.uniform(-0.12, 0.25)

    flat = np.linspace(0, 1, 30)[:, None, None] * outline
    face = np.dstack([flat, curvature * flat[..., 0] ** 2 + 0.004 * ripples(rng, flat, 0.4)])

    shrink = np.array([1, 1.01, 0.99, 0.95, 0.88, 0.76, 0.62, 0.47, 0.31, 0.15, 0])[:, None, None]
    depth = np.array([0, 0.25, 0.5, 0.75, 1, 1, 1, 1, 1, 1, 1])[:, None]
    rough = shrink * outline
    lumps = 1 + rng.uniform(0.1, 0.3) * ripples(rng, rough, 0.9)
    back = np.dstack([rough, curvature * rough[..., 0] ** 2 - thickness * depth * lumps])
    back += 0.018 * np.stack([ripples(rng, back, 0.22) for _ in range(3)], axis=-1)
    back[0] = face[-1]

    mortar = _MORTAR + 12 * ripples(rng, back, 0.2)[..., None]
    slab = merge_meshes([sheet(face, _painting(rng, flat), True), sheet(back, mortar, True)])
    lean = rng.uniform(0.9, 1.45) if rng.random() < 0.75 else rng.uniform(0, 0.3)
    T = np.eye(4)
    T[[0, 0, 2, 2], [0, 2, 0, 2]] = np.cos(lean), np.sin(lean), -np.sin(lean), np.cos(lean)
    return slab.transformed(T)


def _broken_outline(rng: np.random.Generator) -> np.ndarray:
    """Straight fractures between a few corners, with chips along them."""
    count = rng.integers(5, 10)
    angle = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    corners = np.c_[np.cos(angle), np.sin(angle)] * rng.uniform(0.65, 1.1, (count, 1))
    at = np.linspace(0, count, _SIDES, endpoint=False)
    edge = np.stack([np.interp(at, np.arange(count), c, period=count) for c in corners.T], axis=1)
    return edge * (1 + 0.03 * ripples(rng, edge, 0.3))[:, None] * [rng.uniform(0.65, 1), 1]


def _painting(rng: np.random.Generator, xy: np.ndarray) -> np.ndarray:
    """A rosette on a coloured ground, a border, and patches worn back to the plaster."""
    ground, border, petal = _PIGMENTS[rng.permutation(len(_PIGMENTS))[:3]]
    offset = xy - rng.uniform(-0.12, 0.12, 2)
    radius, angle = np.hypot(*offset.T).T, np.arctan2(offset[..., 1], offset[..., 0])
    petals = 0.3 + 0.12 * np.cos(rng.integers(5, 9) * angle)
    band = np.abs(xy @ [np.cos(turn := rng.uniform(0, 6.3)), np.sin(turn)] - 0.62)
    color = np.broadcast_to(ground, (*radius.shape, 3)).astype(float)
    for where, paint in (
        (band < 0.14, _PLASTER),
        (band < 0.08, border),
        (radius < petals + 0.06, _PLASTER),
        (radius < petals, petal),
        (radius < 0.09, _PLASTER),
    ):
        color[where] = paint
    wear = np.clip(ripples(rng, xy, 0.5) - 0.9, 0.05, 0.8)[..., None]
    return color + wear * (_PLASTER - color)
