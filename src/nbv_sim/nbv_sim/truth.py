"""The true surface, and how much of it a frame covers."""

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame, Frame
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.region import Region
from nbv_sim.mesh import Mesh

TRUTH_POINTS = 16_384
COVER_RADIUS = 0.00707  # of the diagonal


class Truth:
    """Points spread evenly over a mesh. One is covered when a measured point lies close to it."""

    def __init__(self, mesh: Mesh, seed: int = 0, radius: float | None = None) -> None:
        corners = mesh.vertices[mesh.faces]
        self.region = Region.around(corners.reshape(-1, 3))
        self.radius = radius or COVER_RADIUS * self.region.diagonal  # metres
        sides = corners[:, 1:] - corners[:, :1]
        areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
        self.area = float(areas.sum())
        if not self.area > 0:
            raise InputError("the mesh has no surface area")
        rng = np.random.default_rng(seed)
        chosen = np.sort(rng.choice(len(areas), TRUTH_POINTS, p=areas / self.area))
        shares = rng.dirichlet((1, 1, 1), TRUTH_POINTS)
        self.points: FloatArray = np.einsum("pc,pcx->px", shares, corners[chosen])

    def covered_by(self, frame: Frame) -> BoolArray:
        """Which truth points this frame covers."""
        image: DepthFrame = frame.as_depth()
        points = transform_points(invert_pose(image.T_world_camera), self.points)
        return _near_a_reading(points, image.depth, image.K, self.radius)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _near_a_reading(
    points: FloatArray, depth: FloatArray, K: FloatArray, radius: float
) -> BoolArray:
    """An exact radius search that looks only at the pixels each point's ball projects onto."""
    height, width = depth.shape
    fx, fy, cx, cy = K[0, 0], K[1, 1], K[0, 2], K[1, 2]
    tile = 4
    farthest = np.zeros((height // tile + 1, width // tile + 1), np.float32)
    for row in range(height):
        for column in range(width):
            reading = depth[row, column]
            if reading < np.inf and reading > farthest[row // tile, column // tile]:
                farthest[row // tile, column // tile] = reading
    covered = np.zeros(len(points), np.bool_)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if z <= radius:
            continue
        u, v = x / z * fx + cx, y / z * fy + cy
        reach_u = radius * fx * np.sqrt(1 + (x / z) ** 2) / (z - radius)
        reach_v = radius * fy * np.sqrt(1 + (y / z) ** 2) / (z - radius)
        left, right = max(0, int(np.ceil(u - reach_u))), min(width - 1, int(u + reach_u))
        top, bottom = max(0, int(np.ceil(v - reach_v))), min(height - 1, int(v + reach_v))
        deepest = 0.0
        for tile_row in range(top // tile, bottom // tile + 1):
            for tile_column in range(left // tile, right // tile + 1):
                deepest = max(deepest, farthest[tile_row, tile_column])
        if deepest < z - radius:  # hidden behind every reading nearby
            continue
        for step in range(bottom - top + 1):
            row = top + (step + (bottom - top) // 2) % (bottom - top + 1)  # the middle row first
            for column in range(left, right + 1):
                reading = depth[row, column]
                if abs(reading - z) <= radius:
                    dx, dy = (column - cx) / fx * reading - x, (row - cy) / fy * reading - y
                    if dx * dx + dy * dy + (reading - z) ** 2 <= radius * radius:
                        covered[i] = True
                        break
            if covered[i]:
                break
    return covered
