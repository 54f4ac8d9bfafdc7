"""The simulated base behind a TurtleBot 4's topics."""

import math
from importlib.util import find_spec
from typing import Any

from geometry_msgs.msg import TransformStamped, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from nbv_planner.common.arrays import FloatArray
from nbv_planner.ros.convert import pose_msg, seconds
from nbv_planner.ros.node import NbvNode
from nbv_sim.noise import PoseDrift
from nbv_sim.ros.gazebo_server import Gazebo, header_of
from nbv_sim.ros.isolation import PRIVATE_COMMANDS

COMMAND_LIFE_S = 0.4  # a Create 3 allows 0.5 s; Gazebo's DiffDrive would never stop


class SimulatedBase:
    """A TurtleBot's topics over Gazebo's base. Odometry is the true pose, plus any `drift`."""

    def __init__(self, node: NbvNode, gazebo: Gazebo, drift: PoseDrift | None) -> None:
        self._drift = drift
        self._time = 0.0
        self._expiry = math.inf
        self._twist_type = gazebo.message_type("twist.Twist")
        self._to_gazebo = gazebo.advertise("/cmd_vel", "twist.Twist")
        self._odometry = node.create_publisher(Odometry, "odom", qos_profile_sensor_data)
        self._scans = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        self._tf = None
        if find_spec("tf2_ros"):
            from tf2_ros import TransformBroadcaster

            self._tf = TransformBroadcaster(node)
        for topic in ("cmd_vel", PRIVATE_COMMANDS["cmd_vel_topic"]):
            node.create_subscription(TwistStamped, topic, self._on_command, 1)
        gazebo.subscribe("/scan", "laserscan.LaserScan", self._on_scan)

    @property
    def is_driven(self) -> bool:
        return self._expiry < math.inf

    def publish_state(self, T_world_base: FloatArray, header: Header) -> None:
        self._time = seconds(header.stamp)
        if self._time > self._expiry:
            self._drive(0.0, 0.0)
        pose = pose_msg(self._drift.report(T_world_base) if self._drift else T_world_base)
        in_odom = Header(stamp=header.stamp, frame_id="odom")
        odometry = Odometry(header=in_odom, child_frame_id="base_link")
        odometry.pose.pose = pose
        self._odometry.publish(odometry)
        if self._tf is not None:
            moved, at = TransformStamped(header=in_odom, child_frame_id="base_link"), pose.position
            moved.transform.translation = Vector3(x=at.x, y=at.y, z=at.z)
            moved.transform.rotation = pose.orientation
            self._tf.sendTransform(moved)

    def _on_command(self, command: TwistStamped) -> None:
        self._drive(command.twist.linear.x, command.twist.angular.z)

    def _drive(self, forward: float, turn: float) -> None:
        self._expiry = self._time + COMMAND_LIFE_S if forward or turn else math.inf
        self._to_gazebo.publish(self._twist_type(linear={"x": forward}, angular={"z": turn}))

    def _on_scan(self, scan: Any) -> None:
        self._scans.publish(
            LaserScan(
                header=header_of(scan, "rplidar_link"),
                angle_min=scan.angle_min,
                angle_max=scan.angle_max,
                angle_increment=scan.angle_step,
                range_min=scan.range_min,
                range_max=scan.range_max,
                # An RPLIDAR gives no reading for what is too near, such as the robot's own posts.
                ranges=[abs(distance) for distance in scan.ranges],
            )
        )
