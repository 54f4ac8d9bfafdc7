"""A rosbag2, MCAP or SQLite, as a recording: one frame for each place the camera stood."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from nbv_planner.common import messages
from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, DepthFrame
from nbv_planner.recording.options import ReadOptions, Recording, check_size
from nbv_planner.recording.transforms import TransformTree, seconds

_IMAGE, _CLOUD, _INFO = (f"sensor_msgs/msg/{n}" for n in ("Image", "PointCloud2", "CameraInfo"))
_TF = "tf2_msgs/msg/TFMessage"
_LEVER_M = 0.5  # a turn counts as the distance it moves a point this far ahead
_NEW_VIEW_M = 0.03
_STILL_M_PER_S = 0.01
_SPEED_WINDOW_S = 0.05
_COLOR_LAG_S = 0.05


class _Shot(NamedTuple):
    number: int  # among the depth topic's messages
    time: float
    pose: FloatArray
    still: bool


def read_bag(paths: list[Path], topics: ReadOptions) -> Recording:
    try:
        with AnyReader(paths, default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
            return Recording(_Bag(reader).frames(topics))
    except InputError as error:
        raise InputError(f"{paths[0]}: {error}") from error
    except Exception as error:  # each storage layer raises its own kinds
        raise InputError(f"{paths[0]} cannot be read as a rosbag2: {error}") from error


class _Bag:
    def __init__(self, reader: AnyReader) -> None:
        self._reader = reader
        self._types = {c.topic: c.msgtype for c in reader.connections if c.msgcount}

    def frames(self, topics: ReadOptions) -> list[DepthFrame]:
        topic = self._depth_topic(topics.depth_topic)
        first = self._first(topic)
        shots = {shot.number: shot for shot in _distinct(self._shots(topic, topics.world_frame))}
        check_size(len(shots), len(shots) * first.width * first.height)
        kept = [(m, shots[i]) for i, m in enumerate(self._read(topic)) if i in shots]
        if self._types[topic] == _CLOUD:
            clouds = ((*messages.points_from_cloud(m), shot.pose) for m, shot in kept)
            return [CloudFrame(points, pose, color).as_depth() for points, color, pose in clouds]
        K = messages.intrinsics_from_info(self._info(topic, first), first)
        colors = self._colors(topics.color_topic, first, [shot.time for _, shot in kept])
        return [
            DepthFrame(messages.depth_from_image(message), K, shot.pose, colors.get(index))
            for index, (message, shot) in enumerate(kept)
        ]

    def _read(self, topic: str) -> Iterator[Any]:
        connections = [c for c in self._reader.connections if c.topic == topic]
        for connection, _, data in self._reader.messages(connections):
            yield self._reader.deserialize(data, connection.msgtype)

    def _first(self, topic: str) -> Any:
        return next(self._read(topic))

    def _topics(self, kind: str) -> list[str]:
        return sorted(topic for topic, found in self._types.items() if found == kind)

    def _images(self, encodings: Any) -> list[str]:
        return [topic for topic in self._topics(_IMAGE) if self._first(topic).encoding in encodings]

    def _depth_topic(self, wanted: str | None) -> str:
        images, clouds = self._images(messages.DEPTH_ENCODINGS), self._topics(_CLOUD)
        choices = [t for t in images + clouds if t == wanted] if wanted else images or clouds
        if len(choices) == 1:
            return choices[0]
        if images or clouds:
            raise InputError(f"choose the depth topic (--topic) from {', '.join(images + clouds)}")
        raise InputError(
            f"no uncompressed depth image or PointCloud2 among {', '.join(self._types) or 'none'}"
        )

    def _info(self, topic: str, image: Any) -> Any:
        choices = self._topics(_INFO)
        if not choices:
            raise InputError(f"there is no CameraInfo for {topic}: record its camera_info too")

        def kinship(choice: str) -> tuple[bool, int]:
            same_frame = self._first(choice).header.frame_id == image.header.frame_id
            return same_frame, len(set(choice.split("/")) & set(topic.split("/")))

        return self._first(max(choices, key=kinship))

    def _colors(self, wanted: str | None, depth: Any, times: list[float]) -> dict[int, Any]:
        """For each time that has one, the nearest colour image that is registered to the depth."""

        def layout(image: Any) -> tuple[str, int, int]:
            return image.header.frame_id, image.width, image.height

        images = self._images(messages.COLOR_ENCODINGS)
        if wanted and not (
            wanted in images and layout(self._first(wanted))[1:] == layout(depth)[1:]
        ):
            raise InputError(f"{wanted} is not a colour image of the depth image's size")
        registered = [topic for topic in images if layout(self._first(topic)) == layout(depth)]
        registered = [topic for topic in registered if self._first(topic).encoding != "mono8"]
        topic = wanted or next(iter(registered), None)
        stamps, lags, colors = np.array(times), np.full(len(times), _COLOR_LAG_S), {}
        for image in self._read(topic) if topic else ():
            lag = np.abs(stamps - seconds(image.header.stamp))
            for index in np.flatnonzero(lag < lags):
                lags[index], colors[int(index)] = lag[index], messages.color_from_image(image)
        return colors

    def _shots(self, topic: str, world_frame: str | None) -> list[_Shot]:
        tree = TransformTree()
        for tf_topic in self._topics(_TF):
            for message in self._read(tf_topic):
                for stamped in message.transforms:
                    tree.add(stamped, static=tf_topic.endswith("_static"))
        camera = self._first(topic).header.frame_id
        if len(tree.lineage(camera)) == 1:
            raise InputError(f"TF does not place {camera!r}: record /tf and /tf_static")
        world = world_frame or tree.lineage(camera)[-1]
        times = [seconds(message.header.stamp) for message in self._read(topic)]
        shots = []
        for index, time in enumerate(times):
            if (pose := tree.lookup(world, camera, time)) is not None:
                earlier = tree.lookup(world, camera, time - _SPEED_WINDOW_S)
                still = earlier is None or _apart(earlier, pose) < _STILL_M_PER_S * _SPEED_WINDOW_S
                shots.append(_Shot(index, time, pose, still))
        if not shots:
            start, end = tree.span(camera)
            offset = times[0] - end if times[0] > end else times[-1] - start
            raise InputError(
                f"the stamps of {topic} are {offset:+.3f} s from TF's: check the clocks"
            )
        return shots


def _distinct(shots: list[_Shot]) -> list[_Shot]:
    """The middle frame of each pause. If the camera never pauses, one every few centimetres."""
    pauses = [list(run) for still, run in groupby(shots, lambda shot: shot.still) if still]
    if sum(len(pause) > 1 for pause in pauses) >= 2:
        shots = [shot for shot in shots if shot.still]
    places = [[shots[0]]]
    for shot in shots[1:]:
        if _apart(places[-1][0].pose, shot.pose) > _NEW_VIEW_M:
            places.append([])
        places[-1].append(shot)
    return [place[len(place) // 2] for place in places]


def _apart(a: FloatArray, b: FloatArray) -> float:
    difference = a[:3] - b[:3]
    return float(np.linalg.norm(difference[:, 3]) + _LEVER_M * np.linalg.norm(difference[:, 2]))
