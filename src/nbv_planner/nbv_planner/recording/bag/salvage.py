"""The messages of a bag whose recorder was killed before it wrote the index."""

import bz2
import io
import shutil
import sqlite3
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_LARGEST_RECORD = 1 << 31


class Record(NamedTuple):
    topic: str
    kind: str
    data: bytes


def is_unfinished(path: Path) -> bool:
    """Whether the usual reader would take this file for something else, or miss its end."""
    return path.suffix == ".active" or any(log.stat().st_size for log in _database_logs(path))


@contextmanager
def records_of(path: Path) -> Iterator[Callable[[], Iterator[Record]]]:
    """Yields a function that reads the file from its start. The file itself is never changed."""
    if path.suffix != ".db3":
        yield partial(_stream_records, path)
        return
    with tempfile.TemporaryDirectory() as scratch:  # SQLite writes as it recovers
        for file in (path, *_database_logs(path)):
            shutil.copyfile(file, Path(scratch, file.name))
        with closing(sqlite3.connect(Path(scratch, path.name))) as database:
            yield partial(_database_records, database)


def _database_logs(path: Path) -> list[Path]:
    logs = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    return [log for log in logs if log.exists()]


def _database_records(database: sqlite3.Connection) -> Iterator[Record]:
    query = "SELECT name, type, data FROM messages CROSS JOIN topics ON topics.id = topic_id"
    with suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA writable_schema = ON")  # else a file cut short is refused whole
        yield from (Record(*row) for row in database.execute(query))


def _stream_records(path: Path) -> Iterator[Record]:
    with path.open("rb") as file, suppress(EOFError):
        if file.read(8) == b"\x89MCAP0\r\n":
            yield from _mcap_records(file, {}, {})
        elif file.seek(0) == 0 and file.readline(20) == b"#ROSBAG V2.0\n":
            yield from _ros1_records(file, {})


def _mcap_records(
    file: BinaryIO, kinds: dict[int, str], channels: dict[int, tuple[str, str]]
) -> Iterator[Record]:
    while head := file.read(1):
        body = file.read(size := _number(file, "<Q"))
        fields = io.BytesIO(body)
        if head[0] == _MCAP_CHUNK:
            fields.seek(28)  # past its times, size and checksum
            compression = _sized(fields).decode()
            yield from _mcap_records(
                _unpacked(body[fields.tell() + 8 :], compression), kinds, channels
            )
        elif len(body) < size:
            raise EOFError
        elif head[0] == _MCAP_SCHEMA:
            schema = _number(fields, "<H")
            kinds[schema] = _sized(fields).decode()
        elif head[0] == _MCAP_CHANNEL:
            channel, schema = _number(fields, "<H"), _number(fields, "<H")
            channels[channel] = _sized(fields).decode(), kinds.get(schema, "")
        elif head[0] == _MCAP_MESSAGE and (channel := _number(fields, "<H")) in channels:
            yield Record(*channels[channel], body[22:])


def _ros1_records(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[Record]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _ros1_fields(_sized(file))
        body = file.read(size := _number(file, "<I"))
        if header.get(b"op") == _ROS1_CHUNK:
            body = body if size else file.read()  # the chunk being written has no length yet
            yield from _ros1_records(_unpacked(body, header[b"compression"].decode()), connections)
        elif len(body) < size:
            raise EOFError
        elif header.get(b"op") == _ROS1_CONNECTION:
            kind = _ros1_fields(body)[b"type"].decode().replace("/", "/msg/")
            connections[header[b"conn"]] = header[b"topic"].decode(), kind
        elif header.get(b"op") == _ROS1_MESSAGE and header[b"conn"] in connections:
            yield Record(*connections[header[b"conn"]], body)


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while file.tell() < len(header):
        name, _, value = _sized(file).partition(b"=")
        fields[name] = value
    return fields


def _unpacked(data: bytes, compression: str) -> BinaryIO:
    """As much of a chunk as is there."""
    if compression in _DECOMPRESSORS:
        data = _DECOMPRESSORS[compression]().decompress(data)
    return io.BytesIO(data)


def _number(file: BinaryIO, form: str) -> int:
    data = file.read(struct.calcsize(form))
    if (
        len(data) < struct.calcsize(form)
        or (value := struct.unpack(form, data)[0]) > _LARGEST_RECORD
    ):
        raise EOFError
    return value


def _sized(file: BinaryIO) -> bytes:
    data = file.read(size := _number(file, "<I"))
    if len(data) < size:
        raise EOFError
    return data
