import csv
from pathlib import Path

import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.recording.cloud_file import frames_for_cloud, load_cloud

FORMATS = Path(__file__).resolve().parents[4] / "shared/data/formats"
POINTS = np.arange(36).reshape(12, 3) + 0.5


@pytest.mark.skipif(not FORMATS.is_dir(), reason="needs the sample files in ../shared")
def test_clouds_as_other_tools_save_them():
    with (FORMATS / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "points"]
    assert rows
    for row in rows:
        points = load_cloud(FORMATS / row["file"])
        assert len(points) == int(row["vertices_or_points"]), row["file"]
        extents = [float(row[f"extent_{axis}"]) for axis in "xyz"]
        np.testing.assert_allclose(np.ptp(points, axis=0), extents, rtol=1e-4)


@pytest.mark.parametrize("title", ["", "\ufeff", "X,Y,Z\n", "# mine\n\n12\n"])
@pytest.mark.parametrize(
    ("separator", "point"), [(" ", "."), ("\t", ","), (",", "."), (", ", "."), (";", ",")]
)
def test_xyz_as_people_save_it(tmp_path, title, separator, point):
    rows = [separator.join(str(v).replace(".", point) for v in [*row, 255]) for row in POINTS]
    (tmp_path / "a.xyz").write_text(title + "\r\n".join(rows) + "\r\n\r\n")
    np.testing.assert_array_equal(load_cloud(tmp_path / "a.xyz"), POINTS)


def test_axes_and_units(tmp_path):
    np.savetxt(tmp_path / "a.xyz", POINTS)
    assert load_cloud(tmp_path / "a.xyz", "y", "cm")[0] == pytest.approx([0.005, -0.025, 0.015])


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("a.xyz", "1 2 3\n4 five 6\n", "line 2"),
        ("a.pcd", "FIELDS x y z\nPOINTS 99\nDATA ascii\n", "12 of 99"),
        ("a.pcd", "FIELDS x y z\nPOINTS 999999999\nDATA ascii\n", "limit"),
        ("a.ply", "not a cloud\n", "header"),
    ],
)
def test_damage_is_named(tmp_path, name, header, message):
    np.savetxt(tmp_path / name, POINTS, header=header.strip(), comments="")
    with pytest.raises(nbv.InputError, match=message):
        load_cloud(tmp_path / name)


@pytest.mark.parametrize("side", [(1, 0, 0), (0, -1, 0), (-0.7, 0.7, 0)])
def test_half_a_ball_was_seen_from_outside_and_is_next_seen_from_behind(side):
    points = np.random.default_rng(0).normal(size=(20_000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    frames, region = frames_for_cloud(points[points @ side > 0.3])
    planner = nbv.Planner(nbv.ViewSpace.sphere(region), "rear-side")
    for frame in frames:
        planner.add(frame)
    assert frames[0].T_world_camera[:3, 2] @ side < -0.8
    assert planner.views.directions[planner.decide().view] @ side < 0
