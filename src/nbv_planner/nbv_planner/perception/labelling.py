"""Every pixel's label, from the cells that the object's samples fill."""

from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.perception.cleaning import CleanFrame
from nbv_planner.perception.estimate import Label
from nbv_planner.perception.planes import Cut

_GROWTH = 2  # cells; surface lies between the samples, and in frames that were not sampled
_MOST_CELLS = 160  # along a side
_NO_CUT = Cut(np.zeros(3), -1.0, 0.0, 0.0)
_SUPPORT, _OBJECT = int(Label.SUPPORT), int(Label.OBJECT)


class Extent(NamedTuple):
    """The space that belongs to the object: the cells that are `filled` and inside a ball."""

    filled: BoolArray
    origin: FloatArray
    cell: float
    ball: FloatArray  # centre and radius

    @classmethod
    def ball_only(cls, center: FloatArray, radius: float) -> "Extent":
        return cls(np.ones((1, 1, 1), bool), center - radius, 2 * radius, np.append(center, radius))

    @classmethod
    def around(cls, own: FloatArray, others: FloatArray, cell: float, ball: FloatArray) -> "Extent":
        """The cells near `own` points, but for those that hold only `others`."""
        low, high = own.min(axis=0), own.max(axis=0)
        cell = max(cell, float(np.max(high - low)) / _MOST_CELLS)
        origin = low - (_GROWTH + 0.5) * cell
        held = np.zeros(((high - origin) / cell).astype(int) + _GROWTH + 1, bool)
        held[tuple(((own - origin) / cell).astype(np.intp).T)] = True
        filled = ndimage.maximum_filter(held, 2 * _GROWTH + 1)
        foreign = np.floor((others - origin) / cell).astype(np.intp)
        taken = tuple(foreign[((foreign >= 0) & (foreign < held.shape)).all(axis=1)].T)
        filled[taken] = held[taken]
        return cls(filled, origin, cell, ball)

    def holds(self, points: FloatArray) -> BoolArray:
        cells = np.floor((points - self.origin) / self.cell).astype(np.intp)
        inside = np.minimum(cells, self.filled.shape - cells - 1).min(axis=1) >= 0
        inside[inside] = self.filled[tuple(cells[inside].T)]
        return inside & (np.linalg.norm(points - self.ball[:3], axis=1) < self.ball[3])


def label_pixels(frame: CleanFrame, pose: FloatArray, extent: Extent, cut: Cut | None) -> ByteArray:
    """(H, W) of `Label`."""
    image, cut = frame.image, cut or _NO_CUT
    T_grid_camera = pose[:3] / extent.cell
    T_grid_camera[:, 3] -= extent.origin / extent.cell
    ball = (extent.ball - np.append(extent.origin, 0)) / extent.cell
    labels = np.zeros(image.depth.shape, np.uint8)
    # Noise can pass for the object only right beside it, so the margin can be tighter here.
    plane = np.array([*cut.normal, cut.offset, 0.5 * cut.margin, 0.9 * cut.noise])
    _label(image.depth, image.K, T_grid_camera, extent.filled, ball, plane, labels)
    if image.mask is not None:
        labels[(labels == _OBJECT) & ~image.mask] = Label.OTHER
    return labels


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _label(
    depth: FloatArray,
    K: FloatArray,
    T: FloatArray,
    filled: BoolArray,
    ball: FloatArray,
    plane: FloatArray,
    labels: ByteArray,
) -> None:
    pitch = 1 / K[0, 0]
    for row in range(depth.shape[0]):
        down = (row - K[1, 2]) / K[1, 1]
        for column in range(depth.shape[1]):
            reading = depth[row, column]
            if not reading < np.inf:
                continue
            right = (column - K[0, 2]) * pitch
            height = (plane[0] * right + plane[1] * down + plane[2]) * reading - plane[3]
            margin = plane[4] + plane[5] * reading * reading
            if height < margin:
                if height > -abs(margin):
                    labels[row, column] = _SUPPORT
                continue
            x = (T[0, 0] * right + T[0, 1] * down + T[0, 2]) * reading + T[0, 3]
            y = (T[1, 0] * right + T[1, 1] * down + T[1, 2]) * reading + T[1, 3]
            z = (T[2, 0] * right + T[2, 1] * down + T[2, 2]) * reading + T[2, 3]
            in_grid = (
                0 <= x < filled.shape[0] and 0 <= y < filled.shape[1] and 0 <= z < filled.shape[2]
            )
            in_ball = (x - ball[0]) ** 2 + (y - ball[1]) ** 2 + (z - ball[2]) ** 2 < ball[3] ** 2
            if in_grid and in_ball and filled[int(x), int(y), int(z)]:
                labels[row, column] = _OBJECT
