"""Exact depth images of axis-aligned boxes, from the slab formula alone."""

import numpy as np

from nbv_planner import DepthFrame

K = np.array([[238.0, 0, 159.5], [0, 238.0, 119.5], [0, 0, 1]])
# A stool-like shape with no symmetry, whose bounding box is centred and has diagonal one.
STOOL = (
    np.array(
        [
            [(-3, -2, 0.5), (3, 2, 1.2)],
            [(-3, -2, -3), (-1.6, 2, 0.5)],
            [(1.5, -2, -3), (3, 0, 0.5)],
            [(-1, 0.6, 1.2), (3, 2, 3)],
        ]
    )
    / np.linalg.norm([6, 4, 6])
)  # fmt: skip
CUBE = np.array([[(-1, -1, -1), (1, 1, 1)]]) / np.linalg.norm([2, 2, 2])


def render(boxes, pose):
    rows, columns = np.indices((240, 320))
    rays = np.stack([columns, rows, np.ones_like(rows)], -1) @ np.linalg.inv(K).T @ pose[:3, :3].T
    depth = np.full(rows.shape, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for low, high in boxes:
            a, b = (low - pose[:3, 3]) / rays, (high - pose[:3, 3]) / rays
            near, far = np.minimum(a, b).max(-1), np.maximum(a, b).min(-1)
            depth = np.where((near <= far) & (near > 0), np.minimum(depth, near), depth)
    return DepthFrame(depth, K, pose)
