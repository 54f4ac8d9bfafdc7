"""Splitting polygons into triangles. Mesh libraries use fans, which spill out of concave ones."""

import re
from collections import defaultdict
from collections.abc import Sequence

import mapbox_earcut
import numpy as np

from nbv_planner.common.arrays import FloatArray

Corners = list[list[int]]  # triangles, as positions in their polygon


def split_polygons(vertices: FloatArray, polygons: Sequence[Sequence[int]]) -> list[Corners]:
    """The triangles of each polygon."""
    by_size = defaultdict(list)
    for index, polygon in enumerate(polygons):
        by_size[len(polygon)].append(index)
    result: list[Corners] = [[] for _ in polygons]
    for size, indices in by_size.items():
        if size < 3:
            continue
        rings = vertices[np.array([polygons[index] for index in indices])]
        spokes = rings[:, 1:] - rings[:, :1]
        blades = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = blades.sum(axis=1)
        folded = (np.einsum("pbx,px->pb", blades, normals) < 0).any(axis=1)
        fan = [[0, corner, corner + 1] for corner in range(1, size - 1)]
        for row, index in enumerate(indices):
            result[index] = _ear_cut(rings[row], normals[row]) if folded[row] else fan
    return result


def _ear_cut(ring: FloatArray, normal: FloatArray) -> Corners:
    flat = np.ascontiguousarray(np.delete(ring - ring[0], np.abs(normal).argmax(), axis=1))
    ends = np.array([len(ring)], np.uint32)
    return mapbox_earcut.triangulate_float64(flat, ends).reshape(-1, 3).tolist()


def obj_with_triangles(text: str) -> str:
    """OBJ text with single spaces, no comments, and only triangles, indexed from the start."""
    text = re.sub(r"#.*", "", text.replace("\\\n", " "))
    if not re.search(r"\t|  |^ |^f (?:\S+ ){3}\S|^f .*-", text, re.MULTILINE):
        return text
    rows = [line.split() for line in text.splitlines()]
    counts = {"v": 0, "vt": 0, "vn": 0}
    for row in filter(None, rows):
        if row[0] in counts:
            counts[row[0]] += 1
        elif row[0] == "f" and any("-" in corner for corner in row):
            row[1:] = [_absolute(corner, list(counts.values())) for corner in row[1:]]
    vertices = np.array([row[1:4] for row in rows if row[:1] == ["v"]], float)
    faces = [row[1:] for row in rows if row[:1] == ["f"]]
    polygons = [[int(corner.partition("/")[0]) - 1 for corner in face] for face in faces]
    triangles = iter(split_polygons(vertices, polygons))
    lines = []
    for row in rows:
        if row[:1] == ["f"]:
            lines += [f"f {row[a + 1]} {row[b + 1]} {row[c + 1]}" for a, b, c in next(triangles)]
        else:
            lines.append(" ".join(row))
    return "\n".join(lines)


def _absolute(corner: str, counts: list[int]) -> str:
    """A negative index counts back from the elements read so far."""
    parts = zip(corner.split("/"), counts, strict=False)
    return "/".join(str(count + 1 + int(part)) if "-" in part else part for part, count in parts)
