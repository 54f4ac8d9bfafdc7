"""Install Gazebo from conda-forge into a folder, with no conda client: install_gazebo.py DIR."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

SPECS = Path(__file__).parents[1] / "requirements" / "ros-gazebo.txt"


async def install_gazebo(prefix: Path) -> None:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    specs = [line for line in SPECS.read_text().splitlines() if line and not line.startswith("#")]
    records = await solve(
        ["conda-forge"], [*specs, f"python {python}.*"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())

    # Expose the bindings alone, so that conda's NumPy never shadows the project's.
    bindings = prefix / "bindings"
    bindings.mkdir(exist_ok=True)
    for package in ("gz", "google"):
        (bindings / package).unlink(missing_ok=True)
        (bindings / package).symlink_to(f"../lib/python{python}/site-packages/{package}")


if __name__ == "__main__":
    asyncio.run(install_gazebo(Path(sys.argv[1]).resolve()))
    os._exit(0)  # rattler's worker threads abort the interpreter's normal teardown
