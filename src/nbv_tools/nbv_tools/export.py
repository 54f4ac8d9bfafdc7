"""Writing clouds and meshes."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.common.conventions import to_z_up_metres
from nbv_planner.common.files import atomic_path
from nbv_planner.fusion.cloud import Cloud
from nbv_planner.fusion.surface import Surface
from nbv_planner.fusion.texture import Textured
from nbv_planner.geometry import transform_points, unit_vectors
from nbv_tools.export_textured import write_glb, write_obj

TEXTURED_FORMATS = ("glb", "obj")
_LARGEST_ROUNDING = 5e-5  # of the model's size: about a hundredth of a voxel


def write_cloud(path: Path, cloud: Cloud, T_file_world: FloatArray) -> None:
    normals = unit_vectors(cloud.normals @ T_file_world[:3, :3].T)
    _write_ply(path, transform_points(T_file_world, cloud.points), cloud.colors, normals=normals)


def write_mesh(
    path: Path,
    surface: Surface,
    T_file_world: FloatArray,
    note: str = "",
    textured: Textured | None = None,
) -> FloatArray:
    """The format is the suffix's. GLB is always Y up and in metres, as glTF requires.

    Returns the offset that was taken off the vertices, which is zero except for an STL or a GLB
    far from the origin. The STL's header states it, and the GLB's node adds it back.
    """
    if path.suffix == ".glb":
        T_file_world = np.linalg.inv(to_z_up_metres("y", "m"))
    vertices = transform_points(T_file_world, surface.vertices)
    offset = single_precision_offset(vertices) if path.suffix in (".stl", ".glb") else np.zeros(3)
    surface = surface._replace(vertices=vertices - offset)
    if path.suffix == ".ply":
        _write_ply(path, vertices, surface.colors, None, surface.confidence, surface.faces, note)
    elif path.suffix == ".glb":
        write_glb(path, surface, textured, offset)
    elif path.suffix == ".obj":
        write_obj(path, surface, textured, note)
    else:
        _write_stl(path, surface, offset)
    return offset


def _write_stl(path: Path, surface: Surface, offset: FloatArray) -> None:
    import trimesh

    with atomic_path(path) as draft, draft.open("wb") as file:
        trimesh.Trimesh(surface.vertices, surface.faces, process=False).export(file, "stl")
        if offset.any():
            file.seek(0)
            file.write("offset {:.15g} {:.15g} {:.15g}".format(*offset).encode().ljust(80))


def single_precision_offset(vertices: FloatArray) -> FloatArray:
    """A round point near the vertices, if 32-bit floats would lose their shape; else zero."""
    size = np.ptp(vertices, axis=0).max()
    if np.abs(vertices).max() * np.finfo(np.float32).eps < _LARGEST_ROUNDING * size:
        return np.zeros(3)
    return vertices.mean(axis=0).round(-int(np.ceil(np.log10(size))))


def _write_ply(
    path: Path,
    points: FloatArray,
    colors: ByteArray | None,
    normals: FloatArray | None = None,
    confidence: FloatArray | None = None,
    faces: IntArray | None = None,
    note: str = "",
) -> None:
    """trimesh's float32 would ruin survey coordinates, and Open3D hides why a write failed."""
    groups = [
        (points, "x y z", "double", "<f8"),
        (normals, "nx ny nz", "float", "<f4"),
        (colors, "red green blue", "uchar", "u1"),
        (confidence, "confidence", "float", "<f4"),
    ]
    groups = [group for group in groups if group[0] is not None]
    columns = [(name, kind, code) for _, names, kind, code in groups for name in names.split()]
    header = ["ply", "format binary_little_endian 1.0", f"comment made by nbv. {note}".strip()]
    header += [f"element vertex {len(points)}", *(f"property {k} {n}" for n, k, _ in columns)]
    values = np.column_stack([np.asarray(group[0]) for group in groups])
    tables = [unstructured_to_structured(values, np.dtype([(n, c) for n, _, c in columns]))]
    if faces is not None:
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        rows = np.column_stack([np.full(len(faces), 3), faces])
        tables.append(unstructured_to_structured(rows, np.dtype("u1, <i4, <i4, <i4")))
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.writelines(table.tobytes() for table in tables)
