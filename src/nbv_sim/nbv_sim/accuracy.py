"""How far a model lies from the true surface."""

import numpy as np
import open3d as o3d
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import invert_pose, transform_points
from nbv_sim.mesh import Mesh

_ALIGNMENT_POINTS = 4000
_ALIGNMENT_STEPS = 15
_SEARCH_POINTS = 200


class TrueSurface:
    """Exact distances to a mesh's triangles."""

    def __init__(self, mesh: Mesh) -> None:
        self._center = mesh.center  # Open3D works in float32, so keep the numbers small
        self._mesh = mesh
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

    def alignment_from_anywhere(self, points: FloatArray) -> FloatArray:
        """`alignment`, for a model in any frame. Where it lies already wins a near tie."""
        sample = points[:: max(1, len(points) // _SEARCH_POINTS)]
        corners = self._mesh.vertices[self._mesh.faces]
        areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
        own, theirs = _principal_frame(points), _principal_frame(corners.mean(axis=1), areas)
        starts = [np.eye(4)]
        for group in ("O", "I"):  # the turns of a cube, and 60 more that are evenly spread
            for turn in Rotation.create_group(group).as_matrix():
                T = np.eye(4)
                T[:3, :3] = turn
                starts.append(theirs @ T @ invert_pose(own))
        fits = [self.alignment(transform_points(start, sample)) @ start for start in starts]
        errors = np.array([self.rms_error(transform_points(T, sample)) for T in fits])
        errors[0] *= 0.8
        best = fits[int(errors.argmin())]
        return self.alignment(transform_points(best, points)) @ best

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


def _principal_frame(points: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """The pose of the points' mean and principal axes."""
    T = np.eye(4)
    axes = np.linalg.eigh(np.cov(points.T, aweights=weights))[1]
    T[:3, :3], T[:3, 3] = axes * np.linalg.det(axes), np.average(points, 0, weights)
    return T
