"""The planner node with no client: it watches a camera, and says where to take it next."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nbv_msgs.srv import NextBestView
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import Cancelled, InputError, NbvError
from nbv_planner.frames import DepthFrame
from nbv_planner.perception.tracker import track
from nbv_planner.recording import RecordingWriter
from nbv_planner.region import Region
from nbv_planner.ros import convert
from nbv_planner.ros.node import run
from nbv_planner.ros.planner_node import PlannerNode
from nbv_robot.ros.images import Images
from nbv_robot.ros.streams import Sample
from nbv_robot.ros.transforms import Transforms
from nbv_robot.settings import Settings

# A steady hand stays within these for the settling time.
_AT_REST_M, _AT_REST_RAD = 0.005, math.radians(1.0)
_NEW_PLACE_M, _NEW_PLACE_RAD = 0.03, math.radians(10.0)
_REST_SAMPLES = 5
_CLOCK_OFFSET_S = 2.0


class AdviceSettings(Settings):
    out: Path | None = None
    center: tuple[float, float, float] | None = None


class AdviceNode(PlannerNode):
    """Needs no URDF: TF alone places the camera. It commands nothing."""

    usual_view_space = "around"

    def __init__(self, **options: Any) -> None:
        self._places: list[FloatArray] = []
        self._writer: RecordingWriter | None = None
        super().__init__(**options)
        self._advice = self.settings(AdviceSettings)
        if (out := self._advice.out) and out.exists() and any(out.iterdir()):
            raise InputError(f"{out} is not empty: give `out` a new folder")
        self._transforms = Transforms(self, timeout_s=1.0)
        self._images = Images(self, self._transforms.require, self._was_still)

    def start(self) -> None:
        super().start()
        self.in_background(self._watch)

    def check(self) -> None:
        depth = self._images.depth
        link = depth.require(self._images.settings.timeout).message.header.frame_id
        if link.endswith("camera_link"):
            raise InputError(f"{link} is the camera's body frame; depth needs its optical frame")
        depth.require_clock(_CLOCK_OFFSET_S)
        self._transforms.require(self._settings.world_frame, link, self.now_s() - _CLOCK_OFFSET_S)

    def _watch(self) -> None:
        """A fault is told once, and the watch goes on: the driver may yet be started."""
        told = None
        while True:
            try:
                self.check()
                if sample := self.wait_for(self._image_from_a_new_place, 2.0):
                    self._take(sample)
                told = None
            except Cancelled:
                return
            except NbvError as error:
                if told != (kind := getattr(error, "fault", str(error))):
                    self.get_logger().warning(str(error))
                told = kind
                self.stopping.wait(1.0)

    def _start_over(
        self, region: Region | None, poses: FloatArray | None = None, nearest: float = 0.0
    ) -> None:
        super()._start_over(region, poses, nearest)
        self._places, self._has_region = [], region is not None

    def _pose_at(self, moment: float) -> FloatArray | None:
        link = self._images.depth.samples()[-1].message.header.frame_id
        return self._transforms.find(self._settings.world_frame, link, moment)

    def _was_still(self, start: float, end: float) -> bool:
        first, *others = (self._pose_at(t) for t in np.linspace(start, end, _REST_SAMPLES))
        return first is not None and all(
            pose is not None and _are_near(first, pose, _AT_REST_M, _AT_REST_RAD) for pose in others
        )

    def _image_from_a_new_place(self) -> Sample | None:
        sample = self._images.settled(self.now_s() - _CLOCK_OFFSET_S)
        pose = None if sample is None else self._pose_at(sample.taken)
        if pose is None:
            return None
        is_old = any(_are_near(pose, old, _NEW_PLACE_M, _NEW_PLACE_RAD) for old in self._places)
        return None if is_old else sample

    def _take(self, sample: Sample) -> None:
        link = sample.message.header.frame_id
        pose = self._transforms.require(self._settings.world_frame, link, sample.taken)
        frame = self._images.frame(sample, link, pose).as_depth()
        with self._lock:
            if not (self._places or self._has_region):
                self._look_for_object(frame)
            self._add(convert.frame_msg(frame, self._header()))
            self._places.append(pose)
        if out := self._advice.out:
            self._writer = self._writer or RecordingWriter(out, self._planner.views.region)
            self._writer.append(frame)
        reply = NextBestView.Response()
        self._next_best_view(NextBestView.Request(), reply)
        decision, at = reply.decision, reply.decision.goal.pose.position
        step = "done" if decision.done else f"next, go to ({at.x:.2f}, {at.y:.2f}, {at.z:.2f})"
        self.get_logger().info(f"frame {len(self._places)}: {step}. {decision.advice}")

    def _look_for_object(self, frame: DepthFrame) -> None:
        height, width = frame.depth.shape
        self._sensor = replace(self._sensor, K=frame.K, size=(width, height))
        if self._advice.center is None:
            self._start_over(track([frame], support_z=self._settings.support_z).region)
        else:
            self._start_over(None)


def _are_near(a: FloatArray, b: FloatArray, metres: float, radians: float) -> bool:
    turn = Rotation.from_matrix(a[:3, :3].T @ b[:3, :3]).magnitude()
    return bool(np.linalg.norm(a[:3, 3] - b[:3, 3]) < metres and turn < radians)


def main() -> None:
    run(AdviceNode)


if __name__ == "__main__":
    main()
