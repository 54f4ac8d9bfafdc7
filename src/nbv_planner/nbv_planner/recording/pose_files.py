"""Poses as people save them: a file beside each image, or one file of them all."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.documents import explained, read_json
from nbv_planner.common.tables import Table
from nbv_planner.errors import InputError
from nbv_planner.recording import series
from nbv_planner.recording.cameras import as_pose
from nbv_planner.recording.options import PoseConvention

_SUFFIXES = {".txt", ".csv", ".tsv", ".log", ".pose", ".xf", ".npy", ".json"}
_POSE_NAME = re.compile("pose|traj|extrinsic|groundtruth|odom|c2w|w2c|cam2|2cam|transform")
_NOT_POSE_NAME = re.compile("intrinsic|calib|hand_?eye|readme|licen[cs]e")
_FRAME_COLUMN = re.compile("^$|id|frame|image|time|stamp|index|num|view")
_POSE_SIZES = (7, 12, 16)  # a position and a quaternion, or a matrix of three or four rows
_UNIT_TOLERANCE = 0.03


class PoseFile(NamedTuple):
    poses: list[FloatArray | None]  # None where the tracker that wrote the file was lost
    labels: list[str] | None = None  # the frame that each is of, where the file says
    w_first: bool | None = False  # None for quaternions whose order the file does not state


def find_poses(
    folder: Path, files: list[Path], depths: list[Path]
) -> tuple[list[FloatArray | None], PoseConvention]:
    """Each depth image's pose. A file that is named as poses must hold them; any other may."""
    names = {file: str(file.relative_to(folder)).lower() for file in files}
    texts = [f for f in files if f.suffix.lower() in _SUFFIXES]
    texts = [file for file in texts if not _NOT_POSE_NAME.search(names[file])]
    named = [file for file in texts if _POSE_NAME.search(names[file])]
    groups = series.grouped(named or [f for f in texts if _holds_poses(f)], folder)
    beside = series.best_partners(depths, series.joined(groups))
    poses: list[FloatArray | None] = [None] * len(depths)
    w_first: bool | None = False
    if any(beside):
        read = [read_pose_file(path) if path else None for path in beside]
        poses = [file.poses[0] if file else None for file in read]
        w_first = next(file.w_first for file in read if file)
    elif len(groups) == 1 and len(groups[0]) == 1:
        file = read_pose_file(groups[0][0])
        poses, w_first = poses_for(depths, file, groups[0][0]), file.w_first
    elif groups:
        raise InputError(
            f"cannot tell which poses go with the {len(depths)} depth images in {folder}: "
            f"{', '.join(series.pattern(group[0], folder) for group in groups[:4])}. Keep one "
            "file of poses there, or one for each image, numbered as the images are"
        )
    return poses, PoseConvention(None, None, None, w_first)


def poses_for(depths: list[Path], file: PoseFile, path: Path) -> list[FloatArray | None]:
    """By the frames' names or numbers where the file has them, and otherwise in order."""
    ours = series.labels(depths)
    order: list[int | None] = [None] * len(depths)
    if file.labels:
        order = series.partners(ours, file.labels)
    elif len(file.poses) == len(depths):
        order = list(range(len(depths)))
    elif all(label.isdigit() for label in ours) and int(ours[0]) == 0:
        # Every so many frames of a longer sequence.
        order = [int(label) if int(label) < len(file.poses) else None for label in ours]
        order = [None] if None in order or order[-1] == len(depths) - 1 else order
    if all(index is None for index in order):
        raise InputError(
            f"{path} has {len(file.poses)} poses for {len(depths)} depth images, and nothing "
            "says which is whose: start each row with its image's number"
        )
    return [None if index is None else file.poses[index] for index in order]


def read_pose_file(path: Path) -> PoseFile:
    with explained(path):
        if path.suffix.lower() == ".npy":
            return _from_arrays(np.load(path, allow_pickle=False))
        if path.suffix.lower() == ".json":
            return _from_json(read_json(path))
        return _from_table(Table(path))


def _holds_poses(path: Path) -> bool:
    if path.suffix.lower() == ".npy" and path.stat().st_size > 1 << 17:  # an image
        return False
    try:
        return len(read_pose_file(path).poses) > 0
    except (InputError, OSError):
        return False


def _from_json(data: Any) -> PoseFile:
    """A matrix, a list of them, or an object of them by frame or under one key."""
    if isinstance(data, dict):
        if len(keys := [key for key in data if _POSE_NAME.search(key.lower())]) == 1:
            return _from_json(data[keys[0]])
        if len(data) > 1:
            labels = series.labels([Path(key) for key in data])
            return _from_json(list(data.values()))._replace(labels=labels)
        return _from_json(next(iter(data.values()), []))
    try:
        return _from_arrays(np.array(data, float))
    except TypeError:
        raise ValueError("its poses must be matrices, as lists of numbers") from None


def _from_arrays(values: FloatArray) -> PoseFile:
    single = values.shape in ((4, 4), (3, 4)) or values.ndim <= 1
    rows = values.reshape(1, -1) if single else values.reshape(len(values), -1)
    w_first = None if rows.shape[1] == 7 else False
    return PoseFile([_pose(row, f"pose {i}") for i, row in enumerate(rows, 1)], None, w_first)


def _from_table(table: Table) -> PoseFile:
    if not table.rows:
        raise ValueError("it holds no rows of numbers")
    widths = [len(row) for row in table.rows]
    if max(widths) == 4 and widths != [3, 4]:
        return _from_matrices(table)
    if sum(widths) == 7:
        table.rows, widths = [np.concatenate(table.rows)], [7]
    if odd := [line for line, n in zip(table.line_numbers, widths, strict=False) if n != widths[0]]:
        raise ValueError(f"line {odd[0]} does not have {widths[0]} numbers, as the first row has")
    rows, numbers = np.array(table.rows), None
    w_first: bool | None = False
    if named := _named_columns(table.columns):
        others = [i for i, name in enumerate(table.columns) if _FRAME_COLUMN.search(name)]
        rows, numbers = rows[:, named], rows[:, others[0]] if others else None
    else:
        if widths[0] not in _POSE_SIZES:
            rows, numbers = rows[:, 1:], rows[:, 0]
        if rows.shape[1] == 7:
            rows, w_first = _position_first(rows), None
    labels = None if numbers is None else [f"{n:.6f}".rstrip("0").rstrip(".") for n in numbers]
    if table.names and len(rows) > 1 and (labels is None or "." in table.names[0]):
        labels = series.labels([Path(name) for name in table.names])
    lines = (f"line {line}" for line in table.line_numbers)
    return PoseFile([_pose(*pair) for pair in zip(rows, lines, strict=False)], labels, w_first)


def _from_matrices(table: Table) -> PoseFile:
    """Matrices one under another. Shorter rows between them, as in a .log, only number them."""
    lines = [n for n, row in zip(table.line_numbers, table.rows, strict=True) if len(row) == 4]
    rows = np.array([row for row in table.rows if len(row) == 4])
    height = 4 if len(rows) > 3 and not (np.abs(rows[3, :3]) > 1e-6).any() else 3
    if len(rows) % height:
        if len(rows) % 4:
            raise ValueError(f"its {len(rows)} rows of four numbers are not whole matrices")
        height = 4
    matrices = zip(rows.reshape(-1, 4 * height), lines[::height], strict=True)
    return PoseFile([_pose(values, f"line {line}") for values, line in matrices])


def _named_columns(names: list[str]) -> list[int] | None:
    """Those of x y z qx qy qz qw, where a header names each just once."""
    patterns = [rf"(|t|p|pos|.*position|.*translation)[._]?{axis}" for axis in "xyz"]
    patterns += [rf"(q|quat|.*orientation|.*rotation|.*quaternion)[._]?{axis}" for axis in "xyzw"]
    found = [[i for i, name in enumerate(names) if re.fullmatch(p, name)] for p in patterns]
    return [match[0] for match in found] if all(len(match) == 1 for match in found) else None


def _position_first(rows: FloatArray) -> FloatArray:
    """The quaternion is whichever end of the rows has length one."""
    first, last = (np.abs(np.linalg.norm(part, axis=1) - 1) for part in (rows[:, :4], rows[:, 3:]))
    is_first = np.nanmax(first, initial=0) < min(np.nanmax(last, initial=0), _UNIT_TOLERANCE)
    return np.roll(rows, 3, axis=1) if is_first else rows


def _pose(values: FloatArray, where: str) -> FloatArray | None:
    if len(values) not in _POSE_SIZES:
        raise ValueError(
            f"{where} has {len(values)} numbers; a pose is a 4×4 or 3×4 matrix, or x y z and a "
            "quaternion"
        )
    if not np.isfinite(values).all():
        return None
    if len(values) == 7:
        if abs(np.linalg.norm(values[3:]) - 1) > _UNIT_TOLERANCE:
            raise ValueError(f"{where} is not x y z and a quaternion of length one")
        values = np.column_stack([Rotation.from_quat(values[3:]).as_matrix(), values[:3]])
    elif len(values) == 16 and values[12:15].any() and not values[3:12:4].any():
        values = values.reshape(4, 4).T  # saved column by column
    try:
        return np.array(as_pose(values))
    except InputError as error:
        raise ValueError(f"{where}: {error}") from None
