# MoveIt's parameters, less those that the arm node takes from the robot's description.
planning_pipelines:
  pipeline_names: [ompl]
plan_request_params:
  planning_pipeline: ompl
  planner_id: RRTConnect
  planning_attempts: 1
  planning_time: 5.0
  max_velocity_scaling_factor: 1.0  # the joint limits already hold speed_scale
  max_acceleration_scaling_factor: 1.0
ompl:
  planning_plugins: [ompl_interface/OMPLPlanner]
  request_adapters:
    - default_planning_request_adapters/ResolveConstraintFrames
    - default_planning_request_adapters/CheckStartStateBounds
    - default_planning_request_adapters/CheckStartStateCollision
  response_adapters:
    - default_planning_response_adapters/AddTimeOptimalParameterization
  planner_configs:
    RRTConnect: {type: geometric::RRTConnect}
  GROUP:  # renamed to the arm's group
    planner_configs: [RRTConnect]
    longest_valid_segment_fraction: 0.003  # the default steps over thin corners
# MoveIt logs an error unless it has a depth sensor and a controller. It is given neither to use:
# what was seen comes from the keep-out, and the arm node sends each path itself.
sensors: [unused]
unused: {sensor_plugin: "~"}
octomap_resolution: 0.1
moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager
moveit_manage_controllers: false
