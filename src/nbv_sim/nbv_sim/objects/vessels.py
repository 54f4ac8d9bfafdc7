"""Hollow, turned things: mugs, and vases from bowls to amphorae."""

from __future__ import annotations

import numpy as np

from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import hsv, lathe, tube

_CREAM = np.array([238, 230, 214])
_HEIGHTS = np.linspace(0, 1, 22)


def mug(rng: np.random.Generator) -> Mesh:
    radii = _profile(0.42 * rng.uniform([0.65, 0.9, 0.9], [1.0, 1.15, 1.15]))
    height, glaze = rng.uniform(0.6, 1.4), hsv(rng.random(), rng.uniform(0.45, 0.75), 0.72)
    parts = [_body(rng, radii, height, glaze), _handle(rng, radii, height, (0.2, 0.82), glaze)]
    if rng.random() < 0.25:
        saucer = [(0, -0.05), (0.4, -0.05), (0.85, 0.08), (0.84, 0.11), (0.4, 0), (0, 0)]
        parts.append(lathe(saucer, _CREAM, 40))
    return merge_meshes(parts)


def vase(rng: np.random.Generator) -> Mesh:
    radii = _profile(rng.uniform([0.15, 0.3, 0.3, 0.12, 0.15], [0.35, 0.55, 0.55, 0.4, 0.55]))
    height, clay = rng.uniform(0.4, 1.7), hsv(rng.uniform(-0.45, 0.1), 0.6, 0.7)
    parts = [_body(rng, radii, height, clay)]
    count = rng.integers(4)
    for index in range(count):
        azimuth = 2 * np.pi * index / count
        parts.append(_handle(rng, radii, height, (0.5, 0.9), clay, azimuth))
    return merge_meshes(parts)


def _profile(knots: np.ndarray) -> np.ndarray:
    """The radius at each of `_HEIGHTS`, on the polynomial through evenly spaced knots."""
    curve = np.polynomial.Polynomial.fit(np.linspace(0, 1, len(knots)), knots, len(knots) - 1)
    return np.maximum(curve(_HEIGHTS), 0.1)


def _body(rng: np.random.Generator, radii: np.ndarray, height: float, color: np.ndarray) -> Mesh:
    wall = rng.uniform(0.025, 0.055)
    outside = np.c_[radii, _HEIGHTS * height]
    inside = (outside - [wall, 0])[:1:-2]
    rim = [(radii[-1] - wall / 2, height + wall / 3)]
    profile = np.vstack([[(0, 0)], outside, rim, inside, [(0, inside[-1, 1])]])
    colors = np.tile(_CREAM.astype(float), (len(profile), 1))
    painted = np.sin(_HEIGHTS * rng.uniform(8, 25) + rng.uniform(0, 6.3)) < 0.7
    colors[1 : len(outside) + 1][painted] = color
    return lathe(profile, colors, 48)


def _handle(
    rng: np.random.Generator,
    radii: np.ndarray,
    height: float,
    span: tuple[float, float],
    color: np.ndarray,
    azimuth: float = 0.0,
) -> Mesh:
    angle = np.linspace(0, np.pi, 17)
    level = np.interp(-np.cos(angle), (-1, 1), span)
    ends = np.interp(span, _HEIGHTS, radii) - 0.01
    reach = np.interp(level, span, ends) + rng.uniform(0.24, 0.38) * np.sin(angle)
    path = np.c_[reach * np.cos(azimuth), reach * np.sin(azimuth), level * height]
    return tube(path, rng.uniform(0.03, 0.055), color, 10)
