"""Install Gazebo from conda-forge into a folder, with no conda client: install_gazebo.py DIR."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

SPECS = Path(__file__).parents[1] / "requirements" / "ros-gazebo.txt"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
GZ_COMMAND = """#!/usr/bin/env bash
export CONDA_PREFIX="{prefix}" PATH="{prefix}/bin:$PATH"
unset LD_LIBRARY_PATH
for script in "$CONDA_PREFIX"/etc/conda/activate.d/{{libgz,ruby}}*.sh; do source "$script"; done
exec "$CONDA_PREFIX/bin/gz" "$@"
"""


async def install_gazebo(prefix: Path) -> None:
    specs = [line for line in SPECS.read_text().splitlines() if line and not line.startswith("#")]
    records = await solve(
        ["conda-forge"], [*specs, f"python {PYTHON}.*"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


def expose(prefix: Path) -> None:
    """A folder of only `gz` and its bindings, so that conda's Python and NumPy shadow nothing."""
    exposed = prefix / "exposed"
    (exposed / "bin").mkdir(parents=True, exist_ok=True)
    (exposed / "bin" / "gz").write_text(GZ_COMMAND.format(prefix=prefix))
    (exposed / "bin" / "gz").chmod(0o755)
    for package in ("gz", "google"):
        (exposed / package).unlink(missing_ok=True)
        (exposed / package).symlink_to(f"../lib/python{PYTHON}/site-packages/{package}")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    asyncio.run(install_gazebo(folder))
    expose(folder)
    os._exit(0)  # rattler's worker threads abort the interpreter's normal teardown
