"""A mesh light enough for a page, which keeps its texture."""

import numpy as np
from scipy.sparse import csr_array

from nbv_planner.fusion.clustering import clustered, group_means
from nbv_planner.fusion.surface import Surface, pieces
from nbv_planner.fusion.texture import Textured


def coarsened(
    surface: Surface, textured: Textured | None, most: int
) -> tuple[Surface, Textured | None]:
    """With at most that many faces. The texture keeps its image."""
    if len(surface.faces) <= most:
        return surface, textured
    coarse, group, kept = clustered(surface, most)
    if textured is None:
        return coarse, None
    # A merged vertex has its own place in the image for each of the texture's pieces that it is on.
    ends, count = (textured.faces.ravel(), textured.faces[:, [1, 2, 0]].ravel()), len(textured.uv)
    piece = pieces(csr_array((np.ones(len(ends[0]), bool), ends), (count, count)))
    keys = group[textured.sources] * (piece.max() + 1) + piece
    _, first, corner = np.unique(keys, return_index=True, return_inverse=True)
    sources, uv = group[textured.sources[first]], group_means(textured.uv, corner)
    return coarse, Textured(sources, corner[textured.faces[kept]], uv, textured.image)
