"""Mesh file formats, through trimesh, with what each says about its axes and units."""

from __future__ import annotations

import io
import json
import re
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import trimesh

from nbv_planner.errors import InputError
from nbv_sim.mesh_texture import MeshTexture, join_textures, texture_of
from nbv_sim.polygons import obj_with_triangles, split_polygons

_HEADER_BYTES = 1 << 16
_PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
_GREY = 180
_GL_TRIANGLE_FAN = 6
_UNREAD_IN_GLTF = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}
_UNREAD_IN_COLLADA = {
    "instance_controller": "a skinned or morphed part",
    "tristrips": "triangle strips",
    "trifans": "triangle fans",
}


@dataclass(frozen=True, eq=False)
class MeshFile:
    """A file's triangles in its own coordinates, with node transforms applied."""

    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray | None
    up: str
    metres_per_unit: float
    texture: MeshTexture | None = None


def read_mesh_file(path: Path, max_triangles: int) -> MeshFile:
    kind = path.suffix.lower()[1:]
    try:
        _refuse_past(max_triangles, _declared_triangles(path, kind), path)
        if unread := _unread_parts(path, kind):
            raise InputError(f"{path} has {unread}, which nbv cannot read: export it without")
        scene = _load_scene(path, kind)
        parts = [
            (T, scene.geometry[name])
            for T, name in (scene.graph[node] for node in scene.graph.nodes_geometry)
            if isinstance(scene.geometry[name], trimesh.Trimesh) and len(scene.geometry[name].faces)
        ]
        _refuse_past(max_triangles, sum(len(part.faces) for _, part in parts), path)
        texture = join_textures([texture_of(p) for _, p in parts], [len(p.faces) for _, p in parts])
        return MeshFile(*_flattened(parts), *_stated_convention(path, kind), texture)
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers raise whatever the damage happens to cause
        raise InputError(
            f"{path} cannot be read as {kind.upper()}; it is damaged or cut short ({error})"
        ) from error


def _refuse_past(limit: int, triangles: int, path: Path) -> None:
    if triangles > limit:
        raise InputError(f"{path} has {triangles:,} triangles; the limit is {limit:,}: decimate it")


def _declared_triangles(path: Path, kind: str) -> int:
    """The count in the header, so that a huge file is refused unread; 0 if there is none."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if kind == "stl":
        count = int.from_bytes(header[80:84], "little")
        return count if path.stat().st_size == 84 + 50 * count else 0
    pattern = {"ply": rb"element\s+face\s+(\d+)", "off": rb"OFF\s*\d+\s+(\d+)"}.get(kind)
    match = re.search(pattern, header) if pattern else None
    return int(match[1]) if match else 0


def _unread_parts(path: Path, kind: str) -> str | None:
    """What trimesh would leave out, or fill with zeros, without a word."""
    if kind == "dae":
        found = re.search(r"<(instance_controller|tristrips|trifans)\b", _text(path))
        return found and _UNREAD_IN_COLLADA[found[1]]
    if kind not in ("glb", "gltf"):
        return None
    with path.open("rb") as file:
        length = int.from_bytes(file.read(20)[12:16], "little") if kind == "glb" else -1
        content = json.loads(file.read(length))
    primitives = [part for mesh in content.get("meshes", []) for part in mesh["primitives"]]
    if any(part.get("mode") == _GL_TRIANGLE_FAN for part in primitives):
        return "triangle fans"
    required = content.get("extensionsRequired", [])
    return next((_UNREAD_IN_GLTF[name] for name in required if name in _UNREAD_IN_GLTF), None)


def _load_scene(path: Path, kind: str) -> Any:
    if kind == "off":
        return trimesh.Scene(_read_off(_text(path)))
    if kind == "ply":
        return _read_ply(path)
    if kind == "obj":
        return _parse(path, kind, obj_with_triangles(_text(path)).encode())
    if kind == "stl" and not _declared_triangles(path, kind):
        text = _text(path)
        if not re.search(r"endsolid[^\n]*\s*$", text[-1000:], re.IGNORECASE):
            raise ValueError("its length does not match its header, and it has no endsolid")
        return _parse(path, kind, text.encode())
    return _parse(path, kind, path.read_bytes())


def _parse(path: Path, kind: str, content: bytes) -> Any:
    textures = trimesh.resolvers.FilePathResolver(str(path))
    return trimesh.load_scene(io.BytesIO(content), kind, textures, process=False)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _read_off(text: str) -> Any:
    """trimesh takes a cut-short OFF for a whole one. ModelNet glues the counts to the keyword."""
    body = re.sub(r"#.*", "", text).partition("OFF")[2]
    counts, *rows = filter(None, map(str.split, body.splitlines()))
    vertex_count, face_count = int(counts[0]), int(counts[1])
    if len(rows) < vertex_count + face_count:
        raise ValueError(f"{len(rows):,} of {vertex_count + face_count:,} rows")
    vertices = np.array([row[:3] for row in rows[:vertex_count]], float)
    face_rows = rows[vertex_count : vertex_count + face_count]
    polygons = [[int(row[1 + corner]) for corner in range(int(row[0]))] for row in face_rows]
    faces = [
        [polygon[corner] for corner in triangle]
        for polygon, triangles in zip(polygons, split_polygons(vertices, polygons), strict=True)
        for triangle in triangles
    ]
    return trimesh.Trimesh(vertices, faces, process=False)


def _read_ply(path: Path) -> Any:
    """trimesh reads triangles and textures; polygons, which Blender writes, need Open3D."""
    content = path.read_bytes()
    _check_ply_length(content)
    with suppress(ValueError):
        scene = _parse(path, "ply", content)
        count = sum(len(getattr(part, "faces", ())) for part in scene.geometry.values())
        if count == _declared_triangles(path, "ply"):
            return scene
    import open3d as o3d

    with redirect_stdout(io.StringIO()) as warnings:
        read = o3d.io.read_triangle_mesh(path)
    if "failed" in warnings.getvalue():
        raise ValueError("its data does not match its header")
    colors = np.rint(255 * np.asarray(read.vertex_colors)) if read.has_vertex_colors() else None
    vertices, faces = np.array(read.vertices), np.array(read.triangles)
    return trimesh.Scene(trimesh.Trimesh(vertices, faces, vertex_colors=colors, process=False))


def _check_ply_length(content: bytes) -> None:
    header, end, body = content.partition(b"end_header")
    if not (header.startswith(b"ply") and end):
        raise ValueError("it has no PLY header")
    least = count = 0
    text = b"format ascii" in header
    for kind, *words in filter(None, map(str.split, header.decode("latin-1").splitlines())):
        if kind == "element":
            count = int(words[1])
            least += count if text else 0
        elif kind == "property" and not text:
            sizes = [np.dtype(_PLY_TYPES.get(word, word)).itemsize for word in words[:-1][-2:]]
            corners = 3 if words[-1].startswith("vertex_ind") else 0
            least += count * (sizes[0] + corners * sizes[-1])
    if (len(body.strip().splitlines()) if text else len(body) - 1) < least:
        raise ValueError("it holds less than its header lists")


def _flattened(parts: list[tuple[np.ndarray, Any]]) -> tuple[Any, Any, Any]:
    if not parts:
        return np.empty((0, 3)), np.empty((0, 3), int), None
    offsets = np.cumsum([0] + [len(part.vertices) for _, part in parts[:-1]])
    vertices = [np.asarray(part.vertices) @ T[:3, :3].T + T[:3, 3] for T, part in parts]
    faces = [np.asarray(part.faces) + n for (_, part), n in zip(parts, offsets, strict=True)]
    colors = [_vertex_colors(part) for _, part in parts]
    if all(color is None for color in colors):
        return np.vstack(vertices), np.vstack(faces), None
    pairs = zip(vertices, colors, strict=True)
    filled = [np.full(v.shape, _GREY, np.uint8) if color is None else color for v, color in pairs]
    return np.vstack(vertices), np.vstack(faces), np.vstack(filled)


def _vertex_colors(part: Any) -> Any:
    """In glTF, a vertex's own colour multiplies its material's."""
    colors = _painted_colors(part)
    if (own := getattr(part.visual, "vertex_attributes", {}).get("color")) is None:
        return colors
    shares = own[:, :3] / (np.iinfo(own.dtype).max if own.dtype.kind == "u" else 1)
    material = part.visual.material
    is_white = material.baseColorFactor is None and material.baseColorTexture is None
    return np.rint(shares.clip(0, 1) * (255 if is_white or colors is None else colors)).astype("u1")


def _painted_colors(part: Any) -> Any:
    visual = part.visual
    if visual.kind == "texture":
        image = getattr(visual.material, "image", None)
        if image is not None and image.size == (2, 2):  # trimesh's stand-in for an absent texture
            return None
        visual = visual.to_color()
    if visual.kind is None:
        return None
    rgb = np.atleast_2d(visual.vertex_colors)[:, :3]
    return np.broadcast_to(rgb, part.vertices.shape).astype(np.uint8) if len(rgb) else None


def _stated_convention(path: Path, kind: str) -> tuple[str, float]:
    """The up axis and metres per unit. glTF fixes both; COLLADA states them, Y up by default."""
    if kind in ("glb", "gltf"):
        return "y", 1.0
    if kind != "dae":
        return "z", 1.0
    root = ElementTree.parse(path).getroot()
    unit = root.find("{*}asset/{*}unit")
    up = root.findtext("{*}asset/{*}up_axis", "Y_UP").strip()[0].lower()
    return up, 1.0 if unit is None else float(unit.get("meter", 1.0))
