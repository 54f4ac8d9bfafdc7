# The reference robot: a TurtleBot 4 with a WidowX AI arm that faces its right side.
# A stock base has no rear caster and no ballast. Extend this with rear_caster and ballast_kg.
version: 1
mobile: true
ros:
  controller: arm_controller
  world_frame: odom
