"""A bag as a recording: its topics, its transforms, and a frame for each place the camera was."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nbv_planner.common import messages
from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.lens import Lens, Size, same_shape
from nbv_planner.common.progress import stage
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, ColorCamera, DepthFrame
from nbv_planner.geometry import invert_pose
from nbv_planner.recording.agreement import fits_better, spread
from nbv_planner.recording.bag import keyframes, pictures
from nbv_planner.recording.bag.keyframes import Shot
from nbv_planner.recording.bag.storage import TF, Bag, open_bag
from nbv_planner.recording.bag.transforms import TransformTree, apart, seconds
from nbv_planner.recording.lens_files import lens_from_option
from nbv_planner.recording.options import ReadOptions, Recording, frames_of_a_video

_IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_CLOUD, _INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
_TF_KINDS = TF, "tf/msg/tfMessage"
_STILL_M_PER_S = 0.01
_SPEED_WINDOW_S = 0.05
_COLOR_LAG_S = 0.05


def read_bag(files: list[Path], options: ReadOptions) -> Recording:
    try:
        with stage("Reading the bag"), open_bag(files) as bag:
            return Recording(_Reader(bag, options).frames())
    except InputError as error:
        raise InputError(f"{files[0]}: {error}") from error
    except Exception as error:  # each storage layer raises its own kinds
        raise InputError(f"{files[0]} cannot be read as a ROS bag: {error}") from error


class _Reader:
    def __init__(self, bag: Bag, options: ReadOptions) -> None:
        self._bag, self._options = bag, options
        self._topic = _depth_topic(bag, options.depth_topic)
        self._camera = self._frame_of(self._topic)
        self._tree = TransformTree()
        for topic in bag.topics(*_TF_KINDS):
            for message in bag.read(topic):
                for stamped in message.transforms:
                    self._tree.add(stamped, static=topic.endswith("_static"))
        if len(self._tree.lineage(self._camera)) == 1:
            raise InputError(f"TF does not place {self._camera!r}: record /tf and /tf_static")
        self._world = options.world_frame or self._tree.lineage(self._camera)[-1]

    def frames(self) -> list[DepthFrame]:
        is_cloud, shots = self._bag.types[self._topic] == _CLOUD, self._shots()
        first = self._bag.first(self._topic)
        pixels = first.width * first.height if is_cloud else pictures.depth_of(first).size
        chosen = keyframes.by_place(shots, frames_of_a_video(len(shots), max(pixels, 1)))
        if is_cloud:
            clouds = (messages.points_from_cloud(message) for message in self._messages(chosen))
            pairs = zip(clouds, chosen, strict=True)
            return [CloudFrame(xyz, shot.pose, rgb).as_depth() for (xyz, rgb), shot in pairs]
        if len(chosen) == 1 and len(moved := keyframes.by_change(shots, self._depths(shots))) > 1:
            chosen = moved
        depths = list(self._depths(chosen))
        lens, rectified = self._depth_lens(spread(depths), spread(chosen))
        return self._with_color(_seen_through(lens, depths, chosen), chosen, lens, rectified)

    def _frame_of(self, topic: str) -> str:
        return self._bag.first(topic).header.frame_id.lstrip("/")

    def _messages(self, shots: list[Shot]) -> Iterator[Any]:
        wanted = {shot.number for shot in shots}
        return (message for i, message in enumerate(self._bag.read(self._topic)) if i in wanted)

    def _depths(self, shots: list[Shot]) -> Iterator[FloatArray]:
        return (pictures.depth_of(m, self._options.depth_unit_m) for m in self._messages(shots))

    def _shots(self) -> list[Shot]:
        times = [seconds(message.header.stamp) for message in self._bag.read(self._topic)]
        shots = []
        for index, time in enumerate(times):
            if (pose := self._tree.lookup(self._world, self._camera, time)) is not None:
                earlier = self._tree.lookup(self._world, self._camera, time - _SPEED_WINDOW_S)
                still = earlier is None or apart(earlier, pose) < _STILL_M_PER_S * _SPEED_WINDOW_S
                shots.append(Shot(index, time, pose, still))
        if not shots:
            start, end = self._tree.span(self._camera)
            offset = times[0] - end if times[0] > end else times[-1] - start
            raise InputError(
                f"the stamps of {self._topic} are {offset:+.3f} s from TF's: check the clocks"
            )
        return shots

    def _info(self, topic: str) -> Any:
        """The CameraInfo in the topic's frame whose name is most like the topic's, if any."""

        def kinship(choice: str) -> tuple[bool, int]:
            shared = set(choice.split("/")) & set(topic.split("/"))
            return self._frame_of(choice) == self._frame_of(topic), len(shared)

        choices = self._bag.topics(_INFO)
        return self._bag.first(max(choices, key=kinship)) if choices else None

    def _depth_lens(self, depths: list[FloatArray], shots: list[Shot]) -> tuple[Lens, bool]:
        """The topic's name says whether it is rectified, unless the frames clearly disagree."""
        rectified = messages.is_rectified(self._topic)
        if self._options.intrinsics:
            return lens_from_option(self._options.intrinsics), rectified
        if (info := self._info(self._topic)) is None:
            raise InputError(
                f"there is no CameraInfo for {self._topic}: record its camera_info too, or give "
                "--intrinsics FX,FY,CX,CY"
            )
        size = _size(depths[0])
        named = messages.lens_from_info(info, size, rectified)
        try:
            other = messages.lens_from_info(info, size, not rectified)
        except InputError:  # a distortion model that only the raw image would need
            return named, rectified
        differ = named.distorts or other.distorts or not np.allclose(named.K, other.K)
        if differ and fits_better(*(_seen_through(lens, depths, shots) for lens in (other, named))):
            return other, not rectified
        return named, rectified

    def _with_color(
        self, frames: list[DepthFrame], shots: list[Shot], depth_lens: Lens, rectified: bool
    ) -> list[DepthFrame]:
        """Each frame with the colour image nearest in time, posed where TF had its camera then."""
        topic, lens = self._color_source(_size(frames[0].depth), depth_lens, rectified)
        if topic is None or lens is None:
            return frames
        times, lags = np.array([shot.time for shot in shots]), np.full(len(shots), _COLOR_LAG_S)
        nearest: dict[int, Any] = {}
        for image in self._bag.read(topic):
            lag = np.abs(times - seconds(image.header.stamp))
            for index in np.flatnonzero(lag < lags).tolist():
                lags[index], nearest[index] = lag[index], image
        for index, image in nearest.items():
            frame, time = frames[index], seconds(image.header.stamp)
            at_depth = self._tree.lookup(self._world, self._camera, shots[index].time)
            at_color = self._tree.lookup(self._world, self._frame_of(topic), time)
            if at_depth is not None and at_color is not None:
                color = lens.undistorted(pictures.color_of(image))
                camera = ColorCamera(lens.K, invert_pose(at_depth) @ at_color)
                registered = _size(color) == _size(frame.depth) and np.allclose(lens.K, frame.K)
                registered = registered and np.allclose(camera.T_camera_color, np.eye(4), atol=1e-4)
                frames[index] = replace(
                    frame, color=color, color_camera=None if registered else camera
                )
        return frames

    def _color_source(
        self, depth_size: Size, depth_lens: Lens, rectified: bool
    ) -> tuple[str | None, Lens | None]:
        """A topic in the depth's own frame is preferred. Any other needs CameraInfo and TF."""
        bag, wanted = self._bag, self._options.color_topic
        topics = [topic for topic in bag.topics(*_IMAGES) if pictures.is_color(bag.first(topic))]
        if wanted and wanted not in topics:
            raise InputError(
                f"choose --color-topic from {', '.join(topics) or 'none'}, not {wanted}"
            )
        topics = [wanted] if wanted else [t for t in topics if not pictures.is_grey(bag.first(t))]
        for topic in sorted(topics, key=lambda topic: self._frame_of(topic) != self._camera):
            size, frame = _size(pictures.color_of(bag.first(topic))), self._frame_of(topic)
            if self._tree.lineage(frame)[-1] != self._tree.lineage(self._camera)[-1]:
                continue
            info = self._info(topic)
            if info is not None and info.header.frame_id.lstrip("/") == frame:
                is_depths = info is self._info(self._topic)
                with suppress(InputError):
                    own = messages.is_rectified(topic) or (is_depths and rectified)
                    return topic, messages.lens_from_info(info, size, own)
            if (frame == self._camera or wanted) and same_shape(size, depth_size):
                return topic, depth_lens.resized(depth_size, size)
        if wanted:
            raise InputError(f"{wanted} needs its CameraInfo, and TF from its frame to the depth's")
        return None, None


def _depth_topic(bag: Bag, wanted: str | None) -> str:
    images = [topic for topic in bag.topics(*_IMAGES) if pictures.is_depth(bag.first(topic))]
    clouds = bag.topics(_CLOUD)
    # A topic that was recorded both plain and compressed is one choice.
    plain = [topic for topic in images if topic.rpartition("/")[0] not in images]
    choices = [topic for topic in images + clouds if topic == wanted] if wanted else plain or clouds
    if len(choices) == 1:
        return choices[0]
    if images or clouds:
        raise InputError(f"choose the depth topic (--topic) from {', '.join(images + clouds)}")
    raise InputError(f"no depth image or PointCloud2 among {', '.join(bag.types) or 'none'}")


def _seen_through(lens: Lens, depths: list[FloatArray], shots: list[Shot]) -> list[DepthFrame]:
    pairs = zip(depths, shots, strict=True)
    return [DepthFrame(lens.undistorted(depth), lens.K, shot.pose) for depth, shot in pairs]


def _size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]
