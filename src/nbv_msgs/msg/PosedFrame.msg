# What a camera saw, and from where: `depth` with `camera_info`, or else `cloud`.
std_msgs/Header header          # the exposure's stamp, and the world frame
string id                       # optional; a frame is added once, however often its id arrives
geometry_msgs/Pose camera_pose  # of the optical frame
sensor_msgs/Image depth         # 16UC1 millimetres or 32FC1 metres
sensor_msgs/CameraInfo camera_info
sensor_msgs/Image color         # optional, registered to `depth`
sensor_msgs/PointCloud2 cloud   # in the optical frame
