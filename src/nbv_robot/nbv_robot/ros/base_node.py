"""nbv_base: finds the object with the laser, and drives round it."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from nbv_msgs.action import DriveToStop, FindObject
from pydantic import Field
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.geometry import invert_pose, transform_points
from nbv_planner.ros.convert import point_msg
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.node import Job, run
from nbv_robot.description import Description
from nbv_robot.driving import BasePose, Circle, DriveLimits, Driver, Velocity
from nbv_robot.faults import Fault, RobotError
from nbv_robot.kinematics import Kinematics
from nbv_robot.laser import LaserSettings, find_support, gap_ahead, laser_points, support_about
from nbv_robot.laser_watch import LaserWatch
from nbv_robot.ros.node import RobotNode
from nbv_robot.ros.poses import make_poses
from nbv_robot.ros.state import GraphSettings, RobotState
from nbv_robot.ros.streams import Stream
from nbv_robot.settings import Settings

LOST_AFTER_S = 0.3  # without odometry or a node's heartbeat, on the wall clock
OLDEST_SCAN_S = 0.6  # behind the odometry
STALL_S = 2.0
AT_REST_S = 0.2
LONGEST_DRIVE_M = 60.0  # a drive fails after the time in which full speed would go this far
_SCANS_TO_FIND = 3


class BaseSettings(Settings):
    scan_topic: str = "scan"
    cmd_vel_topic: str = "cmd_vel"
    stamped_cmd_vel: bool = True  # a TurtleBot 4 takes TwistStamped; a bare Create 3, Twist
    blocked_timeout: float = Field(default=10.0, gt=0)  # how long to wait for the way to clear


class BaseNode(RobotNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_base", **options)
        self._settings, self._graph = self.settings(BaseSettings), self.settings(GraphSettings)
        self._limits, self._laser = self.settings(DriveLimits), self.settings(LaserSettings)
        kinematics = Kinematics(self.settings(Description))
        self._base_link = kinematics.base_link
        self._state = RobotState(self, self._graph, [], mobile=True)
        self._poses = make_poses(self, self._graph, kinematics, self._state)
        self._scans = Stream(
            self,
            LaserScan,
            self._settings.scan_topic,
            Fault.NO_LASER,
            _SCANS_TO_FIND,
            _has_readings,
        )
        self._twist_type = TwistStamped if self._settings.stamped_cmd_vel else Twist
        self._cmd_vel = self.create_publisher(self._twist_type, self._settings.cmd_vel_topic, 1)
        self._peers = Peers(self, quick=True)
        self._watch = LaserWatch(self._laser)
        self._T_base_laser: FloatArray = np.eye(4)
        self.serve_action(FindObject, "find_object", self._find_object)
        self.serve_action(DriveToStop, "drive_to_stop", self._drive_to_stop)

    def check(self, job: Job | None = None) -> None:
        cancel, timeout = job.cancel if job else None, self._graph.timeout
        self._state.check(cancel)
        frame = self._state.odometry.require(timeout, cancel).message.header.frame_id
        if frame != self._graph.world_frame:
            raise InputError(f"odometry is in {frame!r}: set world_frame to that")
        laser_link = self._scans.require(timeout, cancel).message.header.frame_id
        self._scans.require_clock(self._graph.max_clock_offset)
        self._T_base_laser = self._poses.between(self._base_link, laser_link, cancel)
        if not self.wait_for(lambda: not self._blindness(), timeout, cancel):
            raise self._blindness() or self._scans.silence(timeout)
        if not self.wait_for(self._cmd_vel.get_subscription_count, timeout, cancel):
            topic = self._cmd_vel.topic_name
            others = self.get_subscriptions_info_by_topic(topic)
            cause = f"nothing listens on {topic}: start the base, or set base:=none"
            if others:
                cause = (
                    f"the base takes {others[0].topic_type} on {topic}: "
                    f"set stamped_cmd_vel to {str(not self._settings.stamped_cmd_vel).lower()}"
                )
            raise RobotError(Fault.NO_BASE, cause)

    def _find_object(self, job: Job) -> None:
        self.check(job)
        points = np.vstack([self._points(sample.message) for sample in self._scans.samples()])
        T_odom_base = self._state.T_odom_base()
        if job.goal.center:
            known = np.array([job.goal.center[0].x, job.goal.center[0].y, 0])
            x, y, _ = transform_points(invert_pose(T_odom_base), known)
            support = support_about(x, y, points, self._laser)
        else:
            support = find_support(points, self._laser)
        center = transform_points(T_odom_base, np.array([support.x, support.y, 0]))
        job.result.center, job.result.support_radius = point_msg(center), support.radius
        self._blindness(Circle(center[0], center[1], 0))  # from now on, the support must be seen

    def _drive_to_stop(self, job: Job) -> None:
        circle = Circle(job.goal.center.x, job.goal.center.y, job.goal.radius)
        numbers = [circle.x, circle.y, circle.radius, job.goal.azimuth]
        if not (np.isfinite(numbers).all() and circle.radius > self._laser.body_radius):
            raise InputError(f"cannot drive round {circle} to the azimuth {job.goal.azimuth}")
        self.check(job)
        self._watch.start_drive()
        try:
            self._follow(Driver(circle, job.goal.azimuth, self._limits, self._pose()), circle, job)
        finally:
            self._command(Velocity())
        # The arm aims from where the base has come to rest.
        if not self.wait_for(self._has_stopped, self._graph.timeout, job.cancel):
            raise RobotError(Fault.NOT_STILL, "the base was told to stop, but odometry still moves")

    def _has_stopped(self) -> bool:
        latest = self._odometry_time()
        return self._state.was_still(latest - AT_REST_S, latest)

    def _odometry_time(self) -> float:
        """The time of the last odometry message, on the node's clock."""
        return self._state.odometry.samples()[-1].stamp + self._state.odometry.offset()

    def _follow(self, driver: Driver, circle: Circle, job: Job) -> None:
        """Drive, with one command for each odometry message, so that none is sent blind."""
        peers: set[str] = set()
        stamp = progress_stamp = self._state.odometry.samples()[-1].stamp
        progress_pose, unhindered = self._pose(), time.monotonic()
        deadline = stamp + LONGEST_DRIVE_M / (self._limits.speed * self._limits.speed_scale)
        while True:
            peers.update(self._peers.present())  # one that was busy at the start counts too
            self.pause(job.cancel)
            pose, latest = self._pose(), self._state.odometry.samples()[-1].stamp
            hindrance = self._lost_input(peers)
            if hindrance is None:
                if latest == stamp:
                    continue
                self._watch.require_motion(*self._sight())
                if self._watch.wants_a_look_aside():
                    driver.look_aside(pose)
                if (velocity := driver.command(pose, min(latest - stamp, 0.1))) is None:
                    return
                if velocity.forward > 0:  # a round base can always turn on the spot
                    hindrance = self._blindness(circle) or self._obstacle()
            if (stamp := latest) > deadline:
                raise RobotError(Fault.BLOCKED, "the base never arrived: is its odometry sound?")
            if hindrance is not None:
                self._command(Velocity())
                driver.halt()
                progress_stamp = stamp
                job.publish_feedback(DriveToStop.Feedback(phase=f"waiting: {hindrance}"))
                is_blocked = hindrance.fault == Fault.BLOCKED
                patience = self._settings.blocked_timeout if is_blocked else self._graph.timeout
                if time.monotonic() - unhindered > patience:
                    raise hindrance
                continue
            unhindered = time.monotonic()
            if math.dist(pose, progress_pose) > 0.01:
                progress_pose, progress_stamp = pose, stamp
            elif stamp - progress_stamp > STALL_S:
                raise RobotError(Fault.BLOCKED, "the base does not move: it is stuck or docked")
            self._command(velocity or Velocity())

    def _lost_input(self, peers: set[str]) -> RobotError | None:
        if not self._state.odometry.fresh(LOST_AFTER_S):
            return self._state.odometry.silence(self._graph.timeout)
        scan = self._scans.samples()[-1]
        if self._odometry_time() - scan.taken > OLDEST_SCAN_S:
            is_late = scan.lag > OLDEST_SCAN_S / 2 and self._scans.fresh()
            timeout = self._graph.timeout
            return self._scans.off_the_clock(scan.lag) if is_late else self._scans.silence(timeout)
        if name := self._peers.lost(peers, LOST_AFTER_S):
            return RobotError(Fault.NODE_LOST, f"{name} stopped in mid-drive: start it again")
        return None

    def _sight(self) -> tuple[FloatArray, BasePose]:
        """The last scan's returns, and where odometry had the base then."""
        scan = self._scans.samples()[-1]
        return self._points(scan.message), BasePose.of(self._state.T_odom_base(scan.taken))

    def _blindness(self, circle: Circle | None = None) -> RobotError | None:
        return self._watch.blindness(*self._sight(), circle)

    def _obstacle(self) -> RobotError | None:
        gap = gap_ahead(self._points(self._scans.samples()[-1].message), self._laser)
        if gap >= self._laser.stop_distance:
            return None
        return RobotError(Fault.BLOCKED, f"something is {max(gap, 0):.2f} m ahead: clear the way")

    def _points(self, scan: LaserScan) -> FloatArray:
        ranges = np.array(scan.ranges, float)
        ranges[ranges == -np.inf] = scan.range_min  # REP 117: too near to measure
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        return laser_points(ranges, angles, self._T_base_laser, self._laser)

    def _pose(self) -> BasePose:
        return BasePose.of(self._state.T_odom_base())

    def _command(self, velocity: Velocity) -> None:
        twist = Twist(linear=Vector3(x=velocity.forward), angular=Vector3(z=velocity.turn))
        if self._twist_type is TwistStamped:
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._base_link)
            twist = TwistStamped(header=header, twist=twist)
        self._cmd_vel.publish(twist)


def _has_readings(scan: LaserScan) -> bool:
    """Whether a scan has any reading. One of only zeros and NaN counts as silence."""
    return bool((np.abs(scan.ranges) > 0).any())


def main() -> None:
    run(BaseNode)


if __name__ == "__main__":
    main()
