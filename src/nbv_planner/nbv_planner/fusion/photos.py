"""One colour image: which vertices it shows, how well, and its colour at any point."""

from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.perception.estimate import Observation

# In voxels.
_CELL = 1.3  # of the depth buffer, so that the vertices leave no cell empty
_STEP = 7.0  # in depth between neighbouring cells, at an outline
_FEATHER = 5.0  # a photograph fades out over this distance from an outline
_HIDDEN = 6.0  # behind the frame's own reading
_LEAST_FACING = 0.1
_LARGEST_BUFFER = 2048


class Photo(NamedTuple):
    image: ByteArray  # (H, W, 3), cropped to the object
    projection: FloatArray  # (3, 4) from the world to that image
    pixel: float  # how wide a pixel is on the object

    def add_colors(
        self, points: FloatArray, weights: FloatArray, gain: FloatArray, total: FloatArray
    ) -> None:
        """Add to (M, 3) `total` each point's colour, times its weight and the (3,) gain."""
        _add_samples(self.image, self.projection, points, weights, gain, total)


def photo_of(
    seen: Observation, vertices: FloatArray, normals: FloatArray, voxel: float
) -> tuple[Photo, FloatArray]:
    """A frame's photograph, and a weight for each vertex: zero where it is not shown.

    Weights favour near, head-on views, and fade towards outlines, where a small error in the
    pose would paint the background onto the object.
    """
    frame, image = seen.frame, seen.frame.color
    assert image is not None
    K, pose = frame.K, frame.T_world_camera
    if frame.color_camera is not None:
        K, pose = frame.color_camera.K, pose @ frame.color_camera.T_camera_color
    projection = K @ invert_pose(pose)[:3]
    places = np.empty((4, len(vertices)), np.float32)
    _project(vertices, normals, projection, pose[:3, 3].copy(), places)
    height, width = image.shape[:2]
    u, v, z, _ = places
    inside = np.flatnonzero((z > 0) & (u >= 0) & (u <= width - 1) & (v >= 0) & (v <= height - 1))
    weights = np.zeros(len(vertices), np.float32)
    if len(inside) == 0:
        return Photo(image, projection, np.inf), weights
    u, v, z, facing = places if len(inside) == len(vertices) else places.take(inside, axis=1)
    pixel = float(z.mean()) / K[0, 0]
    left, top = max(int(u.min()) - 2, 0), max(int(v.min()) - 2, 0)
    crop = np.s_[top : int(v.max()) + 4, left : int(u.max()) + 4]

    cell = max(_CELL * voxel / pixel, max(width, height) / _LARGEST_BUFFER)
    rows, columns = ((v - top) / cell + 1).astype(np.intp), ((u - left) / cell + 1).astype(np.intp)
    nearest = np.full((rows.max() + 2, columns.max() + 2), 2 * z.max() + 9 * voxel, np.float32)
    cells = rows * nearest.shape[1] + columns
    np.minimum.at(nearest.ravel(), cells, z)
    nearest = ndimage.grey_opening(nearest, 2)  # closes the pinholes between vertices
    outline = ndimage.morphological_gradient(nearest, 3) > 2 * _STEP * voxel
    fade = np.minimum(ndimage.distance_transform_edt(~outline) * _CELL / _FEATHER, 1)
    front = np.flatnonzero((facing > _LEAST_FACING) & (z < nearest.take(cells) + 4 * voxel))
    shown, z = inside[front], z[front]
    sharpness = facing[front] * (voxel * K[0, 0] / z) ** 2
    weights[shown] = sharpness**2 * facing[front] ** 3 * (0.003 + fade.take(cells[front]) ** 2)
    weights[shown] *= _unobstructed(seen, vertices[shown], voxel)

    image = image[crop]
    if frame.color_camera is None:  # an image made from a cloud is black between its points
        blank = ~image.any(axis=2) & ~np.isfinite(frame.depth[crop])
        if blank.any() and not blank.all():
            image = image[tuple(ndimage.distance_transform_edt(blank, None, False, True))]
    projection[:2] -= np.outer((left, top), projection[2])
    return Photo(np.array(image, order="C"), projection, pixel), weights


def _unobstructed(seen: Observation, points: FloatArray, voxel: float) -> FloatArray:
    """One where the frame's own depth confirms a point; zero where it shows something else."""
    frame = seen.frame
    local = transform_points(invert_pose(frame.T_world_camera), points)
    columns, rows = np.rint(frame.K[:2] @ local.T / np.maximum(local[:, 2], 1e-6)).astype(np.intp)
    pixels = np.ravel_multi_index((rows, columns), frame.depth.shape, "clip")
    behind = (local[:, 2] - frame.depth.take(pixels)) / voxel
    confirmed = seen.on_object.take(pixels) & (behind > -_HIDDEN)
    return np.where((behind > _HIDDEN) | np.isinf(behind), 0, np.where(confirmed, 1, 0.1))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _project(
    points: FloatArray, normals: FloatArray, P: FloatArray, eye: FloatArray, places: FloatArray
) -> None:
    """Fill the rows of `places`: column, row, depth, and the cosine of the angle of view."""
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = P[2, 0] * x + P[2, 1] * y + P[2, 2] * z + P[2, 3]
        places[0, i] = (P[0, 0] * x + P[0, 1] * y + P[0, 2] * z + P[0, 3]) / depth
        places[1, i] = (P[1, 0] * x + P[1, 1] * y + P[1, 2] * z + P[1, 3]) / depth
        x, y, z = eye[0] - x, eye[1] - y, eye[2] - z
        facing = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
        places[2, i], places[3, i] = depth, facing / np.sqrt(x * x + y * y + z * z)


@numba.njit(inline="always")
def _cubic(t: float) -> tuple[float, float, float, float]:
    """Catmull-Rom weights of four pixels in a row, for a place `t` past the second."""
    s = 1 - t
    return -0.5 * t * s * s, s + t * s * (1 - 1.5 * t), t + t * s * (1 - 1.5 * s), -0.5 * s * t * t


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _add_samples(
    image: ByteArray,
    P: FloatArray,
    points: FloatArray,
    weights: FloatArray,
    gain: FloatArray,
    total: FloatArray,
) -> None:
    last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
    for i in range(len(points)):
        if weights[i] == 0:
            continue
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = max(P[2, 0] * x + P[2, 1] * y + P[2, 2] * z + P[2, 3], 1e-9)
        u = min(max((P[0, 0] * x + P[0, 1] * y + P[0, 2] * z + P[0, 3]) / depth, 0.0), last_column)
        v = min(max((P[1, 0] * x + P[1, 1] * y + P[1, 2] * z + P[1, 3]) / depth, 0.0), last_row)
        across, down = _cubic(u - int(u)), _cubic(v - int(v))
        red = green = blue = 0.0
        for j in range(4):
            row = min(max(int(v) + j - 1, 0), last_row)
            for k in range(4):
                column, share = min(max(int(u) + k - 1, 0), last_column), down[j] * across[k]
                red += share * image[row, column, 0]
                green += share * image[row, column, 1]
                blue += share * image[row, column, 2]
        total[i, 0] += weights[i] * gain[0] * red
        total[i, 1] += weights[i] * gain[1] * green
        total[i, 2] += weights[i] * gain[2] * blue
