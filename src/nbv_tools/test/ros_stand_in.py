"""A robot's drivers on real ROS topics, with no physics and a switch for each field fault."""

import math
import time
from importlib.util import find_spec
from threading import Thread

import numpy as np
from geometry_msgs.msg import TransformStamped, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState, LaserScan, PointCloud2
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory

from nbv_planner.ros import convert
from nbv_planner.ros.node import NbvNode
from nbv_robot.driving import BasePose
from nbv_robot.kinematics import Kinematics
from nbv_robot.ros.convert import trajectory_from
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object
from nbv_sim.robot_rig_scene import Scene

CAMERA = DepthCamera(160, 120, 119.0)
ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)
COMMAND_LIFE_S = 0.5


class StandIn(NbvNode):
    is_vital = False

    def __init__(self, namespace, mobile=True, reliable=True, twist=TwistStamped, start=None):
        remaps = ["--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        super().__init__("stand_in", namespace=namespace, cli_args=remaps)
        self.scene = Scene.around(build_object("vase"), mobile)
        self.kinematics, self._world = Kinematics(self.scene.robot), self.scene.everything()
        self.pose, self.q = start or self.scene.start, self.kinematics.stow
        self.silent = set()  # of depth, color, odom, scan, clock
        self.offsets = {"depth": 0.0, "odom": 0.0}
        self.posts = [(0.0, 0.0, 0.05)]
        self.wheels_stuck = self.body_held = False
        self.held_pose, self.laser_range = self.pose, np.inf
        self.arm_pace, self.arm_stops_at_s, self.flicker = 1.0, np.inf, 0.0
        self.image_every = 5
        self.frame_id, self.alter = self.kinematics.camera_link, lambda image, info: None
        self.commands, self.trajectories = [], []  # (wall time, value)

        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        topics = {
            "joints": (JointState, "joint_states"),
            "odom": (Odometry, "odom"),
            "scan": (LaserScan, "scan"),
            "depth": (Image, "camera/camera/depth/image_rect_raw"),
            "info": (CameraInfo, "camera/camera/depth/camera_info"),
            "color": (Image, "color"),
            "cloud": (PointCloud2, "cloud"),
            "clock": (Clock, "clock"),
        }
        qos = QoSProfile(depth=5, reliability=policy)
        self._out = {name: self.create_publisher(*topic, qos) for name, topic in topics.items()}
        if twist is not None:
            self.create_subscription(twist, "cmd_vel", self._on_command, 5)
        self.create_subscription(
            JointTrajectory, "arm_controller/joint_trajectory", self._on_path, 5
        )
        self._tf = None
        if find_spec("tf2_ros"):
            from tf2_ros import TransformBroadcaster

            self._tf = TransformBroadcaster(self)
        self._running = Thread(target=self._run, daemon=True)

    def start(self):
        super().start()
        self._running.start()

    def close(self):
        self.stopping.set()
        self._running.join()
        super().close()

    @property
    def velocity(self):
        heard, velocity = self.commands[-1] if self.commands else (0, (0, 0))
        return velocity if time.time() - heard < COMMAND_LIFE_S else (0, 0)

    def camera_pose(self):
        return self.pose.matrix() @ self.kinematics.camera_pose(self.q)

    def _on_command(self, command):
        twist = getattr(command, "twist", command)
        sent = time.time() if twist is command else convert.seconds(command.header.stamp)
        self.commands.append((sent, (twist.linear.x, twist.angular.z)))

    def _on_path(self, message):
        path = trajectory_from(message, self.kinematics.joints)
        self.trajectories.append((time.time(), path))
        self.q_on_arrival = self.q

    def _run(self):
        tick, now = 0, time.time()
        while not self.stopping.wait(0.03):
            before, now, tick = now, time.time(), tick + 1
            self._move(now, min(now - before, 0.1))
            self._send_state(now)
            if tick % 3 == 0:
                self._send_scan(now)
            if tick % self.image_every == 0 and "depth" not in self.silent:
                self._send_images(now)

    def _move(self, now, step_s):
        (forward, turn), (x, y, yaw) = (0, 0) if self.wheels_stuck else self.velocity, self.pose
        step = forward * step_s
        self.pose = BasePose(
            x + step * math.cos(yaw), y + step * math.sin(yaw), yaw + turn * step_s
        )
        self.held_pose = self.held_pose if self.body_held else self.pose
        if self.trajectories:
            began, path = self.trajectories[-1]
            at_s = min((now - began) * self.arm_pace, self.arm_stops_at_s)
            self.q = np.array([np.interp(at_s, path.times, q) for q in path.positions.T])

    def _send(self, name, message):
        if name not in self.silent:
            self._out[name].publish(message)

    def _send_state(self, now):
        self._send("clock", Clock(clock=header(now).stamp))
        read = self.q + self.flicker * np.random.default_rng().integers(-1, 2, len(self.q))
        joints = JointState(header=header(now), name=self.kinematics.joints, position=read.tolist())
        self._send("joints", joints)
        self._send("joints", JointState(header=header(now), name=["left_wheel"], position=[0.0]))
        odometry = Odometry(header=header(now + self.offsets["odom"], "odom"))
        odometry.pose.pose = convert.pose_msg(self.pose.matrix())
        self._send("odom", odometry)
        if self._tf:
            odometry_now = now + self.offsets["odom"]
            self._tf.sendTransform(transform(odometry_now, "odom", "base_link", self.pose.matrix()))
            in_base = {self.frame_id: self.kinematics.camera_pose(self.q)}
            if self.scene.robot.mobile:
                in_base["rplidar_link"] = self.kinematics.link_pose(self.q, "rplidar_link")
            self._tf.sendTransform([transform(now, "base_link", *link) for link in in_base.items()])

    def _send_scan(self, now):
        if not self.scene.robot.mobile:
            return
        laser = BasePose.of(
            self.held_pose.matrix() @ self.kinematics.link_pose(self.q, "rplidar_link")
        )
        ranges = np.full(len(ANGLES), np.inf)
        for x, y, radius in self.posts:
            x, y = x - laser.x, y - laser.y
            along = x * np.cos(ANGLES + laser.yaw) + y * np.sin(ANGLES + laser.yaw)
            inside = radius**2 - (x * x + y * y - along**2)
            hit = (inside > 0) & (along > 0)
            ranges[hit] = np.minimum(ranges[hit], along[hit] - np.sqrt(inside[hit]))
        ranges[ranges > self.laser_range] = np.inf
        scan = LaserScan(header=header(now, "rplidar_link"), ranges=ranges.tolist())
        scan.angle_min, scan.angle_increment = ANGLES[0], ANGLES[1] - ANGLES[0]
        self._send("scan", scan)

    def _send_images(self, now):
        frame = CAMERA.render(self._world, self.camera_pose(), color=True)
        stamped = header(now + self.offsets["depth"], self.frame_id)
        image = convert.image_msg(frame.depth, stamped)
        info = convert.camera_info_msg(frame.K, image)
        self.alter(image, info)
        self._send("info", info)
        self._send("depth", image)
        self._send("color", convert.image_msg(frame.color, stamped))
        if self._out["cloud"].get_subscription_count():
            colors = frame.color[frame.measured]
            self._send("cloud", convert.cloud_msg(frame.camera_points(), stamped, colors))


def transform(seconds, parent, child, matrix):
    pose = convert.pose_msg(matrix)
    moved = TransformStamped(header=header(seconds, parent), child_frame_id=child)
    moved.transform.translation = Vector3(**{a: getattr(pose.position, a) for a in "xyz"})
    moved.transform.rotation = pose.orientation
    return moved


def header(seconds, frame=""):
    return Header(stamp=Time(seconds=seconds).to_msg(), frame_id=frame)
