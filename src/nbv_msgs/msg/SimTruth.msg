# What really happened in the simulator; sent with each depth image and after each new contact.
std_msgs/Header header
geometry_msgs/Pose camera_pose
float64 max_tilt   # of the base so far, in radians
float64 max_joint_turn  # the furthest that one trajectory has taken a joint so far
string[] contacts  # every pair that has touched so far, but for wheels and casters
