"""A camera's topics, made into posed frames."""

from collections.abc import Callable
from typing import Any

from nbv_msgs.msg import PosedFrame
from pydantic import Field
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from nbv_planner.common.arrays import FloatArray
from nbv_planner.common.messages import is_rectified
from nbv_planner.frames import Frame
from nbv_planner.ros.convert import frame_from, pose_msg
from nbv_planner.ros.node import NbvNode
from nbv_robot.faults import Fault
from nbv_robot.ros.streams import Sample, Stream
from nbv_robot.settings import Settings

_KEPT_IMAGES = 8
_COLOR_WAIT_S = 2.0


class CameraSettings(Settings):
    depth_topic: str = "camera/camera/depth/image_rect_raw"
    camera_info_topic: str = "camera/camera/depth/camera_info"
    color_topic: str | None = None
    color_info_topic: str | None = None  # for colour that is not registered to the depth image
    cloud_topic: str | None = None  # in place of all the above
    settle_time: float = Field(default=0.2, ge=0, le=1)  # still for this long before the exposure
    timeout: float = Field(default=10.0, gt=0)


class Images:
    """Turns the camera's topics into frames.

    `between(parent, link)` gives T_parent_link. `was_still(start, end)` says if the camera was at
    rest.
    """

    def __init__(
        self,
        node: NbvNode,
        between: Callable[[str, str], FloatArray],
        was_still: Callable[[float, float], bool],
    ) -> None:
        self._node, self._between, self._was_still = node, between, was_still
        self.settings = settings = node.settings(CameraSettings)
        self._info = self._color = self._color_info = None
        if settings.cloud_topic:
            self.depth = self._stream(PointCloud2, settings.cloud_topic)
            return
        self.depth = self._stream(Image, settings.depth_topic)
        self._info = self._stream(CameraInfo, settings.camera_info_topic)
        if settings.color_topic:
            self._color = self._stream(Image, settings.color_topic)
            if settings.color_info_topic:
                self._color_info = self._stream(CameraInfo, settings.color_info_topic)

    def settled(self, since: float) -> Sample | None:
        """An image taken after `since`, by a camera at rest.

        An old stamp may mean a slow link or a slow clock, so the camera must have been still from
        before the stamp until the image arrived.
        """
        for sample in self.depth.samples():
            start = sample.taken - self.settings.settle_time
            if sample.taken >= since and self._was_still(start, sample.arrival):
                return sample
        return None

    def frame(self, depth: Sample, link: str, T_world_camera: FloatArray) -> Frame:
        """The frame of a depth sample, with colour if there is any. `link` is its optical frame."""
        posed = PosedFrame(camera_pose=pose_msg(T_world_camera))
        if self._info is None:
            posed.cloud = depth.message
            return frame_from(posed)
        posed.depth, posed.camera_info = depth.message, self._latest(self._info)
        if color := self._color_for(depth):
            posed.color = color
            if self._color_info is not None:
                posed.color_info = self._latest(self._color_info)
                posed.color_pose = pose_msg(self._between(link, color.header.frame_id or link))
        raw = (
            not is_rectified(topic or "") for topic in (self.depth.topic, self.settings.color_topic)
        )
        return frame_from(posed, *raw)

    def _stream(self, kind: Any, topic: str) -> Stream:
        stream = Stream(self._node, kind, topic, Fault.NO_DEPTH, _KEPT_IMAGES)
        self._node.every(0.5, stream.match_publishers)
        return stream

    def _latest(self, stream: Stream) -> Any:
        if not (samples := self._node.wait_for(stream.samples, self.settings.timeout)):
            raise stream.silence(self.settings.timeout)
        return samples[-1].message

    def _color_for(self, depth: Sample) -> Image | None:
        """A colour image from the same pose. Planning needs none, so its lack is only a warning."""
        if (stream := self._color) is None:
            return None

        def find() -> Sample | None:
            for sample in sorted(stream.samples(), key=lambda s: abs(s.stamp - depth.stamp)):
                is_near = abs(sample.stamp - depth.stamp) <= self.settings.settle_time + 0.05
                if is_near and self._was_still(*sorted((sample.taken, depth.taken))):
                    return sample
            return None

        sample = self._node.wait_for(find, _COLOR_WAIT_S)
        size = depth.message.width, depth.message.height
        if sample and (self._color_info or (sample.message.width, sample.message.height) == size):
            return sample.message
        cause = "is not of the depth's size: set color_info_topic" if sample else "is silent"
        self._node.get_logger().warning(f"no colour: {stream.topic} {cause}")
        return None
