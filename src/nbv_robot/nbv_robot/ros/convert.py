"""The robot's values as messages, and back."""

from array import array

import numpy as np
from nbv_msgs import msg
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import InputError
from nbv_planner.ros.convert import doubles, region_from, region_msg, seconds
from nbv_robot.keep_out import KeepOut
from nbv_robot.trajectory import Trajectory

_USUAL_SUPPORT_M = 0.15


def site_msg(keep_out: KeepOut) -> msg.Site:
    return msg.Site(
        region=region_msg(keep_out.region),
        support_radius=keep_out.support_radius,
        grown=[region_msg(region) for region in keep_out.grown],
        occupied=array("q", keep_out.occupied.tobytes()),
        empty=array("q", keep_out.empty.tobytes()),
    )


def floor_under(T_world_base: FloatArray) -> float:
    """The base's height in the world. A base that rocks on its wheels leaves it at zero."""
    return round(float(T_world_base[2, 3]), 2)


def site_from(site: msg.Site, default_radius: float | None, T_world_base: FloatArray) -> KeepOut:
    """The keep-out that a message describes.

    If neither it nor the parameter gives a support radius, an object above the floor gets a
    pedestal.
    """
    region, floor_z = region_from(site.region), floor_under(T_world_base)
    if default_radius is None:
        is_raised = region.center[2] - floor_z > region.diagonal
        default_radius = _USUAL_SUPPORT_M if is_raised else 0.0
    return KeepOut(
        region,
        site.support_radius if site.support_radius > 0 else default_radius,
        floor_z,
        grown=tuple(map(region_from, site.grown)),
        occupied=np.unique(np.array(site.occupied, np.int64)),
        empty=np.unique(np.array(site.empty, np.int64)),
    )


def trajectory_msg(trajectory: Trajectory, joints: list[str]) -> JointTrajectory:
    """A trajectory as a message. It has no stamp, so the controller starts it on arrival."""
    rows = zip(trajectory.times, trajectory.positions, trajectory.velocities, strict=True)
    points = [
        JointTrajectoryPoint(
            positions=doubles(q),
            velocities=doubles(v),
            time_from_start=Duration(seconds=t).to_msg(),
        )
        for t, q, v in rows
    ]
    return JointTrajectory(joint_names=joints, points=points)


def trajectory_from(message: JointTrajectory, joints: list[str]) -> Trajectory:
    """A message's trajectory, with its columns in the order of `joints`."""
    size = len(message.joint_names)
    if set(message.joint_names) != set(joints) or not message.points:
        raise InputError(f"a trajectory needs points for {joints}, not {message.joint_names}")
    times = np.array([seconds(point.time_from_start) for point in message.points])
    is_whole = all(
        len(p.positions) == size and len(p.velocities) in (0, size) for p in message.points
    )
    if not is_whole or (np.diff(times) <= 0).any():
        raise InputError("a trajectory's points need a value for each joint, and rising times")
    order = [message.joint_names.index(name) for name in joints]
    positions = np.array([point.positions for point in message.points])
    velocities = np.array([point.velocities or [0.0] * size for point in message.points])
    return Trajectory(times, positions[:, order], velocities[:, order])
