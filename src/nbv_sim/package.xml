<?xml version="1.0"?>
<package format="3">
  <name>nbv_sim</name>
  <version>0.1.0</version>
  <description>Simulated objects, cameras and rigs, and the Gazebo node.</description>
  <maintainer email="maintainers@users.noreply.nbv.example">Nbv maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pyproject.toml, into a venv: see docs/real-robot.md. -->
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>control_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>gz_msgs_vendor</exec_depend>
  <exec_depend>gz_sim_vendor</exec_depend>
  <exec_depend>gz_tools_vendor</exec_depend>
  <exec_depend>gz_transport_vendor</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>nbv_msgs</exec_depend>
  <exec_depend>nbv_planner</exec_depend>
  <exec_depend>nbv_robot</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
