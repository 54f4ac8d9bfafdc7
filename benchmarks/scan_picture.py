"""The picture of a scan in the docs: the first screen of its report, in Chromium.

nbv fuse bunny --export glb --out out/bunny
python benchmarks/scan_picture.py out/bunny docs/images/scan.png

The recording is from adrelino/ppf-reconstruction, under the Apache License 2.0.
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.set_default_timeout(120_000)
        page.goto((arguments.scan / "report.html").resolve().as_uri())
        page.wait_for_selector("body[data-view]")
        page.locator(".first").screenshot(path=arguments.picture)


if __name__ == "__main__":
    main()
