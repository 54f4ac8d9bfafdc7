import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("nbv_msgs", reason="needs ROS 2 and a built nbv_msgs: run `make test-ros`")
pytest.importorskip("moveit_msgs", reason="needs a full ROS install, with moveit_py")

import yaml
from geometry_msgs.msg import Pose
from moveit_msgs.msg import CollisionObject
from nbv_msgs.action import MoveCamera
from nbv_msgs.srv import ReachableViews
from ros_graph import Graph, until
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from nbv_planner import ViewSpace
from nbv_planner.ros import convert
from nbv_robot.driving import Circle
from nbv_robot.ros.convert import site_msg

CIRCLE = Circle(0.0, 0.0, 0.65)
HIDDEN, FREE = 90 + 3, 90 + 27  # both clear of the stowed arm, wherever the base stands


def ball(center, frame):
    return CollisionObject(
        header=Header(frame_id=frame),
        id="lamp",
        pose=Pose(position=convert.point_msg(center)),
        primitives=[SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[0.04])],
        primitive_poses=[Pose()],
    )


class Arm:
    def __init__(self, graph, robot):
        graph.spawn("arm", motion_planner="moveit", joint_acceleration=3.0)
        self._graph, self._site = graph, site_msg(robot.scene.keep_out)
        self.views = ViewSpace.ring(robot.scene.keep_out.region)
        self._poses = convert.pose_msgs(self.views.poses)

    def reaches(self, view):
        reach = self._graph.call(
            ReachableViews, "reachable_views", poses=self._poses, site=self._site
        )
        return reach.reachable[view]

    def move(self, view):
        goal = {"camera_pose": self._poses[view], "site": self._site}
        return self._graph.send(MoveCamera, "move_camera", "nbv_arm", **goal).result().status


def test_a_users_obstacle_closes_a_view_and_stays_put_when_the_base_moves():
    with Graph() as graph:
        robot = graph.hardware(start=CIRCLE.stop(0.3))
        arm = Arm(graph, robot)
        assert arm.reaches(HIDDEN)
        obstacles = graph.client.create_publisher(CollisionObject, "collision_object", 1)
        until(obstacles.get_subscription_count)
        obstacles.publish(ball(arm.views.positions[HIDDEN], "odom"))
        until(lambda: not arm.reaches(HIDDEN))

        robot.pose = CIRCLE.stop(0.0)
        until(lambda: arm.reaches(FREE))
        refused = arm.move(HIDDEN)
        assert refused.name == "MOVE_FAILED" and "MoveIt found no path" in refused.message
        assert not robot.trajectories
        assert arm.move(FREE).name == "OK"
        np.testing.assert_allclose(
            robot.camera_pose()[:3, 2:], arm.views.poses[FREE, :3, 2:], atol=0.005
        )


def test_the_scene_that_the_users_own_moveit_already_holds_is_taken_over(tmp_path):
    with Graph() as graph:
        robot = graph.hardware(mobile=False)
        parameters = {
            "robot_description": robot.scene.robot.urdf_xml(),
            "robot_description_semantic": robot.kinematics.collisions.srdf,
            "planning_pipelines": {"pipeline_names": ["ompl"]},
            "ompl": {"planning_plugins": ["ompl_interface/OMPLPlanner"]},
        }
        (tmp_path / "own.yaml").write_text(yaml.dump({"/**": {"ros__parameters": parameters}}))
        script = (
            "import sys, time; from moveit.planning import MoveItPy; "
            "own = MoveItPy('own', sys.argv[1], [sys.argv[2]]); time.sleep(600)"
        )
        own = subprocess.Popen(
            [sys.executable, "-c", script, graph.namespace, tmp_path / "own.yaml"]
        )
        graph.callback(own.wait)
        graph.callback(own.kill)
        obstacles = graph.client.create_publisher(CollisionObject, "collision_object", 1)
        until(obstacles.get_subscription_count)
        obstacles.publish(
            ball(ViewSpace.ring(robot.scene.keep_out.region).positions[90 + 5], "base_link")
        )

        arm = Arm(graph, robot)
        until(lambda: not arm.reaches(90 + 5))
        assert arm.reaches(90 + 9)
