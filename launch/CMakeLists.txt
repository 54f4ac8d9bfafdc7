cmake_minimum_required(VERSION 3.20)
project(nbv_bringup NONE)

find_package(ament_cmake REQUIRED)

file(GLOB launch_files CONFIGURE_DEPENDS *.py)
install(FILES ${launch_files} DESTINATION share/${PROJECT_NAME})
install(DIRECTORY config rviz DESTINATION share/${PROJECT_NAME})

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(launch_files test TIMEOUT 1500)
endif()

ament_package()
