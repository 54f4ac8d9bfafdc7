"""The simulated arm behind a joint trajectory controller's topic and action."""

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


class SimulatedArm:
    def __init__(self, node: NbvNode, gazebo: Gazebo, stow: dict[str, float]) -> None:
        self._node, self._joints = node, list(stow)
        self.q: FloatArray = np.array(list(stow.values()))
        self.velocity: FloatArray = np.zeros(len(stow))
        self._time = 0.0
        self._trajectories_run = 0
        self._trajectory_type = gazebo.message_type("joint_trajectory.JointTrajectory")
        self._to_gazebo = gazebo.advertise("/trajectory", "joint_trajectory.JointTrajectory")
        self._states = node.create_publisher(JointState, "joint_states", 5)
        node.create_subscription(JointTrajectory, "arm_controller/joint_trajectory", self._run, 2)
        if find_spec("control_msgs"):
            from control_msgs.action import FollowJointTrajectory

            name = "arm_controller/follow_joint_trajectory"
            node.serve_action(FollowJointTrajectory, name, self._follow, _report)

    def publish_state(self, model: Any, header: Header) -> None:
        axes = {joint.name: joint.axis1 for joint in model.joint}
        self.q = np.array([axes[name].position for name in self._joints])
        self.velocity = np.array([axes[name].velocity for name in self._joints])
        self._time = seconds(header.stamp)
        state = JointState(header=header, name=self._joints)
        state.position, state.velocity = doubles(self.q), doubles(self.velocity)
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
        """Gazebo's controller steps from point to point, so it gets them densely."""
        if trajectory.times[0] > 0 or len(trajectory.times) == 1:  # start from where the arm is
            trajectory = Trajectory(
                np.r_[0, np.maximum(trajectory.times, STEP_S)],
                np.vstack([self.q, trajectory.positions]),
                np.vstack([self.velocity, trajectory.velocities]),
            )
        dense = trajectory.sampled(2 * STEP_S)
        message = self._trajectory_type(joint_names=self._joints)
        for time, q, velocity in zip(dense.times, dense.positions, dense.velocities, strict=True):
            point = message.points.add(positions=q.tolist(), velocities=velocity.tolist())
            point.time_from_start.sec, point.time_from_start.nsec = divmod(int(time * 1e9), 10**9)
        self._trajectories_run += 1
        self._to_gazebo.publish(message)


def _report(result: Any, error: Exception | None) -> None:
    if error is not None:
        is_invalid = isinstance(error, InputError)
        result.error_code = result.INVALID_JOINTS if is_invalid else result.INVALID_GOAL
        result.error_string = str(error)
