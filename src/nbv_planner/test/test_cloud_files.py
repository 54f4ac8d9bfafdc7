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


@pytest.mark.parametrize(
    ("title", "row"),
    [
        ("", '"{0:,}","{1:,}","{2:,}"'),
        ("", "{0:,} {1:,} {2:,}"),
        ("z,y,x\n", "{2},{1},{0}"),
        (",X (m),Y (m),Z (m)\n", "7,{0},{1},{2}"),
        ("//Y X Z\n", "{1} {0} {2}"),
    ],
)
def test_thousands_and_named_columns(tmp_path, title, row):
    (tmp_path / "a.xyz").write_text(title + "\n".join(row.format(*p) for p in POINTS * 101))
    np.testing.assert_array_equal(load_cloud(tmp_path / "a.xyz"), POINTS * 101)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,219;2;3\n", "line 1.*decimals or thousands"), ("1.5,2,3\n1,219.5,2,3\n", "line 2")],
)
def test_a_comma_that_could_mean_two_things_is_named(tmp_path, text, message):
    (tmp_path / "a.xyz").write_text(text * 12)
    with pytest.raises(nbv.InputError, match=message):
        load_cloud(tmp_path / "a.xyz")


def test_xyz_one_point_past_the_limit_is_refused_unparsed(tmp_path):
    # A parser would stop at the second row, which is not numbers.
    (tmp_path / "a.xyz").write_bytes(b"x y z\n1 2 3\n1 b c\n" + b"1 2 3\n" * (4096**2 - 1))
    with pytest.raises(nbv.InputError, match="16,777,217 points; the limit"):
        load_cloud(tmp_path / "a.xyz")
    (tmp_path / "a.xyz").unlink()


def test_pcd_in_double_precision(tmp_path):
    header = "FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 12\nHEIGHT 1\nPOINTS 12\n"
    survey = POINTS / 1000 + 5e6
    (tmp_path / "a.pcd").write_bytes(f"{header}DATA binary\n".encode() + survey.tobytes())
    np.testing.assert_array_equal(load_cloud(tmp_path / "a.pcd"), survey)
