"""nbv_camera, for a camera that stands still before a turntable. It needs no URDF and no pose."""

import uuid
from typing import Any

import numpy as np
from nbv_msgs.srv import Capture
from std_msgs.msg import Header

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import Frame
from nbv_planner.ros import convert
from nbv_planner.ros.node import run
from nbv_robot.kinematics import R_BODY_OPTICAL
from nbv_robot.ros.images import Images
from nbv_robot.ros.node import RobotNode
from nbv_robot.ros.state import GraphSettings
from nbv_robot.ros.streams import Sample
from nbv_robot.ros.transforms import Transforms

T_BODY_OPTICAL = np.block([[R_BODY_OPTICAL, np.zeros((3, 1))], [np.zeros(3), 1]])


class FixedCameraNode(RobotNode):
    """The world is the camera's body frame: x forward and z up."""

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_camera", **options)
        self._graph = self.settings(GraphSettings)
        self._images = Images(self, self._between, lambda start, end: True)
        if self._images.settings.color_info_topic:
            self._transforms = Transforms(self, self._graph.timeout)
        self.serve(Capture, "capture", self._capture)

    def check(self) -> None:
        sample = self._images.depth.require(self._graph.timeout)
        self._images.depth.require_clock(self._graph.max_clock_offset)
        self._frame(sample)

    def _between(self, parent: str, link: str) -> FloatArray:
        return self._transforms.require(parent, link)

    def _capture(self, request: Any, response: Any) -> None:
        """Take a frame once the object has had time to stop swaying after the table's turn."""
        settled = self.now_s() + self._images.settings.settle_time
        sample = self.wait_for(lambda: self._images.settled(settled), self._graph.timeout)
        if sample is None:
            self.check()
            raise self._images.depth.silence(self._graph.timeout)
        header = Header(stamp=sample.message.header.stamp, frame_id=self._graph.world_frame)
        response.frame = convert.frame_msg(self._frame(sample), header, uuid.uuid4().hex)

    def _frame(self, sample: Sample) -> Frame:
        return self._images.frame(sample, sample.message.header.frame_id, T_BODY_OPTICAL)


def main() -> None:
    run(FixedCameraNode)


if __name__ == "__main__":
    main()
