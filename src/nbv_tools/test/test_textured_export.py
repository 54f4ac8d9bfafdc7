from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from nbv_planner.frames import ColorCamera
from nbv_planner.fusion.atlas import unwrap
from nbv_planner.fusion.model import fuse
from nbv_planner.fusion.texture import texture
from nbv_planner.geometry import look_at, transform_points
from nbv_planner.perception.estimate import Estimate, Label, Observation, Placement
from nbv_planner.region import Region
from nbv_planner.views import even_directions
from nbv_sim.accuracy import TrueSurface
from nbv_sim.camera import DepthCamera
from nbv_sim.mesh import Mesh, load_mesh, merge_meshes
from nbv_sim.mesh_texture import MeshTexture
from nbv_sim.noise import pose_error
from nbv_sim.objects import build_object
from nbv_sim.objects.paint import painted
from nbv_sim.objects.shapes import sheet
from nbv_tools.export import write_mesh

CAMERA = DepthCamera(140, 140, 245.0)
SPHERE = trimesh.creation.icosphere(3, 0.1)
BALL = painted(Mesh(np.array(SPHERE.vertices), np.array(SPHERE.faces)))


@pytest.fixture(scope="module")
def ball():
    """Each photograph has its own exposure, and a highlight where the surface faces the lens."""
    rng, seen = np.random.default_rng(0), []
    glare = 90 * np.exp(-((np.indices((140, 140)) - 70) ** 2).sum(axis=0) / 30)[..., None]
    for direction in even_directions(14, -1.0):
        frame = CAMERA.render(BALL, look_at(0.4 * direction, (0, 0, 0)), color=True)
        color = (frame.color * rng.uniform(0.8, 1.2) + glare).clip(0, 255).astype(np.uint8)
        labels = frame.measured * np.uint8(Label.OBJECT)
        seen.append(Observation(replace(frame, color=color), labels, frame.T_world_camera))
    return fuse(Estimate([Placement(seen)], Region.around(BALL.vertices)))


@pytest.mark.parametrize(("suffix", "triangles"), [(".glb", None), (".obj", None), (".glb", 2000)])
def test_the_written_texture_looks_like_the_object(ball, tmp_path, suffix, triangles):
    model, path = replace(ball, triangles=triangles), tmp_path / f"mesh{suffix}"
    write_mesh(path, model.surface, np.eye(4), textured=texture(model, model.surface))
    written = load_mesh(path)
    for eye in ((0.3, 0.1, 0.2), (-0.2, -0.2, -0.25)):
        true, made = (CAMERA.render(m, look_at(eye, (0, 0, 0)), True) for m in (BALL, written))
        both = true.measured & made.measured
        wanted, got = true.color[both].astype(float), made.color[both].astype(float)
        errors = got * wanted.sum() / got.sum() - wanted
        assert np.sqrt(np.mean(errors**2)) < 7 and np.median(np.abs(errors)) < 1.5


def test_a_finer_colour_camera_beside_the_depth_camera_gives_a_finer_texture():
    fine, beside, seen = DepthCamera(300, 300, 500.0), np.eye(4), []
    beside[0, 3] = 0.02
    for direction in even_directions(8, -1.0):
        pose = look_at(0.4 * direction, (0, 0, 0))
        frame = replace(
            DepthCamera(60, 60, 105.0).render(BALL, pose),
            color=fine.render(BALL, pose @ beside, color=True).color,
            color_camera=ColorCamera(fine.K, beside),
        )
        seen.append(Observation(frame, frame.measured * np.uint8(Label.OBJECT), pose))
    model = fuse(Estimate([Placement(seen)], Region.around(BALL.vertices)))
    surface, textured = model.closed, texture(model, model.closed)
    plain = Mesh(surface.vertices, surface.faces, surface.colors)
    laid = MeshTexture(
        (textured.image,), np.zeros(len(plain.faces), int), textured.uv[textured.faces]
    )
    true, *made = (
        CAMERA.render(mesh, look_at((0.3, 0.1, 0.2), (0, 0, 0)), True).color[35:-35, 35:-35] * 1.0
        for mesh in (BALL, plain, replace(plain, texture=laid))
    )
    by_vertex, by_texture = (np.abs(image - true).mean() for image in made)
    assert by_texture < min(2, 0.6 * by_vertex)


def test_a_textured_file_is_rendered_with_its_image_the_right_way_up(tmp_path):
    quarters = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
    Image.fromarray(quarters.repeat(8, 0).repeat(8, 1)).save(tmp_path / "card.png")
    (tmp_path / "card.mtl").write_text("newmtl card\nmap_Kd card.png\n")
    corners = "".join(f"v {x} 0 {z}\nvt {x} {z}\n" for x, z in ((0, 0), (1, 0), (1, 1), (0, 1)))
    (tmp_path / "card.obj").write_text(
        f"mtllib card.mtl\nusemtl card\n{corners}f 1/1 2/2 3/3 4/4\n"
    )
    scene = merge_meshes([BALL.fitted(0.1, (0.5, 0, 0.5)), load_mesh(tmp_path / "card.obj")])
    image = CAMERA.render(scene, look_at((0.5, -1.75, 0.5), (0.5, 0, 0.5)), color=True).color
    np.testing.assert_array_equal(image[35::70, 35::70], quarters)


def test_a_ramp_that_winds_over_itself_gets_texels_for_every_turn():
    angle, radius = np.meshgrid(np.linspace(0, 5 * np.pi, 90), np.linspace(1, 2, 5))
    ramp = sheet(np.dstack([radius * np.cos(angle), radius * np.sin(angle), angle / 10]), (9, 9, 9))
    atlas = unwrap(ramp.vertices, ramp.faces, 0.03)
    columns, rows = np.rint(atlas.places[atlas.faces].mean(axis=1)).astype(int).T
    middles = ramp.vertices[ramp.faces].mean(axis=1)
    assert np.linalg.norm(middles[atlas.owners[rows, columns]] - middles, axis=1).max() < 0.3


def test_a_reference_is_found_in_any_frame():
    mesh = build_object("fresco")
    T = pose_error(np.random.default_rng(1), 3.0, 2.0)
    found = TrueSurface(mesh).alignment_from_anywhere(transform_points(T, mesh.vertices[::3]))
    np.testing.assert_allclose(found @ T, np.eye(4), atol=2e-3)
