"""The triangle mesh of a model."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csgraph, csr_array

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.geometry import lengths


class Surface(NamedTuple):
    vertices: FloatArray  # (V, 3)
    faces: IntArray  # (F, 3), anticlockwise from outside
    colors: ByteArray | None  # (V, 3)
    first_view: IntArray  # (V,) the index of the frame that first saw each vertex
    confidence: FloatArray | None = None  # (V,) up to one; zero where the surface is a guess

    @property
    def guessed(self) -> BoolArray:
        """For each face, whether it spans a place that no frame measured."""
        if self.confidence is None:
            return np.zeros(len(self.faces), bool)
        a, b, c = (self.confidence == 0).take(self.faces).T
        return a | b | c

    def with_faces(self, kept: BoolArray) -> "Surface":
        """Only those faces, and the vertices that they use."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces[kept]] = True
        return self.remeshed(self.vertices[used], (np.cumsum(used) - 1)[self.faces[kept]], used)

    def remeshed(
        self, vertices: FloatArray, faces: IntArray, sources: IntArray | BoolArray
    ) -> "Surface":
        """Another mesh, whose vertices take their values from those vertices of this one."""
        colors = None if self.colors is None else self.colors[sources]
        confidence = None if self.confidence is None else self.confidence[sources]
        return Surface(vertices, faces, colors, self.first_view[sources], confidence)


def area_vectors(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """(F, 3) each face's normal, as long as its area."""
    return _vectors_and_sums(vertices, faces)[0]


def vertex_normals(vertices: FloatArray, faces: IntArray) -> FloatArray:
    sums = _vectors_and_sums(vertices, faces)[1]
    sums[lengths(sums) < 1e-30] = 0, 0, 1  # among faces with no area
    return sums / lengths(sums)[:, None]


def _vectors_and_sums(vertices: FloatArray, faces: IntArray) -> tuple[FloatArray, FloatArray]:
    vectors, sums = np.empty((len(faces), 3)), np.zeros((len(vertices), 3))
    _add_faces(
        np.ascontiguousarray(vertices, np.float64),
        np.ascontiguousarray(faces, np.int32),
        vectors,
        sums,
    )
    return vectors, sums


@numba.njit(cache=True, nogil=True)
def _add_faces(at: FloatArray, faces: IntArray, vectors: FloatArray, sums: FloatArray) -> None:
    """Find each face's area vector, and add it to the sums of its corners."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            part = (at[b, y] - at[a, y]) * (at[c, z] - at[a, z])
            part = (part - (at[b, z] - at[a, z]) * (at[c, y] - at[a, y])) / 2
            vectors[face, x] = part
            sums[a, x] += part
            sums[b, x] += part
            sums[c, x] += part


def neighbour_means(vertex_count: int, faces: IntArray) -> csr_array:
    """The matrix that takes values at a closed mesh's vertices to the mean of each one's ring."""
    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    shares = (1 / np.bincount(starts, minlength=vertex_count).clip(1)).astype(np.float32)[starts]
    return csr_array((shares, (starts, ends)), shape=(vertex_count, vertex_count))


def pieces(links: csr_array, among: BoolArray | None = None) -> IntArray:
    """For each vertex, or each of those `among`, the number of its connected piece."""
    links = links if among is None else links[among][:, among]
    return csgraph.connected_components(links, directed=False)[1]
