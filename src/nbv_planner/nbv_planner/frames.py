"""What a camera saw, and from where."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, ByteArray, FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import (
    as_numbers,
    checked_intrinsics,
    checked_pose,
    invert_pose,
    transform_points,
)

MAX_PIXELS = 4096 * 4096
FINEST_CLOUD_PITCH = 1 / 1000  # tangent of the angle between a cloud image's neighbouring rays
COARSEST_CLOUD_PITCH = 1 / 40
WIDEST_CLOUD_TANGENT = 2.0  # 63° off the optical axis


def _checked_color(color: ByteArray | None, shape: tuple[int, ...]) -> ByteArray | None:
    if color is None:
        return None
    color = np.asarray(color)
    if color.shape != shape or color.dtype != np.uint8:
        raise InputError(f"color must be uint8 RGB of shape {shape}: {color.dtype} {color.shape}")
    return color


@dataclass(frozen=True, eq=False)
class ColorCamera:
    """A pinhole colour camera beside the depth camera, in whose frame `T_camera_color` poses it."""

    K: FloatArray
    T_camera_color: FloatArray = field(default_factory=lambda: np.eye(4))

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", checked_intrinsics(self.K))
        object.__setattr__(self, "T_camera_color", checked_pose(self.T_camera_color))


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """An (H, W) image of z in metres. `+inf` is a free ray; 0, NaN and `-inf` say nothing.

    `color` is registered to the depth, unless it has a `color_camera`; then it may be any size.
    Where there is a `mask`, the object is among its true pixels.
    """

    depth: FloatArray
    K: FloatArray
    T_world_camera: FloatArray
    color: ByteArray | None = None
    color_camera: ColorCamera | None = None
    mask: BoolArray | None = None

    def __post_init__(self) -> None:
        if isinstance(self.depth, np.ndarray) and self.depth.dtype.kind in "iu":
            raise InputError(
                f"depth must be floating-point metres, not {self.depth.dtype}: "
                "for millimetres, multiply by 0.001"
            )
        depth = as_numbers(self.depth, "depth", np.float32)
        if depth.ndim != 2 or not 0 < depth.size <= MAX_PIXELS:
            raise InputError(f"depth must be (H, W), 1 to {MAX_PIXELS:,} pixels: {depth.shape}")
        object.__setattr__(self, "depth", depth)
        object.__setattr__(self, "K", checked_intrinsics(self.K))
        object.__setattr__(self, "T_world_camera", checked_pose(self.T_world_camera))
        color_size = np.shape(self.color)[:2] if self.color_camera else depth.shape  # type: ignore[arg-type]
        object.__setattr__(self, "color", _checked_color(self.color, (*color_size, 3)))
        if self.mask is not None:
            if np.shape(self.mask) != depth.shape:
                raise InputError(f"mask must be {depth.shape} as depth is: {np.shape(self.mask)}")
            object.__setattr__(self, "mask", np.asarray(self.mask, bool))

    @property
    def measured(self) -> BoolArray:
        """The pixels that hit something."""
        return (self.depth > 0) & (self.depth < np.inf)

    def camera_points(self, pixels: BoolArray | None = None) -> FloatArray:
        """(M, 3) points of `pixels` (by default, all measured) in row order, camera frame."""
        index = np.flatnonzero(self.measured if pixels is None else pixels)
        rows, columns = np.divmod(index, self.depth.shape[1])
        z = self.depth.ravel()[index]
        x = (columns - self.K[0, 2]) / self.K[0, 0] * z
        y = (rows - self.K[1, 2]) / self.K[1, 1] * z
        return np.column_stack([x, y, z])

    def world_points(self, pixels: BoolArray | None = None) -> FloatArray:
        """`camera_points`, in the world."""
        return transform_points(self.T_world_camera, self.camera_points(pixels))

    def colors_at(self, pixels: BoolArray) -> ByteArray | None:
        """(M, 3) the colour of each of `camera_points(pixels)`; None for a frame without colour."""
        if self.color is None or self.color_camera is None:
            return None if self.color is None else self.color[pixels]
        T_color_camera = invert_pose(self.color_camera.T_camera_color)
        points = transform_points(T_color_camera, self.camera_points(pixels))
        columns, rows = np.rint(points @ self.color_camera.K[:2].T / points[:, 2:]).astype(int).T
        height, width = self.color.shape[:2]
        return self.color[rows.clip(0, height - 1), columns.clip(0, width - 1)]

    def as_depth(self) -> "DepthFrame":
        """This frame, so that both kinds of frame can be treated alike."""
        return self


@dataclass(frozen=True, eq=False)
class CloudFrame:
    """(M, 3) points in the camera's optical frame. Rays without a point say nothing."""

    points: FloatArray
    T_world_camera: FloatArray
    color: ByteArray | None = None

    def __post_init__(self) -> None:
        points = as_numbers(self.points, "points")
        if points.ndim != 2 or points.shape[1] != 3 or len(points) > MAX_PIXELS:
            raise InputError(f"points must be (M, 3), at most {MAX_PIXELS:,}: {points.shape}")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "T_world_camera", checked_pose(self.T_world_camera))
        object.__setattr__(self, "color", _checked_color(self.color, points.shape))

    def as_depth(self) -> DepthFrame:
        """The cloud as a pinhole image whose pixels are as far apart as its points."""
        x, y, z = self.points.T
        with np.errstate(divide="ignore", invalid="ignore"):
            across, down = x / z, y / z
        ahead = (z > 0) & (z < np.inf) & (np.maximum(abs(across), abs(down)) < WIDEST_CLOUD_TANGENT)
        kept = np.flatnonzero(ahead)
        if 2 * len(kept) < np.count_nonzero(np.nan_to_num(z)):
            raise InputError(
                "most of the cloud is not in front of the camera: "
                "points must be in the optical frame (x right, y down, z forward)"
            )
        if len(kept) == 0:
            return DepthFrame(np.full((1, 1), np.nan), np.diag([1e3, 1e3, 1]), self.T_world_camera)
        across, down = across[kept], down[kept]
        focal = 1 / _ray_pitch(across, down)
        border = round(0.05 * focal)  # of silence, to show the outline as a camera's image would
        cx, cy = border - across.min() * focal, border - down.min() * focal
        columns = np.rint(across * focal + cx).astype(np.intp)
        rows = np.rint(down * focal + cy).astype(np.intp)
        depth = np.full((rows.max() + border + 1, columns.max() + border + 1), np.nan, np.float32)
        pixel, ranges = rows * depth.shape[1] + columns, z[kept].astype(np.float32)
        np.fmin.at(depth.ravel(), pixel, ranges)
        color = None
        if self.color is not None:
            color = np.zeros((*depth.shape, 3), np.uint8)
            nearest = depth.ravel()[pixel] == ranges
            color[rows[nearest], columns[nearest]] = self.color[kept[nearest]]
        K = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        return DepthFrame(depth, K, self.T_world_camera, color)


def _ray_pitch(across: FloatArray, down: FloatArray) -> float:
    """The pixel size at which these rays fill an image without holes."""
    rays = np.column_stack([across, down])
    probes = rays[:: max(1, len(rays) // 128)]
    tree = KDTree(rays, leafsize=512, balanced_tree=False, compact_nodes=False)
    # On a camera's own grid the four nearest rays are one pixel away; scattered rays need more.
    distances, _ = tree.query(probes, k=[2, 5])
    nearest, fourth = np.median(distances, axis=0)
    pitch = fourth if fourth < 1.05 * nearest else 1.6 * fourth
    span = np.ptp(rays, axis=0).max()
    return float(np.clip(pitch, max(FINEST_CLOUD_PITCH, span / 3000), COARSEST_CLOUD_PITCH))


Frame = DepthFrame | CloudFrame
