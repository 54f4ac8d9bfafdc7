"""nbv_camera: a frame taken after the robot has settled, posed at its own stamp."""

import uuid
from threading import Lock
from typing import Any

import numpy as np
from nbv_msgs.msg import PosedFrame
from nbv_msgs.srv import Capture
from pydantic import Field
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.frames import CloudFrame, Frame
from nbv_planner.ros import convert
from nbv_planner.ros.node import NbvNode, run
from nbv_robot.collisions import Collisions
from nbv_robot.description import Description
from nbv_robot.faults import Fault, RobotError
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.poses import make_poses
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.ros.streams import Sample, Stream
from nbv_robot.settings import Settings

_KEPT_IMAGES = 8
_COLOR_WAIT_S = 2.0


class CameraSettings(Settings):
    depth_topic: str = "camera/camera/depth/image_rect_raw"
    camera_info_topic: str = "camera/camera/depth/camera_info"
    color_topic: str | None = None  # registered to the depth image
    cloud_topic: str | None = None  # in place of the three above
    settle_time: float = Field(default=0.2, ge=0, le=1)  # still for this long before the exposure


class CameraNode(NbvNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_camera", **options)
        self._settings, self._graph = self.settings(CameraSettings), self.settings(GraphSettings)
        robot = self.settings(Description)
        self._kinematics = Kinematics(robot)
        self._body = Collisions(robot, self._kinematics)
        self._state = RobotState(self, self._graph, self._kinematics.joints, robot.mobile)
        self._poses = make_poses(self, self._graph, self._kinematics, self._state)
        self._info = self._color = None
        if self._settings.cloud_topic:
            self._depth = self._stream(PointCloud2, self._settings.cloud_topic)
        else:
            self._depth = self._stream(Image, self._settings.depth_topic)
            self._info = self._stream(CameraInfo, self._settings.camera_info_topic)
            if self._settings.color_topic:
                self._color = self._stream(Image, self._settings.color_topic)
        self._lock = Lock()
        self._posed = self.create_publisher(PosedFrame, "posed_frame", 5)
        self.serve(Capture, "capture", self._capture)

    def check(self) -> None:
        with self._lock:
            self._state.check()
            sample = self._depth.require(self._graph.timeout)
            self._depth.require_clock(self._graph.max_clock_offset)
            self._posed_frame(sample, None)

    def _stream(self, kind: Any, topic: str) -> Stream:
        stream = Stream(self, kind, topic, Fault.NO_DEPTH, _KEPT_IMAGES)
        self.every(0.5, stream.match_publishers)
        return stream

    def _capture(self, request: Any, response: Any) -> None:
        asked = self.now_s()
        with self._lock:
            self._state.check()
            sample = self._settled_sample(asked)
            frame = self._posed_frame(sample, sample.stamp)
            frame = self._body.without_robot(frame, self._state.q(sample.stamp))
        header = Header(stamp=sample.message.header.stamp, frame_id=self._graph.world_frame)
        response.frame = convert.frame_msg(frame, header, uuid.uuid4().hex)
        self._posed.publish(response.frame)

    def _settled_sample(self, asked: float) -> Sample:
        def find() -> Sample | None:
            for sample in self._depth.samples():
                start = sample.stamp - self._settings.settle_time
                if sample.stamp >= asked and self._state.was_still(start, sample.stamp):
                    return sample
            return None

        if sample := self.wait_for(find, self._graph.timeout):
            return sample
        if not self._depth.fresh(self._graph.timeout / 2):
            raise self._depth.silence(self._graph.timeout)
        self._depth.require_clock(self._graph.max_clock_offset)
        self._state.check()
        raise RobotError(
            Fault.NOT_STILL,
            f"no new image was taken while the robot stood still, in {self._graph.timeout:g} s",
        )

    def _posed_frame(self, sample: Sample, stamp: float | None) -> Frame:
        link = sample.message.header.frame_id or self._kinematics.camera_link
        self._kinematics.require_optical(link)
        T_world_camera = self._poses.in_world(link, stamp)
        if self._info is None:
            return _cloud_frame(sample.message, T_world_camera)
        if not (infos := self.wait_for(self._info.samples, self._graph.timeout)):
            raise self._info.silence(self._graph.timeout)
        color = self._color_for(sample)
        return convert.depth_frame_from(sample.message, infos[-1].message, color, T_world_camera)

    def _color_for(self, depth: Sample) -> Image | None:
        """A colour image from the same pose. Planning needs none, so its lack is only a warning."""
        if (stream := self._color) is None:
            return None

        def find() -> Sample | None:
            for sample in sorted(stream.samples(), key=lambda s: abs(s.stamp - depth.stamp)):
                if self._state.was_still(*sorted((sample.stamp, depth.stamp))):
                    return sample
            return None

        sample, size = (
            self.wait_for(find, _COLOR_WAIT_S),
            (depth.message.width, depth.message.height),
        )
        if sample and (sample.message.width, sample.message.height) == size:
            return sample.message
        self.get_logger().warning(f"no colour: {stream.topic} gave no image of the depth's {size}")
        return None


def _cloud_frame(cloud: PointCloud2, T_world_camera: FloatArray) -> CloudFrame:
    try:
        from sensor_msgs_py.point_cloud2 import read_points
    except ImportError as error:
        raise InputError(f"{error}: install it, or use depth_topic") from error
    points = read_points(cloud)
    names = points.dtype.names
    if not {"x", "y", "z"} <= set(names):
        raise InputError(f"a cloud needs x, y and z, not {', '.join(names)}")
    bgra = points["rgb"].copy().view(np.uint8).reshape(-1, 4) if "rgb" in names else None
    color = None if bgra is None else bgra[:, 2::-1]
    return CloudFrame(np.column_stack([points[axis] for axis in "xyz"]), T_world_camera, color)


def main() -> None:
    run(CameraNode)


if __name__ == "__main__":
    main()
