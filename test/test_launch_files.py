"""apt's `ros2` runs in the system's Python, which has neither nbv nor its libraries."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
FILES = sorted((ROOT / "launch").glob("*.py"))
FROM_APT = {"ament_index_python", "launch", "launch_ros", "nav2_common", "yaml"}
# Only what apt would provide is stood in for. `-I -S` leaves the interpreter no other package.
LOAD = f"""
import runpy, sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

class FromApt:
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=True) if name.split(".")[0] in {FROM_APT} else None
    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec)
    def exec_module(self, module):
        pass

sys.meta_path.append(FromApt())
runpy.run_path(sys.argv[1]).get("generate_launch_description", dict)()
"""


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_launch_file_loads_without_nbv_and_imports_none_of_it_later(file):
    run = subprocess.run([sys.executable, "-I", "-S", "-c", LOAD, file], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    nodes = list(ast.walk(ast.parse(file.read_text())))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {name.split(".")[0] for name in names} <= FROM_APT | sys.stdlib_module_names


@pytest.mark.parametrize(("machine", "wanted"), [("x86_64", "open3d-cpu"), ("aarch64", "open3d")])
def test_each_machine_is_given_the_one_open3d_that_has_wheels_for_it(machine, wanted):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    platform = {"sys_platform": "linux", "platform_machine": machine}
    chosen = [
        r.name for r in map(Requirement, listed) if not r.marker or r.marker.evaluate(platform)
    ]
    assert [name for name in chosen if "open3d" in name] == [wanted]
