"""Chairs and stools: four legs or a swivel base, with slatted, laddered or solid backs."""

from __future__ import annotations

import numpy as np

from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import box, hsv, lathe, tube


def chair(rng: np.random.Generator) -> Mesh:
    wood = hsv(rng.uniform(0.05, 0.1), rng.uniform(0.45, 0.7), rng.uniform(0.5, 0.8))
    cloth = hsv(rng.random(), 0.55, 0.65)
    half, height = rng.uniform(0.19, 0.3, 2), rng.uniform(0.3, 0.6)
    bar = rng.uniform(0.014, 0.032)
    seat = np.array([*half, height])
    parts = [box((0, 0, height), (*(2 * half + 2 * bar), rng.uniform(0.02, 0.05)), wood)]
    if rng.random() < 0.6:
        pad = rng.uniform(0.03, 0.1)
        parts.append(box((0, 0, height + pad / 2), (*(1.85 * half), pad), cloth))
    parts += (_legs if rng.random() < 0.8 else _swivel_base)(rng, seat, bar, wood)
    if rng.random() < 0.92:
        parts += _back(rng, seat, bar, wood, cloth)
    return merge_meshes(parts)


def _legs(rng: np.random.Generator, seat: np.ndarray, bar: float, wood: np.ndarray) -> list[Mesh]:
    tops = seat * [[1, 1, 1], [-1, 1, 1], [-1, -1, 1], [1, -1, 1]]
    splay, sides = rng.uniform(1, 1.3), int(rng.choice([4, 10]))
    feet = tops * [splay, splay, 0]
    parts = [tube(ends, [0.75 * bar, bar], wood, sides) for ends in np.stack([feet, tops], axis=1)]
    joints = feet + rng.uniform(0.25, 0.6) * (tops - feet)
    for first in range(0, 4, rng.choice([1, 2])) if rng.random() < 0.7 else ():
        parts.append(tube(joints[[first, first - 1]], 0.6 * bar, wood * 0.9, sides))
    return parts


def _swivel_base(
    rng: np.random.Generator, seat: np.ndarray, bar: float, wood: np.ndarray
) -> list[Mesh]:
    steel = np.full(3, wood.mean())
    parts = [lathe([(0, 0.06), (0.04, 0.06), (0.025, seat[2])], steel, 12)]
    for angle in np.linspace(0, 2 * np.pi, rng.integers(3, 6), endpoint=False):
        toe = [0.32 * np.cos(angle), 0.32 * np.sin(angle), bar]
        parts.append(tube([(0, 0, 0.11), toe], bar, steel))
    return parts


def _back(
    rng: np.random.Generator, seat: np.ndarray, bar: float, wood: np.ndarray, cloth: np.ndarray
) -> list[Mesh]:
    rise, recline, bow = rng.uniform(0.3, 0.6), rng.uniform(0, 0.3), rng.uniform(0, 0.07)

    def at(across: float, up: float) -> list[float]:
        behind = seat[0] + recline * rise * up + bow * up * (1 - across**2)
        return [-behind, across * seat[1], seat[2] + rise * up]

    def rail(up: float, radius: float, color: np.ndarray) -> Mesh:
        return tube([at(across, up) for across in np.linspace(-1, 1, 7)], radius, color)

    parts = [tube([at(side, 0), at(side, 1.05)], bar, wood) for side in (-1, 1)]
    parts.append(rail(1, 1.1 * bar, wood))
    style, count = rng.integers(3), rng.integers(2, 7)
    if style == 0:
        spindles = np.linspace(-1, 1, count + 2)[1:-1]
        parts += [tube([at(a, 0), at(a, 1)], 0.6 * bar, wood * 1.1) for a in spindles]
    elif style == 1:
        parts += [rail(up, 0.8 * bar, wood * 1.1) for up in np.linspace(0.3, 1, count)[:-1]]
    else:
        parts += [
            rail(up, 0.06 * rise, cloth) for up in np.arange(0.92, rng.uniform(0, 0.5), -0.08)
        ]
    for side in (-1, 1) if rng.random() < 0.4 else ():
        front = np.array([0.9 * seat[0], side * seat[1], seat[2]])
        elbow = front + np.array([0, 0, 0.45 * rise])
        parts += [tube([at(side, 0.45), elbow], bar, wood), tube([front, elbow], 0.8 * bar, wood)]
    return parts
