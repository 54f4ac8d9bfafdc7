"""The robot's solid shape, as the convex hull of each of its URDF's collision elements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose, transform_points
from nbv_robot.chain import Chain

SKIN_SPACING_M = 0.015
PATCH_POINTS = 48
_OPENINGS = (1.0, 0.75, 0.5, 0.25, 0.0)  # nobody says where the fingers are, so all are kept clear
_LARGEST_PART_M = 10.0

Distance = Callable[[FloatArray, float], FloatArray]  # of (M, 3) points; any value past the bound


@dataclass(frozen=True, eq=False)
class Part:
    """One collision element, in its body's frame."""

    link: str
    body: int
    hull: ConvexHull  # of every place where it can be
    at_rest: FloatArray | None  # its corners as a camera sees it; None for a mere envelope
    triangles: FloatArray | None  # (F, 3, 3) of a mesh that stays where it is on its body

    @property
    def corners(self) -> FloatArray:
        return self.hull.points[self.hull.vertices]


@dataclass(frozen=True, eq=False)
class Skin:
    """Points all over the arm, in patches, so that a patch far from everything is one test."""

    body: IntArray  # (patches,)
    points: FloatArray  # (patches, P, 3) in the body's frame; the first is the most central
    radius: FloatArray  # (patches,) about that first point

    def centers(self, body_poses: FloatArray) -> FloatArray:
        """(N, patches, 3), for (N, bodies, 4, 4)."""
        centers = np.empty((len(body_poses), len(self.body), 3))
        for body in np.unique(self.body):
            poses, own = body_poses[:, body, :3], self.body == body
            turned = self.points[own, 0] @ poses[..., :3].swapaxes(1, 2)
            centers[:, own] = turned + poses[:, None, :, 3]
        return centers

    def intrusions(
        self,
        body_poses: FloatArray,
        distances: Sequence[Distance],
        margins: FloatArray,
        exact: bool,
    ) -> FloatArray:
        """(N, distances) how far the arm comes inside each body's margin of each thing, or zero.

        Unless `exact`, only the first intrusion is reported, and it may be deeper than is said.
        """
        margin, centers = margins[self.body], self.centers(body_poses)
        depths = np.zeros((len(body_poses), len(distances)))
        for column, distance in enumerate(distances):
            tested = np.flatnonzero(exact | ~depths.any(axis=1))
            gaps = distance(centers[tested].reshape(-1, 3), (margin + self.radius).max())
            gaps = gaps.reshape(len(tested), len(margin)) - margin
            least = gaps.min(axis=1, initial=0)
            rows, patches = np.nonzero((gaps < self.radius) & (exact | (least == 0))[:, None])
            poses = body_poses[tested[rows], self.body[patches], :3]
            points = self.points[patches] @ poses[..., :3].swapaxes(1, 2) + poses[:, None, :, 3]
            fine = distance(points.reshape(-1, 3), float(margin.max())).reshape(points.shape[:2])
            np.minimum.at(least, rows, fine.min(axis=1) - margin[patches])
            depths[tested, column] = -least
        return depths


class Shape:
    def __init__(self, chain: Chain) -> None:
        self._chain, self.parts = chain, list[Part]()
        for link in ElementTree.fromstring(chain.urdf).findall("link[collision]"):
            name = link.attrib["name"]
            body, T_body_link = chain.placement(name)
            places = [T_body_link]
            if not np.allclose(T_body_link, chain.placement(name, 0.0)[1]):
                places = [chain.placement(name, opening)[1] for opening in _OPENINGS]
            for solid in link.findall("collision"):
                corners, triangles = _read_solid(solid, name)
                swept = [transform_points(place, corners) for place in places]
                is_envelope = solid.get("name", "").startswith("envelope")
                hull = _hull(np.vstack(swept))
                mesh = None
                if triangles is not None and len(places) == 1:
                    mesh = transform_points(T_body_link, triangles)
                self.parts.append(Part(name, body, hull, None if is_envelope else swept[0], mesh))
        bodies = {part.body for part in self.parts}
        self._corners = {
            body: _outer(np.vstack([part.corners for part in self.parts if part.body == body]))
            for body in bodies - {0}
        }
        solid_links = {part.link for part in self.parts if part.body}
        if not any("camera" not in link for link in solid_links):
            raise InputError("the URDF gives the arm no collision shapes, so no move is safe")

    @cached_property
    def skin(self) -> Skin:
        bodies, patches = [], []
        for body in self._corners:
            for patch in _patches(self._surface(body)):
                from_middle = np.linalg.norm(patch - patch.mean(axis=0), axis=1)
                patches.append(patch[np.argsort(from_middle)])
                bodies.append(body)
        size = max(map(len, patches))
        points = np.array([np.resize(patch, (size, 3)) for patch in patches])
        radius = np.linalg.norm(points - points[:, :1], axis=2).max(axis=1)
        return Skin(np.array(bodies), points, radius)

    def lowest(self, body_poses: FloatArray) -> FloatArray:
        """(N, bodies) the height of each moving body's lowest point; infinite for the others."""
        heights = np.full(body_poses.shape[:2], np.inf)
        for body, corners in self._corners.items():
            up = body_poses[:, body, 2]
            heights[:, body] = (up[:, :3] @ corners.T).min(axis=1) + up[:, 3]
        return heights

    def surface(self, q: FloatArray) -> FloatArray:
        """(M, 3) points all over the robot, the base too, in the base's frame."""
        poses = self._chain.body_poses(q[None])[0]
        bodies = sorted({part.body for part in self.parts})
        return np.vstack([transform_points(poses[b], self._surface(b)) for b in bodies])

    def holds(self, q: FloatArray, points: FloatArray, padding: float) -> BoolArray:
        """Which (M, 3) points of the base's frame are within about `padding` of the robot."""
        poses, inside = self._chain.body_poses(q[None])[0], np.zeros(len(points), bool)
        columns = np.ascontiguousarray(points.T)
        for part in self.parts:
            corners = transform_points(poses[part.body], part.corners)
            low, high = corners.min(axis=0) - padding, corners.max(axis=0) + padding
            near = np.flatnonzero((columns[0] > low[0]) & (columns[0] < high[0]) & ~inside)
            near = near[((points[near] > low) & (points[near] < high)).all(axis=1)]
            local = transform_points(invert_pose(poses[part.body]), points[near])
            for faces in np.array_split(part.hull.equations, len(part.hull.equations) // 32 + 1):
                behind = (local @ faces[:, :3].T + faces[:, 3]).max(axis=1) < padding
                near, local = near[behind], local[behind]
            inside[near] = True
        return inside

    def _surface(self, body: int) -> FloatArray:
        """Points on the outside of a body: the outermost of each small cell, so corners are
        kept."""
        parts = [part for part in self.parts if part.body == body]
        kept = []
        for part in parts:
            mesh = trimesh.Trimesh(part.hull.points, part.hull.simplices, process=False)
            count = int(min(8 * part.hull.area / SKIN_SPACING_M**2, 200_000)) + 1
            points = np.vstack(
                [part.corners, trimesh.sample.sample_surface(mesh, count, seed=0)[0]]
            )
            points = points[np.argsort(-np.linalg.norm(points - points.mean(axis=0), axis=1))]
            points = points[trimesh.grouping.unique_rows((points // SKIN_SPACING_M).astype(int))[0]]
            for faces in (other.hull.equations for other in parts if other is not part):
                points = points[(points @ faces[:, :3].T + faces[:, 3]).max(axis=1) > -0.002]
            kept.append(points)
        return np.vstack(kept)


def _patches(points: FloatArray) -> list[FloatArray]:
    """The points in small groups, made by halving along the longest side again and again."""
    if len(points) <= PATCH_POINTS:
        return [points]
    ordered = points[np.argsort(points[:, np.ptp(points, axis=0).argmax()])]
    return [patch for half in np.array_split(ordered, 2) for patch in _patches(half)]


def _hull(points: FloatArray) -> ConvexHull:
    """The convex hull, holding only its corners. Qhull's joggle option lets flat shapes through."""
    return ConvexHull(_outer(points), qhull_options="QJ")


def _outer(points: FloatArray) -> FloatArray:
    return points[ConvexHull(points, qhull_options="QJ").vertices]


def _read_solid(solid: Element, link: str) -> tuple[FloatArray, FloatArray | None]:
    """In the link's frame: points whose hull holds a collision element, and a mesh's triangles."""

    def numbers(path: str, key: str, default: str = "") -> FloatArray:
        text = next((element.get(key, default) for element in solid.findall(path)), default)
        return np.array(text.split(), float)

    kind = next((shape.tag for shape in solid.findall("geometry/*")), "nothing")
    shape, triangles = f"geometry/{kind}", None
    if kind == "box":
        points = trimesh.creation.box(numbers(shape, "size")).vertices
    elif kind == "sphere":  # this and the cylinder are a little larger, since facets cut inside
        points = trimesh.creation.icosphere(2, 1.02 * numbers(shape, "radius")[0]).vertices
    elif kind == "cylinder":
        radius, length = numbers(shape, "radius")[0], numbers(shape, "length")[0]
        points = trimesh.creation.cylinder(1.009 * radius, length, sections=24).vertices
    elif kind == "mesh":
        path = solid.findall(shape)[0].attrib["filename"].removeprefix("file://")
        points, triangles = (part * numbers(shape, "scale", "1 1 1") for part in _read_mesh(path))
    else:
        raise InputError(
            f"a collision shape of {link} is {kind}: use box, cylinder, sphere or mesh"
        )
    if (size := np.ptp(points, axis=0).max()) > _LARGEST_PART_M:
        raise InputError(f"{link} is {size:.0f} m across: a mesh in millimetres needs a scale")
    turn = Rotation.from_euler("xyz", numbers("origin", "rpy", "0 0 0")).as_matrix().T
    shift = numbers("origin", "xyz", "0 0 0")
    return np.array(points) @ turn + shift, None if triangles is None else triangles @ turn + shift


@lru_cache(maxsize=64)
def _read_mesh(path: str) -> tuple[FloatArray, FloatArray]:
    """A mesh file's hull corners, and its triangles."""
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        scene = scene.convert_units("meters") if scene.units else scene
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        triangles = np.vstack([transform_points(T, scene.geometry[k].triangles) for T, k in placed])
        return _outer(triangles.reshape(-1, 3)), triangles
    except Exception as error:  # each format's reader has errors of its own
        raise InputError(f"cannot read the collision mesh {path}: {error}") from error
