"""A ray-cast depth camera."""

from dataclasses import dataclass

import numba
import numpy as np

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose, transform_points
from nbv_sim.mesh import Mesh

_GREY = 180


@dataclass(frozen=True)
class DepthCamera:
    """An exact pinhole camera. The defaults are those of the benchmark protocols."""

    width: int = 640
    height: int = 480
    focal: float = 476.0

    @property
    def K(self) -> FloatArray:
        cx, cy = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal, 0, cx], [0, self.focal, cy], [0, 0, 1]])

    def render(self, mesh: Mesh, T_world_camera: FloatArray, color: bool = False) -> DepthFrame:
        """The depth of a two-sided mesh, `+inf` where a ray misses; its colours on request."""
        vertices = transform_points(invert_pose(np.asarray(T_world_camera)), mesh.vertices)
        faces = np.ascontiguousarray(mesh.faces, dtype=np.int64)
        depth = np.full((self.height, self.width), np.inf, np.float32)
        if not color or (mesh.colors is None and mesh.texture is None):
            _cast_rays(vertices, faces, self.focal, depth, None, None, None)
            return DepthFrame(depth, self.K, T_world_camera)
        image = np.zeros((self.height, self.width, 3), np.uint8)
        hits = np.full(depth.shape, -1, np.int32)
        colors = np.full(vertices.shape, _GREY, np.uint8) if mesh.colors is None else mesh.colors
        _cast_rays(vertices, faces, self.focal, depth, colors, image, hits)
        frame = DepthFrame(depth, self.K, T_world_camera, image)
        if mesh.texture is not None:
            pixels = (hits >= 0) & (mesh.texture.image_of[hits] >= 0)
            corners = vertices[faces[hits[pixels]]]
            edges = np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
            shares = np.einsum("mcx,mx->mc", edges, frame.camera_points(pixels))
            shares /= shares.sum(axis=1, keepdims=True)
            image[pixels] = np.rint(mesh.texture.colors_at(hits[pixels], shares))
        return frame


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _cast_rays(
    vertices: FloatArray,
    faces: IntArray,
    focal: float,
    depth: FloatArray,
    colors: ByteArray | None,
    image: ByteArray | None,
    hits: IntArray | None,
) -> None:
    """Test each triangle against the rays in its image box: with one eye, that needs no tree."""
    height, width = depth.shape
    cx, cy = (width - 1) / 2, (height - 1) / 2
    for index in range(len(faces)):
        face = faces[index]
        a, b, c = _corner(vertices, face[0]), _corner(vertices, face[1]), _corner(vertices, face[2])
        if max(a[2], b[2], c[2]) <= 0:
            continue
        left, right = _pixel_span(a[0], b[0], c[0], a[2], b[2], c[2], focal, width)
        top, bottom = _pixel_span(a[1], b[1], c[1], a[2], b[2], c[2], focal, height)
        edge_a, edge_b, edge_c = _cross(b, c), _cross(c, a), _cross(a, b)
        volume = a[0] * edge_a[0] + a[1] * edge_a[1] + a[2] * edge_a[2]
        if volume == 0:
            continue
        for row in range(top, bottom):
            y = (row - cy) / focal
            # Along a row each corner's weight is linear in x, and a hit needs all three positive.
            low, high = (left - cx) / focal, (right - 1 - cx) / focal
            for edge in (edge_a, edge_b, edge_c):
                slope, offset = edge[0] * volume, (edge[1] * y + edge[2]) * volume
                if slope > 0:
                    low = max(low, -offset / slope)
                elif slope < 0:
                    high = min(high, -offset / slope)
                elif offset < 0:
                    high = -np.inf
            if low > high + 1e-9:
                continue
            first, last = np.ceil(low * focal + cx - 1e-7), np.floor(high * focal + cx + 1e-7)
            for column in range(int(first), int(last) + 1):
                x = (column - cx) / focal
                share_a = edge_a[0] * x + edge_a[1] * y + edge_a[2]
                share_b = edge_b[0] * x + edge_b[1] * y + edge_b[2]
                share_c = edge_c[0] * x + edge_c[1] * y + edge_c[2]
                total = share_a + share_b + share_c
                z = volume / total
                if not 0 < z < depth[row, column]:
                    continue
                depth[row, column] = z
                if colors is not None and image is not None and hits is not None:
                    hits[row, column] = index
                    for channel in range(3):
                        mixed = share_a * colors[face[0], channel]
                        mixed += share_b * colors[face[1], channel]
                        mixed += share_c * colors[face[2], channel]
                        image[row, column, channel] = min(255.0, max(0.0, mixed / total + 0.5))


Vector = tuple[float, float, float]


@numba.njit(inline="always")
def _corner(vertices: FloatArray, index: int) -> Vector:
    return vertices[index, 0], vertices[index, 1], vertices[index, 2]


@numba.njit(inline="always")
def _cross(p: Vector, q: Vector) -> Vector:
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@numba.njit(inline="always")
def _pixel_span(
    a: float, b: float, c: float, a_z: float, b_z: float, c_z: float, focal: float, size: int
) -> tuple[int, int]:
    """The half-open range of pixels on one axis that a triangle can touch."""
    if min(a_z, b_z, c_z) <= 0:
        return 0, size
    middle = (size - 1) / 2
    low = min(a / a_z, b / b_z, c / c_z) * focal + middle
    high = max(a / a_z, b / b_z, c / c_z) * focal + middle
    start = min(max(np.ceil(low - 1e-7), 0.0), size)
    return int(start), int(min(max(np.floor(high + 1e-7) + 1, 0.0), size))
