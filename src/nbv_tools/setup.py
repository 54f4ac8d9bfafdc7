"""For colcon. pip installs all four packages from the root's pyproject.toml."""

from setuptools import find_packages, setup

setup(
    name="nbv_tools",
    version="0.1.0",
    packages=find_packages(include=["nbv_tools*"]),
    package_data={"": ["*.*", "*/*.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/nbv_tools"]),
        ("share/nbv_tools", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "advice = nbv_tools.ros.advice_node:main",
            "configure = nbv_tools.ros.configure:main",
            "scan = nbv_tools.ros.scan_node:main",
            "start_scan = nbv_tools.ros.start_scan:main",
        ]
    },
)
