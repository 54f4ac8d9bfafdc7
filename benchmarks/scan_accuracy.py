"""Surface error under pose error, and how much of a support is left in the model.

python benchmarks/scan_accuracy.py poses MESH_FOLDER --count 40
python benchmarks/scan_accuracy.py support MESH_FOLDER --count 20
python benchmarks/scan_accuracy.py pedestal MESH_FOLDER --count 50
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import nbv_planner as nbv
from nbv_planner.fusion.model import reconstruct
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.perception.tracker import track
from nbv_planner.scan import run_scan
from nbv_sim.accuracy import TrueSurface
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.mesh import merge_meshes
from nbv_sim.noise import DepthNoise, PoseDrift, pose_error
from nbv_sim.objects.shapes import box, lathe
from nbv_sim.robot_rig_scene import Scene
from nbv_sim.stereo import STEREO
from nbv_sim.truth import COVER_RADIUS, Truth
from nbv_tools.bench.subjects import folder_subjects

DIAGONAL_M = 0.45
NOISE = DepthNoise(sigma_m=0.001, missing_share=0, stray_share=0)
MARGIN_M = 0.003  # the lowest part of an object goes with its support
GREY = (128, 128, 128)


def planned_frames(mesh, seed):
    """Ten frames with noise, edge phantoms and exact poses, as `rear-side` chooses them."""
    rig, steps = FreeRig(mesh, noise=NOISE, seed=seed), []
    planner = nbv.Planner(nbv.ViewSpace.sphere(rig.region), "rear-side", seed)
    run_scan(rig, planner, view_count=10, on_view=steps.append)
    return [step.frame for step in steps]


def coverage(truth, points):
    reach = COVER_RADIUS * DIAGONAL_M
    tree = KDTree(points, balanced_tree=False)
    return 100 * np.isfinite(tree.query(truth.points, distance_upper_bound=reach)[0]).mean()


def thinned(points):
    return points[:: len(points) // 5000 + 1]


def poses(mesh, seed):
    rng, region = np.random.default_rng(seed), nbv.Region.around(mesh.vertices)
    surface, truth, exact = TrueSurface(mesh), Truth(mesh), planned_frames(mesh, seed)
    off = [
        replace(f, T_world_camera=f.T_world_camera @ pose_error(rng, 0.01, np.radians(1)))
        for f in exact
    ]

    def error_mm(points):
        return 1000 * surface.rms_error(thinned(points))

    stitched_exact, stitched_off = (np.vstack([f.world_points() for f in s]) for s in (exact, off))
    from_exact, from_off = reconstruct(exact, region), reconstruct(off, region)
    fit = surface.alignment(from_off.cloud.points)
    fitted = transform_points(fit, from_off.cloud.points)
    covered = coverage(truth, fitted)
    ideal = np.vstack([DepthCamera().render(mesh, f.T_world_camera).world_points() for f in exact])
    kept = np.array_equal(from_exact.poses, [frame.T_world_camera for frame in exact])
    return {
        "exact poses: stitched by pose alone, mm": error_mm(stitched_exact),
        "exact poses: cloud, mm": error_mm(from_exact.cloud.points),
        "exact poses: mesh, mm": error_mm(from_exact.surface.vertices),
        "exact poses: left unchanged (1 = yes)": float(kept),
        "poses off: stitched by pose alone, mm": error_mm(stitched_off),
        "poses off: cloud where it lands, mm": error_mm(from_off.cloud.points),
        "poses off: cloud after a rigid fit, mm": error_mm(fitted),
        "poses off: mesh after that fit, mm": error_mm(
            transform_points(fit, from_off.surface.vertices)
        ),
        "poses off: coverage stitched by pose alone, %": coverage(truth, stitched_off),
        "poses off: coverage after that fit, %": covered,
        "coverage lost against noise-free frames, points": coverage(truth, ideal) - covered,
    }


def support(mesh, seed):
    """No region is given, and the poses drift. The cameras aim within 2 cm of the centre."""
    rng, z = np.random.default_rng(seed), mesh.bounds[0, 2]
    foot = np.hypot(*mesh.vertices[mesh.vertices[:, 2] < z + 0.02, :2].T).max()
    floor, radius = box((0, 0, z - 0.61), (6, 6, 0.02), GREY), max(0.1, 1.15 * foot)
    stands = {
        "table": box((0, 0, z - 0.01), (1.2, 0.8, 0.02), GREY),
        "pedestal": lathe([(0, z), (radius, z), (radius, z - 0.6)], GREY),
    }
    aim = nbv.Region(tuple(pose_error(rng, 0.02, 0)[:3, 3]), DIAGONAL_M)
    true_poses = nbv.ViewSpace.sphere(aim, 0.55).poses[[9, 2, 19, 12, 5, 22, 15, 8, 17, 0]]
    surface, truth, results = TrueSurface(mesh), Truth(mesh), {}
    alone = [DepthCamera().render(mesh, pose) for pose in true_poses]
    for name, stand in stands.items():
        scene, drift = merge_meshes([mesh, stand, floor]), PoseDrift(seed)
        exact = [DepthCamera().render(scene, pose) for pose in true_poses]
        frames = [
            replace(
                f, depth=NOISE.apply(f.depth, rng), T_world_camera=drift.report(f.T_world_camera)
            )
            for f in exact
        ]
        model = reconstruct(frames)
        points = transform_points(mean_motion(model.poses, true_poses), model.cloud.points)
        to_object, to_stand = (
            np.linalg.norm(part.offsets(thinned(points)), axis=1)
            for part in (surface, TrueSurface(merge_meshes([stand, floor])))
        )
        pairs = zip(exact, alone, strict=True)
        seen = coverage(
            truth, np.vstack([a.world_points(a.measured & (a.depth == f.depth)) for f, a in pairs])
        )
        results[f"{name}: points left, %"] = 100 * np.mean(to_stand < to_object)
        results[f"{name}: coverage lost, points"] = seen - coverage(truth, points)
    return results


def pedestal(mesh, seed):
    """The robot's narrow pedestal, in five noisy views whose aim errs by σ = 15 mm in height."""
    rng, scene = np.random.default_rng(seed), Scene.around(mesh, mobile=True)
    center, true_z = np.array(scene.keep_out.region.center), scene.keep_out.region.support_z
    aim = nbv.Region(tuple(center + np.array([0, 0, rng.normal(0, 0.015)])), DIAGONAL_M)
    rings = rng.permutation([1, 2, 4, 6, rng.integers(1, 7)])
    views = 30 * rings + (rng.integers(30) - 6 * np.arange(5)) % 30
    exact = [
        DepthCamera().render(scene.everything(), T) for T in nbv.ViewSpace.ring(aim).poses[views]
    ]
    noisy = [STEREO.spoil(frame, rng) for frame in exact]
    found_z = track(noisy, aim, crop=False).region.support_z
    points = np.vstack([frame.world_points() for frame in exact])
    heights = points[np.linalg.norm(points - center, axis=1) < 0.65 * DIAGONAL_M, 2]
    is_object = heights > true_z + MARGIN_M
    kept = heights > (-np.inf if found_z is None else found_z) + MARGIN_M
    cut, left = (
        100 * wrong.sum() / is_object.sum() for wrong in (is_object & ~kept, kept & ~is_object)
    )
    return {
        "object's points cut, %": cut,
        "pedestal's points left, % of the object's": left,
        "both under 1% (1 = yes)": float(max(cut, left) < 1),
    }


def mean_motion(poses_from, poses_to):
    motions = np.array([b @ invert_pose(a) for a, b in zip(poses_from, poses_to, strict=True)])
    T = motions.mean(axis=0)
    T[:3, :3] = Rotation.from_matrix(motions[:, :3, :3]).mean().as_matrix()
    return T


STUDIES = {"poses": poses, "support": support, "pedestal": pedestal}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    subjects = [s for s in folder_subjects(arguments.meshes) if s.split == arguments.split]
    chosen = [subjects[i] for i in np.random.default_rng(0).permutation(len(subjects))]
    chosen, study = chosen[: arguments.count], STUDIES[arguments.study]
    rows = [study(s.load().fitted(DIAGONAL_M), seed) for seed, s in enumerate(chosen)]
    print(f"{len(rows)} {arguments.split} meshes, {time.process_time():.0f} CPU seconds")
    print("   least  median    mean    most")
    for figure in rows[0]:
        values = np.array([row[figure] for row in rows])
        summary = values.min(), np.median(values), values.mean(), values.max()
        print(
            *(f"{value:7.2f}" for value in summary), f" {figure} ({chosen[values.argmax()].name})"
        )


if __name__ == "__main__":
    main()
