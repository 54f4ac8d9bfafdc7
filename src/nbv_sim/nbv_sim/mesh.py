"""Triangle meshes, and reading them from files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nbv_planner.errors import InputError
from nbv_sim.mesh_texture import MeshTexture, join_textures

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".glb", ".gltf", ".dae")
MAX_TRIANGLES = 20_000_000


@dataclass(frozen=True, eq=False)
class Mesh:
    """Two-sided triangles in metres, Z up."""

    vertices: np.ndarray  # (V, 3) float64
    faces: np.ndarray  # (F, 3) int
    colors: np.ndarray | None = None  # (V, 3) uint8
    # The turn and scale that were applied to the source file's coordinates.
    T_mesh_file: np.ndarray = field(default_factory=lambda: np.eye(4))
    texture: MeshTexture | None = None  # shown in place of `colors`

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest corner."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @property
    def center(self) -> np.ndarray:
        return self.bounds.mean(axis=0)

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(np.ptp(self.vertices, axis=0)))

    def transformed(self, T: np.ndarray) -> Mesh:
        vertices = self.vertices @ T[:3, :3].T + T[:3, 3]
        return replace(self, vertices=vertices, T_mesh_file=T @ self.T_mesh_file)

    def fitted(self, diagonal: float, center: Any = (0.0, 0.0, 0.0)) -> Mesh:
        """This mesh scaled and moved so that its bounding box has that diagonal and centre."""
        scale = diagonal / self.diagonal
        T = np.diag([scale, scale, scale, 1.0])
        T[:3, 3] = np.asarray(center) - scale * self.center
        return self.transformed(T)


def merge_meshes(parts: list[Mesh]) -> Mesh:
    """All parts as one mesh; parts without colour turn grey if any other has it."""
    offsets = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    faces = np.concatenate([p.faces + n for p, n in zip(parts, offsets, strict=True)])
    colors = None
    if any(part.colors is not None for part in parts):
        colors = np.concatenate(
            [
                np.full(part.vertices.shape, 180, np.uint8) if part.colors is None else part.colors
                for part in parts
            ]
        )
    texture = join_textures([p.texture for p in parts], [len(p.faces) for p in parts])
    return Mesh(np.concatenate([part.vertices for part in parts]), faces, colors, texture=texture)


def load_mesh(path: str | Path, up: str | None = None, units: str | None = None) -> Mesh:
    """Read a mesh file into metres, Z up.

    `up` and `units` override what the file says; a file that says nothing is Z up, in metres.
    """
    from nbv_planner.common.conventions import to_z_up_metres
    from nbv_sim.mesh_formats import read_mesh_file

    path = Path(path)
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path} is not a mesh file; use one of {', '.join(MESH_SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    content = read_mesh_file(path, MAX_TRIANGLES)
    mesh = _checked(path, content.vertices, content.faces, content.colors)
    mesh = replace(mesh, texture=content.texture)
    return mesh.transformed(to_z_up_metres(up or content.up, units or content.metres_per_unit))


def _checked(
    path: Path, vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray | None
) -> Mesh:
    """The mesh without vertices that no face uses, which would stretch its bounds."""
    if len(faces) == 0:
        raise InputError(f"{path} has no triangles; for a point cloud, use `nbv next`")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(f"{path} is damaged: a face names a vertex that is not in the file")
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    mesh = Mesh(
        vertices[used], (np.cumsum(used) - 1)[faces], None if colors is None else colors[used]
    )
    if not np.isfinite(mesh.vertices).all():
        raise InputError(f"{path} is damaged: some coordinates are not finite numbers")
    a, b, c = (mesh.vertices[mesh.faces[:, corner]] for corner in range(3))
    if not np.cross(b - a, c - a).any():
        raise InputError(f"{path} has no surface: every triangle has zero area")
    return mesh
