# Candidate poses of the camera's optical frame, in the world frame.
Region region
geometry_msgs/Pose[] poses
