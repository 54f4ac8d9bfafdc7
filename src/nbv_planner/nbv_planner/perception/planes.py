"""Planes among the samples, and which of them are the room."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.geometry import turn_from_z
from nbv_planner.perception.cleaning import CleanFrame, at_border
from nbv_planner.perception.estimate import Plane
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.samples import Samples

# Lengths are in widths of the view.
CLEARANCE = 0.002  # above a plane and its noise, where other things begin
SLACK = 0.015  # how far one frame's view of a plane may be from the others'
_ROOM_SPAN = 1.1
_ROOM_AREA = 0.15  # in some one frame; tops that happen to be equally high have less

_FACES_ALIKE = 0.85  # cosine
_GUESSES = 40
_FEWEST_POINTS = 30


class Patch(NamedTuple):
    """A plane, whose normal faces the cameras, with the samples that lie on it."""

    plane: Plane
    samples: Samples


class Cut(NamedTuple):
    """A plane as one frame sees it, in its camera. What is `clear` of it is something else."""

    normal: FloatArray
    offset: float
    margin: float  # metres
    noise: float  # a further margin of this × z²

    def heights(self, points: FloatArray) -> FloatArray:
        return points @ self.normal - self.offset

    def margins(self, points: FloatArray) -> FloatArray:
        return self.margin + self.noise * points[:, 2] ** 2


def find_planes(
    samples: Samples, width: float, most: int, facing: FloatArray | None = None
) -> Iterator[Patch]:
    """The fullest planes, one after another; with `facing`, only those with that normal."""
    rng = np.random.default_rng(0)
    if facing is not None:
        samples = samples.where(samples.normals @ facing > _FACES_ALIKE)
    samples = samples.where(np.abs(samples.normals).sum(axis=1) > 0)
    for _ in range(most):
        if len(samples.points) < _FEWEST_POINTS:
            return
        tolerances = 2.5 * samples.sigmas + 2 * CLEARANCE * width
        plane = _best_guess(samples, tolerances, rng, facing)
        alike = samples.normals @ plane.normal > _FACES_ALIKE
        for widening in (3.0, 1.5, 1.0, 0.7):
            on_plane = alike & (np.abs(plane.heights(samples.points)) < widening * tolerances)
            if on_plane.sum() < _FEWEST_POINTS:
                return
            plane = _fitted(samples.points[on_plane], tolerances[on_plane] ** -2, plane)
        misses = np.abs(plane.heights(samples.points))
        yield Patch(plane, samples.where(alike & (misses < tolerances)))
        samples = samples.where(~alike | (misses > 1.5 * tolerances))


def _best_guess(
    samples: Samples, tolerances: FloatArray, rng: np.random.Generator, facing: FloatArray | None
) -> Plane:
    """One sample gives a plane. Its own normal is noisy, so it takes the mean of those like it."""
    seeds = rng.integers(len(samples.points), size=_GUESSES)
    voters = samples.where(slice(None, None, len(samples.points) // 500 + 1))
    alike = samples.normals[seeds] @ voters.normals.T > 0.95
    normals = (
        alike @ voters.normals + samples.normals[seeds]
        if facing is None
        else np.tile(facing, (_GUESSES, 1))
    )
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    offsets = np.einsum("ij,ij->i", normals, samples.points[seeds])
    near = np.abs(normals @ voters.points.T - offsets[:, None]) < 2 * np.median(tolerances)
    best = (near & (normals @ voters.normals.T > _FACES_ALIKE)).sum(axis=1).argmax()
    return Plane(normals[best], float(offsets[best]))


def _fitted(points: FloatArray, weights: FloatArray, guess: Plane) -> Plane:
    middle = weights @ points / weights.sum()
    spreads, axes = np.linalg.eigh((points - middle).T * weights @ (points - middle))
    normal: FloatArray = axes[:, 0] * np.sign(axes[:, 0] @ guess.normal)
    if spreads[1] < 9 * spreads[0]:  # a strip says little of its tilt
        normal = guess.normal
    return Plane(normal, float(normal @ middle))


def across(plane: Plane, points: FloatArray) -> FloatArray:
    """(M, 2) the points as seen from straight above the plane."""
    return points @ turn_from_z(plane.normal)[:, :2]


def is_room(patch: Patch, width: float, frame_count: int) -> bool:
    """Whether it is larger than anything that the view could hold, or runs right across most."""
    flat = across(patch.plane, patch.samples.points) / width
    span = 2 * np.quantile(np.linalg.norm(flat - np.median(flat, axis=0), axis=1), 0.97)
    area = np.bincount(patch.samples.frames, patch.samples.areas).max() / width**2
    if span > _ROOM_SPAN and area > _ROOM_AREA:
        return True
    positions, frames = patch.samples.image_positions, patch.samples.frames
    sides: BoolArray = np.hstack(
        [at_border(positions) & (sign * positions > 0) for sign in (1, -1)]
    )
    sides_reached = sum(np.bincount(frames, side, frames.max() + 1) > 0 for side in sides.T)
    return bool(np.count_nonzero(sides_reached >= 3) > frame_count / 2)


def cut_as_given(plane: Plane, frame: CleanFrame, pose: FloatArray, focus: Focus) -> Cut:
    normal, offset = plane.normal @ pose[:3, :3], -float(plane.heights(pose[:3, 3]))
    return Cut(normal, offset, CLEARANCE * focus.width, 2 * frame.noise)


def cut_as_seen(plane: Plane, frame: CleanFrame, pose: FloatArray, focus: Focus) -> Cut:
    """The plane fitted again in this frame, so that no error of pose or lens leaves slivers."""
    cut = cut_as_given(plane, frame, pose, focus)
    every = slice(None, None, len(frame.points) // 1500 + 1)
    points, center = frame.points[every], (focus.center - pose[:3, 3]) @ pose[:3, :3]
    heights, offsets = cut.heights(points), (points - center) / focus.width
    near = np.abs(heights) < SLACK * focus.width + 3 * frame.noise * points[:, 2] ** 2
    near &= (frame.normals[every] @ cut.normal > _FACES_ALIKE) & (np.abs(offsets).max(axis=1) < 1)
    if near.sum() < _FEWEST_POINTS:
        return cut._replace(margin=2 * cut.margin, noise=3 * frame.noise)
    heights, offsets, squares = heights[near], offsets[near], points[near, 2] ** 2
    along = offsets - np.outer(offsets @ cut.normal, cut.normal)
    design = np.column_stack([along, np.ones(len(along))])
    closeness = 1 / (1 + 6 * np.einsum("ij,ij->i", along, along)) / squares**2
    misses = heights - _middle(heights)
    for _ in range(3):
        spread = 1.48 * _middle(np.abs(misses) / squares) + 1e-12
        weights = closeness / (1 + (misses / (2 * spread * squares)) ** 2) ** 2
        stay_level = 1e-4 * weights.sum() * np.diag([1, 1, 1, 0])  # a small patch says little
        fit = np.linalg.solve(
            design.T * weights @ design + stay_level, design.T @ (weights * heights)
        )
        misses = heights - design @ fit
    tilt = fit[:3] / focus.width
    spread = 1.48 * _middle(np.abs(misses) / squares)
    return Cut(cut.normal - tilt, cut.offset + fit[3] - tilt @ center, cut.margin, 3 * spread)


def _middle(values: FloatArray) -> float:
    """A median, at a tenth of np.median's overhead."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
