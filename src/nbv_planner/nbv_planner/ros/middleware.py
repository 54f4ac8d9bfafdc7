"""Starting rclpy with a transport that can carry frames, and leaving nothing of it behind."""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

_PROFILE = Path(__file__).with_name("fastdds.xml")
_LOCK_FILE = re.compile(r"/dev/shm/(fastrtps_[0-9a-f]+)_[es]l")


def init_ros() -> None:
    """Start rclpy with our Fast DDS profile, unless the user has set a profile or transports."""
    if "FASTDDS_BUILTIN_TRANSPORTS" not in os.environ:
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(_PROFILE))
    # rclpy's own handlers would shut ROS down before the robot could be told to stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)


def end_ros() -> None:
    """Shut ROS down, and remove the shared memory through which this process sent its messages.

    Fast DDS removes it when its last node is destroyed, which MoveIt's never safely is. Each
    user of a segment locks a file beside it, so a lock that we can have alone marks one as ours.
    The small files of the ports must stay: peers go on writing to a port that is removed, and
    the next process to take its number would never hear from them.
    """
    rclpy.try_shutdown()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if lock := _LOCK_FILE.fullmatch(str(descriptor.readlink())):
                fcntl.flock(int(descriptor.name), fcntl.LOCK_EX | fcntl.LOCK_NB)
                for name in (lock[1], f"sem.{lock[1]}_mutex", lock[0]):
                    Path("/dev/shm", name).unlink(missing_ok=True)
