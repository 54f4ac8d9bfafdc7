"""How true a model is without poses, from two placements, and once closed.

python benchmarks/model_accuracy.py MESHES/index.csv --split test --meshes 30 --fragments 10

Objects are 0.2 m across, seen by the stereo camera. Meshes get a seeded pattern, unless --plain.
"""

import argparse
import csv
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh

from nbv_planner import Options, Planner
from nbv_planner.errors import InputError
from nbv_planner.fusion.measuring import volume_and_centroid
from nbv_planner.fusion.model import Model, fuse_shape
from nbv_planner.fusion.resting import propose_placement, stable_ups
from nbv_planner.geometry import invert_pose, look_at, transform_points
from nbv_planner.perception.placing.joining import join_placements
from nbv_planner.perception.tracker import track
from nbv_planner.perception.unposed.posing import track_any
from nbv_planner.views import even_directions
from nbv_sim.accuracy import TrueSurface
from nbv_sim.mesh import Mesh, load_mesh
from nbv_sim.objects import build_object
from nbv_sim.objects.paint import painted
from nbv_sim.table_top import TableTop, Take
from nbv_tools.job.turned_planner import TurnedPlanner

SIZE_M, COVERED_M = 0.2, 0.002


class Subject:
    def __init__(self, mesh: Mesh, lies_flat: bool) -> None:
        self.mesh, self.table, self.truth = mesh, TableTop(mesh), TrueSurface(mesh)
        self.solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
        self.is_solid = lies_flat or self.solid.is_volume  # a fragment's rim is not welded
        points = trimesh.sample.sample_surface(self.solid, 5000, seed=0)[0]
        self.stable = stable_ups(np.vstack([mesh.vertices, points]) - points.mean(axis=0))
        self.up = self.stable[0] if lies_flat else np.array([0, 0, 1.0])
        # The outer surface is what can be seen from at least 3 of 100 directions, unlike
        # the inner faces that show through a crack.
        scene, directions = o3d.t.geometry.RaycastingScene(), even_directions(100)
        scene.add_triangles(mesh.vertices.astype("f4", "C"), mesh.faces.astype("u4", "C"))
        rays = np.dstack(np.broadcast_arrays(points[:, None] + 1e-5 * directions, directions))
        self.outer = points[(~scene.test_occlusions(rays.astype("f4")).numpy()).sum(axis=1) >= 3]

    def floating(self, rng: np.random.Generator, count: int) -> Take:
        poses = np.array([look_at(0.4 * d, (0, 0, 0)) for d in even_directions(count)])
        exact = (self.table.camera.render(self.mesh, pose) for pose in poses)
        return Take([self.table.noise.spoil(frame, rng) for frame in exact], poses)

    def proposed_up(self, model: Model, take: Take) -> np.ndarray:
        """In the mesh's frame."""
        proposal, T = propose_placement(model), take.cameras[0] @ invert_pose(model.poses[0])
        return T[:3, :3] @ proposal.up if proposal else -self.up

    def judge(self, model: Model, take: Take) -> dict[str, float]:
        """The open mesh's RMS error after one rigid fit, and the outer surface that it covers."""
        first = [seen.left_out for seen in model.estimate.observations].index(None)
        T = take.cameras[first] @ invert_pose(model.poses[first])
        vertices = transform_points(T, model.surface.vertices)
        vertices = transform_points(self.truth.alignment(vertices), vertices)
        offsets = TrueSurface(Mesh(vertices, model.surface.faces)).offsets(self.outer)
        return {
            "rms_mm": 1000 * self.truth.rms_error(vertices[::5]),
            "covered": float(np.mean(np.linalg.norm(offsets, axis=1) < COVERED_M)),
            "noted": any("equally" in n for p in model.estimate.placements for n in p.notes),
            "left_out": len(model.poses) - len(model.observations),
        }


def unposed(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    take = subject.table.turned(rng, up=subject.up)
    return subject.judge(fuse_shape(track_any(take.frames)), take)


def placements(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """Eight views, then eight in the proposed pose; and in a random stable one, at true poses."""
    take = subject.table.circled(rng, up=subject.up)
    first = track(take.frames)
    alone = fuse_shape(first)
    T_mesh_model = take.cameras[0] @ invert_pose(alone.poses[0])
    up = subject.proposed_up(alone, take)
    result = {"covered_alone": subject.judge(alone, take)["covered"]}
    for name, chosen in (("proposed", up), ("random", rng.choice(subject.stable))):
        other = subject.table.circled(rng, up=chosen)
        second = track(other.frames)
        T = invert_pose(T_mesh_model) @ other.cameras[0]
        T = T @ invert_pose(second.observations[0].frame.T_world_camera)
        both = [*first.placements, replace(second.placements[0], T_object_world=T)]
        model = fuse_shape(replace(first, placements=both))
        result[f"missing_{name}"] = 1 - subject.judge(model, take)["covered"]
        if name == "proposed":
            try:
                result |= subject.judge(fuse_shape(join_placements([first, second])), take)
            except InputError as error:
                print(f"# {error}")
                result["refused"] = 1
    return result


def planned(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """As `nbv scan --placements 2` does it: the planner chooses the views, and when to stop."""
    take = subject.table.planned(rng, Planner, subject.up)
    first = track(take.frames)
    alone = fuse_shape(first)
    other = subject.table.planned(
        rng,
        lambda views: TurnedPlanner(Planner(views), alone, Options.least_gain),
        subject.proposed_up(alone, take),
    )
    model = fuse_shape(join_placements([first, track(other.frames)]))
    return subject.judge(model, take) | {"views": len(model.poses)}


def volume(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """Of a floating object seen from 24 sides, if its mesh encloses one and hides nothing."""
    if not subject.is_solid or len(subject.outer) < 4975:
        return {}
    frames = subject.floating(rng, 24).frames
    made = volume_and_centroid(fuse_shape(track(frames)).closed)[0]
    true = abs(subject.solid.volume)
    return {"volume_error": made / true - 1, "thickness_mm": 2000 * true / subject.solid.area}


def all_round(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """What no choice of placements could better: 60 views of a floating object, at true poses."""
    take = subject.floating(rng, 60)
    return subject.judge(fuse_shape(track(take.frames, refine_poses=False)), take)


def poisson(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """The closed mesh of one placement, beside Open3D's Poisson surface of the same cloud."""
    take = subject.table.circled(rng, up=subject.up)
    model = fuse_shape(track(take.frames))
    T = take.cameras[0] @ invert_pose(model.poses[0])
    T = subject.truth.alignment(transform_points(T, model.surface.vertices)) @ T
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(model.cloud.points))
    cloud.normals, started = o3d.utility.Vector3dVector(model.cloud.normals), time.process_time()
    theirs, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, 8, n_threads=1)
    result = {"poisson_s": time.process_time() - started}
    meshes = {"ours": model.closed[:2], "poisson": (theirs.vertices, theirs.triangles)}
    for name, (vertices, faces) in meshes.items():
        mesh = trimesh.Trimesh(transform_points(T, np.array(vertices)), faces, process=False)
        points = trimesh.sample.sample_surface(mesh, 5000, seed=0)[0]
        result[f"{name}_rms_mm"] = 1000 * subject.truth.rms_error(points)
        result[f"{name}_closed"] = int(mesh.is_watertight)
    return result


def summarise(results: dict[str, list[dict[str, float]]]) -> None:
    targets = {"unposed": (1.0, 0.0)} | dict.fromkeys(
        ("placements", "planned", "all_round"), (0.5, 0.97)
    )
    for trial, (limit_mm, least_covered) in targets.items():
        if made := [row for row in results[trial] if "refused" not in row]:
            good = sum(r["rms_mm"] <= limit_mm and r["covered"] >= least_covered for r in made)
            errors = [row["rms_mm"] for row in made]
            print(
                f"{trial}: {good} of {len(results[trial])} within {limit_mm} mm and covering "
                f"{least_covered:.0%}, {len(results[trial]) - len(made)} refused; "
                f"median {np.median(errors):.2f} mm, worst {max(errors):.2f} mm"
            )
    if errors := [abs(row["volume_error"]) for row in results["volume"] if "volume_error" in row]:
        within = sum(error <= 0.01 for error in errors)
        print(f"volume: {within} of {len(errors)} within 1%, worst {max(errors):.1%}")
    for trial, rows in ((trial, rows) for trial, rows in results.items() if rows):
        keys = dict.fromkeys(key for row in rows for key in row if key != "refused")
        means = {key: np.mean([row[key] for row in rows if key in row]) for key in keys}
        print(f"{trial}, means:", ", ".join(f"{key} {mean:.4f}" for key, mean in means.items()))


def subjects(options: argparse.Namespace) -> Iterator[tuple[str, Mesh, bool]]:
    for number in range(options.fragments):
        seed = number + 1000 * (options.split == "test")
        yield f"fresco {seed}", build_object("fresco", seed).fitted(SIZE_M), True
    with options.index.open() as file:
        paths = [row["path"] for row in csv.DictReader(file) if row["split"] == options.split]
    for number in np.random.default_rng(0).permutation(len(paths))[: options.meshes]:
        mesh = load_mesh(options.index.parent / paths[number]).fitted(SIZE_M)
        yield paths[number], mesh if options.plain else painted(mesh, number), False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--split", default="validation")
    parser.add_argument("--meshes", type=int, default=30)
    parser.add_argument("--fragments", type=int, default=10)
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--only", default="", help="objects whose name holds this")
    parser.add_argument(
        "--trials", nargs="+", default=["unposed", "placements", "planned", "volume"]
    )
    options = parser.parse_args()
    trials = {
        trial.__name__: trial
        for trial in (unposed, placements, planned, volume, all_round, poisson)
    }
    results: dict[str, list[dict[str, float]]] = {name: [] for name in trials}
    for number, (name, mesh, lies_flat) in enumerate(subjects(options)):
        if options.only not in name:
            continue
        subject = Subject(mesh, lies_flat)
        for trial in options.trials:
            try:
                result = trials[trial](subject, np.random.default_rng(number))
            except InputError as error:
                result = {"refused": 1}
                print(f"# {error}")
            results[trial].append(result)
            figures = {key: round(value, 4) for key, value in result.items()}
            print(json.dumps({"object": name, "trial": trial, **figures}), flush=True)
    summarise(results)


if __name__ == "__main__":
    main()
