"""The robot's solid shape: what it touches, paths that touch nothing, and its own image."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from roboplan import core, rrt

from nbv_planner.common.arrays import BoolArray, FloatArray
from nbv_planner.errors import InputError, MoveError
from nbv_planner.frames import CloudFrame, Frame
from nbv_planner.geometry import transform_points
from nbv_robot.description import Description
from nbv_robot.kinematics import Kinematics
from nbv_robot.workspace import Obstacle

CHECK_STEP_RAD = 0.02  # about a centimetre at full stretch
LINK_PADDING_M = 0.002  # joints lag their path, so links that pass close would touch
SELF_IMAGE_PADDING_M = 0.015
_WRIST_JOINTS = 3
_GROUP = "nbv_camera_chain"


class Collisions:
    """A roboplan scene of the robot and the current obstacles."""

    def __init__(self, description: Description, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self.padded_urdf = urdf = _padded(description.urdf_xml(), kinematics)
        prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
        packages = [Path(prefix, "share") for prefix in prefixes if prefix]
        try:
            self._scene = core.Scene("nbv", core.loadUrdfSceneDescriptionFromXml(urdf, packages))
            self._scene.importSrdf(description.srdf_xml())
            self._scene.addGroup(_GROUP, kinematics.joints)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"cannot load the robot's collision shapes: {error}") from error
        solid = [e.attrib["name"] for e in ElementTree.fromstring(urdf).findall("link[collision]")]
        if not any(kinematics.is_moved_by_arm(link) for link in solid):
            raise InputError("the URDF gives the arm no collision shapes, so no move is safe")
        self._fixed_links = [link for link in solid if not kinematics.is_moved_by_arm(link)]
        self._scene.setCollisions(list(combinations(self._fixed_links, 2)), False)
        self._obstacles: Sequence[Obstacle] = ()

    def set_obstacles(self, obstacles: Sequence[Obstacle]) -> None:
        if obstacles == self._obstacles:
            return
        for old in self._obstacles:
            self._scene.removeGeometry(_name(old))
        for obstacle in obstacles:
            adders: dict[str, tuple[Any, Any]] = {
                "box": (self._scene.addBoxGeometry, core.Box),
                "cylinder": (self._scene.addCylinderGeometry, core.Cylinder),
                "sphere": (self._scene.addSphereGeometry, core.Sphere),
            }
            add, shape = adders[obstacle.shape]
            pose = np.eye(4, order="F")
            pose[:3, 3] = obstacle.center
            add(_name(obstacle), "universe", shape(*obstacle.size), pose, np.ones(4))
        names = [_name(obstacle) for obstacle in obstacles]
        unmoving = [(name, link) for name in names for link in self._fixed_links]
        self._scene.setCollisions([*unmoving, *combinations(names, 2)], False)
        self._obstacles = obstacles

    def touches(self, q: FloatArray) -> bool:
        return bool(self._scene.hasCollisions(self._full(q)))

    def find_path(self, start: FloatArray, goal: FloatArray, seed: int) -> FloatArray:
        """(W, joints) waypoints, joined by straight lines that touch nothing."""
        options = rrt.RRTOptions(
            _GROUP, max_nodes=3000, collision_check_step_size=CHECK_STEP_RAD, rrt_connect=True
        )
        planner = rrt.RRT(self._scene, options)
        planner.setRngSeed(seed)
        first, last = (
            core.JointConfiguration(self._kinematics.joints, q.astype(float)) for q in (start, goal)
        )
        try:
            path = planner.plan(first, last)
        except RuntimeError as error:
            raise MoveError(f"no path for the arm: {error}") from error
        shortening = core.PathShortcuttingOptions(_GROUP, CHECK_STEP_RAD, seed=seed)
        return np.array(core.PathShortcutter(self._scene, shortening).shortcut(path).positions)

    def without_robot(self, frame: Frame, q: FloatArray) -> Frame:
        """The frame with nothing said about the rays that hit the robot itself."""
        if isinstance(frame, CloudFrame):
            kept = ~self._on_robot(frame.points, q)
            color = None if frame.color is None else frame.color[kept]
            return CloudFrame(frame.points[kept], frame.T_world_camera, color)
        depth = frame.depth.copy()
        own = self._on_robot(frame.camera_points(), q)
        depth.flat[np.flatnonzero(frame.measured)[own]] = np.nan
        return replace(frame, depth=depth)

    def _on_robot(self, camera_points: FloatArray, q: FloatArray) -> BoolArray:
        points = transform_points(self._kinematics.camera_pose(q), camera_points)
        options = core.RobotBodyFilterOptions(SELF_IMAGE_PADDING_M, num_threads=1)
        body = core.RobotBodyFilter(self._scene, options)
        return np.asarray(
            body.computeMask(self._full(q), np.nan_to_num(points, nan=1e6).astype(float))
        )

    def _full(self, q: FloatArray) -> Any:
        return self._scene.toFullJointPositions(_GROUP, q.astype(float))


def _padded(urdf: str, kinematics: Kinematics) -> str:
    """The URDF with the arm's primitive shapes grown, but for the wrist's, which fit too close."""
    robot, stow = ElementTree.fromstring(urdf), kinematics.stow
    bent = stow + 0.1 * (np.arange(len(stow)) >= len(stow) - _WRIST_JOINTS)
    for link in robot.findall("link[collision]"):
        name = link.attrib["name"]
        in_wrist = not np.allclose(
            kinematics.link_pose(stow, name), kinematics.link_pose(bent, name)
        )
        if kinematics.is_moved_by_arm(name) and not in_wrist:
            for shape in link.findall("collision/geometry/*"):
                for key in shape.attrib.keys() & {"radius", "length", "size"}:
                    growth = LINK_PADDING_M * (1 if key == "radius" else 2)
                    sizes = (float(size) + growth for size in shape.attrib[key].split())
                    shape.set(key, " ".join(map(str, sizes)))
    return ElementTree.tostring(robot, encoding="unicode")


def _name(obstacle: Obstacle) -> str:
    return f"nbv_{obstacle.name}"
