# The WidowX AI's controllers. Unlike Trossen's, this one gives up a path that the arm has left.
/**/controller_manager:
  ros__parameters:
    update_rate: 100
    arm_controller: {type: joint_trajectory_controller/JointTrajectoryController}
    joint_state_broadcaster: {type: joint_state_broadcaster/JointStateBroadcaster}

/**/arm_controller:
  ros__parameters:
    joints: [joint_0, joint_1, joint_2, joint_3, joint_4, joint_5]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    constraints:
      stopped_velocity_tolerance: 0.02
      goal_time: 2.0
      joint_0: {trajectory: 0.2}
      joint_1: {trajectory: 0.2}
      joint_2: {trajectory: 0.2}
      joint_3: {trajectory: 0.2}
      joint_4: {trajectory: 0.2}
      joint_5: {trajectory: 0.2}
