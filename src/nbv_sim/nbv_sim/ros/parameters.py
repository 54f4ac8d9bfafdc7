"""What the other nodes must be told when the robot is Gazebo's."""

from typing import Any

from nbv_robot.description import SIMULATED_BALLAST_KG
from nbv_sim.robot_rig_scene import FIXED_ARM_CENTER, PEDESTAL_RADIUS_M


def simulated_robot(mobile: bool) -> dict[str, Any]:
    common = {
        "use_sim_time": True,
        "mobile": mobile,
        "ballast_kg": SIMULATED_BALLAST_KG,
        "rear_caster": True,
        "color_topic": "camera/camera/color/image_raw",
        "arrival_tolerance": 0.002,
        "timeout": 60.0,  # Gazebo is slow to start on a busy machine
    }
    fixed_arm = {
        "world_frame": "base_link",
        "center": list(FIXED_ARM_CENTER),
        "support_radius": PEDESTAL_RADIUS_M,
    }
    return common if mobile else common | fixed_arm
