# What a camera saw, and from where: `depth` with `camera_info`, or else `cloud`.
std_msgs/Header header          # the exposure's stamp, and the world frame
string id                       # optional; a frame is added once, however often its id arrives
geometry_msgs/Pose camera_pose  # of the optical frame
sensor_msgs/Image depth         # rectified; 16UC1 millimetres or 32FC1 metres
sensor_msgs/CameraInfo camera_info
sensor_msgs/Image color         # optional; registered to `depth`, unless it has `color_info`
sensor_msgs/CameraInfo color_info
geometry_msgs/Pose color_pose   # with `color_info`: the colour camera, in the depth camera's frame
sensor_msgs/PointCloud2 cloud   # in the optical frame
