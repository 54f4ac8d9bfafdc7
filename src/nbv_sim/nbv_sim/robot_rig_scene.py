"""The room that both simulators scan in: a floor, and the object on a pedestal."""

from dataclasses import dataclass, replace
from pathlib import Path

from nbv_planner.region import Region
from nbv_robot.circuit import CIRCLE_RADIUS_M
from nbv_robot.description import SIMULATED_BALLAST_KG, Description
from nbv_robot.driving import BasePose
from nbv_robot.workspace import Site
from nbv_sim.mesh import Mesh, load_mesh, merge_meshes
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.objects.shapes import box, lathe

OBJECT_DIAGONAL_M = 0.45
OBJECT_HEIGHT_M = 0.6  # of its centre
PEDESTAL_RADIUS_M = 0.05
FLOOR_SIDE_M = 8.0
FIXED_ARM_CENTER = (0.0, -CIRCLE_RADIUS_M, OBJECT_HEIGHT_M)
MOBILE_START = BasePose(1.3, 0.0, 2.9)  # facing the object, but not squarely


@dataclass(frozen=True, eq=False)
class Scene:
    """A mobile robot starts away from an object at the origin; a fixed arm is the origin."""

    mesh: Mesh  # the object, as placed
    site: Site
    robot: Description
    start: BasePose

    @classmethod
    def around(cls, mesh: Mesh, mobile: bool, ballast_kg: float = SIMULATED_BALLAST_KG) -> "Scene":
        """The scene for `mesh`, scaled to the size that the reference robot suits."""
        center = (0.0, 0.0, OBJECT_HEIGHT_M) if mobile else FIXED_ARM_CENTER
        placed = mesh.fitted(OBJECT_DIAGONAL_M, center)
        region = Region(center, OBJECT_DIAGONAL_M, support_z=float(placed.bounds[0, 2]))
        robot = Description(mobile=mobile, ballast_kg=ballast_kg)
        start = MOBILE_START if mobile else BasePose(0.0, 0.0, 0.0)
        return cls(placed, Site(region, PEDESTAL_RADIUS_M), robot, start)

    def pedestal(self) -> Mesh:
        radius, top = self.site.support_radius, self.mesh.bounds[0, 2]
        column = lathe([(radius, 0), (radius, top), (0, top)], (205, 205, 210))
        foot = (*self.site.region.center[:2], 0.0)
        return replace(column, vertices=column.vertices + foot)

    def everything(self) -> Mesh:
        floor = box((0, 0, -0.05), (FLOOR_SIDE_M, FLOOR_SIDE_M, 0.1), (120, 120, 125))
        return merge_meshes([self.mesh, self.pedestal(), floor])


def load_object(name: str, seed: int) -> Mesh:
    """A built-in object, or a mesh file."""
    return (
        build_object(name, seed) if name in BUILT_IN or not Path(name).suffix else load_mesh(name)
    )
