import shutil

import numpy as np
import pytest

from nbv_tools.bench.verdict import colors, verdict
from nbv_tools.commands.bench import bench

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def test_the_verdict_pairs_the_methods_by_object():
    rng = np.random.default_rng(0)
    by_object, chance = rng.uniform(0.3, 0.9, 30), np.resize([0.02, -0.021], 30)
    areas = {"oracle": by_object + 0.1, "a": by_object, "b": by_object + chance}
    assert verdict(areas | {"c": by_object - 0.01 + chance / 9}) == (
        "a covered the surface soonest, and is level with b to within chance; "
        "it is clearly ahead of c."
    )


def test_a_method_keeps_its_colour_whatever_it_is_run_with():
    few, many = colors(["rear-side", "mine:A"]), colors(["random", "x,a=1", "y", "rear-side"])
    assert few["rear-side"] == many["rear-side"]
    assert len(set(many.values())) == 4


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_after_back_the_controls_match_the_figures(tmp_path, monkeypatch):
    browsers = pytest.importorskip("playwright.sync_api")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    methods = ["bayesian-pc-nbv", "visibility-net"]
    bench(None, tmp_path, methods, most=2, memory=False, jobs=1)
    (tmp_path / "other.html").write_text("elsewhere")
    with browsers.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.set_default_timeout(120_000)
        page.goto((tmp_path / "bench.html").as_uri())
        figures = {}
        for method in methods:
            page.select_option("#studied", method)
            figures[method] = page.inner_text("#formulas")
        assert len(set(figures.values())) == 2
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        assert page.inner_text("#formulas") == figures[page.input_value("#studied")]
        line = "id => byId(id).data.find(t => t.name == 'visibility-net').line.color"
        assert page.evaluate(line, "risk") == page.evaluate(line, "coverage")
        assert "covered the surface soonest" in page.inner_text(".verdict")
