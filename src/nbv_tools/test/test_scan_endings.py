"""A scan succeeds only if it has a result, and keeps its frames' model however it ends."""

import json
from dataclasses import replace

import numpy as np
import pytest
from command_line import nbv as command

import nbv_planner as nbv
from nbv_planner.scan import Reach
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.mesh import load_mesh
from nbv_sim.objects import build_object
from nbv_tools.job.placements import scan_placements
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings

MUG, CAMERA = build_object("mug"), DepthCamera(96, 72, 71.0)


def scan(out, rig, sensor=None, **job):
    planner = nbv.Planner(nbv.ViewSpace.sphere(rig.region), "farthest", correct_region=False)
    return ScanJob(out, **job).run(Setup(ScanSettings(views=4), rig, planner, sensor))


def log_of(out):
    return json.loads((out / "scan.json").read_text())


class BlindUpClose(FreeRig):
    def capture(self):
        frame = super().capture()
        return replace(frame, depth=np.where(frame.depth < 0.2, np.nan, frame.depth))


class Reaching(FreeRig):
    count = 0

    def reachable(self, views):
        return Reach(np.arange(len(views)) < self.count)

    def explain(self):
        return "the arm is too short"


@pytest.mark.parametrize("diagonal", [0.15, 0.2])
@pytest.mark.parametrize("sensor", [None, nbv.Sensor.named("d435")])
def test_an_object_inside_the_cameras_blind_range(tmp_path, sensor, diagonal):
    with pytest.raises(nbv.NbvError, match="too near for this camera"):
        scan(tmp_path, BlindUpClose(MUG.fitted(diagonal), CAMERA), sensor)
    log = log_of(tmp_path)
    assert (log["stop"], len(log["steps"])) == ("failed", 4) and "completeness" not in log


def test_one_view_in_reach_is_a_failure_with_a_model(tmp_path):
    (rig := Reaching(MUG, CAMERA)).count = 1
    with pytest.raises(nbv.NbvError, match="only one view could be reached: the arm is too short"):
        scan(tmp_path, rig)
    assert log_of(tmp_path)["stop"] == "failed" and len(load_mesh(tmp_path / "mesh.ply").faces)


def test_overwriting_keeps_the_old_scan_until_there_is_a_new_frame(tmp_path):
    scan(tmp_path, FreeRig(MUG, CAMERA))
    before = log_of(tmp_path)
    with pytest.raises(nbv.NbvError, match="no view could be reached"):
        scan(tmp_path, Reaching(MUG, CAMERA), overwrite=True)
    assert log_of(tmp_path) == before and (tmp_path / "frames/0003.depth.png").exists()


@pytest.mark.parametrize("error", [RuntimeError("driver"), OSError("cable"), nbv.NbvError("stuck")])
def test_any_error_leaves_the_model_of_the_frames_so_far(tmp_path, error):
    class Breaking(FreeRig):
        def move(self, views, view):
            if (tmp_path / "frames/0001.depth.png").exists():
                raise error
            super().move(views, view)

    with pytest.raises(
        type(error) if not isinstance(error, OSError) else nbv.NbvError, match=str(error)
    ):
        scan(tmp_path, Breaking(MUG, CAMERA))
    log = log_of(tmp_path)
    assert (log["stop"], len(log["poses"])) == ("failed", 2) and str(error) in log["error"]
    assert len(load_mesh(tmp_path / "mesh.ply").faces) == log["model"]["triangles"]


def test_without_the_gate_a_scan_still_stops_by_itself(tmp_path):
    command("scan", "fresco", "--gate", "none", "--voxel", 0.005, "--out", tmp_path)
    log = log_of(tmp_path)
    assert log["stop"] == "done" and len(log["steps"]) < 10 and log["coverage"][-1] > 0.9


def test_once_the_turn_is_asked_for_the_first_placement_is_never_scanned_again(tmp_path):
    asked = []

    def refusing(job, turn):
        asked.append(turn.words)
        raise nbv.Cancelled("nobody confirmed")

    job, rig = ScanJob(tmp_path), FreeRig(MUG, CAMERA)
    above = nbv.ViewSpace(rig.region, nbv.ViewSpace.sphere(rig.region).poses[:17])
    first = Setup(ScanSettings(views=3), rig, nbv.Planner(above, "farthest", correct_region=False))
    with pytest.raises(nbv.Cancelled):
        scan_placements(job, first, refusing, 2)
    assert (tmp_path / "placement-2/next-placement.png").exists()
    with pytest.raises(nbv.Cancelled):  # with no rig for the first placement at all
        scan_placements(ScanJob(tmp_path, resume=True), None, refusing)
    assert asked[0] == asked[1] and asked[0].startswith("turn the object")
    assert (log_of(tmp_path)["stop"], len(log_of(tmp_path)["poses"])) == ("cancelled", 3)
