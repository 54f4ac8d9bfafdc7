"""Starting rclpy with a transport that can carry frames, and leaving nothing of it behind."""

import fcntl
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

_PROFILE = Path(__file__).with_name("fastdds.xml")
_LOCK_FILE = re.compile(r"/dev/shm/(fastrtps_\w+)_[es]l")


def init_ros() -> None:
    """Start rclpy with our Fast DDS profile, unless the user has set a profile or transports."""
    if "FASTDDS_BUILTIN_TRANSPORTS" not in os.environ:
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(_PROFILE))
    # rclpy's own handlers would shut ROS down before the robot could be told to stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)


def ports_in_use() -> set[Path]:
    """The shared memory through which this process and its peers signal each other."""
    mapped = re.findall(r"/dev/shm/fastrtps_port\d+$", Path("/proc/self/maps").read_text(), re.M)
    return set(map(Path, mapped))


def end_ros(ports: Iterable[Path] = ()) -> None:
    """Shut ROS down, and remove the shared memory that only this process still holds.

    Fast DDS removes it when its last node is destroyed, which MoveIt's never safely is. Each
    user of a segment locks a file beside it, so a lock that we can have alone marks one as ours.
    Of the `ports` that were in use, those go too whose listeners have all left.
    """
    rclpy.try_shutdown()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if lock := _LOCK_FILE.fullmatch(str(descriptor.readlink())):
                fcntl.flock(int(descriptor.name), fcntl.LOCK_EX | fcntl.LOCK_NB)
                for name in (lock[1], f"sem.{lock[1]}_mutex", lock[0]):
                    Path("/dev/shm", name).unlink(missing_ok=True)
    for port in ports:
        if not any(port.parent.glob(f"{port.name}_[es]l")):
            for file in (port, port.with_name(f"sem.{port.name}_mutex")):
                with suppress(OSError):
                    file.unlink()
