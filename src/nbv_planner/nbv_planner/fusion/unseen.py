"""The guessed part of a closed mesh, and from where a camera would read it."""

import numpy as np
import open3d as o3d

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.fusion.measuring import face_areas
from nbv_planner.fusion.surface import Surface, area_vectors
from nbv_planner.geometry import unit_vectors

_POINTS = 600
STEEPEST_VIEW = np.cos(np.radians(68))
_LIFT = 0.002  # of the size, so that a ray does not hit the face that it leaves
_tensor = o3d.core.Tensor.from_numpy


class Unseen:
    """Points spread evenly over the guessed faces, of which there must be some."""

    def __init__(self, closed: Surface) -> None:
        areas = face_areas(closed)
        guessed = areas * closed.guessed
        self.share = float(guessed.sum() / areas.sum())  # of the whole surface
        chosen = np.random.default_rng(0).choice(len(areas), _POINTS, p=guessed / guessed.sum())
        self.points = closed.vertices[closed.faces[chosen]].mean(axis=1)
        self._normals = unit_vectors(area_vectors(closed.vertices, closed.faces[chosen]))
        # Open3D works in single precision, so the scene is centred and of unit size.
        middle = closed.vertices.mean(axis=0)
        size = np.linalg.norm(np.ptp(closed.vertices, axis=0))
        self._starts = (self.points - middle) / size + _LIFT * self._normals
        self._scene = o3d.t.geometry.RaycastingScene()
        vertices = ((closed.vertices - middle) / size).astype("f4", "C")
        self._scene.add_triangles(_tensor(vertices), _tensor(closed.faces.astype("u4", "C")))

    def visible_along(self, directions: FloatArray) -> BoolArray:
        """(M, D) whether a camera that lies in each direction from a point would read it.

        The unit `directions` are (D, 3), or (M, D, 3) if they differ from point to point.
        """
        directions = np.broadcast_to(directions, (len(self.points), *directions.shape[-2:]))
        visible = np.einsum("mx,mdx->md", self._normals, directions) > STEEPEST_VIEW
        point, view = np.nonzero(visible)
        rays = np.column_stack([self._starts[point], directions[point, view]]).astype("f4")
        visible[point, view] = ~self._scene.test_occlusions(_tensor(rays)).numpy()
        return visible

    def visible_from(self, eyes: FloatArray) -> BoolArray:
        """(M, D) the same for cameras at (D, 3) positions."""
        return self.visible_along(unit_vectors(eyes - self.points[:, None]))
