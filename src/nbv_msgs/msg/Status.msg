# How a request ended.
uint8 OK=0
uint8 CANCELLED=1
uint8 BAD_INPUT=2      # a goal, parameter or frame that cannot be used
uint8 MOVE_FAILED=3    # this view failed; another may work
uint8 FAILED=4         # anything else, such as a full disk
uint8 BUSY=10          # another goal is running
uint8 NODE_LOST=11     # one of the nbv nodes is absent or stopped answering
uint8 NO_DEPTH=12      # no image, cloud or CameraInfo
uint8 NO_POSE=13       # TF cannot place the camera, base or laser, or contradicts itself
uint8 CLOCK_OFFSET=14  # stamps disagree with the node's clock
uint8 NOT_STILL=15     # the robot never settled
uint8 NO_BASE=16       # no odometry, or nothing takes velocity commands of this type
uint8 NO_LASER=17      # it is silent, or has stopped seeing
uint8 NO_OBJECT=18     # the laser sees nothing to scan
uint8 BLOCKED=19       # something is in the base's way, or holds it
uint8 NO_ARM=20        # joint states are absent or contradictory, or no controller takes a path
uint8 ARM_STUCK=21     # a move stopped short, or the arm cannot be stowed

uint8 code
string name     # the constant's name
string message  # the cause and the fix
