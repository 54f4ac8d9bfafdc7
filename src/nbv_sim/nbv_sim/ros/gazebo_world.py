"""A scene as a Gazebo world, in a folder."""

import math
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from jinja2 import StrictUndefined, Template
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_robot.kinematics import R_BODY_OPTICAL, Kinematics
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh
from nbv_sim.robot_rig_scene import FLOOR_SIDE_M, Scene

STEP_S = 0.004
_TEMPLATE = Path(__file__).with_name("world.sdf.j2")
_PALETTE_SIZE = 8


def write_world(
    folder: Path, scene: Scene, T_nominal_camera: FloatArray, speed: float, color: bool, gui: bool
) -> Path:
    """`T_nominal_camera` is where the camera really is, in the optical frame of the URDF."""
    camera, (x, y, _) = DepthCamera(), scene.keep_out.region.center
    turn = R_BODY_OPTICAL @ T_nominal_camera[:3, :3] @ R_BODY_OPTICAL.T
    shift = R_BODY_OPTICAL @ T_nominal_camera[:3, 3]
    height = scene.mesh.bounds[0, 2]
    text = Template(_TEMPLATE.read_text(), undefined=StrictUndefined).render(
        step_s=STEP_S,
        speed=speed,
        gui=gui,
        color=color,
        camera=camera,
        field_of_view=2 * math.atan(camera.width / 2 / camera.focal),
        mounting_error=[*shift, *Rotation.from_matrix(turn).as_euler("xyz")],
        floor_side=FLOOR_SIDE_M,
        pedestal={"x": x, "y": y, "radius": scene.keep_out.support_radius, "height": height},
        whole_mesh=_write_stl(folder / "object.stl", scene.mesh.vertices, scene.mesh.faces),
        colored_parts=_write_colored_parts(folder, scene.mesh),
        start=scene.start,
        mobile=scene.robot.mobile,
        stow=Kinematics(scene.robot).stow_positions,
    )
    world = ElementTree.fromstring(text)
    (robot,) = world.findall("world/model[@name='robot']")
    _merge_urdf(robot, folder, scene.robot.urdf_xml(rolling=True))
    ElementTree.ElementTree(world).write(folder / "world.sdf")
    return folder / "world.sdf"


def _merge_urdf(robot: ElementTree.Element, folder: Path, urdf: str) -> None:
    (folder / "robot.urdf").write_text(urdf)
    converted = subprocess.run(
        ["gz", "sdf", "--print", folder / "robot.urdf"], capture_output=True, text=True, check=True
    )
    for part in ElementTree.fromstring(converted.stdout).findall("model/*"):
        for sensors in robot.findall(f"{part.tag}[@name='{part.get('name')}']"):
            part.extend(sensors)
            robot.remove(sensors)
        robot.append(part)
        for collision in part.findall("collision"):
            name = collision.attrib["name"]
            if "caster" in name:
                collision.append(ElementTree.fromstring(_FRICTIONLESS))
            elif "wheel" not in name:
                part.append(ElementTree.fromstring(_CONTACT_SENSOR.format(name=name)))


_FRICTIONLESS = "<surface><friction><ode><mu>0</mu><mu2>0</mu2></ode></friction></surface>"
_CONTACT_SENSOR = (
    '<sensor name="{name}_touch" type="contact">'
    "<contact><collision>{name}</collision><topic>/contacts</topic></contact></sensor>"
)


def _write_colored_parts(folder: Path, mesh: Mesh) -> list[tuple[str, FloatArray]]:
    """Gazebo draws no vertex colours and no back faces: one two-sided part for each main colour."""
    palette, nearest = np.array([[0.7, 0.7, 0.7]]), np.zeros(len(mesh.faces), int)
    if mesh.colors is not None:
        colors = mesh.colors[mesh.faces].mean(axis=1) / 255
        sample = colors[:: len(colors) // 2000 + 1]
        palette, _ = kmeans(sample, min(_PALETTE_SIZE, len(sample)), iter=2, seed=0)
        nearest, _ = vq(colors, palette)
    parts = []
    for index in np.unique(nearest):
        faces = mesh.faces[nearest == index]
        both_sides = np.vstack([faces, faces[:, ::-1]])
        uri = _write_stl(folder / f"part_{index}.stl", mesh.vertices, both_sides)
        parts.append((uri, palette[index]))
    return parts


def _write_stl(path: Path, vertices: FloatArray, faces: np.ndarray) -> str:
    trimesh.Trimesh(vertices, faces, process=False).export(path)
    return f"file://{path}"
