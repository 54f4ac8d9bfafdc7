"""Seeded scenes as labs have them: a table or a stand, clutter, a wall and parts of the robot."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.geometry import look_at
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.noise import pose_error
from nbv_sim.objects.shapes import box, lathe, tube
from nbv_sim.stereo import StereoNoise

_TABLE_HEIGHT_M = 0.75
_THINNEST_M = 0.005
_UP = np.array([0.0, 0.0, 1.0])
_GREY, _WOOD, _STEEL = (150, 150, 155), (170, 130, 90), (200, 205, 215)


@dataclass(frozen=True, eq=False)
class LabScene:
    """Z is up, and the object stands at the origin on a surface at height zero."""

    mesh: Mesh  # the object, as placed
    surroundings: Mesh
    features: tuple[str, ...]  # what the seed drew, such as "stand" and "wall"
    noise: StereoNoise

    @property
    def everything(self) -> Mesh:
        return merge_meshes([self.mesh, self.surroundings])


@dataclass(frozen=True, eq=False)
class SceneRecording:
    frames: list[DepthFrame]  # with inexact poses, in the recording's own world
    true_poses: FloatArray  # (N, 4, 4) in the scene's frame
    T_world_scene: FloatArray


def generate_scene(mesh: Mesh, seed: int, diagonal: float | None = None) -> LabScene:
    """`mesh` among things drawn by `seed`: 0.12 to 0.35 m across, unless `diagonal` says."""
    rng = np.random.default_rng([seed, 1])
    size = rng.uniform(0.12, 0.35)
    build = str(rng.choice(["as made", "flat", "tall"], p=[0.7, 0.15, 0.15]))
    placed = _stood_up(mesh, build, diagonal or size, rng)
    radius = float(np.linalg.norm(placed.vertices[:, :2], axis=1).max())
    odds = {"stand": 0.25, "clutter": 0.6, "wall": 0.4, "robot": 0.4}
    features = [name for name, chance in odds.items() if rng.random() < chance]
    parts, table_z, taken = [], 0.0, radius
    if "stand" in features:
        table_z, taken = (
            -rng.uniform(0.03, 0.25),
            max(radius, placed.diagonal / 2) * rng.uniform(1.4, 2),
        )
        outline = [(0, table_z), (taken, table_z), (taken, 0), (0, 0)]
        parts.append(lathe(outline, _GREY, sides=int(rng.choice([6, 32]))))
    half_width = max(taken + 0.15, rng.uniform(0.35, 0.9))
    parts.append(box((0, 0, table_z - 0.015), (2 * half_width, 3 * half_width, 0.03), _WOOD))
    parts.append(box((0, 0, table_z - _TABLE_HEIGHT_M), (8, 8, 0.02), _GREY))
    if "clutter" in features:
        parts += [_neighbour(taken, table_z, rng) for _ in range(rng.integers(1, 5))]
    if "wall" in features:
        parts.append(box((taken + rng.uniform(0.07, 0.4), 0, 0.5), (0.02, 4, 3), (225, 225, 215)))
    if "robot" in features:
        parts += _robot_parts(taken, table_z, placed.bounds[1, 2], rng)
    return LabScene(placed, merge_meshes(parts), (build, *features), StereoNoise(seed=seed))


def record_scene(
    scene: LabScene,
    seed: int,
    count: int = 10,
    camera: DepthCamera | None = None,
    pose_error_m: float = 0.004,
    any_world: bool = True,
) -> SceneRecording:
    """`count` stereo frames from around the object, with any roll and an aim that is off.

    Each pose is off by up to `pose_error_m`, and by 0.1° for each millimetre of that.
    """
    rng, everything = np.random.default_rng([seed, 2]), scene.everything
    camera, poses = camera or DepthCamera(), viewpoints(scene, count, rng)
    T_world_scene: FloatArray = np.eye(4)
    if any_world and rng.random() < 0.6:
        T_world_scene = pose_error(rng, rng.uniform(0, 3), rng.uniform(0, np.pi))
    frames = []
    for pose in poses:
        frame = scene.noise.spoil(camera.render(everything, pose), rng)
        error_m = pose_error_m * rng.random()
        believed = pose @ pose_error(rng, error_m, np.radians(100 * error_m))
        frames.append(replace(frame, T_world_camera=T_world_scene @ believed))
    return SceneRecording(frames, poses, T_world_scene)


def viewpoints(scene: LabScene, count: int, rng: np.random.Generator) -> FloatArray:
    """(count, 4, 4) cameras spread round the object, each with a clear line to it."""
    diagonal, center = scene.mesh.diagonal, scene.mesh.center
    shared_aim = center + _UP * diagonal * rng.uniform(-0.1, 0.4)
    probe = DepthCamera(5, 5, 12.0)
    poses: list[FloatArray] = []
    turn = rng.uniform(0, 2 * np.pi)
    while len(poses) < count:
        turn += np.pi * (3 - np.sqrt(5))  # the golden angle spreads any number of views
        rise = np.radians(rng.uniform(12, 75))
        distance = max(0.3 + diagonal / 2, diagonal * rng.uniform(1.3, 2.2)) * rng.uniform(1, 1.2)
        direction = np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)
        eye = center + distance * np.array(direction)
        if (
            probe.render(scene.surroundings, look_at(eye, center)).depth[2, 2]
            < distance - diagonal / 2
        ):
            continue
        pose = look_at(eye, shared_aim + rng.normal(size=3) * 0.08 * diagonal)
        pose[:3, :3] @= Rotation.from_euler("z", rng.uniform(-np.pi, np.pi)).as_matrix()
        poses.append(pose)
    return np.array(poses)


def _stood_up(mesh: Mesh, build: str, diagonal: float, rng: np.random.Generator) -> Mesh:
    extents = np.ptp(mesh.vertices, axis=0)
    width = max(float(np.hypot(*extents[:2])), 1e-9)
    height = {"flat": rng.uniform(0.03, 0.12) * width, "tall": rng.uniform(2, 4) * width}
    wanted = max(
        height.get(build, extents[2]), _THINNEST_M * np.hypot(width, extents[2]) / diagonal
    )
    T = np.diag([1, 1, wanted / max(extents[2], 1e-9), 1.0])
    T[:3, :3] = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix() @ T[:3, :3]
    placed = mesh.transformed(T).fitted(diagonal)
    return placed.fitted(diagonal, (0, 0, -placed.bounds[0, 2]))


def _neighbour(clear_radius: float, table_z: float, rng: np.random.Generator) -> Mesh:
    """A box or a bottle, 3 to 20 cm clear of the object or its stand."""
    radius, height = rng.uniform(0.02, 0.09), rng.uniform(0.02, 0.28)
    reach, turn = clear_radius + radius + rng.uniform(0.03, 0.2), rng.uniform(0, 2 * np.pi)
    outline = [(0, 0), (radius, 0), (radius, height), (0, height)]
    thing = lathe(outline, rng.integers(40, 230, 3), sides=int(rng.choice([4, 24])))
    foot = reach * np.cos(turn), reach * np.sin(turn), table_z
    return replace(thing, vertices=thing.vertices + foot)


def _robot_parts(
    clear_radius: float, table_z: float, object_top: float, rng: np.random.Generator
) -> list[Mesh]:
    """A base that is flat on top, and a link that leans from it towards the object."""
    reach, turn = clear_radius + rng.uniform(0.16, 0.35), rng.uniform(0.5, 1.5) * np.pi
    outward, height = np.array([np.cos(turn), np.sin(turn), 0]), rng.uniform(0.08, 0.25)
    foot = reach * outward + (0, 0, table_z)
    elbow = (reach - 0.06) * outward + (0, 0, object_top + rng.uniform(0.1, 0.3))
    link = tube(np.linspace(foot + _UP * height, elbow, 3), 0.035, _STEEL, sides=16)
    return [box(foot + _UP * height / 2, (0.17, 0.17, height), _STEEL), link]
