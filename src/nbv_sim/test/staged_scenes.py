"""Scenes and frames for the tests of cleaning, registration and fusion."""

import numpy as np
import trimesh

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, merge_meshes
from nbv_sim.objects.shapes import box, lathe

CAMERA = DepthCamera(320, 240, 238.0)
GREY = (128, 128, 128)
FROM_ABOVE = (9, 11, 13, 15, 2, 6)
ALL_ROUND = (9, 11, 13, 15, 0, 26, 28, 30, 32)


def solid(shape):
    return Mesh(np.array(shape.vertices), np.array(shape.faces))


def ball(radius=0.13):
    return solid(trimesh.creation.icosphere(4, radius))


def region_of(mesh):
    return nbv.Region.around(mesh.vertices)


def standing_on(support, mesh):
    z = mesh.bounds[0, 2]
    floor = box((0, 0, z - 0.61), (6, 6, 0.02), GREY)
    parts = {
        "floor": [box((0, 0, z - 0.01), (6, 6, 0.02), GREY)],
        "table": [floor, box((0, 0, z - 0.01), (1.0, 0.8, 0.02), GREY)],
        "pedestal": [floor, lathe([(0, z), (0.19, z), (0.19, z - 0.6)], GREY)],
    }
    return merge_meshes([mesh, *parts[support]])


def frames_of(scene, region, views=ALL_ROUND, noise=None, distance=None):
    poses, rng = nbv.ViewSpace.sphere(region, distance).poses, np.random.default_rng(0)
    frames = [CAMERA.render(scene, poses[view], color=True) for view in views]
    return [noise.spoil(f, rng) for f in frames] if noise else frames
