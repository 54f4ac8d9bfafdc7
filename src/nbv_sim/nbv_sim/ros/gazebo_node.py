"""nbv_gazebo: Gazebo's physics and rendering behind the hardware's own topics."""

import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from nbv_msgs.msg import SimTruth
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from nbv_planner.ros import convert
from nbv_planner.ros.node import NbvNode, run
from nbv_robot.kinematics import Kinematics
from nbv_robot.settings import Settings
from nbv_sim.camera import DepthCamera
from nbv_sim.noise import REALSENSE, PoseDrift, pose_error
from nbv_sim.robot_rig_scene import Scene, load_object
from nbv_sim.ros.gazebo_arm import SimulatedArm
from nbv_sim.ros.gazebo_base import SimulatedBase
from nbv_sim.ros.gazebo_server import Gazebo, header_of
from nbv_sim.ros.gazebo_world import write_world

STATE_RATE_HZ = 20  # in simulated time
HAND_EYE_ERROR = (0.005, math.radians(1.0))
_IMAGE_PERIOD_S = 0.25  # on the wall clock
_IMAGES_PER_REST = 4
_IDLE_IMAGE_PERIOD_S = 0.75


class GazeboSettings(Settings):
    object: str = "plant"  # a built-in object, or a mesh file
    seed: int = Field(default=0, ge=0)
    mobile: bool = True
    ballast_kg: float = Field(default=4.5, ge=0, le=5)
    noise: bool = False
    drift: bool = False
    color: bool = True
    gui: bool = False
    real_time_factor: float = Field(default=3.0, gt=0, le=5)  # more starves the control loops


class GazeboNode(NbvNode):
    is_vital = needs_clock = False

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_gazebo", **options)
        self._settings = settings = self.settings(GazeboSettings)
        scene = Scene.around(
            load_object(settings.object, settings.seed), settings.mobile, settings.ballast_kg
        )
        self._kinematics = Kinematics(scene.robot)
        self._rng = np.random.default_rng(settings.seed)
        self._T_nominal_camera = (
            pose_error(self._rng, *HAND_EYE_ERROR) if settings.drift else np.eye(4)
        )
        self._T_world_base = scene.start.matrix()
        self._max_tilt = self._triggered = 0.0
        self._images_at_rest = self._states = 0
        self._contacts: set[str] = set()

        self._gazebo, self._folder = Gazebo(), tempfile.TemporaryDirectory(prefix="nbv-gazebo-")
        self._arm = SimulatedArm(self, self._gazebo, self._kinematics.stow_positions)
        drift = PoseDrift(settings.seed, hand_eye_m=0, hand_eye_rad=0) if settings.drift else None
        self._base = SimulatedBase(self, self._gazebo, drift) if settings.mobile else None
        self._clock_topic = self.create_publisher(Clock, "/clock", qos_profile_sensor_data)
        self._depth = self.create_publisher(Image, "camera/camera/depth/image_rect_raw", 2)
        self._info = self.create_publisher(CameraInfo, "camera/camera/depth/camera_info", 2)
        self._color = self.create_publisher(Image, "camera/camera/color/image_raw", 2)
        self._truth = self.create_publisher(SimTruth, "~/truth", 10)
        self._trigger = self._gazebo.advertise("/trigger", "boolean.Boolean")
        state_rate = round(STATE_RATE_HZ * settings.real_time_factor)
        self._gazebo.subscribe("/joints", "model.Model", self._on_state, state_rate)
        self._gazebo.subscribe("/depth", "image.Image", self._on_depth)
        self._gazebo.subscribe("/color", "image.Image", self._on_color)
        self._gazebo.subscribe("/contacts", "contacts.Contacts", self._on_contacts)
        self.every(_IMAGE_PERIOD_S, self._tick)
        world = write_world(
            Path(self._folder.name),
            scene,
            self._T_nominal_camera,
            settings.real_time_factor,
            settings.color,
            settings.gui,
        )
        self._gazebo.start(world, settings.gui)

    def close(self) -> None:
        self._gazebo.stop()
        super().close()
        self._folder.cleanup()

    def _tick(self) -> None:
        """Software rendering is dear, so images come quickly only just after the robot stops."""
        if self._gazebo.has_ended() and not self.stopping.is_set():
            self.get_logger().error("Gazebo has ended")
            self.exit_code = 1
            self.stopping.set()
        if np.abs(self._arm.velocity).max() > 0.02 or (self._base and self._base.is_driven):
            self._images_at_rest = 0
            return
        is_due = time.monotonic() - self._triggered > _IDLE_IMAGE_PERIOD_S - _IMAGE_PERIOD_S / 2
        if self._images_at_rest < _IMAGES_PER_REST or is_due:
            self._images_at_rest, self._triggered = self._images_at_rest + 1, time.monotonic()
            self._trigger.publish(self._gazebo.message_type("boolean.Boolean")(data=True))

    def _on_state(self, model: Any) -> None:
        header = header_of(model)
        self._states += 1
        if self._states % 2:  # at half the rate: every node wakes for it
            self._clock_topic.publish(Clock(clock=header.stamp))
        self._T_world_base = convert.pose_from(model.pose)
        self._max_tilt = max(self._max_tilt, math.acos(min(self._T_world_base[2, 2], 1.0)))
        self._arm.publish_state(model, header)
        if self._base is not None:
            self._base.publish_state(self._T_world_base, header)

    def _on_depth(self, image: Any) -> None:
        header = header_of(image, self._kinematics.camera_link)
        self._publish_truth(header)
        depth = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
        if self._settings.noise:
            depth = REALSENSE.apply(depth, self._rng)
        message = convert.image_msg(depth, header)
        self._info.publish(convert.camera_info_msg(DepthCamera().K, message))
        self._depth.publish(message)

    def _on_color(self, image: Any) -> None:
        pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        self._color.publish(
            convert.image_msg(pixels, header_of(image, self._kinematics.camera_link))
        )

    def _on_contacts(self, contacts: Any) -> None:
        for contact in contacts.contact:
            pair = " and ".join(sorted([contact.collision1.name, contact.collision2.name]))
            if pair not in self._contacts:
                self._contacts.add(pair)
                self.get_logger().error(f"contact between {pair}")
                self._publish_truth(header_of(contacts))

    def _publish_truth(self, header: Header) -> None:
        T_base_camera = self._kinematics.camera_pose(self._arm.q) @ self._T_nominal_camera
        self._truth.publish(
            SimTruth(
                header=Header(stamp=header.stamp, frame_id="world"),
                camera_pose=convert.pose_msg(self._T_world_base @ T_base_camera),
                max_tilt=self._max_tilt,
                contacts=sorted(self._contacts),
            )
        )


def main() -> None:
    run(GazeboNode)


if __name__ == "__main__":
    main()
