"""The name of every parameter that any nbv node takes.

All nodes may be given one set, from which each takes its own. So only this list lets a node tell
another's parameter from a misspelt one, which must not be ignored: it may be meant for safety.
"""

from collections.abc import Iterable
from dataclasses import fields
from difflib import get_close_matches

from nbv_planner.errors import InputError
from nbv_planner.planning.options import Options

_BY_NODE = {
    "any": "use_sim_time start_type_description_service world_frame timeout",
    "planner": "method seed view_space view_distance center diagonal support_z correct_region",
    "robot": """robot urdf srdf xacro_args package_paths group camera_link sensor flange hand_eye
        stow stow_state cable_limits boxes mobile ground_contacts rear_caster ballast_kg
        pose_source joint_states_topic odom_topic max_clock_offset speed_scale""",
    "arm": """motion_planner moveit_params controller send_by support_radius arrival_tolerance
        arrival_time path_tolerance joint_speed joint_acceleration clearance tipping_margin""",
    "base": """scan_topic cmd_vel_topic stamped_cmd_vel blocked_timeout speed acceleration
        turn_rate turn_acceleration body_radius side_margin stop_distance search_range
        search_angle widest_support""",
    "camera": """depth_topic camera_info_topic color_topic color_info_topic cloud_topic
        settle_time""",
    "table": "table_controller table_joint table_speed",
    "scan": """out object circuit circle_radius center_height confirm_moves check_at_start
        views resume overwrite placements turntable""",
    "gazebo": "noise drift color gui real_time_factor up clutter",
}
KNOWN_PARAMETERS = frozenset(" ".join(_BY_NODE.values()).split()) | {
    option.name for option in fields(Options)
}


def refuse_unknown(names: Iterable[str]) -> None:
    for name in sorted(set(names) - KNOWN_PARAMETERS):
        if not name.startswith("qos_overrides."):
            close = get_close_matches(name, KNOWN_PARAMETERS, 1)
            advice = f"is it {close[0]!r}?" if close else "see docs/ros-interfaces.md"
            raise InputError(f"no node has a parameter {name!r}: {advice}")
