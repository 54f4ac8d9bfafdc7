"""A bag's messages by topic, whatever it is stored in."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from nbv_planner.errors import InputError
from nbv_planner.recording.bag import salvage

TF = "tf2_msgs/msg/TFMessage"

_logger = logging.getLogger(__name__)


class Bag:
    def __init__(self, types: dict[str, str], read: Callable[[str], Iterator[Any]]) -> None:
        self.types, self.read = types, read
        self._firsts: dict[str, Any] = {}

    def topics(self, *kinds: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in kinds)

    def first(self, topic: str) -> Any:
        if topic not in self._firsts:
            self._firsts[topic] = next(self.read(topic))
        return self._firsts[topic]


@contextmanager
def open_bag(files: list[Path]) -> Iterator[Bag]:
    """`files` are the parts of one bag. Those of a killed recorder are read as far as they go."""
    metadata = files[0].with_name("metadata.yaml")
    parts = [file for file in metadata.parent.iterdir() if file.suffix == files[0].suffix]
    described = metadata.exists() and metadata.stat().st_size and len(parts) == len(files)
    with ExitStack() as stack:
        try:
            if any(salvage.is_unfinished(file) for file in files):
                raise AnyReaderError("it is unfinished")
            paths = [metadata.parent] if described and files[0].suffix != ".bag" else files
            reader = AnyReader(paths, default_typestore=get_typestore(Stores.ROS2_JAZZY))
            bag = _indexed(stack.enter_context(reader))
        except (AnyReaderError, ReaderError) as error:
            bag = _salvaged([stack.enter_context(salvage.records_of(f)) for f in files], files[0])
            if not bag.types:
                raise InputError(f"it cannot be read as a ROS bag: {error}") from error
            _logger.warning(f"{files[-1]} was not closed properly; it is read as far as it goes.")
        yield bag


def _indexed(reader: AnyReader) -> Bag:
    def read(topic: str) -> Iterator[Any]:
        connections = [c for c in reader.connections if c.topic == topic]
        for connection, _, data in reader.messages(connections):
            yield reader.deserialize(data, connection.msgtype)

    return Bag({c.topic: c.msgtype for c in reader.connections if c.msgcount}, read)


def _salvaged(parts: list[Callable[[], Iterator[salvage.Record]]], first: Path) -> Bag:
    if ".bag" in first.suffixes:
        store = get_typestore(Stores.ROS1_NOETIC)
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        deserialize = store.deserialize_ros1
    else:
        deserialize = get_typestore(Stores.ROS2_JAZZY).deserialize_cdr

    def read(topic: str) -> Iterator[Any]:
        for part in parts:
            yield from (deserialize(r.data, r.kind) for r in part() if r.topic == topic)

    return Bag({record.topic: record.kind for part in parts for record in part()}, read)
