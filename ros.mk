# ROS 2 and Gazebo without installing either. The Makefile includes this file.
ROS := bash -c 'source tools/ros_env.sh && exec "$$@"' --
# Where the kernel allows it, tests get a network of their own, with nothing but loopback.
ALONE := $(shell unshare -rn ip link set lo up 2>/dev/null && \
	echo "unshare -rn sh -c 'ip link set lo up && exec \"\$$@\"' --")
COLCON := $(ROS) env -C ros2_ws -u MAKEFLAGS -u MAKELEVEL python -m colcon --log-level error
SIM_ARGS ?=

.PHONY: ros colcon-build sim test-ros

.venv-ros/.installed: requirements/ros.txt tools/install_ros.sh | setup
	tools/install_system.sh build
	tools/install_ros.sh
	touch $@

.gazebo/.installed: $(wildcard requirements/ros-gazebo-*.txt) | .venv-ros/.installed
	.venv-ros/bin/python tools/install_gazebo.py .gazebo
	touch $@

ros: .venv-ros/.installed
	$(MAKE) --no-print-directory .gazebo/.installed colcon-build

colcon-build: .venv-ros/.installed
	$(COLCON) build --merge-install --cmake-args -DNBV_QUICK_BUILD=ON -Wno-dev --no-warn-unused-cli

sim:  ## A whole scan in Gazebo, into out/sim
	$(MAKE) --jobs 2 --no-print-directory ros
	$(ROS) python -m nbv_tools.ros.simulate --out out/sim --overwrite $(SIM_ARGS)

test-ros: ros  ## The tests that need ROS, with a short scan in Gazebo
	$(ALONE) $(COLCON) test --merge-install --executor sequential --return-code-on-test-failure \
		--packages-select nbv_tools nbv_bringup --event-handlers console_direct+ \
		--pytest-args -q --numprocesses 3 --dist worksteal -o 'python_files=test_ros_*.py'
