"""The TurtleBot 4's base, laser and joystick, in place of its `turtlebot4` service.

That service also publishes the bare base's description and TF, and starts a
joint_state_publisher, which would send the arm's joints as zeros. This file needs nothing of
nbv: copy it to the TurtleBot's computer, and launch it there by its path.
"""

import os
from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace
from nav2_common.launch import RewrittenYaml


def generate_launch_description() -> LaunchDescription:
    share = Path(get_package_share_directory("turtlebot4_bringup"))
    namespace = os.environ.get("ROBOT_NAMESPACE", "")
    settings = RewrittenYaml(
        source_file=str(share / "config" / "turtlebot4.yaml"),
        root_key=namespace,
        param_rewrites={},
        convert_types=True,
    )
    parts = {
        "robot": {"model": "standard", "param_file": settings},
        "joy_teleop": {"namespace": namespace},
        "rplidar": {},
    }
    included = [
        IncludeLaunchDescription(
            str(share / "launch" / f"{name}.launch.py"), launch_arguments=arguments.items()
        )
        for name, arguments in parts.items()
    ]
    return LaunchDescription([GroupAction([PushRosNamespace(namespace), *included])])
