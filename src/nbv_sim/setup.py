"""For colcon. pip installs all four packages from the root's pyproject.toml."""

from setuptools import find_packages, setup

setup(
    name="nbv_sim",
    version="0.1.0",
    packages=find_packages(include=["nbv_sim*"]),
    package_data={"": ["*.*", "*/*.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/nbv_sim"]),
        ("share/nbv_sim", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={"console_scripts": ["gazebo = nbv_sim.ros.gazebo_node:main"]},
)
