<?xml version="1.0"?>
<package format="3">
  <name>nbv_bringup</name>
  <version>0.1.0</version>
  <description>Launch files for a scan in Gazebo or on a real robot.</description>
  <maintainer email="maintainers@users.noreply.nbv.example">Nbv maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nbv_planner</exec_depend>
  <exec_depend>nbv_robot</exec_depend>
  <exec_depend>nbv_sim</exec_depend>
  <exec_depend>nbv_tools</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <test_depend>ament_cmake_pytest</test_depend>
  <test_depend>ros2action</test_depend>
  <test_depend>ros2service</test_depend>
  <test_depend>ros2topic</test_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
