"""The robot against itself: links that touch, the floor that it stands on, and its own image."""

from dataclasses import replace
from itertools import combinations, compress
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import coal
import numpy as np
import pinocchio

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.frames import CloudFrame, Frame
from nbv_planner.geometry import transform_points
from nbv_robot.chain import Chain
from nbv_robot.description import Description
from nbv_robot.description.camera import end, joints_above
from nbv_robot.shape import Part, Shape

LINK_MARGIN_M = 0.005  # joints lag their path, so links that pass closer would touch
_MESH_MARGIN_M = 0.001  # between the meshes of a wrist, which are built to pass close
SELF_IMAGE_PADDING_M = 0.015
_SIGHT_STEPS = 100
_HAND_M = 0.15  # parts this near the lens move with it, so they do not count as hiding
_SAMPLES = 100
_ALWAYS = 0.9  # a pair that touches in this share of random poses is not tested


class Collisions:
    """Tests the robot against itself.

    Every pair of links is tested except neighbours, pairs that the SRDF exempts, and pairs that
    touch in nearly every pose. A pair that is built closer than the margin is tested without it.
    """

    def __init__(self, description: Description, chain: Chain) -> None:
        self._chain, self.shape, self._group = chain, Shape(chain), description.group
        self._stated_srdf = description.stated_srdf()
        parts, identity = self.shape.parts, pinocchio.SE3.Identity()
        solids = [
            pinocchio.GeometryObject(str(k), chain.body_joints[part.body], identity, _convex(part))
            for k, part in enumerate(parts)
        ]
        exempt = self._neighbours() | {
            frozenset((pair.get("link1"), pair.get("link2")))
            for pair in self._stated_srdf.iter("disable_collisions")
        }
        pairs = [
            (a, b)
            for a, b in combinations(range(len(parts)), 2)
            if parts[a].body != parts[b].body and {parts[a].link, parts[b].link} not in exempt
        ]
        low, high = np.maximum(chain.lower, -2 * np.pi), np.minimum(chain.upper, 2 * np.pi)
        samples = np.random.default_rng(0).uniform(low, high, (_SAMPLES, len(low)))
        probe = _Pairs(chain, solids, pairs, np.full(len(pairs), LINK_MARGIN_M))
        gaps = np.array([probe.gaps(q) for q in samples]).reshape(_SAMPLES, len(pairs))
        always = (gaps < 0).mean(axis=0) >= _ALWAYS
        margins = np.where((gaps < LINK_MARGIN_M).mean(axis=0) >= _ALWAYS, 0.0, LINK_MARGIN_M)
        nested = np.array([_may_nest(parts[a], parts[b]) for a, b in pairs], bool)
        self._apart, self._nested = (
            _Pairs(chain, solids, list(compress(pairs, chosen)), margins[chosen])
            for chosen in (~always & ~nested, ~always & nested)
        )
        self._overlapping = list(compress(pairs, always))
        self._meshes: dict[int, coal.CollisionGeometry] = {}
        # (bodies,) the most that each can be lifted off the floor
        self.headroom = self.shape.lowest(chain.body_poses(samples)).max(axis=0)

    def touches(self, q: FloatArray) -> bool:
        """Whether two links are within their margin."""
        return self._apart.touch(q) or self._meshes_that_touch(q) is not None

    def overlap(self, q: FloatArray) -> tuple[float, str]:
        """How far the closest two links are within their margin, and their names."""
        if self._apart.touch(q):
            depths = self._apart.margins - self._apart.gaps(q)
            depth, pair = max(float(depths.max()), 1e-9), self._apart.pairs[depths.argmax()]
        elif meshes := self._meshes_that_touch(q):
            depth, pair = _MESH_MARGIN_M, meshes
        else:
            return 0.0, ""
        return depth, " and ".join(self.shape.parts[index].link for index in pair)

    def without_robot(self, frame: Frame, q: FloatArray) -> Frame:
        """The frame with no readings at the pixels that show the robot itself."""
        if isinstance(frame, CloudFrame):
            kept = ~self._on_robot(frame.points, q)
            color = None if frame.color is None else frame.color[kept]
            return CloudFrame(frame.points[kept], frame.T_world_camera, color)
        depth = frame.depth.copy()
        own = self._on_robot(frame.camera_points(), q)
        depth.flat[np.flatnonzero(frame.measured)[own]] = np.nan
        return replace(frame, depth=depth)

    def hides(self, point: FloatArray, q: FloatArray) -> bool:
        """Whether the robot comes between its camera and a point of the base's frame."""
        lens = self._chain.camera_pose(q)[:3, 3]
        sight_line = np.linspace(lens, point, _SIGHT_STEPS)
        past_hand = np.linalg.norm(sight_line - lens, axis=1) > _HAND_M
        return bool(self.shape.holds(q, sight_line[past_hand], SELF_IMAGE_PADDING_M).any())

    @property
    def padded_urdf(self) -> str:
        """The URDF with the primitives before the wrist enlarged, since MoveIt tests with no
        margin."""
        robot, wrist = ElementTree.fromstring(self._chain.urdf), len(self._chain.body_joints) - 3
        grown = {part.link for part in self.shape.parts if 0 < part.body < wrist}
        for link in (link for link in robot.findall("link") if link.get("name") in grown):
            for shape in link.findall("collision/geometry/*"):
                for key in shape.attrib.keys() & {"radius", "length", "size"}:
                    growth = LINK_MARGIN_M / (2 if key == "radius" else 1)
                    sizes = (float(size) + growth for size in shape.attrib[key].split())
                    shape.set(key, " ".join(map(str, sizes)))
        return ElementTree.tostring(robot, encoding="unicode")

    @property
    def srdf(self) -> str:
        """For MoveIt: the chain as the description's group, and the pairs that are not tested."""
        chain, parts = self._chain, self.shape.parts
        srdf = Element("robot", name=ElementTree.fromstring(chain.urdf).get("name", "robot"))
        group = ElementTree.SubElement(srdf, "group", name=self._group)
        ElementTree.SubElement(
            group, "chain", base_link=chain.base_link, tip_link=chain.camera_link
        )
        srdf.extend(self._stated_srdf.findall("virtual_joint[@type='planar']"))
        tested, overlapping = (
            {frozenset((parts[a].link, parts[b].link)) for a, b in pairs}
            for pairs in (self._apart.pairs + self._nested.pairs, self._overlapping)
        )
        for a, b in combinations(dict.fromkeys(part.link for part in parts), 2):
            if {a, b} not in tested or {a, b} in overlapping:
                ElementTree.SubElement(srdf, "disable_collisions", link1=a, link2=b, reason="nbv")
        return ElementTree.tostring(srdf, encoding="unicode")

    def _neighbours(self) -> set[frozenset[str | None]]:
        """Each solid link with the nearest solid link above it."""
        robot, solid = ElementTree.fromstring(self._chain.urdf), {p.link for p in self.shape.parts}
        pairs: set[frozenset[str | None]] = set()
        for link in solid:
            above = [end(joint, "parent") for joint in joints_above(robot, link)]
            pairs.add(frozenset([link, *[name for name in above if name in solid][-1:]]))
        return pairs

    def _meshes_that_touch(self, q: FloatArray) -> tuple[int, int] | None:
        if not self._nested.touch(q):
            return None
        request = coal.CollisionRequest()
        request.security_margin = _MESH_MARGIN_M
        bodies, parts = self._chain.body_poses(q[None])[0], self.shape.parts
        for pair in compress(self._nested.pairs, self._nested.gaps(q) < _MESH_MARGIN_M):
            placed = []
            for index in pair:
                if index not in self._meshes:
                    self._meshes[index] = _exact(parts[index])
                pose = bodies[parts[index].body]
                placed += [self._meshes[index], coal.Transform3s(pose[:3, :3], pose[:3, 3])]
            if coal.collide(*placed, request, coal.CollisionResult()):
                return pair
        return None

    def _on_robot(self, camera_points: FloatArray, q: FloatArray) -> BoolArray:
        points = transform_points(self._chain.camera_pose(q), camera_points)
        return self.shape.holds(q, points, SELF_IMAGE_PADDING_M)


class _Pairs:
    """Pairs of hulls that are tested in one call."""

    def __init__(
        self,
        chain: Chain,
        solids: list[pinocchio.GeometryObject],
        pairs: list[tuple[int, int]],
        margins: FloatArray,
    ) -> None:
        self._chain, self.pairs, self.margins = chain, pairs, margins
        geometry = pinocchio.GeometryModel()
        for solid in solids:
            geometry.addGeometryObject(solid)
        for pair in pairs:
            geometry.addCollisionPair(pinocchio.CollisionPair(*pair))
        self._results = geometry.createData()
        self._model = (chain.model, chain.model.createData(), geometry, self._results)
        for request, margin in zip(self._results.collisionRequests, margins.tolist(), strict=True):
            request.security_margin = margin
            request.distance_upper_bound = 2 * LINK_MARGIN_M  # further apart needs no exact answer

    def touch(self, q: FloatArray) -> bool:
        return bool(pinocchio.computeCollisions(*self._model, self._chain.full(q), True))

    def gaps(self, q: FloatArray) -> FloatArray:
        """The distance within each pair: exact where it is small, and negative where they
        overlap."""
        pinocchio.computeCollisions(*self._model, self._chain.full(q), False)
        results = self._results.collisionResults
        return np.array([result.distance_lower_bound for result in results]) + self.margins


def _may_nest(a: Part, b: Part) -> bool:
    """Whether two parts need their exact meshes: a wrist's link may turn inside another's hull."""
    return abs(a.body - b.body) <= 2 and (a.triangles is not None or b.triangles is not None)


def _exact(part: Part) -> coal.CollisionGeometry:
    if part.triangles is None:
        return _convex(part)
    mesh, corners = coal.BVHModelOBBRSS(), part.triangles.reshape(-1, 3)
    mesh.beginModel(len(part.triangles), len(corners))
    mesh.addVertices(corners)
    mesh.addTriangles(np.arange(len(corners)).reshape(-1, 3))
    mesh.endModel()
    return mesh


def _convex(part: Part) -> coal.Convex:
    points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    points.extend(list(part.corners))
    index = np.searchsorted(part.hull.vertices, part.hull.simplices)
    triangles.extend([coal.Triangle(*corners) for corners in index.tolist()])
    return coal.Convex(points, triangles)
