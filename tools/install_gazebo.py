"""Install Gazebo from conda-forge into a folder, with no conda client: install_gazebo.py DIR.

The server and the bindings get an environment each. The server is linked to a Python of its own,
whereas the bindings must match the one that runs nbv.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

REQUIREMENTS = Path(__file__).parents[1] / "requirements"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
GZ_COMMAND = """#!/usr/bin/env bash
export CONDA_PREFIX="{prefix}" PATH="{prefix}/bin:$PATH"
unset LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH
for script in "$CONDA_PREFIX"/etc/conda/activate.d/{{libgz,ruby}}*.sh; do source "$script"; done
exec "$CONDA_PREFIX/bin/gz" "$@"
"""


async def install_part(folder: Path, part: str, *more_specs: str) -> None:
    lines = (REQUIREMENTS / f"ros-gazebo-{part}.txt").read_text().splitlines()
    specs = [line for line in lines if line and not line.startswith("#")]
    records = await solve(
        ["conda-forge"], [*specs, *more_specs], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=folder / part, show_progress=sys.stderr.isatty())


def expose(folder: Path) -> None:
    """A folder of only `gz` and its bindings, so that conda's Python and NumPy shadow nothing."""
    exposed = folder / "exposed"
    (exposed / "bin").mkdir(parents=True, exist_ok=True)
    (exposed / "bin" / "gz").write_text(GZ_COMMAND.format(prefix=folder / "server"))
    (exposed / "bin" / "gz").chmod(0o755)
    for package in ("gz", "google"):
        (exposed / package).unlink(missing_ok=True)
        (exposed / package).symlink_to(f"../bindings/lib/python{PYTHON}/site-packages/{package}")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    asyncio.run(install_part(folder, "bindings", f"python {PYTHON}.*"))
    asyncio.run(install_part(folder, "server"))
    expose(folder)
    os._exit(0)  # rattler's worker threads abort the interpreter's normal teardown
