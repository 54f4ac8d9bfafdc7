"""The few surfaces that the built-in objects are made of."""

from __future__ import annotations

import colorsys

import numpy as np
from numpy.typing import ArrayLike

from nbv_sim.mesh import Mesh


def sheet(points: np.ndarray, color: ArrayLike, closed: bool = False) -> Mesh:
    """The surface through a (rows, columns, 3) grid; `closed` joins the last column to the first.

    `color` is RGB, broadcast over the grid.
    """
    rows, columns, _ = points.shape
    index = np.arange(rows * columns).reshape(rows, columns)
    if closed:
        index = np.hstack([index, index[:, :1]])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    colors = np.broadcast_to(np.clip(color, 0, 255), points.shape).astype(np.uint8)
    return Mesh(points.reshape(-1, 3).astype(float), faces, colors.reshape(-1, 3))


def lathe(profile: ArrayLike, color: ArrayLike, sides: int = 32) -> Mesh:
    """(radius, z) pairs turned about Z; `color` is one RGB, or one for each pair."""
    radius, z = np.asarray(profile, float).T[:, :, None]
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    grid = np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z)
    return sheet(np.stack(grid, axis=-1), np.reshape(color, (-1, 1, 3)), closed=True)


def tube(path: ArrayLike, radius: ArrayLike, color: ArrayLike, sides: int = 8) -> Mesh:
    """A capped tube along a roughly flat curve; `radius` is one value, or one for each point."""
    points = np.asarray(path, float)
    along = unit(np.gradient(points, axis=0))
    least_followed_axis = np.eye(3)[np.abs(along).max(axis=0).argmin()]
    across = unit(np.cross(along, least_followed_axis))
    angle = (np.arange(sides)[:, None] + 0.5) * 2 * np.pi / sides
    ring = np.cos(angle) * across[:, None] + np.sin(angle) * np.cross(along, across)[:, None]
    wall = points[:, None] + np.reshape(radius, (-1, 1, 1)) * ring
    first, last = (np.broadcast_to(end, (1, sides, 3)) for end in points[[0, -1]])
    return sheet(np.concatenate([first, wall, last]), color, closed=True)


def box(center: ArrayLike, size: ArrayLike, color: ArrayLike) -> Mesh:
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    rings = [np.c_[square * width, [z] * 4] for width, z in ((0, -1), (1, -1), (1, 1), (0, 1))]
    return sheet(np.array(rings) * np.asarray(size) / 2 + center, color, closed=True)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def hsv(hue: float, saturation: float, value: float) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value))


def ripples(rng: np.random.Generator, points: np.ndarray, wavelength: float) -> np.ndarray:
    """A smooth random field of about unit spread, sampled at (..., D) points."""
    waves = rng.normal(size=(points.shape[-1], 8)) * 2 * np.pi / wavelength / 2
    return np.sin(points @ waves + rng.uniform(0, 2 * np.pi, 8)).sum(axis=-1) / 2
