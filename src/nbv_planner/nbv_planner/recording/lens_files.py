"""Intrinsics in a file of their own or typed as an option, and the depth unit beside them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from nbv_planner.common.documents import explained, read_json
from nbv_planner.common.lens import Lens
from nbv_planner.common.tables import Table, read_text
from nbv_planner.errors import InputError

_SUFFIXES = {".txt", ".csv", ".json", ".yaml", ".yml", ".npy"}
_STATES_A_LENS = re.compile(r"intrin|(^|[\W_])k$|cam(era)?[\W_]?(k|mat|info)")
_MAY_STATE_A_LENS = re.compile("cam|calib|param|config|meta")
_COLOR_NAME = re.compile("colou?r|rgb")
_NAMED_VALUE = re.compile(r"\b(f[xy]|c[xy]|pp[xy])\W*?[\s:=,;]\s*(\d+\.?\d*(?:e[-+]?\d+)?)")


def lens_from_option(text: str) -> Lens:
    if Path(text).is_file():
        return read_lens(Path(text))
    try:
        fx, fy, cx, cy = map(float, re.split(r"[,;\s]+", text.strip()))
    except ValueError:
        raise InputError(f"--intrinsics {text} is neither FX,FY,CX,CY nor a file") from None
    return Lens.of(fx, fy, cx, cy)


def find_lens_files(folder: Path, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Those of the depth camera, and those of the colour camera if it has its own."""
    texts = [file for file in files if file.suffix.lower() in _SUFFIXES]
    texts = [file for file in texts if "extrinsic" not in file.name.lower()]
    names = {file: str(file.relative_to(folder).with_suffix("")).lower() for file in texts}
    found = [file for file in texts if _STATES_A_LENS.search(names[file])]
    if not found:
        maybe = (
            file for file in texts if file.parent == folder and not re.search(r"\d{2}", file.stem)
        )
        found = [file for file in maybe if _MAY_STATE_A_LENS.search(names[file]) and _is_lens(file)]
    color = [
        file for file in found if _COLOR_NAME.search(names[file]) and "depth" not in names[file]
    ]
    depth = [file for file in found if file not in color]
    depth = [file for file in depth if "depth" in names[file]] or depth
    return (depth, color) if depth else (color, [])


def read_lens(path: Path) -> Lens:
    with explained(path):
        kind = path.suffix.lower()
        if kind == ".npy":
            return _from_numbers(np.load(path, allow_pickle=False))
        if kind == ".json":
            return _from_keys(read_json(path))
        if kind in (".yaml", ".yml"):
            return _from_keys(_read_yaml(path))
        if len(named := dict(_NAMED_VALUE.findall(read_text(path).lower()))) >= 4:
            return _from_keys(named)
        table = Table(path)
        if len(table.rows) == 1 and len(table.columns) == len(table.rows[0]):
            return _from_keys(dict(zip(table.columns, table.rows[0], strict=True)))
        matrix = [row[:3] for row in table.rows if len(row) >= 3]
        return _from_numbers(matrix[:3] if len(matrix) >= 3 else np.concatenate([[], *table.rows]))


def stated_depth_unit(paths: list[Path]) -> float | None:
    """Metres for each step, from the first JSON file that has a `depth_scale`.

    Open3D means steps in a metre by it, and librealsense metres in a step. BOP means millimetres
    in a step, so a value that could be BOP's settles nothing.
    """
    for path in (path for path in paths if path.suffix.lower() == ".json"):
        with explained(path):
            data = read_json(path)
        scale = data.get("depth_scale") if isinstance(data, dict) else None
        if isinstance(scale, int | float) and scale > 0 and not 0.01 <= scale < 100:
            return min(scale, 1 / scale)
    return None


def _is_lens(path: Path) -> bool:
    try:
        read_lens(path)
    except InputError:
        return False
    return True


def _read_yaml(path: Path) -> Any:
    import yaml

    text = re.sub(r"^%YAML.*|!!opencv-matrix", "", read_text(path))  # OpenCV's own dialect
    try:
        return next(yaml.safe_load_all(text), None)
    except yaml.YAMLError as error:
        raise ValueError(f"not YAML: {error}") from error


def _from_numbers(numbers: Any) -> Lens:
    values = np.ravel(np.array(numbers, float))
    if len(values) == 4:
        return Lens.of(*values)
    if len(values) not in (9, 12, 16):
        raise ValueError(f"it has {len(values)} numbers, not a 3×3 camera matrix or fx fy cx cy")
    K = values.reshape(3, 3) if len(values) == 9 else values.reshape(-1, 4)[:3, :3]
    by_columns = K[2, :2].any() and not K[:2, 2].any()  # as Open3D and MATLAB save it
    return Lens(K.T if by_columns else K)


def _from_keys(data: Any) -> Lens:
    """Open3D's, ROS's, OpenCV's or librealsense's keys."""
    if not isinstance(data, dict):
        return _from_numbers(data or [])
    keys = {str(key).lower(): value for key, value in data.items()}

    def value(*names: str) -> Any:
        found = next((keys[name] for name in names if name in keys), None)
        return found["data"] if isinstance(found, dict) and "data" in found else found

    matrix = value("intrinsic_matrix", "camera_matrix", "cam_k", "k", "intrinsics", "intrinsic")
    if isinstance(matrix, dict):
        return _from_keys(matrix)
    four = [value("fx"), value("fy"), value("cx", "ppx"), value("cy", "ppy")]
    if matrix is None and None in four:
        if len(sections := [part for part in data.values() if isinstance(part, dict)]) == 1:
            return _from_keys(sections[0])
        raise ValueError(
            "it has neither a camera_matrix or intrinsic_matrix, nor fx, fy, cx and cy"
        )
    width, height = value("width", "image_width", "w"), value("height", "image_height", "h")
    size = (int(width), int(height)) if width and height else None
    lens = Lens(_from_numbers(four if matrix is None else matrix).K, size)
    distortion = value("distortion_coefficients", "dist_coeffs", "d")
    coefficients = () if distortion is None else tuple(np.ravel(np.array(distortion, float)))
    return lens.with_ros_distortion(value("distortion_model") or "", coefficients)
