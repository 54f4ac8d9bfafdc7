"""Rigid poses. `T_a_b` takes points from frame b to frame a; cameras use the optical frame."""

import numpy as np
from numpy.typing import ArrayLike

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError

ROTATION_TOLERANCE = 0.03  # admits poses typed with two decimals, or scaled by 1%
UP = np.array([0.0, 0.0, 1.0])


def turn_from_z(up: FloatArray) -> FloatArray:
    """The smallest rotation that takes the Z axis to the unit vector `up`."""
    x, y, z = up
    if z < -1 + 1e-9:
        return np.diag([1.0, -1.0, -1.0])
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])


def look_at(eye: ArrayLike, target: ArrayLike) -> FloatArray:
    """T_world_camera of an upright camera at `eye` that faces `target`."""
    position = np.asarray(eye, dtype=float)
    forward = np.asarray(target, dtype=float) - position
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0.0, 0.0, 1.0))
    if np.linalg.norm(right) < 1e-9:  # straight up or down: any roll is upright
        right = np.array([0.0, 1.0, 0.0])
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, position])
    return pose


def transform_points(T_a_b: FloatArray, points_b: FloatArray) -> FloatArray:
    """(M, 3) points of frame b, in frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def invert_pose(T_a_b: FloatArray) -> FloatArray:
    """T_b_a."""
    T_b_a = np.eye(4)
    T_b_a[:3, :3] = T_a_b[:3, :3].T
    T_b_a[:3, 3] = -T_a_b[:3, :3].T @ T_a_b[:3, 3]
    return T_b_a


def unit_vectors(vectors: FloatArray) -> FloatArray:
    """Each vector along the last axis at length one; zero vectors stay zero."""
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def lengths(vectors: FloatArray) -> FloatArray:
    """Along the last axis. For many short vectors it is several times quicker than NumPy's norm."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def as_numbers(values: ArrayLike, name: str, dtype: type = np.float64) -> FloatArray:
    """A contiguous array of `values`, or an error that names them."""
    try:
        return np.ascontiguousarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def checked_pose(matrix: ArrayLike, name: str = "T_world_camera") -> FloatArray:
    """A copy of `matrix` with the nearest true rotation, or an error if it is no 4×4 pose."""
    pose = as_numbers(matrix, name).copy()
    if pose.shape != (4, 4):
        raise InputError(f"{name} must be 4×4, not of shape {pose.shape}")
    if not np.isfinite(pose).all():
        raise InputError(f"{name} holds NaN or infinity")
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{name} must end in the row 0 0 0 1, not {pose[3]}: is it transposed?")
    rotation = pose[:3, :3]
    skew = np.abs(rotation.T @ rotation - np.eye(3)).max()
    if skew > ROTATION_TOLERANCE:
        raise InputError(f"{name} is not rigid: its rotation is scaled or sheared")
    if np.linalg.det(rotation) < 0:
        raise InputError(f"{name} is a mirror image: one of its axes is flipped")
    if skew > 1e-12:  # an exact pose stays the same to the bit
        left, _, right = np.linalg.svd(rotation)
        pose[:3, :3] = left @ right
    return pose


def checked_intrinsics(value: ArrayLike) -> FloatArray:
    """A pinhole camera's 3×3 matrix."""
    K = as_numbers(value, "K")
    if K.shape != (3, 3) or not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
        raise InputError(f"K must be 3×3 with focal lengths above zero, not {K.tolist()}")
    if not np.allclose(K[2], (0, 0, 1)):
        raise InputError(f"K must end in the row 0 0 1, not {K[2]}: is it transposed?")
    return K
