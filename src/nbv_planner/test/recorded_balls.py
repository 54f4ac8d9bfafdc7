"""Exact frames of three balls on a table, and ways to save them."""

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from nbv_planner import DepthFrame
from nbv_planner.geometry import look_at
from nbv_planner.recording import read_recording

K = np.array([[150.0, 0, 79.5], [0, 151, 59.5], [0, 0, 1]])
BALLS = [((0.3, 0.1, 0.06), 0.06), ((0.36, 0.13, 0.1), 0.04), ((0.24, 0.14, 0.03), 0.03)]
GL = np.diag([1.0, -1, -1, 1])


def render(pose, K=K, size=(160, 120), bend=lambda x, y: (x, y)):
    """Three balls on a table. `bend` takes a pixel's normalised place to its ray."""
    columns, rows = np.meshgrid(*map(np.arange, size))
    x, y = bend((columns - K[0, 2]) / K[0, 0], (rows - K[1, 2]) / K[1, 1])
    rays, eye = np.dstack([x, y, np.ones_like(x)]) @ pose[:3, :3].T, pose[:3, 3]
    table = np.where(rays[..., 2] < -0.2, -eye[2] / rays[..., 2], np.nan)
    depth = table
    for center, radius in BALLS:
        a, b = (rays**2).sum(axis=2), rays @ (center - eye)
        square = b**2 - a * (((center - eye) ** 2).sum() - radius**2)
        depth = np.fmin(depth, (b - np.sqrt(np.where(square > 0, square, np.nan))) / a)
    color = np.full((*depth.shape, 3), np.rint(100 + 100 * eye), np.uint8)
    return DepthFrame(depth, K, pose, color, mask=~np.isnan(depth) & (depth != table))


POSES = [
    look_at((0.3 + 0.4 * np.cos(a), 0.1 + 0.4 * np.sin(a), 0.35), (0.3, 0.1, 0.05))
    for a in np.arange(11) * 0.55
]
FRAMES = [render(pose) for pose in POSES]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def save_depth(path, frame, unit=0.001):
    save(path, np.rint(np.nan_to_num(frame.depth) / unit).astype(np.uint16))


def seven(pose):
    return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]


def images(folder, depth="d{}.png", color="c{}.png", unit=0.001, frames=FRAMES):
    for number, frame in enumerate(frames):
        save_depth(folder / depth.format(number), frame, unit)
        save(folder / color.format(number), frame.color)
    np.savetxt(folder / "intrinsics.txt", frames[0].K)
    return folder


def assert_read(folder, options=None, frames=FRAMES, posed=True):
    read = read_recording(folder, options).frames
    assert len(read) == len(frames)
    for got, true in zip(read, frames, strict=True):
        np.testing.assert_allclose(
            got.T_world_camera, true.T_world_camera if posed else np.eye(4), atol=1e-4
        )
        np.testing.assert_allclose(got.K, true.K, atol=1e-6)
        np.testing.assert_allclose(got.depth, true.depth, atol=6e-4)
        assert np.abs(got.color[0, 0].astype(int) - true.color[0, 0]).max() <= 2
    return read


def text(rows, title="", separator=" "):
    return title + "\n".join(separator.join(map(str, row)) for row in rows)
