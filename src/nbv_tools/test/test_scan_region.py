"""What becomes of the centre and diagonal that a scan is given without its support's height."""

import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.planner import Planner
from nbv_planner.recording import read_recording
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.mesh import merge_meshes
from nbv_sim.objects.shapes import box
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings

GREY = (128, 128, 128)
GIVEN = nbv.Region((0.01, 0.0, 0.07), 0.3)
WANTED = box((0, 0, 0.07), (0.14, 0.14, 0.14), GREY)
NEIGHBOUR = box((0, 0.36, 0.1), (0.2, 0.2, 0.2), GREY)
TABLE = box((0, 0, -0.01), (3, 3, 0.02), GREY)


def scanned_region(out, views, correct_region):
    rig = FreeRig(merge_meshes([WANTED, NEIGHBOUR, TABLE]), DepthCamera(320, 240, 238.0))
    poses = nbv.ViewSpace.sphere(GIVEN, 0.45).poses[:17]  # those above the table
    planner = Planner(nbv.ViewSpace(GIVEN, poses), "farthest", correct_region=correct_region)
    ScanJob(out).run(Setup(ScanSettings(object="box", views=views), rig, planner))
    return read_recording(out).region


@pytest.mark.parametrize(("views", "correct"), [(1, True), (4, True), (4, False)])
def test_the_region_is_of_the_object_meant_and_not_its_larger_neighbour(tmp_path, views, correct):
    region = scanned_region(tmp_path, views, correct)
    np.testing.assert_allclose(region.center, (0, 0, 0.07), atol=0.02)
    assert region.diagonal == pytest.approx(0.14 * 3**0.5, rel=0.15)
    assert region.support_z == pytest.approx(0, abs=0.002)
