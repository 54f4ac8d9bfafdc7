# What the arm keeps out of, beside the floor.
Region region
float64 support_radius  # about the region's centre; zero means the arm's own parameter
