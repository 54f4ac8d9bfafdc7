"""How far a model lies from the true surface."""

import numpy as np
import open3d as o3d
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import transform_points
from nbv_sim.mesh import Mesh

_ALIGNMENT_POINTS = 4000
_ALIGNMENT_STEPS = 15


class TrueSurface:
    """Exact distances to a mesh's triangles."""

    def __init__(self, mesh: Mesh) -> None:
        self._center = mesh.center  # Open3D works in float32, so keep the numbers small
        self._scene = o3d.t.geometry.RaycastingScene()
        vertices = (mesh.vertices - self._center).astype(np.float32, order="C")
        tensor = o3d.core.Tensor.from_numpy
        self._scene.add_triangles(tensor(vertices), tensor(mesh.faces.astype(np.uint32, order="C")))

    def offsets(self, points: FloatArray) -> FloatArray:
        """(M, 3) from the nearest point of the surface to each point."""
        local = (points - self._center).astype(np.float32)
        return local - self._scene.compute_closest_points(local)["points"].numpy()

    def rms_error(self, points: FloatArray) -> float:
        return float(np.sqrt(np.mean(np.sum(self.offsets(points) ** 2, axis=1))))

    def alignment(self, points: FloatArray) -> FloatArray:
        """The rigid motion that lays a model on the surface.

        An error that all poses share moves the whole model, and nothing in the frames reveals it.
        """
        sample = points[:: max(1, len(points) // _ALIGNMENT_POINTS)]
        T = np.eye(4)
        for _ in range(_ALIGNMENT_STEPS):
            moved = transform_points(T, sample)
            offsets = self.offsets(moved)
            distances = np.linalg.norm(offsets, axis=1)
            directions = offsets / np.maximum(distances, 1e-12)[:, None]
            J = np.hstack([np.cross(moved - self._center, directions), directions])
            twist = -np.linalg.lstsq(J, distances, rcond=1e-4)[0]
            step = np.eye(4)
            step[:3, :3] = Rotation.from_rotvec(twist[:3]).as_matrix()
            step[:3, 3] = self._center - step[:3, :3] @ self._center + twist[3:]
            T = step @ T
        return T
