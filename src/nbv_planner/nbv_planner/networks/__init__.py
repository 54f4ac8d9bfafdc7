"""The learned scorers. Importing a module here loads torch, but never Open3D or ROS."""
