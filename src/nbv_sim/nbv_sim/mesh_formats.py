"""Mesh file formats, through trimesh, with what each says about its axes and units."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import trimesh

from nbv_planner.errors import InputError

_HEADER_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class MeshFile:
    """A file's triangles in its own coordinates, with node transforms applied."""

    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray | None
    up: str
    metres_per_unit: float


def read_mesh_file(path: Path, max_triangles: int) -> MeshFile:
    kind = path.suffix.lower()[1:]
    try:
        _refuse_past(max_triangles, _declared_triangles(path, kind), path)
        scene = _load_scene(path, kind)
        parts = [
            (T, scene.geometry[name])
            for T, name in (scene.graph[node] for node in scene.graph.nodes_geometry)
            if isinstance(scene.geometry[name], trimesh.Trimesh) and len(scene.geometry[name].faces)
        ]
        _refuse_past(max_triangles, sum(len(part.faces) for _, part in parts), path)
        return MeshFile(*_flattened(parts), *_stated_convention(path, kind))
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
    pattern = {"ply": rb"element face (\d+)", "off": rb"OFF\s*\d+\s+(\d+)"}.get(kind)
    match = re.search(pattern, header) if pattern else None
    return int(match[1]) if match else 0


def _load_scene(path: Path, kind: str) -> Any:
    if kind in ("obj", "off"):
        text = io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace"))
        resolver = trimesh.resolvers.FilePathResolver(str(path))
        return trimesh.load_scene(text, file_type=kind, resolver=resolver, process=False)
    return trimesh.load_scene(str(path), file_type=kind, process=False)


def _flattened(parts: list[tuple[np.ndarray, Any]]) -> tuple[Any, Any, Any]:
    if not parts:
        return np.empty((0, 3)), np.empty((0, 3), int), None
    offsets = np.cumsum([0] + [len(part.vertices) for _, part in parts[:-1]])
    vertices = [np.asarray(part.vertices) @ T[:3, :3].T + T[:3, 3] for T, part in parts]
    faces = [np.asarray(part.faces) + n for (_, part), n in zip(parts, offsets, strict=True)]
    colors = [_vertex_colors(part) for _, part in parts]
    coloured = all(color is not None for color in colors)
    return np.vstack(vertices), np.vstack(faces), np.vstack(colors) if coloured else None


def _vertex_colors(part: Any) -> Any:
    visual = part.visual.to_color() if part.visual.kind == "texture" else part.visual
    if visual.kind is None:
        return None
    rgb = np.atleast_2d(visual.vertex_colors)[:, :3]
    return np.broadcast_to(rgb, part.vertices.shape).astype(np.uint8) if len(rgb) else None


def _stated_convention(path: Path, kind: str) -> tuple[str, float]:
    """The up axis and metres per unit. glTF fixes both; COLLADA states them, Y up by default."""
    if kind == "glb":
        return "y", 1.0
    if kind != "dae":
        return "z", 1.0
    root = ElementTree.parse(path).getroot()
    unit = root.find("{*}asset/{*}unit")
    up = root.findtext("{*}asset/{*}up_axis", "Y_UP").strip()[0].lower()
    return up, 1.0 if unit is None else float(unit.get("meter", 1.0))
