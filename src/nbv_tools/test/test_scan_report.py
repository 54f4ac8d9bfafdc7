"""What the report and the terminal say of a scan."""

import json
import re
from threading import Event

import numpy as np
import pytest
from command_line import nbv as command

import nbv_planner as nbv
from nbv_planner.fusion.model import reconstruct
from nbv_planner.fusion.texture import texture
from nbv_planner.scan import Reach
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.objects import build_object
from nbv_sim.objects.shapes import box
from nbv_sim.stereo import STEREO
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings
from nbv_tools.report.coarsening import coarsened
from nbv_tools.report.scene import first_views

CAMERA = DepthCamera(96, 72, 71.0)


def scan(out, rig, method="farthest", views=None, **run):
    planner = nbv.Planner(nbv.ViewSpace.sphere(rig.region), method, correct_region=False)
    return ScanJob(out).run(Setup(ScanSettings(method=method, views=views), rig, planner), **run)


def test_the_size_is_the_objects_and_not_the_regions(tmp_path):
    crate = box((0, 0, 0), (0.3, 0.2, 0.12), (200, 90, 60))
    log = scan(tmp_path / "scan", FreeRig(crate, DepthCamera(160, 120, 119.0)), views=8)
    assert log.verdict.level == "good" and log.model.next_placement is None
    assert log.verdict.next_steps[0] == "The model is ready to use."
    terminal = command("fuse", tmp_path / "scan", "--out", tmp_path / "fused").out
    for text in (terminal, (tmp_path / "scan/report.html").read_text()):
        sides = re.search(r"(0\.\d+) × (0\.\d+) × (0\.\d+) m", text).groups()
        assert np.array(sides, float) == pytest.approx([0.3, 0.2, 0.12], abs=0.011)


@pytest.mark.parametrize("method", ["farthest", "bayesian-pc-nbv"])
def test_a_back_that_was_out_of_reach_is_a_warning(tmp_path, method):
    class FromOneSide(FreeRig):
        def reachable(self, views):
            return Reach(views.directions[:, 0] > 0.6)

    verdict = scan(tmp_path, FromOneSide(build_object("vase"), CAMERA), method).verdict
    assert verdict.level != "good" and "out of reach" in " ".join(verdict.missing)


@pytest.mark.parametrize(("side", "remedy"), [((0, 0, 1), "low down"), ((1, 0, 0), "behind")])
def test_the_remedy_follows_from_where_the_cameras_were(tmp_path, side, remedy):
    class FromOneSide(FreeRig):
        def reachable(self, views):
            return Reach(views.directions @ side > 0.8)

    verdict = scan(tmp_path, FromOneSide(build_object("chair"), CAMERA), views=3).verdict
    assert remedy in " ".join(verdict.next_steps)


def test_a_cancelled_scan_says_that_it_is_partial(tmp_path):
    cancel = Event()
    with pytest.raises(nbv.Cancelled):
        scan(
            tmp_path,
            FreeRig(build_object("mug"), CAMERA),
            on_view=lambda _: cancel.set(),
            cancel=cancel,
        )
    page = (tmp_path / "report.html").read_text()
    assert "Partial: the scan was cancelled" in page and "The partial model" in page
    assert json.loads((tmp_path / "scan.json").read_text())["verdict"]["level"] == "poor"


def test_stepping_back_shows_what_those_frames_fuse_to():
    rig, frames = FreeRig(build_object("vase"), DepthCamera(320, 240, 238.0), STEREO), []
    views = nbv.ViewSpace.sphere(rig.region)
    for view in (9, 11, 13, 15):
        rig.move(views, view)
        frames.append(rig.capture())
    fused, whole = (reconstruct(frames[:count], rig.region).surface for count in (2, 4))
    shown = whole.with_faces(first_views(whole) < 2)

    def area_and_outline(surface):
        a, b, c = surface.vertices[surface.faces.T]
        edges = np.sort(surface.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
        edges, uses = np.unique(edges, axis=0, return_counts=True)
        outline = np.diff(surface.vertices[edges[uses == 1]], axis=1)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum(), np.linalg.norm(
            outline, axis=2
        ).sum()

    (area, outline), (true_area, true_outline) = area_and_outline(shown), area_and_outline(fused)
    assert area == pytest.approx(true_area, rel=0.1) and outline < 1.3 * true_outline


def test_a_coarsened_mesh_keeps_its_colours_in_place():
    mesh = build_object("fresco")
    poses = nbv.ViewSpace.sphere(nbv.Region.around(mesh.vertices)).poses[[0, 2, 4]]
    model = reconstruct(
        [DepthCamera(160, 120, 119.0).render(mesh, pose, color=True) for pose in poses]
    )
    most = len(model.surface.faces) // 3
    coarse, textured = coarsened(model.surface, texture(model, model.surface), most)
    columns, rows = (textured.uv * textured.image.shape[1::-1]).astype(int).T
    errors = np.abs(textured.image[rows, columns].astype(int) - coarse.colors[textured.sources])
    assert most / 2 < len(textured.faces) <= most and np.median(errors) < 5 < coarse.colors.std()
    np.testing.assert_array_equal(textured.sources[textured.faces], coarse.faces)
