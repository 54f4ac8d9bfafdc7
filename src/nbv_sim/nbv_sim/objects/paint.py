"""A seeded pattern for a mesh that has no colours of its own."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nbv_planner.fusion.surface import area_vectors
from nbv_sim.mesh import Mesh
from nbv_sim.mesh_texture import MeshTexture

_TEXELS = 512  # across the image, which spans the mesh's diagonal
_PATCH_TEXELS, _GRAIN_TEXELS = 16, 3
_PAINTS = 5


def painted(mesh: Mesh, seed: int = 0) -> Mesh:
    """Sharp-edged patches of five paints, with a fine grain, unlike on each of the six sides."""
    rng = np.random.default_rng(seed)

    def field(width: float) -> np.ndarray:
        spectrum = np.fft.rfft2(rng.normal(size=(_TEXELS, _TEXELS)))
        values = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, width, _TEXELS))
        return values / values.std()

    patches = np.argmax([field(_PATCH_TEXELS) for _ in range(_PAINTS)], axis=0)
    image = rng.uniform(35, 200, (_PAINTS, 3))[patches] + 8 * field(_GRAIN_TEXELS)[..., None]
    normals = area_vectors(mesh.vertices, mesh.faces)
    side = np.hstack([normals, -normals]).argmax(axis=1)
    corners = (mesh.vertices - mesh.center)[mesh.faces] / mesh.diagonal
    uv = np.take_along_axis(corners, (side[:, None, None] + (1, 2)) % 3, axis=2)
    uv += rng.random((6, 1, 2))[side]
    texture = MeshTexture((image.clip(0, 255).astype(np.uint8),), np.zeros(len(uv), int), uv)
    return replace(mesh, texture=texture)
