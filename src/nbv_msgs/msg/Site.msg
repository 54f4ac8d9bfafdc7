# The keep-out: what the arm stays clear of, beside the floor. Only `region` is needed.
Region region
float64 support_radius  # about the region's centre; zero means the arm's own parameter
Region[] grown          # where the frames have put the object since
int64[] occupied        # the sorted keys of the cells that were seen to hold something
int64[] empty           # the same for cells that were seen through
