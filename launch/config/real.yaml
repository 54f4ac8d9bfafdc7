# A TurtleBot 4 with a WidowX AI arm and a RealSense. Copy this, change what differs, and pass it
# as params_file:=… . docs/ros-interfaces.md lists every parameter.
/**:
  ros__parameters:
    speed_scale: 0.3  # raise it towards 1 once a whole scan has gone well
    confirm_moves: false
    rear_caster: false  # a stock TurtleBot 4 has none
    ballast_kg: 0.0  # what is really on the robot; more ballast brings more views into reach
    hand_eye: [0.0587, 0.009, 0.0543, 0.0, 0.349066, 0.0]  # link_6 to camera_link: xyz, rpy

    center_height: 0.6  # of the object's centre above the floor
    diagonal: 0.45  # of its bounding box; the arm keeps out of a sphere this wide
    # support_z: 0.45  # the pedestal's height; by default, found in the frames
    circle_radius: 0.65

    world_frame: odom
    depth_topic: camera/camera/depth/image_rect_raw
    camera_info_topic: camera/camera/depth/camera_info
    joint_states_topic: joint_states
    controller: arm_controller
    odom_topic: odom
    scan_topic: scan
    cmd_vel_topic: cmd_vel
    stamped_cmd_vel: true
