"""Colour error and CPU time of `nbv fuse --export glb`, beside a pipeline made from Open3D.

python benchmarks/model_beside_open3d.py [MESH...] [--frames 16] [--alone]

Stereo frames of a painted 22 cm object on a table, with poses off by 2 mm and 0.2°. Both run
as commands, on one thread, and Open3D is given the true crop box. Its ICP can slide on a smooth
shape, so it also runs without.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MEASURE = """import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


def open3d_pipeline(folder: Path, low: np.ndarray, high: np.ndarray, icp: bool) -> None:
    """An ICP pose graph, a 1 mm TSDF, and the rigid colour map optimiser."""
    import open3d as o3d

    registration, cameras = (
        o3d.pipelines.registration,
        json.loads((folder / "cameras.json").read_text()),
    )
    lens = cameras["intrinsics"]
    K = o3d.camera.PinholeCameraIntrinsic(
        *(lens[k] for k in ("width", "height", "fx", "fy", "cx", "cy"))
    )
    box, images, clouds = o3d.geometry.AxisAlignedBoundingBox(low, high), [], []
    for frame in cameras["frames"]:
        color, depth = (o3d.io.read_image(folder / frame[kind]) for kind in ("color", "depth"))
        scale = 1 / cameras["depth_unit_m"]
        images.append(
            o3d.geometry.RGBDImage.create_from_color_and_depth(color, depth, scale, 0.7, False)
        )
        pose = np.array(frame["T_world_camera"])
        cloud = o3d.geometry.PointCloud.create_from_rgbd_image(images[-1], K, np.linalg.inv(pose))
        clouds.append(cloud.crop(box).voxel_down_sample(0.002))
        clouds[-1].estimate_normals()
    graph = registration.PoseGraph()
    for one, source in enumerate(clouds):
        graph.nodes.append(registration.PoseGraphNode(np.eye(4)))
        for other in ((one + step) % len(clouds) for step in (1, 2, 3) if icp):
            T, method = np.eye(4), registration.TransformationEstimationPointToPlane()
            for reach in (0.006, 0.002):
                T = registration.registration_icp(
                    source, clouds[other], reach, T, method
                ).transformation
            weight = registration.get_information_matrix_from_point_clouds(
                source, clouds[other], 0.002, T
            )
            graph.edges.append(
                registration.PoseGraphEdge(one, other, T, weight, uncertain=other != one + 1)
            )
    if icp:
        registration.global_optimization(
            graph,
            registration.GlobalOptimizationLevenbergMarquardt(),
            registration.GlobalOptimizationConvergenceCriteria(),
            registration.GlobalOptimizationOption(0.002, reference_node=0),
        )
    rows, columns = np.indices((K.height, K.width))
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(K.intrinsic_matrix).T
    path, tensor, float32 = [], o3d.core.Tensor, o3d.core.float32
    volume = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight"), (float32,) * 2, (1, 1), 0.001, 8, 8000
    )
    for image, frame, node in zip(images, cameras["frames"], graph.nodes, strict=True):
        path.append(o3d.camera.PinholeCameraParameters())
        path[-1].intrinsic = K
        path[-1].extrinsic = np.linalg.inv(node.pose @ frame["T_world_camera"])
        depth, pose = np.asarray(image.depth), np.linalg.inv(path[-1].extrinsic)
        points = depth[..., None] * (rays @ pose[:3, :3].T) + pose[:3, 3]
        inside = ((points > low) & (points < high)).all(axis=2)
        view = o3d.t.geometry.Image(depth * inside), tensor(K.intrinsic_matrix)
        view += tensor(path[-1].extrinsic), 1.0, 0.7, 4.0
        volume.integrate(volume.compute_unique_block_coordinates(*view), *view)
    surface = volume.extract_triangle_mesh(weight_threshold=0.5).to_legacy()
    trajectory = o3d.camera.PinholeCameraTrajectory()
    trajectory.parameters = path
    coloring = o3d.pipelines.color_map
    option = coloring.RigidOptimizerOption(
        maximum_iteration=30,  # the default thresholds suit a room, and paint through small things
        depth_threshold_for_visibility_check=0.003,
        depth_threshold_for_discontinuity_check=0.03,
        half_dilation_kernel_size_for_discontinuity_map=1,
    )
    mesh, _ = coloring.run_rigid_optimizer(surface, images, trajectory, option)
    o3d.io.write_triangle_mesh(folder / "open3d.ply", mesh)


def run(*command: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # A small process in between, because a child starts with its parent's peak memory.
    launcher = [sys.executable, "-c", MEASURE, sys.executable, *map(str, command)]
    seconds, megabytes = subprocess.check_output(launcher, env=one_thread).split()[-2:]
    return float(seconds), float(megabytes)


def write_recording(folder: Path, frames: list) -> None:
    from PIL import Image

    (fx, _, cx), (_, fy, cy) = frames[0].K[:2]
    height, width = frames[0].depth.shape
    lens, entries = {"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy}, []
    for number, frame in enumerate(frames):
        names = {"depth": f"depth{number}.png", "color": f"color{number}.png"}
        depth = np.rint(np.nan_to_num(frame.depth) * 1e4).astype(np.uint16)
        Image.fromarray(depth).save(folder / names["depth"], compress_level=1)
        Image.fromarray(frame.color).save(folder / names["color"], compress_level=1)
        entries.append(names | {"T_world_camera": frame.T_world_camera.tolist()})
    cameras = {"intrinsics": lens, "depth_unit_m": 1e-4, "frames": entries}
    (folder / "cameras.json").write_text(json.dumps(cameras))


def compare(name: str, count: int, alone: bool, folder: Path) -> None:
    from nbv_planner.geometry import invert_pose, look_at
    from nbv_planner.views import even_directions
    from nbv_sim.accuracy import TrueSurface
    from nbv_sim.mesh import load_mesh
    from nbv_sim.objects import BUILT_IN, build_object
    from nbv_sim.objects.paint import painted
    from nbv_sim.table_top import TableTop

    mesh = build_object(name) if name in BUILT_IN else load_mesh(name)
    mesh = (mesh if mesh.texture else painted(mesh)).fitted(0.22)
    table = TableTop(mesh)
    take = table.circled(np.random.default_rng(0), count)
    write_recording(folder, take.frames)
    truth = mesh.transformed(take.frames[0].T_world_camera @ invert_pose(take.cameras[0]))
    low, high = truth.bounds + np.array([[-0.01], [0.01]])
    low[2] = 0.005
    runs = {"nbv": ("-m", "nbv_tools", "fuse", folder, "--out", folder / "out", "--export", "glb")}
    if not alone:
        box = [f" {x}" for x in (*low, *high)]  # the space keeps a minus from starting an option
        runs["Open3D"] = (__file__, "--open3d", folder, *box, 1)
        runs["no ICP"] = (__file__, "--open3d", folder, *box, 0)
    for tool, command in runs.items():
        file = "out/mesh.glb" if tool == "nbv" else "open3d.ply"
        seconds, megabytes = run(*command)
        made, pairs = load_mesh(folder / file), []
        made = made.transformed(TrueSurface(truth).alignment(made.vertices))
        for direction in even_directions(10, 0.3):  # not the views that were recorded
            pose = look_at(truth.center + 0.4 * direction, truth.center)
            true, shown = (table.camera.render(m, pose, color=True) for m in (truth, made))
            both = true.measured & shown.measured
            pairs.append((true.color[both], shown.color[both]))
        wanted, got = (np.vstack(colors).astype(float) for colors in zip(*pairs, strict=True))
        error = np.sqrt(np.mean((got * (got * wanted).sum() / (got**2).sum() - wanted) ** 2))
        label = f"{Path(name).name:30} {tool:7}"
        print(f"{label} colour {error:5.1f}  {seconds:5.1f} s  {megabytes:5.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="*", default=["vase", "fresco"])
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--alone", action="store_true", help="without Open3D")
    parser.add_argument("--open3d", nargs=8, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.open3d:
        folder, *box, icp = options.open3d
        return open3d_pipeline(Path(folder), *np.array(box, float).reshape(2, 3), icp == "1")
    for name in options.meshes:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, options.frames, options.alone, Path(folder))


if __name__ == "__main__":
    main()
