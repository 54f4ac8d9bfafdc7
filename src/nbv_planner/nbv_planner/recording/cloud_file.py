"""A partial point cloud in a file, as the frames that would have produced it."""

import re
from pathlib import Path

import numpy as np
from scipy import ndimage

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.common.conventions import to_z_up_metres
from nbv_planner.errors import InputError
from nbv_planner.frames import MAX_PIXELS, CloudFrame
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.recording.xyz import read_xyz
from nbv_planner.region import Region
from nbv_planner.views import ViewSpace

CLOUD_SUFFIXES = (".ply", ".pcd", ".xyz")
_FEWEST_POINTS = 10
_MOST_VIEWPOINTS = 10
_UNEXPLAINED_SHARE = 0.1


def load_cloud(path: Path, up: str | None = None, units: str | None = None) -> FloatArray:
    """The file's finite points, (M, 3), in metres and Z up."""
    readers = {".ply": _read_ply, ".pcd": _read_pcd, ".xyz": read_xyz}
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        points = readers[path.suffix.lower()](path)
    except Exception as error:  # parsers raise whatever the damage happens to cause
        raise InputError(f"{path} cannot be read as a point cloud: {error}") from error
    points = points[np.isfinite(points).all(axis=1)]
    if not _FEWEST_POINTS <= len(points) <= MAX_PIXELS:
        raise InputError(
            f"{path} has {len(points):,} points; give {_FEWEST_POINTS} to {MAX_PIXELS:,}"
        )
    return transform_points(to_z_up_metres(up or "z", units or "m"), points)


def _declared_points(path: Path, pattern: bytes) -> int:
    with path.open("rb") as file:
        match = re.search(pattern, file.read(1 << 16))
    if match is None:
        raise ValueError("its header gives no number of points")
    if int(match[1]) > MAX_PIXELS:
        raise ValueError(f"it has {int(match[1]):,} points; the limit is {MAX_PIXELS:,}")
    return int(match[1])


def _read_ply(path: Path) -> FloatArray:
    import trimesh

    declared = _declared_points(path, rb"element\s+vertex\s+(\d+)")
    with path.open("rb") as file:
        content = trimesh.exchange.ply.load_ply(file, fix_texture=False, skip_materials=True)
    points = np.asarray(content.get("vertices", np.empty((0, 3))), float)
    if len(points) < declared:
        raise ValueError(f"it is cut short: {len(points):,} of {declared:,} points")
    return points


def _read_pcd(path: Path) -> FloatArray:
    import open3d as o3d

    declared = _declared_points(path, rb"\nPOINTS\s+(\d+)")
    content = path.read_bytes()
    if ascii_data := re.search(rb"\nDATA\s+ascii", content):
        # Open3D fills the rows that are missing from a text file with whatever was in memory.
        rows = sum(bool(row.strip()) for row in content[ascii_data.end() :].splitlines())
        if rows < declared:
            raise ValueError(f"it is cut short: {rows:,} of {declared:,} points")
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        # Open3D's other reader takes every float for one of four bytes.
        fields = o3d.t.io.read_point_cloud(path, format="pcd").point
    points = fields.positions.numpy().astype(float) if "positions" in fields else np.empty((0, 3))
    if len(points) < declared:
        raise ValueError("it is damaged or cut short")
    return points


def frames_for_cloud(
    points: FloatArray, camera: FloatArray | None = None
) -> tuple[list[CloudFrame], Region]:
    """The cloud as seen from `camera`, or else from the few viewpoints that best explain it."""
    region = Region.around(points)
    if camera is not None:
        return [_frame(points, look_at(camera, region.center))], region
    poses = ViewSpace.sphere(region, 1.5 * region.diagonal).poses
    sample = points[:: len(points) // 20_000 + 1]
    seen = np.array([_visible(sample, pose) for pose in poses])
    # A shell is wholly visible from both sides; scanners see the side that bulges towards them.
    preference = 1 + 0.3 * np.array([_bulge(sample, pose) for pose in poses])
    unexplained = np.ones(len(sample), bool)
    frames: list[CloudFrame] = []
    while unexplained.mean() > _UNEXPLAINED_SHARE and len(frames) < _MOST_VIEWPOINTS:
        best = np.argmax((seen & unexplained).sum(axis=1) * preference)
        if frames and (seen[best] & unexplained).mean() < _UNEXPLAINED_SHARE / 4:
            break
        unexplained &= ~seen[best]
        frames.append(_frame(points[_visible(points, poses[best])], poses[best]))
    return frames, region


def _frame(points: FloatArray, pose: FloatArray) -> CloudFrame:
    return CloudFrame(transform_points(invert_pose(pose), points), pose)


def _visible(points: FloatArray, pose: FloatArray) -> BoolArray:
    """The points that are not well behind others in a coarse depth image."""
    local = transform_points(invert_pose(pose), points)
    rays = local[:, :2] / local[:, 2:]
    size = int(np.clip(np.sqrt(len(points)) / 2, 4, 96))
    pitch = max(np.ptp(rays, axis=0).max(), 1e-9) / size
    cells = tuple(((rays - rays.min(axis=0)) / pitch).astype(np.intp).T)
    nearest = np.full((size + 1, size + 1), np.inf)
    np.minimum.at(nearest, cells, local[:, 2])
    return local[:, 2] < ndimage.minimum_filter(nearest, 2)[cells] * (1 + 4 * pitch)


def _bulge(points: FloatArray, pose: FloatArray) -> float:
    """From -1 to 1: whether the cloud's middle is nearer to this camera than its rim."""
    local = transform_points(invert_pose(pose), points)
    local -= local.mean(axis=0)
    radii = np.hypot(local[:, 0], local[:, 1])
    return float(np.mean(radii * local[:, 2]) / max(radii.std() * local[:, 2].std(), 1e-30))
