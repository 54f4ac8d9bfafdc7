"""A scene as a Gazebo world, in a folder."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from jinja2 import StrictUndefined, Template
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.geometry import invert_pose
from nbv_robot.kinematics import R_BODY_OPTICAL, Kinematics
from nbv_sim.mesh import Mesh
from nbv_sim.robot_rig_scene import FLOOR_SIDE_M, Scene
from nbv_sim.ros.gazebo_robot import robot_model
from nbv_sim.turntable_rig import fixed_camera_pose

STEP_S = 0.004
_TEMPLATE = Path(__file__).with_name("world.sdf.j2")
_PALETTE_SIZE = 8


def write_world(
    folder: Path,
    scene: Scene,
    kinematics: Kinematics | None,
    T_nominal_camera: FloatArray,
    **settings: object,
) -> Path:
    """Write the cell as an SDF world. With no `kinematics`, the camera is fixed.

    `T_nominal_camera` is where the camera really is, in the optical frame of the URDF.
    """
    model, camera, lens = None, scene.camera, fixed_camera_pose(scene)
    if kinematics:
        model, stow = robot_model(scene.robot, kinematics, folder), kinematics.stow
        T_wrist_base = invert_pose(kinematics.link_pose(stow, model.wrist))
        lens = T_wrist_base @ kinematics.camera_pose(stow) @ T_nominal_camera
    turn = Rotation.from_matrix(lens[:3, :3] @ R_BODY_OPTICAL.T)  # Gazebo's cameras look along x
    text = Template(_TEMPLATE.read_text(), undefined=StrictUndefined).render(
        step_s=STEP_S,
        camera=camera,
        field_of_view=2 * math.atan(camera.width / 2 / camera.focal),
        lens_pose=[*lens[:3, 3], *turn.as_quat()],
        floor_side=FLOOR_SIDE_M,
        fixtures=_write_fixtures(folder, scene),
        whole_mesh=_write_stl(folder / "object.stl", scene.mesh.vertices, scene.mesh.faces),
        colored_parts=_write_colored_parts(folder, scene.mesh),
        start=scene.start,
        mobile=scene.robot.mobile,
        axis=scene.keep_out.region.center[:2],
        is_ideal=scene.robot.urdf is not None,
        model=model,
        joints=kinematics.joints if kinematics else [],
        **settings,
    )
    world = ElementTree.fromstring(text)
    (robot,) = world.findall("world/model[@name='robot']")
    for part in model.parts if model else ():
        for sensors in robot.findall(f"{part.tag}[@name='{part.get('name')}']"):
            part.extend(sensors)
            robot.remove(sensors)
        robot.append(part)
    ElementTree.ElementTree(world).write(folder / "world.sdf")
    return folder / "world.sdf"


def _write_fixtures(folder: Path, scene: Scene) -> list[tuple[str, str, FloatArray]]:
    fixtures = []
    for index, mesh in enumerate(scene.fixtures()):
        name = "pedestal" if index == 0 and scene.keep_out.support_radius else f"box_{index}"
        color = np.full(3, 0.7) if mesh.colors is None else mesh.colors[0] / 255
        uri = _write_stl(folder / f"{name}.stl", mesh.vertices, _both_sides(mesh.faces))
        fixtures.append((name, uri, color))
    return fixtures


def _write_colored_parts(folder: Path, mesh: Mesh) -> list[tuple[str, FloatArray]]:
    """Write one two-sided mesh for each main colour.

    Gazebo draws neither vertex colours nor back faces.
    """
    palette, nearest = np.array([[0.7, 0.7, 0.7]]), np.zeros(len(mesh.faces), int)
    if mesh.colors is not None:
        colors = mesh.colors[mesh.faces].mean(axis=1) / 255
        sample = colors[:: len(colors) // 2000 + 1]
        palette, _ = kmeans(sample, min(_PALETTE_SIZE, len(sample)), iter=2, seed=0)
        nearest, _ = vq(colors, palette)
    parts = []
    for index in np.unique(nearest):
        both_sides = _both_sides(mesh.faces[nearest == index])
        uri = _write_stl(folder / f"part_{index}.stl", mesh.vertices, both_sides)
        parts.append((uri, palette[index]))
    return parts


def _both_sides(faces: np.ndarray) -> np.ndarray:
    return np.vstack([faces, faces[:, ::-1]])


def _write_stl(path: Path, vertices: FloatArray, faces: np.ndarray) -> str:
    trimesh.Trimesh(vertices, faces, process=False).export(path)
    return f"file://{path}"
