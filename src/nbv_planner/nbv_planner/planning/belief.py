"""What is known of the region: measured surface, free space, and where more surface may hide."""

from collections import deque
from functools import cached_property

import numba
import numpy as np

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray, IntArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import UP, invert_pose, turn_from_z
from nbv_planner.perception.estimate import Plane
from nbv_planner.region import Region
from nbv_planner.views import even_directions

GRID = 96  # voxels a side
SIDE = 1.08  # of the grid, in diagonals
VOXEL = SIDE / GRID
OFFSET_STEPS = 16  # a point's place in its voxel is summed as integers, so order cannot matter
DEFAULT_FIELD = (320 / 476, 240 / 476)
SIDES = even_directions(32)  # a bit for each records from where a voxel was seen

# Labels. CLEAR is a planning guess that includes unknown space; `Belief.free` is the measured part.
CLEAR, HIDDEN, SURFACE, OBSTACLE = 0, 1, 2, 3
# Bits of evidence.
_FREE, _UNREAD, _OBJECT, _OTHER = 1, 2, 4, 8
# What a block of pixels says of the space behind its nearest reading.
_BEHIND_OBJECT, _BEHIND_OTHER, _NO_READING = 0, 1, 2

RECENT_FRAMES = 3
BLOCK = 4  # voxels a side: coarse enough that noise does not count as new surface
SUPPORT_THICKNESS = 2  # voxels above the support's plane that its noise may fill
# Of the diagonal. The object's lowest strip is cut with its support, so no view could fill it in.
CUT_WITH_SUPPORT = 0.01
SILENT_BACKGROUND_SHARE = 0.3
MISLEADING_SILENCE_SHARE = 0.15


def voxel_centers(voxels: IntArray | FloatArray) -> FloatArray:
    """(M, 3) voxel indices as points in unit space."""
    return ((voxels + 0.5) * VOXEL - SIDE / 2).astype(np.float32)


class Belief:
    """A fixed voxel grid around the region, so memory does not grow with the frames.

    A ray without a reading never frees space. Where a frame's whole background is silent, as in a
    cloud, it does hint at the object's outline; that hint keeps voxels out of HIDDEN until
    measured surface contradicts it.

    The grid is upright: its third axis is the support's normal, or else the world's Z.
    """

    def __init__(self, region: Region, support: Plane | None = None) -> None:
        if support is None and region.support_z is not None:
            support = Plane(UP, region.support_z)
        if support is not None:
            support = Plane(support.normal, support.offset + CUT_WITH_SUPPORT * region.diagonal)
        self.region, self.support = region, support
        self._R_world_grid = turn_from_z(UP if support is None else support.normal)
        self.frame_count = 0
        self._widest_field = np.zeros(2)
        self._extents = deque([0], RECENT_FRAMES + 1)  # blocks that hold surface, after each frame
        shape = (GRID, GRID, GRID)
        self._evidence = np.zeros(shape, np.uint8)
        self._shadowed = np.zeros(shape, np.uint8)
        self._silent = np.zeros(shape, np.uint8)
        # How many frames looked at each voxel and read nothing; zero once it is known to be free.
        self.misses = np.zeros(shape, np.uint8)
        self.seen_from = np.zeros(shape, np.uint32)
        self._sums = np.zeros((*shape, 4), np.uint32)

    def add(self, frame: DepthFrame, on_object: BoolArray, whole_image: bool = True) -> None:
        """Take in a cleaned frame. `whole_image` is False when its edges are not the camera's."""
        T_camera_world = invert_pose(frame.T_world_camera)
        voxel_m = VOXEL * self.region.diagonal
        T_camera_grid = T_camera_world[:3].copy()
        T_camera_grid[:, 3] += T_camera_grid[:, :3] @ self.to_world(voxel_centers(np.zeros(3)))
        T_camera_grid[:, :3] = T_camera_grid[:, :3] @ self._R_world_grid
        T_camera_grid[:, 3] /= voxel_m
        side = np.argmax(SIDES @ self.upright(self.region.to_unit(frame.T_world_camera[:3, 3])))
        grids = self._evidence, self._sums, self.seen_from
        _add_points(frame.depth, on_object, frame.K, voxel_m, T_camera_grid, 1 << int(side), *grids)

        distance = np.linalg.norm(frame.T_world_camera[:3, 3] - self.region.center)
        block = max(1, int(0.5 * frame.K[0, 0] * voxel_m / max(distance, self.region.diagonal / 2)))
        nearest, behind = _pool(frame.depth, on_object, block, voxel_m)
        is_object = behind == _BEHIND_OBJECT
        missing = np.count_nonzero(behind == _NO_READING)
        silent_background = missing > SILENT_BACKGROUND_SHARE * np.count_nonzero(~is_object)
        cropped = is_object[[0, -1]].any() or is_object[:, [0, -1]].any()
        to_block = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, block]]) / block
        _carve(
            (to_block @ frame.K @ T_camera_grid).astype(np.float32),
            nearest,
            behind,
            bool(silent_background and is_object.any()),
            bool(is_object.any() and not cropped),
            self._evidence,
            self._shadowed,
            self._silent,
            self.misses,
        )
        if whole_image:
            field = np.array(frame.depth.shape[::-1]) / 2 / frame.K.diagonal()[:2]
            self._widest_field = np.maximum(self._widest_field, field)
        self.frame_count += 1
        for derived in ("labels", "surface_voxels"):
            self.__dict__.pop(derived, None)
        blocks = np.ravel_multi_index(tuple(self.surface_voxels.T // BLOCK), (GRID // BLOCK,) * 3)
        self._extents.append(int(np.count_nonzero(np.bincount(blocks))))

    @property
    def recent_growth(self) -> float:
        """The share of the measured surface that the last few frames added."""
        return 1 - self._extents[0] / max(self._extents[-1], 1)

    def upright(self, vectors: FloatArray) -> FloatArray:
        """(..., 3) world directions, or points in unit space, along the grid's axes."""
        return vectors @ self._R_world_grid

    def upright_poses(self, T_world_camera: FloatArray) -> FloatArray:
        """(N, 4, 4) poses in unit space, along the grid's axes."""
        poses = T_world_camera.copy()
        poses[:, :3, 3] = self.region.to_unit(poses[:, :3, 3])
        poses[:, :3] = self._R_world_grid.T @ poses[:, :3]
        return poses

    def to_world(self, upright_points: FloatArray) -> FloatArray:
        return self.region.to_world(upright_points @ self._R_world_grid.T)

    @property
    def support_height(self) -> float | None:
        """Where the support crosses the grid's third axis, in unit space."""
        if self.support is None:
            return None
        return -float(self.support.heights(np.array(self.region.center))) / self.region.diagonal

    @property
    def field_of_view(self) -> tuple[float, float]:
        """Tangents of the camera's half-angles, across and down."""
        across, down = self._widest_field if self._widest_field.any() else DEFAULT_FIELD
        return float(across), float(down)

    @property
    def free(self) -> BoolArray:
        """(GRID, GRID, GRID): voxels that a ray was measured to pass through."""
        return (self._evidence & (_FREE | _OBJECT | _OTHER)) == _FREE

    @cached_property
    def surface_voxels(self) -> IntArray:
        """(M, 3) indices of the voxels that hold measured points of the object."""
        flat = np.flatnonzero((self._evidence & _OBJECT).astype(bool))
        return np.column_stack(np.unravel_index(flat, self._evidence.shape))

    @cached_property
    def labels(self) -> ByteArray:
        """(GRID, GRID, GRID) of CLEAR, HIDDEN, SURFACE and OBSTACLE."""
        surface = tuple(self.surface_voxels.T)
        # Counts stop once a voxel is free, so only the others are the same in any frame order.
        silences = self._silent[surface][self._evidence[surface] & _FREE == 0]
        misled = int(np.count_nonzero(silences)) > MISLEADING_SILENCE_SHARE * len(silences)
        labels = _label(
            self._evidence.ravel(), self._shadowed.ravel(), self._silent.ravel(), misled
        )
        labels = labels.reshape(self._evidence.shape)
        if (height := self.support_height) is not None:
            level = max(0, int((height + SIDE / 2) / VOXEL + 0.5))
            below, support = labels[:, :, :level], labels[:, :, : level + SUPPORT_THICKNESS]
            below[below == HIDDEN] = CLEAR
            support[support == OBSTACLE] = CLEAR  # it hides nothing from a camera above it
        return labels

    def unit_points(self) -> FloatArray:
        """The mean measured point of each of `surface_voxels`, in unit space."""
        sums = self._sums[tuple(self.surface_voxels.T)]
        offsets = (sums[:, :3] / sums[:, 3:] + 0.5) / OFFSET_STEPS - 0.5
        return voxel_centers(self.surface_voxels + offsets) @ self._R_world_grid.T

    def points(self) -> FloatArray:
        """The accumulated cloud in the world: at most one point a voxel."""
        return self.region.to_world(self.unit_points())


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add_points(
    depth: FloatArray,
    on_object: BoolArray,
    K: FloatArray,
    voxel_m: float,
    T_camera_grid: FloatArray,
    side_bit: int,
    evidence: ByteArray,
    sums: IntArray,
    seen_from: IntArray,
) -> None:
    T = T_camera_grid
    for row in range(depth.shape[0]):
        down = (row - K[1, 2]) / K[1, 1]
        for column in range(depth.shape[1]):
            if not 0 < depth[row, column] < np.inf:
                continue
            reading = depth[row, column] / voxel_m
            x = (column - K[0, 2]) / K[0, 0] * reading - T[0, 3]
            y, z = down * reading - T[1, 3], reading - T[2, 3]
            a = T[0, 0] * x + T[1, 0] * y + T[2, 0] * z + 0.5
            b = T[0, 1] * x + T[1, 1] * y + T[2, 1] * z + 0.5
            c = T[0, 2] * x + T[1, 2] * y + T[2, 2] * z + 0.5
            if not (0 <= a < GRID and 0 <= b < GRID and 0 <= c < GRID):
                continue
            i, j, k = int(a), int(b), int(c)
            if on_object[row, column]:
                evidence[i, j, k] |= _OBJECT
                seen_from[i, j, k] |= side_bit
                sums[i, j, k, 0] += int((a - i) * OFFSET_STEPS)
                sums[i, j, k, 1] += int((b - j) * OFFSET_STEPS)
                sums[i, j, k, 2] += int((c - k) * OFFSET_STEPS)
                sums[i, j, k, 3] += 1
            else:
                evidence[i, j, k] |= _OTHER


def _pool(
    depth: FloatArray, on_object: BoolArray, block: int, voxel_m: float
) -> tuple[FloatArray, ByteArray]:
    """Each block's nearest reading, in voxels, so that thin parts are not carved away."""
    shape = -(-depth.shape[0] // block), -(-depth.shape[1] // block)
    nearest, behind = np.full(shape, np.inf, np.float32), np.full(shape, _BEHIND_OTHER, np.uint8)
    _fill_blocks(depth, on_object, np.arange(max(depth.shape)) // block, nearest, behind)
    return nearest / np.float32(voxel_m), behind


@numba.njit(cache=True, nogil=True)
def _fill_blocks(
    depth: FloatArray,
    on_object: BoolArray,
    block_of: IntArray,
    nearest: FloatArray,
    behind: ByteArray,
) -> None:
    for row in range(depth.shape[0]):
        near_row, behind_row = nearest[block_of[row]], behind[block_of[row]]
        for column in range(depth.shape[1]):
            reading, at = depth[row, column], block_of[column]
            if not reading > 0:
                if near_row[at] == np.inf:
                    behind_row[at] = _NO_READING
            elif reading < near_row[at]:
                near_row[at] = reading
                behind_row[at] = _BEHIND_OBJECT if on_object[row, column] else _BEHIND_OTHER


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _carve(
    P: FloatArray,
    nearest: FloatArray,
    behind: ByteArray,
    silent_background: bool,
    outline_in_view: bool,
    evidence: ByteArray,
    shadowed: ByteArray,
    silent: ByteArray,
    misses: ByteArray,
) -> None:
    """Project every voxel by `P` and record what its block of pixels says of it."""
    height, width = nearest.shape
    ranges, says = nearest.ravel(), behind.ravel()
    blocks, depths = np.empty(GRID, np.int32), np.empty(GRID, np.float32)
    for i in range(GRID):
        for j in range(GRID):
            u0 = np.float32(P[0, 0] * i + P[0, 1] * j + P[0, 3])
            v0 = np.float32(P[1, 0] * i + P[1, 1] * j + P[1, 3])
            z0 = np.float32(P[2, 0] * i + P[2, 1] * j + P[2, 3])
            du, dv, dz = P[0, 2], P[1, 2], P[2, 2]
            for k in range(GRID):  # free of branches, so that it vectorises
                z = z0 + dz * np.float32(k)
                u, v = (u0 + du * np.float32(k)) / z, (v0 + dv * np.float32(k)) / z
                inside = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
                blocks[k] = np.int32(v) * np.int32(width) + np.int32(u) if inside else -1
                depths[k] = z
            for k in range(GRID):
                if evidence[i, j, k] & _FREE:
                    continue
                at = blocks[k]
                if at < 0:
                    if outline_in_view and silent[i, j, k] < 255:
                        silent[i, j, k] += 1
                elif says[at] == _NO_READING:
                    evidence[i, j, k] |= _UNREAD
                    misses[i, j, k] += misses[i, j, k] < 255
                    if silent_background and silent[i, j, k] < 255:
                        silent[i, j, k] += 1
                elif depths[k] < ranges[at] - np.float32(0.3):
                    evidence[i, j, k] |= _FREE
                    misses[i, j, k] = 0
                elif says[at] == _BEHIND_OTHER:
                    evidence[i, j, k] |= _UNREAD
                elif shadowed[i, j, k] < 255:
                    shadowed[i, j, k] += 1


@numba.njit(cache=True, nogil=True)
def _label(evidence: ByteArray, shadowed: ByteArray, silent: ByteArray, misled: bool) -> ByteArray:
    labels = np.empty_like(evidence)
    for i in range(len(evidence)):
        bits = evidence[i]
        outside_outline = silent[i] > (shadowed[i] if misled else np.uint8(0))
        suspect = (shadowed[i] > 0) | (bits & _UNREAD == 0)
        label = HIDDEN if suspect & (bits & _FREE == 0) & (not outside_outline) else CLEAR
        label = OBSTACLE if bits & _OTHER else label
        labels[i] = SURFACE if bits & _OBJECT else label
    return labels
