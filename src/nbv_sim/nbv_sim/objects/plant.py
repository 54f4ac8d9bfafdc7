"""Potted plants: leaves on stalks, rosettes of blades, and small trees."""

from __future__ import annotations

import numpy as np

from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import hsv, lathe, sheet, tube

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def plant(rng: np.random.Generator) -> Mesh:
    foliage = (_rosette, _tree, _stalked, _stalked)[rng.integers(4)]
    radius, height = rng.uniform(0.16, 0.26), rng.uniform(0.22, 0.4)
    soil = np.array([0.0, 0.0, 0.88 * height])
    green = hsv(rng.uniform(0.24, 0.36), rng.uniform(0.6, 0.8), rng.uniform(0.5, 0.65))
    return merge_meshes([_pot(rng, radius, height), *foliage(rng, soil, green)])


def _pot(rng: np.random.Generator, radius: float, height: float) -> Mesh:
    foot, lip = rng.uniform(0.6, 0.95), rng.uniform(1.02, 1.12)
    outside = [(0, 0), (foot, 0), (1, 0.8), (lip, 0.8), (lip, 1), (0.92, 1), (0.9, 0.88)]
    soil = [(0.89, 0.88), (0, 0.9)]
    clay = hsv(0.04, 0.68, 0.78) if rng.random() < 0.7 else hsv(rng.random(), 0.35, 0.8)
    colors = [clay] * len(outside) + [hsv(0.07, 0.5, 0.25)] * len(soil)
    return lathe(
        np.array(outside + soil) * [radius, height], colors, int(rng.choice([4, 8, 36, 36, 36]))
    )


def _arc(
    start: np.ndarray, azimuth: float, pitch: tuple[float, float], length: float
) -> np.ndarray:
    """Nine points from `start`, climbing at a pitch that goes from one value to the other."""
    angle = np.linspace(*pitch, 8)
    steps = np.c_[np.cos(angle) * np.cos(azimuth), np.cos(angle) * np.sin(azimuth), np.sin(angle)]
    return start + np.vstack([np.zeros(3), np.cumsum(steps, axis=0)]) * length / len(steps)


def _leaf(
    rng: np.random.Generator, rib: np.ndarray, azimuth: float, width: float, green: np.ndarray
) -> Mesh:
    side = np.array([-np.sin(azimuth), np.cos(azimuth), rng.normal(0, 0.25)])
    normal = np.cross(np.gradient(rib, axis=0), side)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    outline = width / 2 * np.sin(np.pi * np.linspace(0.01, 0.99, len(rib)) ** 0.75)[:, None, None]
    across = np.linspace(-1, 1, 5)[:, None]
    blade = across * side + rng.uniform(0.1, 0.5) * np.abs(across) * normal[:, None]
    color = green * rng.uniform(0.75, 1.2) + (across == 0) * np.array([45, 45, 20])
    return sheet(rib[:, None] + outline * blade, color)


def _stalked(rng: np.random.Generator, soil: np.ndarray, green: np.ndarray) -> list[Mesh]:
    count, size, breadth = rng.integers(7, 26), rng.uniform(0.24, 0.42), rng.uniform(0.4, 0.8)
    parts = []
    for index in range(count):
        azimuth, youth = index * _GOLDEN_ANGLE + rng.normal(0, 0.2), index / count
        pitch = 0.5 + 0.8 * youth
        stalk = _arc(soil, azimuth, (1.5, pitch), rng.uniform(0.2, 0.35) + 0.35 * youth)
        length = size * rng.uniform(0.75, 1.15)
        rib = _arc(stalk[-1], azimuth, (pitch - 0.4, pitch - rng.uniform(1.0, 1.9)), length)
        parts += [
            tube(stalk, 0.008, green * 1.1, 5),
            _leaf(rng, rib, azimuth, breadth * length, green),
        ]
    return parts


def _rosette(rng: np.random.Generator, soil: np.ndarray, green: np.ndarray) -> list[Mesh]:
    count, width, droop = rng.integers(10, 50), rng.uniform(0.05, 0.16), rng.uniform(0.2, 2.0)
    parts = []
    for index in range(count):
        azimuth, pitch = index * _GOLDEN_ANGLE, 0.75 + 0.8 * index / count
        bend = droop * rng.uniform(0.5, 1.1)
        rib = _arc(soil, azimuth, (pitch, pitch - bend), rng.uniform(0.45, 0.8))
        parts.append(_leaf(rng, rib, azimuth, width, green))
    return parts


def _tree(rng: np.random.Generator, soil: np.ndarray, green: np.ndarray) -> list[Mesh]:
    bark, size = hsv(0.08, 0.5, 0.42), rng.uniform(0.15, 0.27)
    trunk = _arc(soil, rng.uniform(0, 6.3), (1.3, 1.8), rng.uniform(0.45, 0.85))
    parts = [tube(trunk, np.linspace(0.028, 0.01, len(trunk)), bark)]
    for index in range(rng.integers(5, 13)):
        azimuth = index * _GOLDEN_ANGLE
        branch = _arc(trunk[8 - index % 6], azimuth, (1.1, 0.2), rng.uniform(0.2, 0.4))
        parts.append(tube(branch, 0.007, bark, 5))
        for node in range(2, 9, 2):
            heading = azimuth + rng.uniform(-1.5, 1.5)
            rib = _arc(branch[node], heading, (rng.uniform(0, 0.9), rng.uniform(-1, 0)), size)
            parts.append(_leaf(rng, rib, heading, 0.55 * size, green))
    return parts
