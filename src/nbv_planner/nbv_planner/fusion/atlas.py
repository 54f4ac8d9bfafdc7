"""Laying a mesh out flat on one image.

Each chart is a connected patch that faces along one axis, and is projected along it. That takes
a fraction of a second where a general unwrapper takes many.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csgraph, csr_array

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.fusion.surface import area_vectors, neighbour_means, vertex_normals
from nbv_planner.geometry import unit_vectors

MAX_SIDE = 8192
_GUTTER = 2  # texels round each chart, so that filtering does not mix charts
_LEAST_FACING = 0.25  # a face that is steeper to its neighbours' axis goes by its own
_MOST_ROUNDS = 4


class Atlas(NamedTuple):
    sources: IntArray  # (U,) the mesh's vertex for each of ours; those on a seam are repeated
    faces: IntArray  # (F, 3) of our vertices, in the mesh's order
    places: FloatArray  # (U, 2) column and row; the first texel's centre is at 0, 0
    owners: IntArray  # (H, W) the face that each texel shows, or -1
    shares: FloatArray  # (H, W, 3) how much of each of that face's corners the texel is


def unwrap(vertices: FloatArray, faces: IntArray, texel: float) -> Atlas:
    """An atlas whose texels are that wide, or wider if the image would be too large."""
    vertices = vertices - vertices.min(axis=0)
    ring, normals = neighbour_means(len(vertices), faces), vertex_normals(vertices, faces)
    for _ in range(4):
        normals = ring @ normals
    own = unit_vectors(area_vectors(vertices, faces))
    usual, alone = _direction(normals[faces[:, 0]]), _direction(own)
    facing = np.take_along_axis(own, usual[:, None] % 3, 1)[:, 0] * np.where(usual < 3, 1, -1)
    group = np.where(facing > _LEAST_FACING, usual, alone)
    for attempt in range(_MOST_ROUNDS):
        atlas, hidden = _laid_out(vertices, faces, group, texel)
        if not hidden.any():
            break
        # A patch that winds over itself, like a screw's thread, is split into layers.
        last = attempt == _MOST_ROUNDS - 2
        group[hidden] += 6 * (_MOST_ROUNDS + np.arange(hidden.sum()) if last else 1)
    return atlas


def _direction(normals: FloatArray) -> IntArray:
    """0 to 5 for +x, +y, +z, -x, -y and -z."""
    return np.hstack([normals, -normals]).argmax(axis=1)


def _laid_out(
    vertices: FloatArray, faces: IntArray, group: IntArray, texel: float
) -> tuple[Atlas, BoolArray]:
    """The atlas, and which faces lie under others of their chart."""
    keys, corners = np.unique(group[:, None] * len(vertices) + faces, return_inverse=True)
    corners, (groups, sources) = corners.reshape(-1, 3), np.divmod(keys, len(vertices))
    edges = np.ones(2 * len(faces), bool), (corners[:, :2].ravel(), corners[:, 1:].ravel())
    count, chart = csgraph.connected_components(csr_array(edges, (len(keys),) * 2), directed=False)
    axes = (groups.astype(np.intp)[:, None] + (1, 2, 0)) % 3
    local = np.take_along_axis(vertices[sources], axes, 1)
    order = np.argsort(chart, kind="stable")
    starts = np.searchsorted(chart[order], np.arange(count))
    low, high = (pick.reduceat(local[order, :2], starts) for pick in (np.minimum, np.maximum))
    while True:
        offsets, shape = _packed(np.ceil((high - low) / texel).astype(int) + 2 * _GUTTER + 1)
        if max(shape) <= MAX_SIDE:
            break
        texel *= 1.02 * max(shape) / MAX_SIDE
    places = (local[:, :2] - low[chart]) / texel + offsets[chart] + _GUTTER
    owners, shares = np.full(shape, -1, np.int32), np.zeros((*shape, 3), np.float32)
    hidden = np.zeros(len(faces), bool)
    _rasterise(places, local[:, 2] / texel, corners, owners, shares, hidden)
    return Atlas(sources, corners, places, owners, shares), hidden


def _packed(sizes: IntArray) -> tuple[IntArray, tuple[int, int]]:
    """Where (N, 2) rectangles go, tallest first on shelves, and the image's height and width."""
    width = int(max(1.05 * np.sqrt(sizes.prod(axis=1).sum()), sizes[:, 0].max()))
    offsets, left, top, bottom = np.zeros_like(sizes), 0, 0, 0
    for index in np.argsort(-sizes[:, 1], kind="stable").tolist():
        across, down = sizes[index].tolist()
        if left + across > width:
            left, top = 0, bottom
        offsets[index] = left, top
        left, bottom = left + across, max(bottom, top + down)
    return offsets, (bottom, width)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _rasterise(
    places: FloatArray,
    depths: FloatArray,
    faces: IntArray,
    owners: IntArray,
    shares: FloatArray,
    hidden: BoolArray,
) -> None:
    """Give each texel to the face that holds it, and those just outside a chart to one beside."""
    distances = np.full(owners.shape, 1.0, np.float32)
    levels = np.zeros(owners.shape, np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by = places[a, 0], places[a, 1], places[b, 0], places[b, 1]
        cx, cy = places[c, 0], places[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        for row in range(int(min(ay, by, cy)), int(max(ay, by, cy)) + 2):
            for column in range(int(min(ax, bx, cx)), int(max(ax, bx, cx)) + 2):
                p = q = r = 1 / 3
                if abs(area) > 1e-9:
                    q = ((column - ax) * (cy - ay) - (cx - ax) * (row - ay)) / area
                    r = ((bx - ax) * (row - ay) - (column - ax) * (by - ay)) / area
                    p = 1 - q - r
                distance = 0.0
                if min(p, q, r) < 0 or abs(area) <= 1e-9:
                    if distances[row, column] == 0:
                        continue
                    p, q, r = max(p, 0.0), max(q, 0.0), max(r, 0.0)
                    p, q, r = p / (p + q + r), q / (p + q + r), r / (p + q + r)
                    dx, dy = p * ax + q * bx + r * cx - column, p * ay + q * by + r * cy - row
                    distance = 1 - 1 / (1.001 + dx * dx + dy * dy)
                level = p * depths[a] + q * depths[b] + r * depths[c]
                if distance < distances[row, column]:
                    distances[row, column], levels[row, column] = distance, level
                    owners[row, column] = face
                    shares[row, column, 0], shares[row, column, 1] = p, q
                    shares[row, column, 2] = r
                elif distance == 0 and abs(level - levels[row, column]) > 4:
                    hidden[face] = True
