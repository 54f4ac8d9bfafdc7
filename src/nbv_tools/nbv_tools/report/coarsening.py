"""A mesh light enough for a page, by merging vertices on a grid: quicker than collapsing edges."""

import numpy as np
from scipy.sparse import csr_array

from nbv_planner.common.arrays import FloatArray, IntArray
from nbv_planner.fusion.surface import Surface, area_vectors, pieces
from nbv_planner.fusion.texture import Textured


def coarsened(
    surface: Surface, textured: Textured | None, most: int
) -> tuple[Surface, Textured | None]:
    """With at most that many faces. The texture keeps its image."""
    if len(surface.faces) <= most:
        return surface, textured
    vectors = area_vectors(surface.vertices, surface.faces)
    cell = np.sqrt(2 * np.linalg.norm(vectors, axis=1).sum() / most)
    facing = np.repeat(vectors @ (0.3, 0.2, 1.0), 3)
    side = np.bincount(surface.faces.ravel(), facing) > 0  # a leaf's two sides must not merge
    while True:
        cells = ((surface.vertices - surface.vertices.min(axis=0)) / cell).astype(np.int64)
        keys = 2 * np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1) + side
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        faces = group[textured.sources[textured.faces] if textured else surface.faces]
        kept = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
        if np.count_nonzero(kept) <= most:
            break
        cell *= 1.15
    coarse = surface.remeshed(_means(surface.vertices, group), faces[kept], first)
    if textured is None:
        return coarse, None
    # A merged vertex has its own place in the image for each of the texture's pieces that it is on.
    ends, count = (textured.faces.ravel(), textured.faces[:, [1, 2, 0]].ravel()), len(textured.uv)
    piece = pieces(csr_array((np.ones(len(ends[0]), bool), ends), (count, count)))
    keys = group[textured.sources] * (piece.max() + 1) + piece
    _, first, corner = np.unique(keys, return_index=True, return_inverse=True)
    sources, uv = group[textured.sources[first]], _means(textured.uv, corner)
    return coarse, Textured(sources, corner[textured.faces[kept]], uv, textured.image)


def _means(rows: FloatArray, group: IntArray) -> FloatArray:
    return (
        np.column_stack([np.bincount(group, column) for column in rows.T])
        / np.bincount(group)[:, None]
    )
