"""Writing GLB and OBJ, with normals and a photo texture."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.fusion.surface import Surface, vertex_normals
from nbv_planner.fusion.texture import Textured

_ROWS_AT_ONCE = 50_000


def write_glb(path: Path, surface: Surface, textured: Textured | None, offset: FloatArray) -> None:
    """The file's node adds `offset` to the vertices. Confidence is the attribute _CONFIDENCE."""
    import trimesh
    from trimesh.visual.material import PBRMaterial

    sources, faces = textured[:2] if textured else (np.s_[:], surface.faces)
    mesh = trimesh.Trimesh(
        surface.vertices[sources],
        faces,
        vertex_normals=vertex_normals(surface.vertices, surface.faces)[sources],
        process=False,
    )
    # A photograph already holds the shine. glTF reads a base colour image as sRGB.
    material = PBRMaterial("photo", metallicFactor=0.0, roughnessFactor=1.0, doubleSided=True)
    if textured:
        material.baseColorTexture = Image.fromarray(textured.image)
        mesh.visual = trimesh.visual.TextureVisuals(_upwards(textured.uv), material)
    if surface.confidence is not None:
        mesh.vertex_attributes["_CONFIDENCE"] = surface.confidence[sources].astype(np.float32)
    scene = trimesh.Scene()
    scene.add_geometry(mesh, transform=trimesh.transformations.translation_matrix(offset))

    with atomic_path(path) as draft:
        draft.write_bytes(trimesh.exchange.gltf.export_glb(scene, True))


def write_obj(path: Path, surface: Surface, textured: Textured | None, note: str) -> None:
    """With a texture, the material and the image go beside it under the same name."""
    corners = surface.faces + 1
    with atomic_path(path) as draft, draft.open("w") as file:
        file.write(f"# made by nbv. {note}".strip() + "\n")
        if textured:
            file.write(f"mtllib {path.stem}.mtl\nusemtl photo\n")
        _write_rows(file, "v %.12g %.12g %.12g\n", surface.vertices)
        _write_rows(file, "vn %.4f %.4f %.4f\n", vertex_normals(surface.vertices, surface.faces))
        if not textured:
            _write_rows(file, "f %d//%d %d//%d %d//%d\n", np.repeat(corners, 2, axis=1))
            return
        _write_rows(file, "vt %.6f %.6f\n", _upwards(textured.uv))
        indices = np.dstack([corners, textured.faces + 1, corners]).reshape(-1, 9)
        _write_rows(file, "f %d/%d/%d %d/%d/%d %d/%d/%d\n", indices)
        with atomic_path(path.with_suffix(".png")) as image:
            Image.fromarray(textured.image).save(image, compress_level=3)
        with atomic_path(path.with_suffix(".mtl")) as material:
            material.write_text(f"newmtl photo\nKd 1 1 1\nKs 0 0 0\nmap_Kd {path.stem}.png\n")


def _upwards(uv: FloatArray) -> FloatArray:
    """OBJ and trimesh count v from the bottom of the image."""
    return uv * (1, -1) + (0, 1)


def _write_rows(file: io.TextIOBase, line: str, rows: np.ndarray) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        file.write(line * len(some) % tuple(some.ravel().tolist()))
