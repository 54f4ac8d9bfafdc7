"""A photo texture for a mesh of the model."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.fusion.atlas import unwrap
from nbv_planner.fusion.meshing import nearest_vertices
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface, vertex_normals
from nbv_planner.geometry import unit_vectors

_TEXELS_TO_A_PIXEL = 1.4  # along each axis, because charts are seen at a slant
_TEXELS_AT_ONCE = 1_000_000


class Textured(NamedTuple):
    sources: IntArray  # (U,) the surface's vertex for each of these; those on a seam are repeated
    faces: IntArray  # (F, 3) of these vertices
    uv: FloatArray  # (U, 2) from 0 to 1, rightwards and downwards from the image's top left corner
    image: ByteArray  # (H, W, 3) sRGB


def texture(model: Model, surface: Surface) -> Textured | None:
    """For `model.surface` or `model.closed`. None if the frames have no colour."""
    paint, whole = model.paint, model.whole
    if paint is None:
        return None
    pixel = float(np.quantile([photo.pixel for photo in paint.photos], 0.25))
    atlas = unwrap(surface.vertices, surface.faces, min(pixel, model.voxel) / _TEXELS_TO_A_PIXEL)
    normals = vertex_normals(surface.vertices, surface.faces)
    # Weights are known at the vertices of the whole mesh, of which the surface may be a part.
    within = model.vertices_of(surface)
    image = np.zeros((*atlas.owners.shape, 3), np.uint8)
    used = np.flatnonzero(atlas.owners >= 0)
    for texels in np.array_split(used, 1 + len(used) // _TEXELS_AT_ONCE):
        corners = surface.faces[atlas.owners.take(texels)].ravel()
        parts, starts = atlas.shares.reshape(-1, 3)[texels].ravel(), np.arange(len(texels) + 1)
        shares = csr_array((parts, corners, 3 * starts), (len(texels), len(surface.vertices)))
        origin = surface.vertices[0]  # the shares are too coarse for survey coordinates
        points, shape = (
            shares @ (surface.vertices - origin) + origin,
            (len(texels), len(whole.vertices)),
        )
        if within is None:
            nearest = nearest_vertices(whole, points, unit_vectors(shares @ normals))
            shares = csr_array((np.ones(len(texels), np.float32), nearest, starts), shape)
        else:
            shares = csr_array((parts, within[corners], 3 * starts), shape)
        image.reshape(-1, 3)[texels] = paint.colors_at(points, shares)
    image = image[
        tuple(ndimage.distance_transform_cdt(atlas.owners < 0, "chessboard", False, True))
    ]
    return Textured(atlas.sources, atlas.faces, (atlas.places + 0.5) / image.shape[1::-1], image)
