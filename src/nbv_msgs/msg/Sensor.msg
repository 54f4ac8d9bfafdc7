# A depth camera.
float64[9] k  # its pinhole matrix, by rows
uint32 width
uint32 height
float64 near  # it reads depth from here
float64 far   # to here
