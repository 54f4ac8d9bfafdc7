# Source this, in bash, to use the ROS wheels and Gazebo that `make sim` sets up.
nbv_root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

export PATH="$nbv_root/.venv-ros/bin:$PATH"
export AMENT_PREFIX_PATH="$nbv_root/.venv-ros" CMAKE_PREFIX_PATH="$nbv_root/.venv-ros"
export ROS_DISTRO=jazzy ROS_VERSION=2 ROS_PYTHON_VERSION=3

if [ -f "$nbv_root/.gazebo/.installed" ]; then
  export PATH="$nbv_root/.gazebo/exposed/bin:$PATH"
  export PYTHONPATH="$nbv_root/.gazebo/exposed${PYTHONPATH:+:$PYTHONPATH}"
  # Gazebo's bindings need a newer C++ library than the one that NumPy would load first.
  export LD_PRELOAD="$nbv_root/.gazebo/bindings/lib/libstdc++.so.6"
fi

# The simulated robot uses a real one's topics, so its commands must never leave this machine.
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST RMW_IMPLEMENTATION=rmw_fastrtps_cpp
unset ROS_DISCOVERY_SERVER ROS_SUPER_CLIENT ROS_STATIC_PEERS

if [ -f "$nbv_root/ros2_ws/install/local_setup.bash" ]; then
  source "$nbv_root/ros2_ws/install/local_setup.bash"
fi
unset nbv_root
