# Jazzy, MoveIt and Gazebo Harmonic, with nbv built. Build from the repository's root.
# This base has an image for aarch64 too; rosdep adds the rest.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

WORKDIR /nbv
COPY . .

RUN apt-get update \
 && apt-get install --yes --no-install-recommends python3-venv libegl1 libgl1 libusb-1.0-0 \
 && rosdep update --rosdistro jazzy \
 && rosdep install --yes --rosdistro jazzy --ignore-src --from-paths src launch \
 && rm -rf /var/lib/apt/lists/*

RUN python3 -m venv --system-site-packages /opt/nbv \
 && /opt/nbv/bin/pip install --no-cache-dir --editable . --requirement requirements/ros-apt.txt
# `ros2` stays in the system's Python. The nodes run in the first `python3` on the path.
ENV PATH=/opt/nbv/bin:$PATH

WORKDIR /nbv/ros2_ws
RUN source /opt/ros/jazzy/setup.bash && python -m colcon build

WORKDIR /scans
ENTRYPOINT ["/bin/bash", "-c", "source /nbv/ros2_ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "nbv_bringup", "sim.launch.py", "run:=scan_and_exit"]
