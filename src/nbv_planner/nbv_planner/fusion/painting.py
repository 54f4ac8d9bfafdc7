"""The colour of the surface, blended from the photographs that see each part of it best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.fusion.lighting import BRIGHTEST, even_lighting
from nbv_planner.fusion.photos import Photo, photo_of
from nbv_planner.fusion.surface import Surface, neighbour_means, vertex_normals
from nbv_planner.perception.estimate import Observation
from nbv_planner.perception.spreading import spread_out

_MOST_PHOTOS = 40
_EXPOSURE_VERTICES = 4000
_AGREEMENT = 22.0  # 8-bit steps: a photograph this far from the others counts an eighth as much


@dataclass(frozen=True, eq=False)
class Paint:
    """Photographs, and how much each counts at each vertex of a closed surface."""

    photos: list[Photo]
    gains: FloatArray  # (N, 3) that even out exposure and white balance
    weights: FloatArray  # (N, V), which also even out shading; zero where a vertex is not shown
    colors: ByteArray  # (V, 3)

    def colors_at(self, points: FloatArray, shares: csr_array) -> ByteArray:
        """(M, 3) at points of the surface, which are those (M, V) `shares` of its vertices."""
        total = (shares @ (self.colors * (self.weights.sum(axis=0) == 0)[:, None])).astype(
            np.float32
        )
        for photo, gain, at_vertices in zip(self.photos, self.gains, self.weights, strict=True):
            photo.add_colors(points, shares @ at_vertices, gain, total)
        return np.rint(total).clip(0, 255).astype(np.uint8)


def paint(surface: Surface, observations: Sequence[Observation], voxel: float) -> Paint | None:
    """None if no frame has a colour image of the surface."""
    colored = [seen for seen in observations if seen.frame.color is not None]
    if not colored:
        return None
    vertices, normals = surface.vertices, vertex_normals(surface.vertices, surface.faces)
    ring = neighbour_means(len(vertices), surface.faces)
    normals = ring @ (ring @ normals)
    shown = [photo_of(seen, vertices, normals, voxel) for seen in spread_out(colored, _MOST_PHOTOS)]
    photos = [photo for photo, weights in shown if weights.any()]
    if not photos:
        return None
    weights = np.array([weights for _, weights in shown if weights.any()])
    del shown
    samples = np.zeros((*weights.shape, 3), np.float32)
    for photo, row, found in zip(photos, weights, samples, strict=True):
        photo.add_colors(vertices, (row > 0).astype(np.float32), np.ones(3), found)
    some = np.s_[:, :: 1 + len(vertices) // _EXPOSURE_VERTICES]
    gains, slopes = even_lighting(samples[some], weights[some], normals[some[1]])
    shading = np.exp(slopes @ normals.T, dtype=np.float32)
    samples *= shading[..., None]
    agreement = np.ones_like(weights)
    _rate_agreement(samples, weights, gains, agreement)
    for row, agrees in zip(weights, agreement, strict=True):
        # Smooth weights leave neither seams nor speckle.
        row[:] = np.minimum(ring @ (ring @ (row * agrees)), 3 * row * agrees)
    weights[weights < 0.03 * weights.max(axis=0)] = 0
    weights /= np.maximum(weights.sum(axis=0), 1e-30)
    samples *= gains[:, None].astype(np.float32)
    colors = np.einsum("nv,nvc->vc", weights, samples)
    _fill_unseen(colors, weights.sum(axis=0) > 0, vertices, ring)
    weights *= shading
    return Paint(photos, gains, weights, np.rint(colors).clip(0, 255).astype(np.uint8))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _rate_agreement(
    samples: FloatArray, weights: FloatArray, gains: FloatArray, agreement: FloatArray
) -> None:
    """Rate each sample by its distance from its vertex's most typical one.

    A highlight only ever adds light, so of two samples that disagree the darker is believed.
    """
    showing, votes = np.empty(len(weights), np.int64), np.empty(len(weights))
    for vertex in range(weights.shape[1]):
        count = 0
        for photo in range(len(weights)):
            if weights[photo, vertex] > 0:
                showing[count], count = photo, count + 1
                votes[photo] = weights[photo, vertex] ** 0.15  # or the head-on view always wins
        least, typical = np.inf, 0
        for one in showing[:count]:
            cost = 0.0
            for other in showing[:count]:
                for channel in range(3):
                    excess = samples[one, vertex, channel] * gains[one, channel]
                    excess -= samples[other, vertex, channel] * gains[other, channel]
                    cost += votes[other] * max(1.5 * excess, -excess)
            if cost < least:
                least, typical = cost, one
        for one in showing[:count]:
            squared, clipped = 0.0, False
            for channel in range(3):
                excess = samples[one, vertex, channel] * gains[one, channel]
                excess -= samples[typical, vertex, channel] * gains[typical, channel]
                squared += excess * excess / 3
                clipped |= samples[one, vertex, channel] > BRIGHTEST and gains[one, channel] < 1
            agreement[one, vertex] = (0.05 if clipped else 1) / (1 + squared / _AGREEMENT**2) ** 3


def _fill_unseen(
    colors: FloatArray, seen: BoolArray, vertices: FloatArray, ring: csr_array
) -> None:
    """Give what no photograph shows the blurred colour of the nearest places that one does."""
    unseen = np.flatnonzero(~seen)
    if len(unseen) == 0:
        return
    rows = ring[unseen]
    rim = np.unique(rows.indices[seen[rows.indices]])
    rim = rim if len(rim) else np.flatnonzero(seen)
    rim = rim[:: 1 + len(rim) // 3000]
    nearest = KDTree(vertices[rim]).query(vertices[unseen], [1, min(4, len(rim))], eps=2)[1]
    colors[unseen] = colors[rim[nearest]].mean(axis=1)
    for _ in range(20):
        colors[unseen] = rows @ colors
