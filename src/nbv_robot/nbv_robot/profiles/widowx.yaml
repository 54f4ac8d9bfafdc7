# The reference robot's arm on a stand, at the height that it has on the TurtleBot.
version: 1
mobile: false
ros:
  controller: arm_controller
  world_frame: base_link
