"""Do the goals and paths that nbv accepts touch or tip anything, by the maker's own model?

    python benchmarks/robot_truth.py path/to/trossen_arm_description

The judge is Pinocchio with Trossen's follower URDF, meshes and masses, on a TurtleBot 4 of 3.9 kg.
It shares no shape or mass with nbv's model of the arm. The fingers are tried open and shut.
"""

import argparse
from itertools import combinations
from pathlib import Path

import coal
import numpy as np
import pinocchio
from scipy.spatial import ConvexHull

import nbv_planner as nbv
from nbv_robot.arm import Arm
from nbv_robot.description import Description
from nbv_robot.driving import Circle
from nbv_robot.free_space import along
from nbv_robot.keep_out import KeepOut
from nbv_robot.settings import ArmLimits

REGION = nbv.Region((0.0, 0.0, 0.6), 0.45, support_z=0.45)
STOP = Circle(0.0, 0.0, 0.65).stop(0.0).matrix()
T_BASE_ARM = pinocchio.SE3(pinocchio.rpy.rpyToMatrix(0, 0, -np.pi / 2), np.array([0, 0, 0.347]))
BASE_KG = 3.9
OPEN_M = 0.044


class Judge:
    def __init__(self, package: Path, robot: Description) -> None:
        urdf = str(package / "urdf/generated/wxai/wxai_follower.urdf")
        self.model = pinocchio.buildModelFromUrdf(urdf)
        self.shapes = pinocchio.buildGeomFromUrdf(
            self.model, urdf, pinocchio.COLLISION, package_dirs=[str(package.parent)]
        )
        bodies = [min(shape.parentJoint, 6) for shape in self.shapes.geometryObjects]
        pairs = [p for p in combinations(range(len(bodies)), 2) if np.ptp(np.take(bodies, p)) > 1]
        T_arm_world = T_BASE_ARM.inverse() * pinocchio.SE3(STOP).inverse()
        for shape, T_arm_frame, height in (
            (coal.Sphere(REGION.diagonal / 2), T_arm_world, 0.6),
            (coal.Cylinder(0.05, 0.45), T_arm_world, 0.225),
            (coal.Box(9, 9, 1), T_arm_world, -0.5),
            (coal.Cylinder(0.17, 0.347), T_BASE_ARM.inverse(), 0.1735),
        ):
            pose = T_arm_frame * pinocchio.SE3(np.eye(3), np.array([0, 0, height]))
            k = self.shapes.addGeometryObject(pinocchio.GeometryObject(str(height), 0, pose, shape))
            pairs += [(link, k) for link, body in enumerate(bodies) if body]
        for pair in pairs:
            self.shapes.addCollisionPair(pinocchio.CollisionPair(*pair))
        self.data, self.results = self.model.createData(), self.shapes.createData()
        self.ballast = robot.ballast_kg
        self.edges = ConvexHull(np.reshape(robot.contacts, (-1, 2))).equations

    def touches(self, q: np.ndarray) -> bool:
        state = self.model, self.data, self.shapes, self.results
        return any(pinocchio.computeCollisions(*state, np.r_[q, f, f], True) for f in (0, OPEN_M))

    def tipping_margin(self, q: np.ndarray) -> float:
        pinocchio.forwardKinematics(self.model, self.data, np.r_[q, 0, 0])
        links = zip(self.data.oMi, self.model.inertias, strict=True)
        masses = [(i.mass, (T_BASE_ARM * pose).act(i.lever)[:2]) for pose, i in links]
        masses += [(BASE_KG, np.zeros(2)), (self.ballast, np.array([0, 0.115]))]
        center = sum(kg * place for kg, place in masses) / sum(kg for kg, _ in masses)
        return float(-(self.edges[:, :2] @ center + self.edges[:, 2]).max())


def judge(package: Path, robot: Description, path_count: int) -> str:
    arm, truth, keep_out = Arm(robot, ArmLimits()), Judge(package, robot), KeepOut(REGION, 0.05)
    try:
        arm.require_stable()
    except nbv.NbvError as error:
        return f"refused: {error}"
    poses = nbv.ViewSpace.ring(REGION).poses
    goals = arm.joint_goals(keep_out, poses, STOP)
    found = np.isfinite(goals[:, 0])
    paths, q, refused, rng = [], arm.kinematics.stow, 0, np.random.default_rng(0)
    while len(paths) < path_count:
        try:
            goal = arm.kinematics.stow
            if len(paths) % 5 < 4:
                goal = arm.goal_for(keep_out, rng.choice(poses[found]), STOP, q)
            paths.append(along(arm.plan(keep_out, STOP, q, goal).positions, 0.01))
            q = goal
        except nbv.MoveError:
            refused += 1
    lines = []
    for name, motions in (("goals", goals[found, None]), ("paths", paths)):
        touching = sum(any(map(truth.touches, motion)) for motion in motions)
        margins = np.array([min(map(truth.tipping_margin, motion)) for motion in motions])
        lines.append(
            f"{len(motions)} {name}: {touching} touch, {np.sum(margins <= 0)} tip, "
            f"least margin {margins.min() * 1e3:.1f} mm"
        )
    return "; ".join([*lines, f"{refused} moves refused"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--paths", type=int, default=200)
    options = parser.parse_args()
    for fitted in ({}, {"rear_caster": True}, {"rear_caster": True, "ballast_kg": 4.5}):
        print(fitted, judge(options.package, Description(**fitted), options.paths), flush=True)
