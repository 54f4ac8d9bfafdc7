<?xml version="1.0"?>
<package format="3">
  <name>nbv_robot</name>
  <version>0.1.0</version>
  <description>Robot description, reach and circuit, and the arm, base and camera nodes.</description>
  <maintainer email="maintainers@users.noreply.nbv.example">Nbv maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pyproject.toml, into a venv: see docs/real-robot.md. -->
  <exec_depend>control_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>moveit_msgs</exec_depend>
  <exec_depend>moveit_planners_ompl</exec_depend>
  <exec_depend>moveit_py</exec_depend>
  <exec_depend>moveit_simple_controller_manager</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>nbv_msgs</exec_depend>
  <exec_depend>nbv_planner</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>shape_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>tf_transformations</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
