# The object's bounding box, in the world frame. A diagonal of zero means "not given".
geometry_msgs/Point center
float64 diagonal
bool has_support
float64 support_z  # the height of what the object stands on
