"""The closed mesh of a solid, laid onto the readings. Lengths are in voxels."""

import numpy as np
import open3d as o3d
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.fusion.cells import Cells
from nbv_planner.fusion.cloud import Readings
from nbv_planner.fusion.grid import Grid
from nbv_planner.fusion.solid import Solid
from nbv_planner.fusion.surface import (
    Surface,
    area_vectors,
    neighbour_means,
    pieces,
    vertex_normals,
)
from nbv_planner.geometry import unit_vectors

_REACH = 2.5  # how far the solid's boundary may be from the readings
_WIDEST_GAP = 1.1  # along the surface, from a measured vertex to the nearest reading
_LEAST_SUPPORT = 0.015  # one frame gives 1 to a surface that faces it, and this at about 80°
_THINNEST = 0.24  # of a sheet that was seen from both sides
_SMALLEST_PATCH = 20  # vertices; a smaller hole or island is noise
_SMALLEST_PIECE = 0.002  # of all vertices
_FAINT = 0.05  # of the readings that the largest piece has to a vertex
_LONGEST_BRIDGE = 0.06  # of the grid's diagonal; pieces farther apart are different objects
_MOST_BRIDGED = 60


def closed_surface(solid: Solid, readings: Readings, grid: Grid) -> Surface:
    """The solid's boundary. Vertices near readings are moved onto them; the rest are guesses."""
    cells = readings.cells
    at, faces, ring = _boundary(solid.field, cells)
    if _bridge(solid.field, at, pieces(ring)):
        at, faces, ring = _boundary(solid.field, cells)
    for _ in range(2):
        at = 0.3 * at + 0.7 * (ring @ at)
    normals = unit_vectors(ring @ vertex_normals(at, faces).astype(np.float32))
    fit = cells.fit(at, normals, _REACH)
    found = fit.support > 0
    heights = np.clip(fit.height, -_REACH, _REACH)
    thin = found & solid.thin[fit.nearest]
    heights[thin] += _clearance(cells, (at + heights[:, None] * normals)[thin], normals[thin])
    moves = (heights * found)[:, None] * normals
    for _ in range(3):  # guessed surface follows the measured surface beside it
        moves = np.where(found[:, None], moves, ring @ moves)
    at = at + 0.5 * (moves + ring @ moves)

    measured = fit.gap < max(1.0, grid.pixel / grid.voxel) * _WIDEST_GAP
    measured &= fit.support > _LEAST_SUPPORT
    measured |= _in_small_patches(ring, ~measured) & (fit.crowding > 0)
    if (islands := _in_small_patches(ring, measured)).sum() < measured.sum():
        measured &= ~islands
    # Confidence rises with the number of frames that face a place, and falls as they disagree.
    spread = readings.spread[fit.nearest]
    confidence = ring @ (fit.support / (fit.support + 1) / (1 + spread**2))
    confidence = np.where(measured, np.maximum(confidence, 0.01), 0).astype(np.float32)
    first_view = cells.first_view[fit.nearest]
    first_view[~found] = cells.first_view.max()
    surface = Surface(grid.to_world(at), faces, None, first_view, confidence)
    piece = pieces(ring)
    return surface.with_faces((np.bincount(piece, measured) > 0)[piece[faces[:, 0]]])


def _clearance(cells: Cells, at: FloatArray, normals: FloatArray) -> FloatArray:
    """How far to lift points of a sheet, so that noise does not make its two sides cross."""
    back = cells.fit(at, -normals, _REACH)
    return np.clip((_THINNEST - back.height) / 2, 0, _THINNEST) * (back.support > 0)


def simplified(surface: Surface, triangles: int | None) -> Surface:
    """With at most that many triangles, by collapsing the edges that change the shape least."""
    if triangles is None or len(surface.faces) <= triangles:
        return surface
    middle = surface.vertices.mean(axis=0)
    size = np.ptp(surface.vertices - middle)
    mesh = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector((surface.vertices - middle) / size * 1000),
        o3d.utility.Vector3iVector(surface.faces.astype(np.int32)),
    ).simplify_quadric_decimation(triangles)
    mesh.remove_unreferenced_vertices()
    vertices, faces = np.asarray(mesh.vertices) * size / 1000 + middle, np.array(mesh.triangles)
    return surface.remeshed(
        vertices, faces, nearest_vertices(surface, vertices, vertex_normals(vertices, faces))
    )


def nearest_vertices(surface: Surface, points: FloatArray, normals: FloatArray) -> IntArray:
    """For each point, the nearest vertex on its own side of a thin wall."""
    vertices, faces = surface.vertices, surface.faces
    edge = np.median(np.linalg.norm(vertices[faces[::20, 0]] - vertices[faces[::20, 1]], axis=1))
    lifted = vertices + edge * vertex_normals(vertices, faces)
    tree = KDTree(lifted, balanced_tree=False, compact_nodes=False)
    return tree.query(points + edge * normals, eps=0.5)[1]


def _boundary(field: FloatArray, cells: Cells) -> tuple[FloatArray, IntArray, csr_array]:
    """Vertices, faces and `neighbour_means` of the zero level, without crumbs."""
    field[field == 0] = 1e-4
    mesh = o3d.t.geometry.TriangleMesh.create_isosurfaces(o3d.core.Tensor.from_numpy(field))
    # Open3D takes the last axis as x. Swapping it back mirrors the mesh, so the faces turn too.
    at, faces = mesh.vertex.positions.numpy()[:, ::-1], mesh.triangle.indices.numpy()[:, ::-1]
    at, faces = np.ascontiguousarray(at), np.ascontiguousarray(faces, np.int32)
    ring = neighbour_means(len(at), faces)
    piece = pieces(ring)
    kept = _are_real(at, faces, piece, cells)[piece]
    if kept.all():
        return at, faces, ring
    faces = (np.cumsum(kept, dtype=np.int32) - 1)[faces[kept[faces[:, 0]]]]
    return at[kept], faces, ring[kept][:, kept]


def _are_real(at: FloatArray, faces: IntArray, piece: IntArray, cells: Cells) -> BoolArray:
    """For each piece: whether it is more than a crumb, a bubble or a few stray readings."""
    sizes = np.bincount(piece)
    real = sizes >= max(_SMALLEST_PIECE * len(at), 3 * _SMALLEST_PATCH)
    if real.sum() > 1:
        volumes = np.einsum("ij,ij->i", area_vectors(at, faces), at[faces[:, 0]] - at.mean(axis=0))
        is_bubble = np.bincount(piece[faces[:, 0]], volumes) < 0
        nearest = KDTree(at[::3], balanced_tree=False).query(cells.at[::3], eps=1)[1]
        support = np.bincount(piece[::3][nearest], cells.weights[::3], len(sizes)) / sizes
        is_faint = support < _FAINT * support[sizes.argmax()]
        real &= ~((is_bubble | is_faint) & (sizes < 0.2 * len(at)))
    real[sizes.argmax()] = True
    return real


def _bridge(field: FloatArray, at: FloatArray, piece: IntArray) -> bool:
    """Join nearby pieces by thin rods, where a stem was too fine to read. True if any was."""
    largest = np.argsort(-np.bincount(piece))[:_MOST_BRIDGED]
    if len(largest) == 1:
        return False
    parts = [at[piece == number][::4] for number in largest]
    longest = _LONGEST_BRIDGE * float(np.linalg.norm(field.shape))
    lengths, ends = np.zeros((len(parts), len(parts))), {}
    for one, part in enumerate(parts[:-1]):
        tree = KDTree(part, balanced_tree=False)
        for other in range(one + 1, len(parts)):
            distances, nearest = tree.query(parts[other], distance_upper_bound=longest)
            if np.isfinite(distances[closest := distances.argmin()]):
                lengths[one, other] = distances[closest] + 1
                ends[one, other] = part[nearest[closest]], parts[other][closest]
    block = np.argwhere(np.ones((2, 2, 2)))
    for one, other in zip(*csgraph.minimum_spanning_tree(lengths).nonzero(), strict=True):
        line = np.linspace(*ends[min(one, other), max(one, other)], int(3 * longest))
        rod = tuple((line.astype(np.intp)[:, None] + block).reshape(-1, 3).T)
        field[rod] = np.maximum(field[rod], 0.25)
    return bool(ends)


def _in_small_patches(ring: csr_array, among: BoolArray) -> BoolArray:
    small = np.zeros(len(among), bool)
    if among.any():
        patch = pieces(ring, among)
        small[among] = np.bincount(patch)[patch] < _SMALLEST_PATCH
    return small
