"""A Gazebo process of our own, and its topics."""

import importlib
import os
import shutil
import signal
import subprocess
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from nbv_planner.errors import NbvError

# The bindings' names carry a version: Ionic's, then Harmonic's.
_BINDINGS = (("gz.transport14", "gz.msgs11"), ("gz.transport13", "gz.msgs10"))
# Ends the whole process group once our end of the pipe closes, however this process ends.
_UNTIL_PIPE_CLOSES = '"$@" </dev/null & (cat >/dev/null; kill -KILL 0) <&0 & wait -n; kill -KILL 0'


class Gazebo:
    """Starts Gazebo and talks to it, on loopback only and in a partition of its own."""

    def __init__(self) -> None:
        found = [names for names in _BINDINGS if find_spec("gz") and find_spec(names[0])]
        if not (found and shutil.which("gz")):
            raise NbvError("Gazebo or its Python bindings are missing: see docs/gazebo.md")
        os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"nbv-{uuid.uuid4().hex}")
        self._transport, self._messages = importlib.import_module(found[0][0]), found[0][1]
        self._node = self._transport.Node()
        self._delivering, self._is_stopped = Lock(), False
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, world: Path, gui: bool) -> None:
        mode = [] if gui else ["-s", "--headless-rendering"]
        self._process = subprocess.Popen(
            ["bash", "-c", _UNTIL_PIPE_CLOSES, "--", "gz", "sim", "-r", "-v1", *mode, str(world)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def has_ended(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def stop(self) -> None:
        """Kill the server, which has nothing to save and sometimes ignores SIGINT."""
        with self._delivering:
            self._is_stopped = True
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def message_type(self, name: str) -> Any:
        """The protobuf class of a name such as `twist.Twist`."""
        module, _, kind = name.partition(".")
        return getattr(importlib.import_module(f"{self._messages}.{module}_pb2"), kind)

    def advertise(self, topic: str, kind: str) -> Any:
        return self._node.advertise(topic, self.message_type(kind))

    def subscribe(
        self, topic: str, kind: str, callback: Callable[[Any], None], most_per_s: int | None = None
    ) -> None:
        options = self._transport.SubscribeOptions()
        if most_per_s:
            options.msgs_per_sec = most_per_s

        def until_stopped(message: Any) -> None:
            with self._delivering:
                if not self._is_stopped:
                    callback(message)

        self._node.subscribe(self.message_type(kind), topic, until_stopped, options)


def header_of(message: Any, frame: str = "") -> Header:
    """The ROS header for a Gazebo message."""
    stamp = message.header.stamp
    return Header(stamp=Time(sec=stamp.sec, nanosec=stamp.nsec), frame_id=frame)
