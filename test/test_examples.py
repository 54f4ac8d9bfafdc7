import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/python-api.md"])
def test_the_python_in_the_docs_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["decision"].view is not None


@pytest.mark.parametrize("example", ["plan_views.py", "own_rig.py"])
def test_an_example_finishes_its_scan(example):
    planner = runpy.run_path(str(ROOT / "examples" / example))["planner"]
    assert 2 <= planner.used.sum() <= 20
    assert len(planner.belief.points()) > 1000


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/MODEL_CARD.md")]
    links = [(p, to) for p in pages for to in re.findall(r"\]\((?!http)([^)]+)", p.read_text())]
    broken = []
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert links and broken == []
