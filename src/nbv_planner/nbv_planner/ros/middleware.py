"""Starting rclpy with a transport that can carry frames."""

import os
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

_PROFILE = Path(__file__).with_name("fastdds.xml")


def init_ros() -> None:
    """The user's own profile, or choice of transports, is left as it is."""
    if "FASTDDS_BUILTIN_TRANSPORTS" not in os.environ:
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(_PROFILE))
    # rclpy's own handlers would shut ROS down before the robot could be told to stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
