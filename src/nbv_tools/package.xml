<?xml version="1.0"?>
<package format="3">
  <name>nbv_tools</name>
  <version>0.1.0</version>
  <description>The nbv command, scan folders and reports, and the scan node.</description>
  <maintainer email="maintainers@users.noreply.nbv.example">Nbv maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pyproject.toml, into a venv: see docs/real-robot.md. -->
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nbv_msgs</exec_depend>
  <exec_depend>nbv_planner</exec_depend>
  <exec_depend>nbv_robot</exec_depend>
  <exec_depend>nbv_sim</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
