import csv
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh

from nbv_planner import InputError
from nbv_sim.mesh import load_mesh

FORMATS = Path(__file__).resolve().parents[4] / "shared/data/formats"
needs_samples = pytest.mark.skipif(not FORMATS.is_dir(), reason="needs the files in ../shared")
# An L of area 3 that a fan from its first corner gets wrong, and a triangle of area 0.5.
CORNERS = [(2, 0, 0), (2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (0, 0, 1), (1, 0, 0)]
POLYGONS = [(0, 1, 2, 3, 4, 5), (5, 6, 7)]
CORNER_ROWS = "".join(f"{x} {y} {z}\n" for x, y, z in CORNERS)
POLYGON_ROWS = "".join(f"{len(p)} {' '.join(map(str, p))}\n" for p in POLYGONS)
PLY = (
    "ply\nformat {} 1.0\nelement vertex 8\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
)
OBJ_CORNERS = "".join(f"v {row}\n" for row in CORNER_ROWS.splitlines())
WITH_POLYGONS = {
    "plain.obj": (OBJ_CORNERS + "f 1 2 3 4 5 6\nf 6 7 8\n").encode(),
    "untidy.obj": (
        "\ufeff"
        + OBJ_CORNERS.replace(" ", "\t")
        + "  f -8 -7 -6 \\\n -5 -4 -3 # L\nf 6 7 8\nv 9 9 9"
    )
    .replace("\n", "\r\n")
    .encode(),
    "glued.off": f"OFF8 2 0\n# mine\n{CORNER_ROWS}{POLYGON_ROWS}".encode(),
    "text.ply": (PLY.format("ascii") + CORNER_ROWS + POLYGON_ROWS).encode(),
    "binary.ply": PLY.format("binary_little_endian").encode()
    + np.array(CORNERS, "<f4").tobytes()
    + b"".join(struct.pack(f"<B{len(p)}i", len(p), *p) for p in POLYGONS),
}


def area(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).area


@needs_samples
def test_meshes_as_other_tools_save_them():
    with (FORMATS / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "mesh"]
    assert rows
    for row in rows:
        mesh = load_mesh(FORMATS / row["file"], up="z", units="m")
        extents = [float(row[f"extent_{axis}"]) for axis in "xyz"]
        assert np.ptp(mesh.vertices, axis=0) == pytest.approx(extents, rel=1e-4), row["file"]
        assert area(mesh) == pytest.approx(float(row["surface_area"]), rel=1e-4), row["file"]


@needs_samples
def test_collada_states_its_own_axes_and_units():
    assert np.ptp(load_mesh(FORMATS / "y_up_centimetres.dae").vertices[:, 2]) == pytest.approx(
        0.01941
    )
    assert np.ptp(load_mesh(FORMATS / "inches_instances.DAE").vertices[:, 2]) == pytest.approx(
        68.5684 * 0.0254, rel=1e-4
    )


@pytest.mark.parametrize("name", WITH_POLYGONS)
def test_concave_polygons_keep_their_area(tmp_path, name):
    (tmp_path / name).write_bytes(WITH_POLYGONS[name])
    mesh = load_mesh(tmp_path / name)
    assert (area(mesh), mesh.diagonal) == pytest.approx((3.5, 3))


def test_up_and_units(tmp_path):
    box = trimesh.creation.box((10, 20, 30))
    box.export(tmp_path / "a.stl")
    box.export(tmp_path / "a.glb")
    assert load_mesh(tmp_path / "a.stl", "y", "mm").bounds[1] == pytest.approx([0.005, 0.015, 0.01])
    assert load_mesh(tmp_path / "a.glb").bounds[1] == pytest.approx([5, 15, 10])
    with pytest.raises(InputError, match="unknown unit"):
        load_mesh(tmp_path / "a.stl", units="cubits")


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.95])
@pytest.mark.parametrize("kind", ["ply", "ascii.ply", "stl", "ascii.stl", "off", "glb", "dae"])
def test_a_file_cut_short_is_refused_by_name(tmp_path, capfd, kind, share):
    options = {"ascii.ply": {"encoding": "ascii"}, "ascii.stl": {"file_type": "stl_ascii"}}
    path = tmp_path / f"ball.{kind}"
    trimesh.creation.icosphere(1).export(path, **options.get(kind, {}))
    assert len(load_mesh(path).faces) == 80
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="ball"):
        load_mesh(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "damaged"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "not finite"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no surface"),
        ("a.off", "OFF\n3 900000000 0\n", "the limit is 20,000,000"),
        ("a.step", "", "not a mesh file"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_mesh(tmp_path / name)


def edit_glb(path, change):
    content = path.read_bytes()
    end = 20 + int.from_bytes(content[12:16], "little")
    tree = json.loads(content[20:end])
    change(tree)
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    lengths = struct.pack("<II", 20 + len(text) + len(content) - end, len(text))
    path.write_bytes(content[:8] + lengths + b"JSON" + text + content[end:])


@pytest.mark.parametrize("material", [{}, {"baseColorFactor": [1, 1, 1, 1]}])
def test_vertex_colours_show_through_a_white_material(tmp_path, material):
    colors = np.random.default_rng(0).integers(256, size=(8, 3), dtype=np.uint8)
    box = trimesh.creation.box()
    box.visual.vertex_colors = colors
    box.export(tmp_path / "a.glb")

    def whiten(tree):
        tree["materials"] = [{"pbrMetallicRoughness": material}]
        tree["meshes"][0]["primitives"][0]["material"] = 0

    edit_glb(tmp_path / "a.glb", whiten)
    np.testing.assert_array_equal(load_mesh(tmp_path / "a.glb").colors, colors)


@pytest.mark.parametrize("embedded", [False, True])
def test_gltf(tmp_path, embedded):
    files = trimesh.exchange.gltf.export_gltf(
        trimesh.creation.box((10, 20, 30)), embed_buffers=embedded
    )
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert load_mesh(tmp_path / "model.gltf").bounds[1] == pytest.approx([5, 15, 10])


def test_parts_that_would_be_dropped_are_named(tmp_path):
    scene = trimesh.Scene([trimesh.creation.box(), trimesh.creation.icosphere(1)])
    scene.export(tmp_path / "a.glb")
    edit_glb(
        tmp_path / "a.glb", lambda t: t.update(extensionsRequired=["KHR_draco_mesh_compression"])
    )
    with pytest.raises(InputError, match="Draco"):
        load_mesh(tmp_path / "a.glb")
    text = trimesh.exchange.dae.export_collada(list(scene.geometry.values())).decode()
    (tmp_path / "a.dae").write_text(text.replace("instance_geometry", "instance_controller", 2))
    with pytest.raises(InputError, match="skinned"):
        load_mesh(tmp_path / "a.dae")
