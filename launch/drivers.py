"""The makers' drivers for a RealSense and a WidowX AI, started so that they suit our nodes."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch.substitutions import Command
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CAMERA_TOPICS = {
    "color_topic": "camera/camera/color/image_raw",
    "color_info_topic": "camera/camera/color/camera_info",
}
_ARM_DESCRIPTION = "widowx/robot_description"


def realsense(namespace: str, publish_tf: bool) -> Node:
    """Its TF hangs from `camera_link`, and has the factory's calibration of the colour lens."""
    root = f"/{namespace.strip('/')}".rstrip("/")
    profile = "848x480x15"  # the size at which the camera reads nearest
    return Node(
        package="realsense2_camera",
        executable="realsense2_camera_node",
        namespace=f"{root}/camera",
        name="camera",
        parameters=[{"publish_tf": publish_tf, "depth_module.depth_profile": profile}],
        remappings=[(name, root + name) for name in ("/tf", "/tf_static")],
        output="screen",
    )


def widowx(namespace: str, ip_address: str) -> list[Node]:
    """As Trossen's own launch file, but that its description reaches only its controllers.

    That description has a `base_link` of its own, and would give every link a second parent.
    """
    xacro = Path(get_package_share_directory("trossen_arm_description"), "urdf", "wxai.urdf.xacro")
    address = f" ip_address:={ip_address}" if ip_address else ""
    urdf = ParameterValue(Command(f"xacro '{xacro}' variant:=follower{address}"), value_type=str)
    private = {
        "robot_description": _ARM_DESCRIPTION,
        "joint_states": "widowx/unused_joint_states",
        "/tf": "widowx/unused_tf",
        "/tf_static": "widowx/unused_tf_static",
    }
    common = {"namespace": namespace or None, "output": "screen"}
    controllers = str(Path(__file__).with_name("config") / "widowx_controllers.yaml")
    return [
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            name="widowx_description",
            parameters=[{"robot_description": urdf}],
            remappings=list(private.items()),
            **common,
        ),
        Node(
            package="controller_manager",
            executable="ros2_control_node",
            parameters=[controllers],
            remappings=[("robot_description", _ARM_DESCRIPTION)],
            **common,
        ),
        Node(
            package="controller_manager",
            executable="spawner",
            arguments=["joint_state_broadcaster", "arm_controller", "--param-file", controllers],
            **common,
        ),
    ]
