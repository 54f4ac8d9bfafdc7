"""A turntable in a room that stands still, with a fixed camera or an arm."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.geometry import look_at
from nbv_planner.region import Region
from nbv_robot.description import Description
from nbv_robot.driving import BasePose
from nbv_robot.keep_out import KeepOut
from nbv_robot.profile import Profile
from nbv_robot.rigs import FixedArm
from nbv_robot.turntable import TABLE_SPEED, TurntableRig
from nbv_robot.turntable.axis import Axis
from nbv_sim.embedded_robot import CAPTURE_S, EmbeddedRobot, as_sensed
from nbv_sim.mesh import Mesh
from nbv_sim.noise import CameraNoise, PoseDrift
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.robot_rig_scene import TABLE_OBJECT_DIAGONAL_M, Scene

PLATE_HEIGHT_M = 0.03
CAMERA_ELEVATION_RAD = math.radians(35)
_PLATE_RADIUS = 0.75  # of the object's diagonal, as is the next
_OFF_CENTER = (0.06, -0.04, 0.0)
_SIZES_M = (0.02, 2.0)


def turntable_scene(
    mesh: Mesh, profile: Profile | None, size: float | None = None, sensor: str | None = None
) -> Scene:
    """The pedestal is the plate, and its axis goes through the centre of the stated region. The
    object stands a little off that. With no `profile`, a wall and a bottle replace the arm."""
    if profile is None:
        size = size or TABLE_OBJECT_DIAGONAL_M
        if not _SIZES_M[0] <= size <= _SIZES_M[1]:
            raise InputError(f"an object {size:.3g} m across fits no turntable: give --size")
        wall = box((-2.5 * size, 0, 2 * size), (0.02, 12 * size, 4 * size), (225, 225, 215))
        bottle = lathe(size * np.array([(0.2, 0), (0.2, 1.2), (0, 1.2)]), (60, 130, 80))
        bottle = replace(bottle, vertices=bottle.vertices + size * np.array([-0.9, 1.0, 0]))
        camera = Profile("turntable", Description(mobile=False, sensor=sensor or "d435"))
        stated = KeepOut(Region((0, 0, 0), size), 0.0)
        scene = Scene(mesh.fitted(size), stated, camera, BasePose(0, 0, 0), (wall, bottle))
        ground = 0.0
    else:
        scene = Scene.of(mesh, profile, size)
        ground = float(scene.mesh.bounds[0, 2])
    size, (x, y, _) = scene.mesh.diagonal, scene.mesh.center
    top = ground + PLATE_HEIGHT_M
    center = (x, y, top + float(np.ptp(scene.mesh.vertices[:, 2])) / 2)
    placed = scene.mesh.fitted(size, center + size * np.array(_OFF_CENTER))
    return replace(
        scene, mesh=placed, keep_out=KeepOut(Region(center, size, top), _PLATE_RADIUS * size)
    )


def fixed_camera_pose(scene: Scene) -> FloatArray:
    region = scene.keep_out.region
    distance = scene.sensor.distances_for(1.2 * region.diagonal)[1]
    way = np.array([math.cos(CAMERA_ELEVATION_RAD), 0, math.sin(CAMERA_ELEVATION_RAD)])
    return look_at(region.center + distance * way, region.center)


class EmbeddedTable:
    """A table that turns at once and counts the time. A hand misses by about `hand_error`."""

    def __init__(
        self,
        scene: Scene,
        robot: EmbeddedRobot | None = None,
        noise: CameraNoise | None = None,
        drift: PoseDrift | None = None,
        seed: Sequence[int] = (0,),
        hand_error: float = 0.0,
    ) -> None:
        self.scene, self.robot, self._noise, self._hand_error = scene, robot, noise, hand_error
        self.axis = Axis(np.array(scene.keep_out.region.center), np.array([0, 0, 1.0]))
        self.angle = self.elapsed_s = 0.0
        self._world, self._rng = scene.everything(), np.random.default_rng(seed)
        self._camera = fixed_camera_pose(scene)
        self._believed = self._camera if drift is None else drift.report(self._camera)

    def turn_to(self, angle: float) -> None:
        self.elapsed_s += abs(angle - self.angle) / TABLE_SPEED
        self.angle = angle + self._hand_error * self._rng.normal()
        turned = self.scene.mesh.transformed(self.axis.turn(self.angle))
        self._world = replace(self.scene, mesh=turned).everything()
        if self.robot:
            self.robot.world = self._world

    def capture(self) -> Frame:
        self.elapsed_s += CAPTURE_S
        exact = self.scene.camera.render(self._world, self._camera, color=True)
        frame = as_sensed(exact, self.scene.sensor, self._noise, self._rng)
        return replace(frame, T_world_camera=self._believed)


class EmbeddedTurntable(TurntableRig):
    """The turntable's rig, with its tally of time."""

    make_views = None  # the views are the table's angles, wherever the object turns out to be

    def __init__(
        self, table: EmbeddedTable, notes: Sequence[str] = (), by_hand: bool = False
    ) -> None:
        self.table, self.notes, self.sensor = table, notes, table.scene.sensor
        arm = FixedArm(table.robot, table.scene.keep_out) if table.robot else None
        views = table.scene.views(table.scene.keep_out.region) if arm else None
        super().__init__(table, arm, (views and views.sensor) or self.sensor, by_hand)

    def summary(self) -> dict[str, float]:
        arm_s = self.table.robot.elapsed_s if self.table.robot else 0.0
        return {"robot_s": round(self.table.elapsed_s + arm_s, 2), "driven_m": 0.0}
