"""A scene of a BOP dataset: scene_camera.json, with depth/, rgb/ and perhaps scene_gt.json."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, TypeAdapter

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.documents import explained, read_json
from nbv_planner.common.lens import Lens
from nbv_planner.recording.cameras import as_pose
from nbv_planner.recording.images import FrameFiles, Listing
from nbv_planner.recording.options import PoseConvention

INDEX = "scene_camera.json"
_MILLIMETRE = 0.001

Matrix = Annotated[list[float], Field(min_length=9, max_length=9)]  # row by row
Vector = Annotated[list[float], Field(min_length=3, max_length=3)]


class _Camera(BaseModel):
    cam_K: Matrix
    depth_scale: PositiveFloat | None = None  # millimetres for each step
    cam_R_w2c: Matrix | None = None
    cam_t_w2c: Vector | None = None


class _Instance(BaseModel):
    obj_id: int
    cam_R_m2c: Matrix
    cam_t_m2c: Vector


def list_frames(index: Path) -> Listing:
    """Without the cameras' poses, the world is the first annotated object's own frame."""
    folder, truth = index.parent, index.with_name("scene_gt.json")
    with explained(index):
        cameras = TypeAdapter(dict[int, _Camera]).validate_python(read_json(index))
    with explained(truth):
        annotations = read_json(truth) if truth.exists() else {}
        instances = TypeAdapter(dict[int, list[_Instance]]).validate_python(annotations)
    depths, colors = _by_number(folder / "depth"), _by_number(folder / "rgb")
    colors = colors or _by_number(folder / "gray")
    in_a_world = any(camera.cam_R_w2c for camera in cameras.values())
    first = next((found[0].obj_id for _, found in sorted(instances.items()) if found), None)
    one_object = all(len(found) <= 1 for found in instances.values())
    frames = []
    for number, camera in sorted(cameras.items()):
        depth = depths.get(number, folder / "depth" / f"{number:06d}.png")
        frame = FrameFiles(depth, colors.get(number))
        frame.depth_unit_m = camera.depth_scale and camera.depth_scale * _MILLIMETRE
        found = instances.get(number, [])
        slot = next((slot for slot, item in enumerate(found) if item.obj_id == first), None)
        with explained(index):
            frame.lens = Lens(np.reshape(camera.cam_K, (3, 3)))
            if camera.cam_R_w2c and camera.cam_t_w2c:
                frame.pose = _pose(camera.cam_R_w2c, camera.cam_t_w2c)
        if slot is not None and not in_a_world:
            with explained(truth):
                frame.pose = _pose(found[slot].cam_R_m2c, found[slot].cam_t_m2c)
        if slot is not None and (one_object or not in_a_world):
            masks = (
                folder / kind / f"{number:06d}_{slot:06d}.png" for kind in ("mask_visib", "mask")
            )
            frame.mask = next((mask for mask in masks if mask.exists()), None)
        frames.append(frame)
    return Listing(frames, PoseConvention(world_to_camera=True, position_unit_m=_MILLIMETRE))


def _by_number(folder: Path) -> dict[int, Path]:
    return {int(file.stem): file for file in folder.glob("*.*") if file.stem.isdigit()}


def _pose(rotation: list[float], translation: list[float]) -> FloatArray:
    return np.array(as_pose(np.column_stack([np.reshape(rotation, (3, 3)), translation])))
