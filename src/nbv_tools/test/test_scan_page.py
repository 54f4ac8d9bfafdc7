import shutil

import pytest

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.objects import build_object
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings

browsers = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<img src=x onerror=alert(1)> {{ 7 }} & <!--"


class BlockedOnce(FreeRig):
    blocked = True

    def move(self, views, view):
        if self.blocked:
            self.blocked = False
            raise nbv.MoveError(HOSTILE + "</script>")
        super().move(views, view)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_the_page_steps_through_a_scan_offline_at_phone_width(tmp_path):
    rig = BlockedOnce(build_object("chair"), DepthCamera(128, 96, 95.0))
    planner = nbv.Planner(nbv.ViewSpace.sphere(rig.region), limit=0.0)
    ScanJob(tmp_path).run(
        Setup(ScanSettings(object=HOSTILE, views=3), rig, planner, truth=rig.mesh)
    )
    assert (tmp_path / "report.html").stat().st_size < 10e6

    with browsers.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        page.set_default_timeout(120_000)
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())

        def triangles_at(view):
            page.locator("#step").fill(str(view))
            page.wait_for_selector(f'body[data-view="{view}"]')
            return page.evaluate("document.getElementById('scene').data[0].i.length")

        assert triangles_at(3) > triangles_at(1) > 0
        assert "so the gate refused it" in page.inner_text(".story:visible")
        assert triangles_at(0) == 0
        assert HOSTILE in page.inner_text(".story:visible")
        assert page.inner_text("h1") == HOSTILE
        assert page.locator("#scene canvas").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert problems == []
        assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []
