"""The picture of a scan in the docs: its report, at one view, in Chromium.

nbv scan plant --rig turtlebot --noise --drift --out out/plant
python benchmarks/scan_picture.py out/plant docs/images/scan.png
"""

import argparse
import shutil
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH = 1280


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--view", type=int, default=3)
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.set_default_timeout(120_000)
        page.goto((arguments.scan / "report.html").resolve().as_uri())
        page.add_style_tag(
            content=".stage { grid-template-columns: 1fr 1fr 1fr } #scene { height: 450px }"
        )

        def shot(selector, view):
            page.locator("#step").fill(str(view))
            page.locator("#step").blur()
            page.wait_for_selector(f'body[data-view="{view}"]')
            return Image.open(BytesIO(page.locator(selector).screenshot())).convert("RGB")

        page.evaluate("dispatchEvent(new Event('resize'))")
        picture = shot(".stage", arguments.view - 1)
        page.uncheck("#show-cameras")
        page.add_style_tag(content=".layers { visibility: hidden }")
        for layer in page.locator("#show-missing").all():
            layer.evaluate("box => { box.checked = false }")
        finished = shot(".viewer", int(page.get_attribute("#step", "max")))
    picture.paste(finished, (picture.width - finished.width, 0))
    arguments.picture.parent.mkdir(parents=True, exist_ok=True)
    picture.save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
