"""The wheel holds every file that the packages need, and scans from outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ["nbv_planner", "nbv_robot", "nbv_sim", "nbv_tools"]


def lend_compiled_kernels(site):
    """Saves compiling them again. Numba uses one only if its source is unchanged."""
    for kernel in ROOT.glob("src/*/nbv_*/**/*.nb[ic]"):
        place = site.joinpath(*kernel.relative_to(ROOT).parts[2:])
        if place.parent.is_dir():
            shutil.copy(kernel, place)


def test_the_wheel_is_whole_and_scans(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    skipped = shutil.ignore_patterns("__pycache__", "*.egg-info")
    shutil.copytree(ROOT / "src", source / "src", ignore=skipped)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wanted = {
        path.relative_to(source / "src" / package).as_posix()
        for package in PACKAGES
        for path in (source / "src" / package / package).rglob("*")
        if path.is_file()
    }
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("nbv-*.whl")
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()

    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    lend_compiled_kernels(site)
    # -S hides the editable install, so that only the wheel and the dependencies can be found.
    environment = os.environ | {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    scan = [sys.executable, "-S", site / "bin" / "nbv", "scan", "mug", "--views=2", "--out=scan"]
    subprocess.run(scan, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "scan" / "mesh.ply").stat().st_size > 10_000
