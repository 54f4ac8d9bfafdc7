"""The cell that both simulators scan in: a robot, and the object on a pedestal or on its table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from nbv_planner.planning.view_spaces import views_for
from nbv_planner.region import Region
from nbv_planner.sensor import Sensor
from nbv_planner.views import ViewSpace
from nbv_robot.arm import Arm
from nbv_robot.circuit import CIRCLE_RADIUS_M
from nbv_robot.description import SIMULATED_BALLAST_KG, Box, Description
from nbv_robot.driving import BasePose
from nbv_robot.keep_out import KeepOut
from nbv_robot.kinematics import Kinematics
from nbv_robot.placing import best_place, held_back
from nbv_robot.profile import Profile, load_profile
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, load_mesh, merge_meshes
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.objects.shapes import box, lathe

OBJECT_DIAGONAL_M = 0.45
TABLE_OBJECT_DIAGONAL_M = 0.15
OBJECT_HEIGHT_M = 0.6  # of its centre
PEDESTAL_RADIUS_M = 0.05
FLOOR_SIDE_M = 8.0
FIXED_ARM_CENTER = (0.0, -CIRCLE_RADIUS_M, OBJECT_HEIGHT_M)
MOBILE_START = BasePose(1.3, 0.0, 2.9)  # from the object: facing it, but not squarely


@dataclass(frozen=True, eq=False)
class Scene:
    """A simulated cell.

    A mobile robot starts away from the object. A fixed arm stands at the origin, and the floor is
    its table.
    """

    mesh: Mesh  # the object, as placed
    keep_out: KeepOut  # what the robot is told
    profile: Profile
    start: BasePose
    clutter: tuple[Mesh, ...] = ()  # what it is not told

    @classmethod
    def of(cls, mesh: Mesh, profile: Profile, size: float | None = None) -> "Scene":
        """The scene for a profile that `Profile.simulated` has completed.

        `size` is the object's diagonal: by default the profile's, or else one that suits the robot.
        """
        robot = profile.description
        size = size or profile.diagonal or usual_size(robot)
        height = float(np.ptp(mesh.vertices[:, 2])) * size / mesh.diagonal
        center = profile.center
        if center is None and not has_table(robot):
            center = (0.0, 0.0, OBJECT_HEIGHT_M) if robot.mobile else FIXED_ARM_CENTER
        elif center is None:
            center = best_place(Arm(robot, profile.limits), size, height, _sensor(robot)).center
        x, y, z = center
        ground = max((_top_under(solid, center) for solid in robot.boxes), default=0.0)
        # A rough centre is taken to mean the table, unless it is clearly higher.
        needs_pedestal = z - height / 2 - ground > (size / 2 if has_table(robot) else 0.0)
        center = (x, y, z if needs_pedestal else ground + height / 2)
        region = Region(
            center, size, support_z=center[2] - height / 2 if needs_pedestal else ground
        )
        start = MOBILE_START._replace(x=x + MOBILE_START.x, y=y + MOBILE_START.y)
        return cls(
            mesh.fitted(size, center),
            KeepOut(region, PEDESTAL_RADIUS_M if needs_pedestal else 0.0),
            profile,
            start if robot.mobile else BasePose(0.0, 0.0, 0.0),
        )

    @classmethod
    def around(cls, mesh: Mesh, mobile: bool, ballast_kg: float = SIMULATED_BALLAST_KG) -> "Scene":
        """The reference robot's scene, with an exact camera."""
        return cls.of(mesh, reference_profile(mobile).changed(ballast_kg=ballast_kg))

    @property
    def robot(self) -> Description:
        return self.profile.description

    @property
    def sensor(self) -> Sensor:
        return _sensor(self.robot)

    @property
    def camera(self) -> DepthCamera:
        return DepthCamera(*self.sensor.size, float(self.sensor.K[0, 0]))

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self.robot)

    def views(self, region: Region) -> ViewSpace:
        return self.view_maker(self.keep_out.region)(region)

    def view_maker(
        self, first: Region, least_distance: float = 0.0
    ) -> Callable[[Region], ViewSpace]:
        """What makes a region's views: at several distances for a table arm, and otherwise the
        ring."""
        clearance = self.profile.limits.clearance
        sensor = held_back(self.sensor, self._kinematics, clearance, first.diagonal, least_distance)
        return partial(
            views_for, "around" if has_table(self.robot) else "ring", first, sensor, None
        )

    def fixtures(self) -> list[Mesh]:
        """All but the floor and the object: the pedestal, the profile's boxes and the clutter."""
        parts = [*map(_box_mesh, self.robot.boxes), *self.clutter]
        if radius := self.keep_out.support_radius:
            top, (x, y, _) = self.mesh.bounds[0, 2], self.keep_out.region.center
            column = lathe([(radius, 0), (radius, top), (0, top)], (205, 205, 210))
            parts.insert(0, replace(column, vertices=column.vertices + np.array([x, y, 0])))
        return parts

    def everything(self) -> Mesh:
        floor = box((0, 0, -0.05), (FLOOR_SIDE_M, FLOOR_SIDE_M, 0.1), (120, 120, 125))
        return merge_meshes([self.mesh, *self.fixtures(), floor])


def reference_profile(mobile: bool) -> Profile:
    """The simulated reference robot, with an exact camera."""
    return load_profile("turtlebot" if mobile else "widowx").changed(sensor="ideal").simulated()[0]


def has_table(robot: Description) -> bool:
    """Whether the object lies on the arm's table. For the reference robot it is on a pedestal."""
    return robot.urdf is not None and not robot.mobile


def usual_size(robot: Description) -> float:
    return TABLE_OBJECT_DIAGONAL_M if has_table(robot) else OBJECT_DIAGONAL_M


def load_object(name: str, seed: int, up: str | None = None) -> Mesh:
    """A built-in object, or a mesh file."""
    return (
        build_object(name, seed)
        if name in BUILT_IN or not Path(name).suffix
        else load_mesh(name, up)
    )


def _sensor(robot: Description) -> Sensor:
    return Sensor.named(robot.sensor)


def _T_world_box(solid: Box) -> np.ndarray:
    pose = BasePose(*solid.center[:2], solid.yaw).matrix()
    pose[2, 3] = solid.center[2]
    return pose


def _box_mesh(solid: Box) -> Mesh:
    return box((0, 0, 0), solid.size, (170, 160, 140)).transformed(_T_world_box(solid))


def _top_under(solid: Box, point: tuple[float, float, float]) -> float:
    """The height of the box if the point is over it, and else that of the floor."""
    local = np.linalg.solve(_T_world_box(solid), (*point, 1))[:3]
    is_over = (np.abs(local[:2]) < np.divide(solid.size[:2], 2)).all() and local[2] > 0
    return solid.center[2] + solid.size[2] / 2 if is_over else 0.0
