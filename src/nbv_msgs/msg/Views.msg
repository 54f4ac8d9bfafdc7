# Candidate poses of the camera's optical frame, in the world frame.
Region region
geometry_msgs/Pose[] poses
Sensor[<=1] sensor  # the camera, if the views were made for one
