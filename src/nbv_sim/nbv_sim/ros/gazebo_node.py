"""nbv_gazebo: Gazebo's physics and rendering behind the hardware's own topics."""

import math
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from nbv_msgs.msg import SimTruth
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from nbv_planner.common.arrays import FloatArray
from nbv_planner.frames import DepthFrame
from nbv_planner.ros import convert
from nbv_planner.ros.node import NbvNode, run
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.parameters import has_arm
from nbv_robot.settings import Settings
from nbv_sim.embedded_robot import as_sensed
from nbv_sim.noise import PoseDrift, pose_error
from nbv_sim.ros.gazebo_arm import SimulatedJoints
from nbv_sim.ros.gazebo_base import SimulatedBase
from nbv_sim.ros.gazebo_server import Gazebo, header_of
from nbv_sim.ros.gazebo_world import write_world
from nbv_sim.ros.isolation import PRIVATE_COMMANDS, isolate
from nbv_sim.ros.parameters import simulated_cell
from nbv_sim.stereo import StereoNoise
from nbv_sim.turntable_rig import fixed_camera_pose

STATE_RATE_HZ = 20  # in simulated time
HAND_EYE_ERROR = (0.005, math.radians(1.0))
_IMAGE_PERIOD_S = 0.25  # on the wall clock
_IMAGES_PER_REST = 4
_IDLE_IMAGE_PERIOD_S = 0.75


class GazeboSettings(Settings):
    object: str = "plant"  # a built-in object, or a mesh file
    seed: int = Field(default=0, ge=0)
    noise: bool = False
    drift: bool = False
    color: bool = True
    turntable: str | None = None
    gui: bool = False
    real_time_factor: float = Field(default=3.0, gt=0, le=5)  # more starves the control loops


class GazeboNode(NbvNode):
    is_vital = needs_clock = False

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_gazebo", **options)
        self._settings = settings = self.settings(GazeboSettings)
        given = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        self._scene = scene = simulated_cell(given)[0]
        self._noise = StereoNoise.of(scene.sensor, settings.seed) if settings.noise else None
        self._kinematics = Kinematics(scene.robot) if has_arm(given) else None
        self._rng = np.random.default_rng(settings.seed)
        self._T_nominal_camera = (
            pose_error(self._rng, *HAND_EYE_ERROR) if settings.drift else np.eye(4)
        )
        self._T_world_base = scene.start.matrix()
        self._max_tilt = self._triggered = 0.0
        self._images_at_rest = self._states = 0
        self._contacts: set[str] = set()

        self._gazebo, self._folder = Gazebo(), tempfile.TemporaryDirectory(prefix="nbv-gazebo-")
        self._joints = self._simulate_joints()
        drift = PoseDrift(settings.seed, hand_eye_m=0, hand_eye_rad=0) if settings.drift else None
        self._base = SimulatedBase(self, self._gazebo, drift) if scene.robot.mobile else None
        self._clock_topic = self.create_publisher(Clock, "/clock", qos_profile_sensor_data)
        self._depth = self.create_publisher(Image, "camera/camera/depth/image_rect_raw", 2)
        self._info = self.create_publisher(CameraInfo, "camera/camera/depth/camera_info", 2)
        self._color = self.create_publisher(Image, "camera/camera/color/image_raw", 2)
        self._truth = self.create_publisher(SimTruth, "~/truth", 10)
        self._trigger = self._gazebo.advertise("/trigger", "boolean.Boolean")
        state_rate = round(STATE_RATE_HZ * settings.real_time_factor)
        for topic in self._joints:
            self._gazebo.subscribe(topic, "model.Model", partial(self._on_state, topic), state_rate)
        self._gazebo.subscribe("/depth", "image.Image", self._on_depth)
        self._gazebo.subscribe("/color", "image.Image", self._on_color)
        self._gazebo.subscribe("/contacts", "contacts.Contacts", self._on_contacts)
        self.every(_IMAGE_PERIOD_S, self._tick)
        world = write_world(
            Path(self._folder.name),
            scene,
            self._kinematics,
            self._T_nominal_camera,
            speed=settings.real_time_factor,
            color=settings.color,
            gui=settings.gui,
            turntable=settings.turntable,
        )
        self._gazebo.start(world, settings.gui)

    def close(self) -> None:
        self.stopping.set()  # or its end would be taken for a crash
        self._gazebo.stop()
        super().close()
        self._folder.cleanup()

    def _simulate_joints(self) -> dict[str, SimulatedJoints]:
        """The groups of joints, by their state topic in Gazebo. The first also gives the time."""
        joints, make = {}, partial(SimulatedJoints, self, self._gazebo)
        if arm := self._kinematics:
            names = ("arm_controller", PRIVATE_COMMANDS["controller"])
            joints["/joints"] = make(arm.stow_positions, "/trajectory", names, _fingers(arm))
        if self._settings.turntable:
            names = ("turntable_controller", PRIVATE_COMMANDS["table_controller"])
            joints["/table_joints"] = make({"turntable_joint": 0.0}, "/table_trajectory", names)
        return joints

    def _tick(self) -> None:
        """Trigger the camera. Rendering is slow, so images come quickly only just after a stop."""
        if self._gazebo.has_ended() and not self.stopping.is_set():
            self.get_logger().error("Gazebo has ended")
            self.exit_code = 1
            self.stopping.set()
        speed = max(np.abs(joints.velocity).max() for joints in self._joints.values())
        if speed > 0.02 or (self._base and self._base.is_driven):
            self._images_at_rest = 0
            return
        is_due = time.monotonic() - self._triggered > _IDLE_IMAGE_PERIOD_S - _IMAGE_PERIOD_S / 2
        if self._images_at_rest < _IMAGES_PER_REST or is_due:
            self._images_at_rest, self._triggered = self._images_at_rest + 1, time.monotonic()
            self._trigger.publish(self._gazebo.message_type("boolean.Boolean")(data=True))

    def _on_state(self, topic: str, model: Any) -> None:
        header = header_of(model)
        self._joints[topic].publish_state(model, header)
        if topic != next(iter(self._joints)):
            return
        self._states += 1
        if self._states % 2:  # at half the rate: every node wakes for it
            self._clock_topic.publish(Clock(clock=header.stamp))
        self._T_world_base = convert.pose_from(model.pose)
        self._max_tilt = max(self._max_tilt, math.acos(min(self._T_world_base[2, 2], 1.0)))
        if self._base is not None:
            self._base.publish_state(self._T_world_base, header)

    def _on_depth(self, image: Any) -> None:
        header = header_of(image, self._scene.robot.camera_link)
        self._publish_truth(header)
        depth = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
        exact = DepthFrame(depth, self._scene.camera.K, self._true_camera_pose())
        frame = as_sensed(exact, self._scene.sensor, self._noise, self._rng)
        message = convert.image_msg(frame.depth, header)
        self._info.publish(convert.camera_info_msg(frame.K, message))
        self._depth.publish(message)

    def _on_color(self, image: Any) -> None:
        pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        self._color.publish(
            convert.image_msg(pixels, header_of(image, self._scene.robot.camera_link))
        )

    def _on_contacts(self, contacts: Any) -> None:
        for contact in contacts.contact:
            pair = " and ".join(sorted([contact.collision1.name, contact.collision2.name]))
            if pair not in self._contacts:
                self._contacts.add(pair)
                self.get_logger().error(f"contact between {pair}")
                self._publish_truth(header_of(contacts))

    def _true_camera_pose(self) -> FloatArray:
        if self._kinematics is None:
            return fixed_camera_pose(self._scene)
        T_base_camera = self._kinematics.camera_pose(self._joints["/joints"].q)
        return self._T_world_base @ T_base_camera @ self._T_nominal_camera

    def _publish_truth(self, header: Header) -> None:
        self._truth.publish(
            SimTruth(
                header=Header(stamp=header.stamp, frame_id="world"),
                camera_pose=convert.pose_msg(self._true_camera_pose()),
                max_tilt=self._max_tilt,
                max_joint_turn=max(joints.max_turn for joints in self._joints.values()),
                contacts=sorted(self._contacts),
            )
        )


def _fingers(kinematics: Kinematics) -> list[str]:
    """The joints off the arm, which TF and MoveIt expect states for."""
    joints = ElementTree.fromstring(kinematics.urdf).findall("joint")
    moving = [joint.attrib["name"] for joint in joints if joint.get("type") != "fixed"]
    return [name for name in moving if name not in kinematics.joints]


def main() -> None:
    isolate(os.environ)
    run(GazeboNode)


if __name__ == "__main__":
    main()
