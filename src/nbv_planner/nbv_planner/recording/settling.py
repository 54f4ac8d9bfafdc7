"""The depth unit and the meaning of the poses, from the frames, where a folder does not say."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import invert_pose
from nbv_planner.recording.agreement import FEWEST_AGREEING, Comparison, spread
from nbv_planner.recording.options import PoseConvention

# The usual one first. Then metres, RealSense's tenths, TUM's, the L515's, the SR300's and others.
_DEPTH_UNITS_M = (1e-3, 1.0, 1e-4, 2e-4, 2.5e-4, 1.25e-4, 5e-4, 1 / 6553.5, 1e-5, 1e-2)
# For each field of a PoseConvention, the usual value first.
_POSE_CHOICES = (False, True), (False, True), (1.0, 1e-3), (False, True)
_POSSIBLE_RANGE_M = 0.05, 20.0
_FARTHEST_UNCONFIRMED_M = 2.0  # finer steps are likelier than an object scanned from further off
_TOLERANCE = 0.03  # of the depth: rough poses still agree within it
_CLEARLY_BETTER = 1.5
_BEYOND_CHANCE = 0.15  # agreement that a wrong reading does not reach with three or four frames
_LEVEL = 0.9
_ENOUGH_TO_OVERLAP = 5  # frames

_logger = logging.getLogger(__name__)


class _Reading(NamedTuple):
    depth_factor: float
    convention: PoseConvention


def settle(
    frames: list[DepthFrame], stated: PoseConvention, unit_is_stated: bool
) -> list[DepthFrame]:
    """The frames in metres and with T_world_camera, given them as they were recorded."""
    sample = spread(frames)
    moves = any(not np.array_equal(f.T_world_camera, frames[0].T_world_camera) for f in frames)
    near = _near_range(sample)
    factors = [1.0] if unit_is_stated else _possible_units(near)
    choices = [
        options if value is None else (value,)
        for value, options in zip(stated, _POSE_CHOICES, strict=True)
    ]
    conventions = [PoseConvention(*values) for values in product(*choices)]  # type: ignore[arg-type]
    readings = [_Reading(factor, convention) for convention in conventions for factor in factors]
    unknown = [] if unit_is_stated else ["--depth-unit METRES"]
    unknown += ["--poses camera-to-world or world-to-camera"] * (stated.world_to_camera is None)
    confirmed = _confirmed(sample, readings, unknown) if moves and len(readings) > 1 else None
    reading = confirmed or readings[0]
    if not (confirmed or unit_is_stated) and near * reading.depth_factor > _FARTHEST_UNCONFIRMED_M:
        raise InputError(
            f"the depth unit is not stated, and at {reading.depth_factor:g} m a step the nearest "
            f"things are {near * reading.depth_factor:.1f} m away: give --depth-unit METRES"
        )
    if reading != readings[0]:
        _logger.warning(f"The frames agree only with {_difference(reading, readings[0])}.")
    for frame in frames:
        if reading.depth_factor != 1:
            np.multiply(frame.depth, reading.depth_factor, frame.depth, dtype=float)
    return [
        replace(f, T_world_camera=_applied(reading.convention, f.T_world_camera)) for f in frames
    ]


def _near_range(frames: Sequence[DepthFrame]) -> float:
    """The depth that a tenth of the readings are nearer than; 0 if there are none."""
    depths = np.concatenate([frame.depth[frame.measured][::16] for frame in frames])
    return float(np.quantile(depths, 0.1)) if len(depths) else 0.0


def _possible_units(near: float) -> list[float]:
    low, high = _POSSIBLE_RANGE_M
    units = [unit for unit in _DEPTH_UNITS_M if not near or low < near * unit < high]
    if not units:
        raise InputError(
            f"depth values near {near:g} are in no usual unit: give --depth-unit METRES"
        )
    return units


def _confirmed(
    frames: Sequence[DepthFrame], readings: list[_Reading], unknown: list[str]
) -> _Reading | None:
    """The first reading, unless another is clearly better. None if the frames do not overlap."""
    comparison = Comparison(frames)
    poses = {
        convention: np.array([_applied(convention, frame.T_world_camera) for frame in frames])
        for convention in {reading.convention for reading in readings}
    }
    results = [comparison.agreement(poses[c], _TOLERANCE, factor) for factor, c in readings]
    usual = results[0]
    # Frames that overlap under a wrong reading agree here and there by chance, and conflict more.
    scores = np.array([r.agreeing if r.agreeing > r.conflicting else 0.0 for r in results])
    options = " and ".join(unknown) or "the poses as camera-to-world matrices in metres"
    many = len(frames) >= _ENOUGH_TO_OVERLAP
    least = FEWEST_AGREEING if many else _BEYOND_CHANCE
    # Two frames share some wall or floor under one reading or another, however wrong.
    if len(frames) > 2 and scores.max() > max(_CLEARLY_BETTER * usual.agreeing, least):
        level = [readings[index] for index in np.flatnonzero(scores > _LEVEL * scores.max())]
        if len(level) > 1:
            raise InputError(
                f"the frames agree as well with {_difference(level[0], level[1])} as with "
                f"{_difference(level[1], level[0])}: give {options}"
            )
        return level[0]
    if usual.agreeing > FEWEST_AGREEING:
        return readings[0]
    should_agree = many or usual.conflicting > _BEYOND_CHANCE
    if should_agree and unknown and usual.agreeing < FEWEST_AGREEING / 4:
        raise InputError(
            "the frames do not agree under any usual depth unit or direction of the poses: "
            f"give {options}, and check --intrinsics"
        )
    if unknown:
        _logger.warning(
            "The frames overlap too little to confirm the usual depth unit and pose direction. "
            f"If the result is wrong, give {options}."
        )
    return None


def _applied(convention: PoseConvention, pose: FloatArray) -> FloatArray:
    pose = pose.copy()
    if convention.w_first:
        quaternion = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), -1)
        pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    pose[:3, 3] *= convention.position_unit_m or 1
    pose = invert_pose(pose) if convention.world_to_camera else pose
    return pose * (1, -1, -1, 1) if convention.opengl_axes else pose


def _difference(reading: _Reading, other: _Reading) -> str:
    def in_words(reading: _Reading) -> list[str]:
        convention = reading.convention
        return [
            f"depth in steps of {1000 * reading.depth_factor:.4g} mm",
            "world-to-camera poses" if convention.world_to_camera else "camera-to-world poses",
            "OpenGL's camera axes" if convention.opengl_axes else "OpenCV's camera axes",
            "positions in metres"
            if convention.position_unit_m == 1
            else "positions in millimetres",
            "quaternions as w x y z" if convention.w_first else "quaternions as x y z w",
        ]

    return ", ".join(words for words in in_words(reading) if words not in in_words(other))
