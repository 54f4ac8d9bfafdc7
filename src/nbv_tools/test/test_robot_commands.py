import json
import re

import pytest
from command_line import nbv


def test_an_arm_scans_a_small_object_on_its_table_and_says_where_its_camera_is(tmp_path):
    told = nbv(
        "scan",
        "chair",
        "--rig",
        "arm",
        "--robot",
        "ur5",
        "--size",
        0.12,
        "--views",
        3,
        "--out",
        tmp_path,
    )
    log = json.loads((tmp_path / "scan.json").read_text())
    assert "mounted on the flange tool0" in told.out
    assert log["model"]["region"]["diagonal"] == pytest.approx(0.12, rel=0.1)
    assert log["coverage"][-1] > 0.5 and log["surface_error_m"] < 0.001


def test_the_doctor_and_a_scan_give_the_same_reason_for_an_object_out_of_reach(tmp_path):
    (cell := tmp_path / "cell.yaml").write_text("extends: ur5\ncenter: [1.8, 0, 0.05]")
    doctor = nbv("doctor", "--robot", cell, status=1)
    scan = nbv("scan", "mug", "--robot", cell, "--out", tmp_path / "scan", status=1)
    assert "240  lost to reach" in doctor.out
    assert 0.25 < float(re.search(r"Put the object at center: \[([\d.]+)", doctor.out)[1]) < 0.6
    for told in (doctor, scan):
        assert "no view could be reached: 0 of 240 views are in reach" in told.err
        assert "240 to reach: move the object nearer" in told.err


def test_the_doctor_judges_a_base_by_what_is_declared(tmp_path):
    assert "Fit a rear caster" in nbv("doctor", "--robot", "turtlebot", status=1).err
    (fitted := tmp_path / "fitted.yaml").write_text("extends: turtlebot\nrear_caster: true")
    assert re.search(r"[1-9]\d*  of 240 views in reach", nbv("doctor", "--robot", fitted).out)


def test_a_robot_must_suit_the_rig(tmp_path):
    told = nbv("scan", "--rig", "turtlebot", "--robot", "ur5", "--out", tmp_path, status=1)
    assert "ur5 has no base: use --rig arm" in told.err
