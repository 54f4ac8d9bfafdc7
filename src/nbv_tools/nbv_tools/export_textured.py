"""Writing GLB and OBJ, with normals and a photo texture."""

import io
import json
import struct
from itertools import accumulate
from pathlib import Path

import numpy as np
from PIL import Image

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.files import atomic_path
from nbv_planner.fusion.surface import Surface, vertex_normals
from nbv_planner.fusion.texture import Textured

_ROWS_AT_ONCE = 50_000
_SQUEEZE = 2  # PNG's compression level; higher ones take longer and gain little on a photograph
_FLOAT, _UNSIGNED, _VERTEX_BUFFER, _INDEX_BUFFER = 5126, 5125, 34962, 34963  # glTF's codes


def write_glb(path: Path, surface: Surface, textured: Textured | None, offset: FloatArray) -> None:
    """The file's node adds `offset` to the vertices. Confidence is the attribute _CONFIDENCE.

    Importing trimesh to write it would add a tenth to the time of `nbv fuse`.
    """
    sources, faces = textured[:2] if textured else (np.s_[:], surface.faces)
    attributes = {
        "POSITION": surface.vertices[sources],
        "NORMAL": vertex_normals(surface.vertices, surface.faces)[sources],
    }
    if surface.confidence is not None:
        attributes["_CONFIDENCE"] = surface.confidence[sources][:, None]
    if textured:
        attributes["TEXCOORD_0"] = textured.uv
    arrays = [values.astype("<f4") for values in attributes.values()]
    arrays.append(faces.astype("<u4").reshape(-1, 1))
    chunks = [array.tobytes() for array in arrays]
    # A photograph already holds the shine. glTF reads a base colour image as sRGB.
    paint: dict[str, object] = {"metallicFactor": 0, "roughnessFactor": 1}
    primitive = {"attributes": {n: i for i, n in enumerate(attributes)}, "indices": len(attributes)}
    tree: dict[str, object] = {
        "asset": {"version": "2.0", "generator": "nbv"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": path.stem, "translation": offset.tolist()}],
        "meshes": [{"primitives": [primitive | {"material": 0}]}],
        "materials": [{"pbrMetallicRoughness": paint, "doubleSided": True}],
        "accessors": [_accessor(index, array) for index, array in enumerate(arrays)],
    }
    targets = [{"target": _VERTEX_BUFFER}] * len(attributes) + [{"target": _INDEX_BUFFER}]
    if textured:
        Image.fromarray(textured.image).save(png := io.BytesIO(), "PNG", compress_level=_SQUEEZE)
        tree["images"] = [{"bufferView": len(chunks), "mimeType": "image/png"}]
        tree["textures"], paint["baseColorTexture"] = [{"source": 0}], {"index": 0}
        chunks, targets = [*chunks, png.getvalue()], [*targets, {}]
    starts = [0, *accumulate(map(len, chunks))]
    tree["buffers"] = [{"byteLength": starts[-1]}]
    tree["bufferViews"] = [
        {"buffer": 0, "byteOffset": start, "byteLength": len(chunk), **target}
        for start, chunk, target in zip(starts, chunks, targets, strict=False)
    ]
    body = _section(b"JSON", json.dumps(tree).encode(), b" ")
    body += _section(b"BIN\0", b"".join(chunks), b"\0")
    with atomic_path(path) as draft:
        draft.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)


def _accessor(view: int, array: np.ndarray) -> dict[str, object]:
    return {
        "bufferView": view,
        "componentType": _FLOAT if array.dtype.kind == "f" else _UNSIGNED,
        "count": len(array),
        "type": ("SCALAR", "VEC2", "VEC3")[array.shape[1] - 1],
        "min": [column.min().item() for column in array.T],
        "max": [column.max().item() for column in array.T],
    }


def _section(kind: bytes, content: bytes, filler: bytes) -> bytes:
    content += filler * (-len(content) % 4)
    return struct.pack("<I4s", len(content), kind) + content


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
        _write_rows(file, "vt %.6f %.6f\n", textured.uv * (1, -1) + (0, 1))  # v runs up
        indices = np.dstack([corners, textured.faces + 1, corners]).reshape(-1, 9)
        _write_rows(file, "f %d/%d/%d %d/%d/%d %d/%d/%d\n", indices)
        with atomic_path(path.with_suffix(".png")) as image:
            Image.fromarray(textured.image).save(image, compress_level=_SQUEEZE)
        with atomic_path(path.with_suffix(".mtl")) as material:
            material.write_text(f"newmtl photo\nKd 1 1 1\nKs 0 0 0\nmap_Kd {path.stem}.png\n")


def _write_rows(file: io.TextIOBase, line: str, rows: np.ndarray) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        file.write(line * len(some) % tuple(some.ravel().tolist()))
