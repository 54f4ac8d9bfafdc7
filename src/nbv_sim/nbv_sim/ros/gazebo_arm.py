"""Simulated joints behind a joint trajectory controller's topic and action."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory

from nbv_planner.common.arrays import FloatArray
from nbv_planner.errors import Cancelled, InputError, MoveError
from nbv_planner.ros.convert import doubles, seconds
from nbv_planner.ros.node import Job, NbvNode
from nbv_robot.ros.convert import trajectory_from
from nbv_robot.trajectory import Trajectory
from nbv_sim.ros.gazebo_server import Gazebo
from nbv_sim.ros.gazebo_world import STEP_S


class SimulatedJoints:
    """Joints in Gazebo, behind a trajectory controller's ROS interfaces.

    Gazebo hears their trajectories on `topic`, and ROS offers them under each name in
    `controllers`. `fixed` are further joints to report, at zero.
    """

    def __init__(
        self,
        node: NbvNode,
        gazebo: Gazebo,
        start: dict[str, float],
        topic: str,
        controllers: Sequence[str],
        fixed: Sequence[str] = (),
    ) -> None:
        self._node, self._joints, self._fixed = node, list(start), list(fixed)
        self.q: FloatArray = np.array(list(start.values()))
        self._zero = self.q  # where Gazebo counts from
        self.velocity: FloatArray = np.zeros(len(start))
        self.max_turn = self._time = 0.0
        self._trajectories_run = 0
        self._trajectory_type = gazebo.message_type("joint_trajectory.JointTrajectory")
        self._to_gazebo = gazebo.advertise(topic, "joint_trajectory.JointTrajectory")
        self._states = node.create_publisher(JointState, "joint_states", 5)
        for name in controllers:
            node.create_subscription(JointTrajectory, f"{name}/joint_trajectory", self._run, 2)
            if find_spec("control_msgs"):
                from control_msgs.action import FollowJointTrajectory

                action = f"{name}/follow_joint_trajectory"
                node.serve_action(FollowJointTrajectory, action, self._follow, _report)

    def publish_state(self, model: Any, header: Header) -> None:
        axes = {joint.name: joint.axis1 for joint in model.joint}
        self.q = self._zero + np.array([axes[name].position for name in self._joints])
        self.velocity = np.array([axes[name].velocity for name in self._joints])
        self._time = seconds(header.stamp)
        state = JointState(header=header, name=self._joints + self._fixed)
        zeros = np.zeros(len(self._fixed))
        state.position = doubles(np.r_[self.q, zeros])
        state.velocity = doubles(np.r_[self.velocity, zeros])
        self._states.publish(state)

    def _run(self, message: JointTrajectory) -> None:
        self._send(trajectory_from(message, self._joints))

    def _follow(self, job: Job) -> None:
        trajectory = trajectory_from(job.goal.trajectory, self._joints)
        end = self._time + trajectory.duration
        self._send(trajectory)
        ours = self._trajectories_run
        try:
            while self._time < end:
                self._node.pause(job.cancel)
                if self._trajectories_run != ours:
                    raise MoveError("another trajectory took over")
        except Cancelled:
            self._send(Trajectory(np.array([0.1]), self.q[None], np.zeros((1, len(self.q)))))
            raise

    def _send(self, trajectory: Trajectory) -> None:
        """Send a trajectory with dense points, since Gazebo's controller does not interpolate."""
        if trajectory.times[0] > 0 or len(trajectory.times) == 1:  # start from where the arm is
            trajectory = Trajectory(
                np.r_[0, np.maximum(trajectory.times, STEP_S)],
                np.vstack([self.q, trajectory.positions]),
                np.vstack([self.velocity, trajectory.velocities]),
            )
        dense = trajectory.sampled(2 * STEP_S)
        self.max_turn = max(self.max_turn, float(np.ptp(dense.positions, axis=0).max()))
        message = self._trajectory_type(joint_names=self._joints)
        for time, q, velocity in zip(dense.times, dense.positions, dense.velocities, strict=True):
            point = message.points.add(
                positions=(q - self._zero).tolist(), velocities=velocity.tolist()
            )
            point.time_from_start.sec, point.time_from_start.nsec = divmod(int(time * 1e9), 10**9)
        self._trajectories_run += 1
        self._to_gazebo.publish(message)


def _report(result: Any, error: Exception | None) -> None:
    if error is not None:
        is_invalid = isinstance(error, InputError)
        result.error_code = result.INVALID_JOINTS if is_invalid else result.INVALID_GOAL
        result.error_string = str(error)
