"""Keeping a simulation's commands from any real robot, whatever the user's shell sets."""

from collections.abc import MutableMapping

_LOCAL = {
    "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",  # rmw_zenoh ignores the discovery range
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "SKIP_DEFAULT_XML_FILE": "1",  # a profile in the working directory
}
# Each of these can name a server or a peer, which Fast DDS joins whatever the range says.
_REACHING_OUT = (
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_STATIC_PEERS",
    "ROS_LOCALHOST_ONLY",
    "ROS2_EASY_MODE",
    "FASTDDS_",
    "FASTRTPS_",
    "RMW_FASTRTPS_",
)
# The simulated robot also listens here, where a real one's drivers on this machine do not.
PRIVATE_COMMANDS = {
    "cmd_vel_topic": "nbv_gazebo/cmd_vel",
    "controller": "nbv_gazebo/arm_controller",
    "table_controller": "nbv_gazebo/turntable_controller",
}


def isolate(environment: MutableMapping[str, str]) -> None:
    """Change an environment so that ROS stays on this machine."""
    for name in [name for name in environment if name.startswith(_REACHING_OUT)]:
        del environment[name]
    environment.update(_LOCAL)
