cmake_minimum_required(VERSION 3.20)
project(nbv_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# Compiling each C++ type support as one file saves most of the build's time.
option(NBV_QUICK_BUILD "Compile the generated C++ in unity builds" OFF)
if(NBV_QUICK_BUILD)
  foreach(support c cpp fastrtps_c fastrtps_cpp)
    set_target_properties(${PROJECT_NAME}__rosidl_typesupport_${support}
      PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    # Joined, the generated files declare the same functions many times.
    target_compile_options(${PROJECT_NAME}__rosidl_typesupport_${support} PRIVATE -w)
  endforeach()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
