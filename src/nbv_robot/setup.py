"""For colcon. pip installs all four packages from the root's pyproject.toml."""

from setuptools import find_packages, setup

setup(
    name="nbv_robot",
    version="0.1.0",
    packages=find_packages(include=["nbv_robot*"]),
    package_data={"": ["*.*", "*/*.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/nbv_robot"]),
        ("share/nbv_robot", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "arm = nbv_robot.ros.arm_node:main",
            "base = nbv_robot.ros.base_node:main",
            "fixed_camera = nbv_robot.ros.fixed_camera_node:main",
            "table = nbv_robot.ros.table_node:main",
            "camera = nbv_robot.ros.camera_node:main",
        ]
    },
)
