"""Table arms in the embedded simulator: coverage, survey times, and contacts among clutter.

    python benchmarks/robot_arms.py ur5 fr3 gen3 so101 "ur.urdf.xacro ur_type:=ur5e"
    python benchmarks/robot_arms.py ur5 fr3 gen3 --clutter --seeds 7

"All in reach" is the true surface that the frames of every view in reach cover together, with
nothing of the robot in the way. With --clutter there is noise, a bottle 25 cm from the object and
a wall, none of which the robot is told of. Contacts are judged against the scene's true meshes.
"""

import argparse
import time
from dataclasses import replace

import coal
import numpy as np

import nbv_planner as nbv
from nbv_planner.scan import run_scan
from nbv_robot.arm import Arm
from nbv_robot.free_space import along
from nbv_robot.profile import load_profile
from nbv_sim.embedded_robot import EmbeddedRobot, as_sensed
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects import BUILT_IN, build_object
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.robot_rig import RobotRig
from nbv_sim.robot_rig_scene import Scene
from nbv_sim.stereo import StereoNoise
from nbv_sim.truth import Truth

VIEWS = 8


def solid(mesh: Mesh) -> coal.BVHModelOBBRSS:
    model = coal.BVHModelOBBRSS()
    model.beginModel(len(mesh.faces), len(mesh.vertices))
    model.addVertices(mesh.vertices)
    model.addTriangles(mesh.faces.astype(np.int64))
    model.endModel()
    return model


def least_gap(robot: EmbeddedRobot) -> float:
    """Between the hulls of the moving links and the object or the clutter, over every move."""
    world = solid(merge_meshes([robot.scene.mesh, *robot.scene.fixtures()]))
    parts = [part for part in robot.arm.collisions.shape.parts if part.body > 1]
    hulls = [solid(Mesh(part.hull.points, part.hull.simplices)) for part in parts]
    gap, request = 0.1, coal.CollisionRequest()
    for base, path in robot.arm_paths:
        for bodies in base.matrix() @ robot.arm.kinematics.body_poses(along(path, 0.03)):
            for part, hull in zip(parts, hulls, strict=True):
                pose = coal.Transform3s(bodies[part.body, :3, :3], bodies[part.body, :3, 3])
                pair, request.security_margin = (hull, pose, world, coal.Transform3s()), gap
                if coal.collide(*pair, request, coal.CollisionResult()):
                    gap = min(
                        gap, coal.distance(*pair, coal.DistanceRequest(), coal.DistanceResult())
                    )
    return gap


def cluttered(scene: Scene, seed: int) -> Scene:
    """The bottle is anywhere but in the robot's base; the wall is ahead, beside or behind."""
    rng, center = np.random.default_rng(seed), scene.mesh.center * (1, 1, 0)
    while True:
        turn = rng.uniform(0, 2 * np.pi)
        foot = center + 0.25 * np.array([np.cos(turn), np.sin(turn), 0])
        if np.linalg.norm(foot) > 0.3:
            break
    bottle = lathe([(0.04, 0), (0.04, 0.2), (0.014, 0.26), (0.014, 0.3), (0, 0.3)], (60, 130, 80))
    walls = [
        ((center[0] + 0.4, 0, 0.75), (0.04, 3, 1.5)),
        ((0, 0.42, 0.75), (3, 0.04, 1.5)),
        ((0, -0.42, 0.75), (3, 0.04, 1.5)),
        ((-0.45, 0, 0.75), (0.04, 3, 1.5)),
    ]
    wall = box(*walls[seed % len(walls)], (225, 225, 215))
    return replace(scene, clutter=(replace(bottle, vertices=bottle.vertices + foot), wall))


def scan(scene: Scene, noise: StereoNoise | None, seed: int, count: int | None) -> tuple:
    rig, steps = RobotRig(EmbeddedRobot(scene, noise, seed=(seed,))), []
    views = rig.first_views()
    planner = nbv.Planner(views, seed=seed, correct_region=True, make_views=rig.make_views)
    run_scan(rig, planner, view_count=count, on_view=steps.append)
    return rig, steps


def survey_times(scene: Scene, rig: RobotRig) -> str:
    """CPU seconds: loading the robot and surveying; again with all that was seen; new views."""
    region, here = scene.keep_out.region, np.eye(4)[None]
    poses = scene.views(region).poses
    moved = scene.views(replace(region, center=np.add(region.center, 0.01))).poses
    times = [time.process_time()]
    arm = Arm(scene.robot, scene.profile.limits)
    seen, q = rig.route.keep_out, rig.robot.arm_paths[-1][1][0]
    for keep_out, views, start in (
        (scene.keep_out, poses, arm.kinematics.stow),
        (seen, poses, q),
        (seen, moved, q),
    ):
        arm.survey(keep_out, views, here, start)
        times.append(time.process_time())
    return "first survey {:.2f} s, later {:.3f} s, of moved views {:.3f} s".format(*np.diff(times))


def coverage(robot: str, objects: list[str]) -> None:
    profile = load_profile(robot).simulated()[0]
    for name in objects:
        scene = Scene.of(build_object(name), profile)
        _, steps = scan(scene, None, 0, VIEWS)
        truth, rng = Truth(scene.mesh), np.random.default_rng(0)
        seen = np.any([truth.covered_by(step.frame) for step in steps], axis=0).mean()
        frames = (scene.camera.render(scene.mesh, T) for T in steps[0].views.poses[steps[0].open])
        each = np.array([truth.covered_by(as_sensed(f, scene.sensor, None, rng)) for f in frames])
        best = np.zeros(each.shape[1], bool)
        for _ in range(VIEWS):
            best |= each[(each & ~best).sum(axis=1).argmax()]
        print(
            f"{profile.name:8}{name:8}{len(each):4} in reach; {len(steps)} views cover {seen:.1%}; "
            f"greedy on the truth {best.mean():.1%}; all {each.any(axis=0).mean():.1%}",
            flush=True,
        )


def among_clutter(robot: str, seeds: range) -> None:
    profile = load_profile(robot).simulated()[0]
    for seed in seeds:
        name = list(BUILT_IN)[seed % len(BUILT_IN)]
        scene = cluttered(Scene.of(build_object(name, seed), profile), seed)
        try:
            rig, steps = scan(scene, StereoNoise.of(scene.sensor, seed), seed, VIEWS)
        except nbv.NbvError as error:
            print(f"{profile.name:8}{name:8}seed {seed}: {error}", flush=True)
            continue
        turn = max(np.ptp(path, axis=0).max() for _, path in rig.robot.arm_paths)
        print(
            f"{profile.name:8}{name:8}seed {seed}: {len(steps)} views, "
            f"{sum(len(step.failed_moves) for step in steps)} moves refused, least gap "
            f"{least_gap(rig.robot) * 1e3:.0f} mm, longest turn {np.degrees(turn):.0f}°; "
            f"{survey_times(scene, rig)}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="+")
    parser.add_argument("--objects", nargs="+", default=list(BUILT_IN))
    parser.add_argument("--clutter", action="store_true")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    for index, robot in enumerate(options.robots):
        if options.clutter:
            among_clutter(robot, range(index * options.seeds, (index + 1) * options.seeds))
        else:
            coverage(robot, options.objects)
