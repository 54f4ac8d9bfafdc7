"""A picture of how to lay the object down next."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from nbv_planner.common.arrays import ByteArray, FloatArray
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.resting import Proposal
from nbv_planner.fusion.surface import vertex_normals
from nbv_planner.geometry import look_at, transform_points, unit_vectors
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import lathe

_CAMERA = DepthCamera(420, 420, 760.0)
_EYE_SLOPE = 0.5
_MISSING, _PLAIN, _TABLE = (255, 110, 40), (200, 200, 205), (228, 228, 222)


def write_placement_picture(path: Path, model: Model, proposal: Proposal) -> None:
    """On the left the object as it lies now, on the right as proposed, from the cameras' side."""
    azimuth = np.arctan2(proposal.front[1], proposal.front[0])
    eye = unit_vectors(np.array([np.cos(azimuth), np.sin(azimuth), _EYE_SLOPE]))
    poses = proposal.T_table_object_now, proposal.T_table_object
    picture = Image.fromarray(np.hstack([_panel(model, pose, eye) for pose in poses]))
    draw = ImageDraw.Draw(picture)
    draw.text((12, 10), "As it lies now, from the cameras' side", "black", font_size=18)
    draw.text((_CAMERA.width + 12, 10), "Lay it so. Orange is not seen yet", "black", font_size=18)
    picture.save(path)


def _panel(model: Model, T_table_object: FloatArray, eye: FloatArray) -> ByteArray:
    whole = model.rough
    assert whole.confidence is not None
    vertices = transform_points(T_table_object, whole.vertices)
    colors = np.where(
        whole.confidence[:, None] > 0, _PLAIN if whole.colors is None else whole.colors, _MISSING
    )
    light = 0.45 + 0.55 * np.abs(vertex_normals(vertices, whole.faces) @ (0.3, -0.6, 0.74))
    mesh = Mesh(vertices, whole.faces, (colors * light[:, None]).astype(np.uint8))
    size = mesh.diagonal
    table = lathe([(0, -0.002 * size), (0.6 * size, -0.002 * size)], _TABLE)
    pose = look_at(mesh.center + 2.2 * size * eye, mesh.center)
    frame = _CAMERA.render(merge_meshes([mesh, table]), pose, color=True)
    assert frame.color is not None
    return np.where(frame.measured[..., None], frame.color, np.uint8(255))
