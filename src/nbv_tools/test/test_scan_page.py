"""The report, in a real browser."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.free_rig import FreeRig
from nbv_sim.objects import build_object
from nbv_tools.job.scan_job import ScanJob, Setup
from nbv_tools.job.settings import ScanSettings

browsers = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<img src=x onerror=alert(1)> {{ 7 }} & <!--"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


class BlockedOnce(FreeRig):
    blocked = True

    def move(self, views, view):
        if self.blocked:
            self.blocked = False
            raise nbv.MoveError(HOSTILE + "</script>")
        super().move(views, view)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out, options = tmp_path_factory.mktemp("scan"), {"gate": "whole", "limit": 0.0}
    mug = build_object("mug")
    rig = BlockedOnce(replace(mug, colors=np.full_like(mug.colors, 120)), DepthCamera(80, 60, 59.0))
    planner = nbv.Planner(nbv.ViewSpace.sphere(rig.region), correct_region=False, **options)
    settings = ScanSettings(object=HOSTILE, views=3, options=options, export=["glb"])
    ScanJob(out).run(Setup(settings, rig, planner, truth=rig.mesh))
    return out / "report.html"


@pytest.fixture(scope="module")
def browser():
    with browsers.sync_playwright() as playwright:
        arguments = ["--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture
def page(browser, report):
    page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True, has_touch=True)
    page.set_default_timeout(120_000)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert problems == []  # else a broken script would show only as a long wait
    drawn(page)
    yield page
    page.close()
    assert problems == []
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []


def drawn(page):
    """The view, azimuth, elevation and zoom of the picture, once it is up to date."""
    page.wait_for_selector("body[data-view]")
    return {
        key: float(value) for key, value in page.evaluate("({...document.body.dataset})").items()
    }


def picture(page):
    drawn(page)
    return np.array(Image.open(io.BytesIO(page.locator("#scene").screenshot()))).astype(int)[
        40:-40, 5:-5, :3
    ]


def pink(image):
    return np.mean(image[..., [0, 2]].min(axis=2) - image[..., 1] > 40)


def test_the_first_screen_answers_and_users_text_stays_text(page, report):
    assert page.inner_text("h1") == HOSTILE
    for element in ("#size", "#verdict", ".answers li >> nth=-1", "#scene"):
        assert page.locator(element).bounding_box()["y"] < 600
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "σ_whole against" in page.inner_text("main") and "σ_accuracy" not in page.content()
    page.fill("#step", "0")
    assert HOSTILE in page.inner_text(".story:visible")
    page.click("#next")
    assert "so the gate refused it" in page.inner_text(".story:visible")


def test_the_model_is_large_and_its_holes_stand_out(page):
    page.uncheck("#show-guessed")
    plain = picture(page)
    assert np.mean(np.abs(plain - plain[:, :1]).max(axis=2) > 20) > 0.2 and pink(plain) < 0.001
    page.check("#show-missing")
    assert pink(picture(page)) > 0.03


def test_a_pinch_zooms_and_a_drag_turns_for_good(page):
    page.locator("#scene").scroll_into_view_if_needed()
    y, screen = page.locator("#scene").bounding_box()["y"] + 150, page.context.new_cdp_session(page)

    def touch(*positions):
        kinds = ["touchStart", *["touchMove"] * (len(positions) - 1), "touchEnd"]
        for kind, fingers in zip(kinds, [*positions, []], strict=True):
            points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    start = drawn(page)
    touch([150, 230], [130, 250], [110, 270])
    assert drawn(page) == pytest.approx(start | {"zoom": 2})
    touch([150], [200], [250])
    turned = drawn(page)
    assert turned["azimuth"] < start["azimuth"] - 0.5 and turned["zoom"] == pytest.approx(2)
    page.tap("#previous")
    page.check("#show-cameras")
    assert drawn(page) == turned | {"view": 2}


def test_the_keyboard_turns_and_zooms(page):
    start, before = drawn(page), picture(page)
    for key in ("Tab", "ArrowLeft", "ArrowDown", "+"):
        page.keyboard.press(key)
    assert all(drawn(page)[name] > start[name] for name in ("azimuth", "elevation", "zoom"))
    assert np.mean(np.abs(picture(page) - before) > 20) > 0.05


def test_after_back_the_controls_match_the_picture(page, report):
    page.fill("#step", "1")
    page.check("#show-missing")
    (elsewhere := report.with_name("elsewhere.html")).write_text("elsewhere")
    page.goto(elsewhere.as_uri())
    page.go_back()
    view = int(page.input_value("#step"))
    assert drawn(page)["view"] == view and page.locator(".story").nth(view).is_visible()
    restored = picture(page)
    page.dispatch_event("#step", "input")  # draws what the controls say now
    np.testing.assert_array_equal(picture(page), restored)
