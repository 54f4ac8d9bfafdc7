"""Samples of several frames, together in the world."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.geometry import transform_points
from nbv_planner.perception.cleaning import CleanFrame


class Samples(NamedTuple):
    points: FloatArray  # (M, 3)
    normals: FloatArray  # (M, 3)
    sigmas: FloatArray  # (M,)
    areas: FloatArray  # (M,) of surface that each stands for, as if it faced its camera
    frames: IntArray  # (M,) which frame each is from
    image_positions: FloatArray  # (M, 2) from -1 to 1

    @classmethod
    def of(cls, frame: CleanFrame, pose: FloatArray, number: int, chosen: IntArray) -> "Samples":
        points = frame.points.take(chosen, axis=0)
        return cls(
            transform_points(pose, points),
            frame.normals.take(chosen, axis=0) @ pose[:3, :3].T,
            frame.noise * points[:, 2] ** 2,
            (points[:, 2] * frame.stride / frame.image.K[0, 0]) ** 2,
            np.full(len(chosen), number),
            frame.image_positions(chosen),
        )

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> "Samples":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def where(self, kept: BoolArray | slice) -> "Samples":
        chosen = np.arange(len(self.points))[kept]
        return Samples._make(array.take(chosen, axis=0) for array in self)
