"""nbv_camera: a frame taken after the robot has settled, posed at its own stamp."""

import uuid
from threading import Lock
from typing import Any

from nbv_msgs.msg import PosedFrame
from nbv_msgs.srv import Capture
from std_msgs.msg import Header

from nbv_planner.frames import Frame
from nbv_planner.ros import convert
from nbv_planner.ros.node import run
from nbv_robot.description import Description
from nbv_robot.faults import Fault, RobotError
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.images import Images
from nbv_robot.ros.node import RobotNode
from nbv_robot.ros.poses import make_poses
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.ros.streams import Sample


class CameraNode(RobotNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_camera", **options)
        self._graph = self.settings(GraphSettings)
        robot = self.settings(Description)
        self._kinematics = Kinematics(robot)
        self._body = self._kinematics.collisions
        self._state = RobotState(
            self, self._graph, self._kinematics.joints, robot.mobile, self._kinematics
        )
        self._poses = make_poses(self, self._graph, self._kinematics, self._state)
        self._images = Images(self, self._poses.between, self._state.was_still)
        self._depth = self._images.depth
        self._lock = Lock()
        self._posed = self.create_publisher(PosedFrame, "posed_frame", 5)
        self.serve(Capture, "capture", self._capture)

    def check(self) -> None:
        with self._lock:
            self._state.check()
            sample = self._depth.require(self._graph.timeout)
            self._depth.require_clock(self._graph.max_clock_offset)
            self._posed_frame(sample, None)

    def _capture(self, request: Any, response: Any) -> None:
        asked = self.now_s()
        with self._lock:
            self._state.check()
            sample = self._settled_sample(asked)
            frame = self._posed_frame(sample, sample.taken)
            frame = self._body.without_robot(frame, self._state.q(sample.taken))
        header = Header(stamp=sample.message.header.stamp, frame_id=self._graph.world_frame)
        response.frame = convert.frame_msg(frame, header, uuid.uuid4().hex)
        if not request.unpublished:
            self._posed.publish(response.frame)

    def _settled_sample(self, asked: float) -> Sample:
        if sample := self.wait_for(lambda: self._images.settled(asked), self._graph.timeout):
            return sample
        if not self._depth.fresh(self._graph.timeout / 2):
            raise self._depth.silence(self._graph.timeout)
        self._depth.require_clock(self._graph.max_clock_offset)
        self._state.check()
        raise RobotError(
            Fault.NOT_STILL,
            f"no new image was taken while the robot stood still, in {self._graph.timeout:g} s",
        )

    def _posed_frame(self, sample: Sample, moment: float | None) -> Frame:
        link = sample.message.header.frame_id or self._kinematics.camera_link
        self._kinematics.require_optical(link)
        T_world_camera = self._poses.in_world(link, moment)
        return self._images.frame(sample, link, T_world_camera)


def main() -> None:
    run(CameraNode)


if __name__ == "__main__":
    main()
