"""Surface error under pose error, and how well the object is told from its surroundings.

python benchmarks/scan_accuracy.py poses MESH_FOLDER --count 40
python benchmarks/scan_accuracy.py scenes MESH_FOLDER --count 200
python benchmarks/scan_accuracy.py pedestal MESH_FOLDER --count 50
"""

import argparse
import time
from dataclasses import replace
from itertools import cycle, islice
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
from nbv_sim.noise import DepthNoise, pose_error
from nbv_sim.robot_rig_scene import Scene
from nbv_sim.scenes import generate_scene, record_scene
from nbv_sim.stereo import STEREO
from nbv_sim.truth import COVER_RADIUS, Truth
from nbv_tools.bench.subjects import folder_subjects

DIAGONAL_M = 0.45
NOISE = DepthNoise(sigma_m=0.001, missing_share=0, stray_share=0)
MARGIN_M = 0.003  # the lowest part of an object goes with its support
FIRST_SCENE_SEED = 20_000  # lower seeds are for development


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


def scenes(mesh, seed):
    """Ten stereo frames of a generated scene, in any world frame, fused with no options."""
    scene = generate_scene(mesh, FIRST_SCENE_SEED + seed)
    recording = record_scene(scene, FIRST_SCENE_SEED + seed)
    everything, read = scene.everything, []
    for frame, pose in zip(recording.frames, recording.true_poses, strict=True):
        alone, among = (DepthCamera().render(part, pose) for part in (scene.mesh, everything))
        read.append(
            alone.world_points(alone.measured & frame.measured & (alone.depth == among.depth))
        )
    read = np.vstack(read)
    read = read[np.unique(np.floor(read / 0.002) @ (1, 1e4, 1e8), return_index=True)[1]]
    try:
        model = reconstruct(recording.frames)
    except nbv.InputError:
        lost, junk, is_named = 100.0, 0.0, True
    else:
        fit = mean_motion(model.poses, recording.true_poses, model.region.center)
        points = transform_points(fit, model.cloud.points)
        lost = 100 * np.isinf(KDTree(points).query(read, distance_upper_bound=MARGIN_M)[0]).mean()
        junk = 100 * np.mean(
            np.linalg.norm(TrueSurface(scene.mesh).offsets(points), axis=1) > MARGIN_M
        )
        is_named = any("close to the object" in note for note in model.estimate.placements[0].notes)
    if max(lost, junk) >= 2:
        print(f"scene {seed} {scene.features}: {lost:.1f}% lost, {junk:.1f}% junk", flush=True)
    return {
        "lost, % of the surface that was read": lost,
        "junk, % of the model's points": junk,
        "both under 2% (1 = yes)": float(max(lost, junk) < 2),
        "10% lost with no word of it (1 = yes)": float(lost >= 10 and not is_named),
    }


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


def mean_motion(poses_from, poses_to, center):
    """The one rigid motion that best takes the first poses to the second, about `center`."""
    motions = np.array([b @ invert_pose(a) for a, b in zip(poses_from, poses_to, strict=True)])
    T = np.eye(4)
    T[:3, :3] = Rotation.from_matrix(motions[:, :3, :3]).mean().as_matrix()
    T[:3, 3] = np.median(motions[:, :3] @ np.append(center, 1), axis=0) - T[:3, :3] @ center
    return T


STUDIES = {"poses": poses, "scenes": scenes, "pedestal": pedestal}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    subjects = [s for s in folder_subjects(arguments.meshes) if s.split == arguments.split]
    chosen = [subjects[i] for i in np.random.default_rng(0).permutation(len(subjects))]
    chosen, study = list(islice(cycle(chosen), arguments.count)), STUDIES[arguments.study]
    rows = [study(s.load().fitted(DIAGONAL_M), seed) for seed, s in enumerate(chosen)]
    print(f"{len(rows)} {arguments.split} meshes, {time.process_time():.0f} CPU seconds")
    print("   least  median    mean    most")
    for figure in rows[0]:
        values = np.array([row[figure] for row in rows])
        summary = values.min(), np.median(values), values.mean(), values.max()
        print(
            *(f"{value:7.3f}" for value in summary), f" {figure} ({chosen[values.argmax()].name})"
        )


if __name__ == "__main__":
    main()
