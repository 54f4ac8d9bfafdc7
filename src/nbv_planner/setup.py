"""For colcon. pip installs all four packages from the root's pyproject.toml."""

from setuptools import find_packages, setup

setup(
    name="nbv_planner",
    version="0.1.0",
    packages=find_packages(include=["nbv_planner*"]),
    package_data={"": ["*.*", "*/*.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/nbv_planner"]),
        ("share/nbv_planner", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={"console_scripts": ["planner = nbv_planner.ros.planner_node:main"]},
)
