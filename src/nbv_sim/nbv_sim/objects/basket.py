"""Open baskets and cages: thin bars that hide little, round things that they hide in part."""

from __future__ import annotations

import numpy as np

from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import hsv, lathe, tube


def basket(rng: np.random.Generator) -> Mesh:
    cane = hsv(rng.uniform(0.07, 0.12), 0.55, rng.uniform(0.6, 0.85))
    foot, height, bar = rng.uniform(0.28, 0.5), rng.uniform(0.25, 0.9), rng.uniform(0.01, 0.024)

    def wall(azimuth: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
        radius = foot + (0.5 - foot) * np.sin(np.pi / 2 * level)
        xyz = radius * np.cos(azimuth), radius * np.sin(azimuth), height * level
        return np.stack(np.broadcast_arrays(*xyz), axis=1)

    parts = [lathe([(0, 0), (foot, 0), (foot, 0.02), (0, 0.02)], cane * 0.85)]
    levels, twist = np.linspace(0, 1, 7), rng.choice([0, 0.6])
    for azimuth in np.linspace(0, 2 * np.pi, rng.integers(8, 30), endpoint=False):
        parts.append(tube(wall(azimuth + twist * levels, levels), bar, cane, 5))
    for level in np.linspace(1, 0, rng.integers(2, 8), endpoint=False):
        parts.append(tube(wall(np.linspace(0, 2 * np.pi, 29), level), 1.3 * bar, cane * 0.8, 5))
    half_turn = np.linspace(0, np.pi, 13)
    if rng.random() < 0.6:
        arch = height + rng.uniform(0.3, 0.55) * np.sin(half_turn)
        parts.append(tube(np.c_[0.5 * np.cos(half_turn), 0 * arch, arch], 1.6 * bar, cane))
    for index in range(rng.integers(5)):
        size = rng.uniform(0.09, 0.14)
        skin = hsv(rng.uniform(0, 0.25), 0.85, 0.85)
        fruit = lathe(size * np.c_[np.sin(half_turn), 1 - np.cos(half_turn)], skin, 16)
        place = [0.6 * foot * np.cos(1.57 * index), 0.6 * foot * np.sin(1.57 * index), 0.02]
        parts.append(Mesh(fruit.vertices + place, fruit.faces, fruit.colors))
    return merge_meshes(parts)
