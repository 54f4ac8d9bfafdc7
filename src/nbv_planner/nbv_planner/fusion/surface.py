"""The triangle mesh of a model."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.fusion.cloud import Cloud

_CRUMB_FACES = 40
_SMOOTHING_PASSES = 3


class Surface(NamedTuple):
    vertices: FloatArray  # (V, 3)
    faces: IntArray  # (F, 3), anticlockwise from outside
    colors: ByteArray | None  # (V, 3)
    first_view: IntArray  # (V,) the index of the frame that first saw each vertex

    @classmethod
    def on_cloud(
        cls, vertices: FloatArray, faces: IntArray, cloud: Cloud, nearest: IntArray
    ) -> "Surface":
        """A surface whose vertices take colour and first view from those points of the cloud."""
        colors = None if cloud.colors is None else cloud.colors[nearest]
        return cls(vertices, faces, colors, cloud.first_view[nearest])

    def with_faces(self, kept: BoolArray) -> "Surface":
        """Only those faces, and the vertices that they use."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces[kept]] = True
        colors = None if self.colors is None else self.colors[used]
        faces = (np.cumsum(used) - 1)[self.faces[kept]]
        return Surface(self.vertices[used], faces, colors, self.first_view[used])

    def without_crumbs(self) -> "Surface":
        """Without the loose pieces that are only a few voxels large, unless all are."""
        if len(self.faces) == 0:
            return self
        _, labels = csgraph.connected_components(_edges(len(self.vertices), self.faces))
        pieces = labels[self.faces[:, 0]]
        sizes = np.bincount(pieces)
        return self.with_faces(sizes[pieces] >= min(_CRUMB_FACES, sizes.max()))


def smoothed(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Vertices drawn towards their neighbours, which takes out the voxels' steps."""
    edges = _edges(len(vertices), faces)
    degrees = edges.sum(axis=1)[:, None]
    for _ in range(_SMOOTHING_PASSES):
        vertices = vertices + 0.6 * (edges @ vertices - degrees * vertices) / np.maximum(degrees, 1)
    return vertices


def _edges(vertex_count: int, faces: IntArray) -> csr_array:
    ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    one_way = csr_array((np.ones(faces.size), ends), shape=(vertex_count, vertex_count))
    return one_way + one_way.T
