"""Images laid over a mesh."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray


class MeshTexture(NamedTuple):
    images: tuple[ByteArray, ...]  # each (H, W, 3), and repeated beyond its edges
    image_of: IntArray  # (F,) each face's image, or -1 for a face that shows its vertex colours
    uv: FloatArray  # (F, 3, 2) from 0 to 1, rightwards and downwards from the top left corner

    def of_faces(self, kept: BoolArray | IntArray) -> "MeshTexture":
        return MeshTexture(self.images, self.image_of[kept], self.uv[kept])

    def colors_at(self, faces: IntArray, shares: FloatArray) -> FloatArray:
        """(M, 3) at the points that are those (M, 3) shares of those faces' corners."""
        uv, colors = np.einsum("mc,mcx->mx", shares, self.uv[faces]), np.zeros((len(faces), 3))
        for number, image in enumerate(self.images):
            on_image = self.image_of[faces] == number
            texels = (uv[on_image, ::-1] * image.shape[:2] - 0.5).T
            for channel in range(3):
                colors[on_image, channel] = ndimage.map_coordinates(
                    image[..., channel], texels, np.float32, order=1, mode="grid-wrap"
                )
        return colors


def join_textures(
    textures: Sequence[MeshTexture | None], face_counts: Sequence[int]
) -> MeshTexture | None:
    """The texture of several meshes made into one."""
    if all(texture is None for texture in textures):
        return None
    images: list[ByteArray] = []
    image_of, uv = [], []
    for texture, count in zip(textures, face_counts, strict=True):
        texture = texture or MeshTexture((), np.full(count, -1), np.zeros((count, 3, 2)))
        image_of.append(np.where(texture.image_of < 0, -1, texture.image_of + len(images)))
        uv.append(texture.uv)
        images += texture.images
    return MeshTexture(tuple(images), np.concatenate(image_of), np.concatenate(uv))


def texture_of(part: Any) -> MeshTexture | None:
    """That of a mesh as trimesh reads it, whose v runs upwards."""
    material, uv = getattr(part.visual, "material", None), getattr(part.visual, "uv", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # Where a texture's file is absent, trimesh puts a blank image of 2×2 in its place.
    if image is None or image.size == (2, 2) or uv is None or len(uv) != len(part.vertices):
        return None
    uv = np.nan_to_num(np.asarray(uv)[:, :2] * (1, -1) + (0, 1), posinf=0, neginf=0)
    faces = np.asarray(part.faces)
    return MeshTexture((np.array(image.convert("RGB")),), np.zeros(len(faces), int), uv[faces])
