"""Where a simulator puts the camera on an arm that has none."""

import numpy as np
import pinocchio
from scipy.spatial.transform import Rotation

from nbv_planner.geometry import invert_pose, transform_points, unit_vectors
from nbv_robot.chain import Chain
from nbv_robot.description import Description
from nbv_robot.description.camera import HOUSINGS
from nbv_robot.shape import Shape

_BRACKET_M = 0.012
_BEHIND_TIP_M = 0.06
# With fewer than six joints, a camera that looks along the last axis can only face away from the
# base. Tilted away from the tool, it looks to either side as that joint turns.
_TILT_RAD = np.radians(45)


def nominal_hand_eye(description: Description, flange: str) -> tuple[float, ...]:
    """A camera mount beside the tool, on its slimmest side, looking the way that it points."""
    chain = Chain(description.model_copy(update={"flange": flange, "hand_eye": (0.0,) * 6}))
    body, T_body_flange = chain.placement(flange)
    parts = [p for p in Shape(chain).parts if p.body == body and "camera" not in p.link]
    tool = np.vstack([T_body_flange[:3, 3], *(part.corners for part in parts)])
    bodies = chain.body_poses(np.array([np.zeros(len(chain.joints))]))[0]
    wrist = transform_points(invert_pose(bodies[body]), bodies[body - 1, :3, 3])
    forward = chain.axes[body - 1]
    outward = -wrist @ forward if abs(wrist @ forward) > 0.02 else tool.mean(axis=0) @ forward
    forward = forward if outward > 0 else -forward
    across = unit_vectors(np.cross(forward, np.eye(3)[np.abs(forward).argmin()]))
    sides = Rotation.from_rotvec(np.outer(np.arange(8) * np.pi / 4, forward)).apply(across)
    widths = (tool @ sides.T).max(axis=0).round(3)
    up = sides[widths.argmin()]
    (depth, _, height), (_, sideways, _) = HOUSINGS[description.sensor]
    ahead = max(T_body_flange[:3, 3] @ forward + depth, (tool @ forward).max() - _BEHIND_TIP_M)
    left = np.cross(up, forward)
    tilt = Rotation.from_rotvec(-left * (_TILT_RAD if len(chain.joints) < 6 else 0.0))
    T_body_camera = np.eye(4)
    T_body_camera[:3, :3] = tilt.as_matrix() @ np.column_stack([forward, left, up])
    T_body_camera[:3, 3] = (
        ahead * forward + (widths.min() + _BRACKET_M + height / 2) * up - sideways * left
    )
    pose = invert_pose(T_body_flange) @ T_body_camera
    angles = pinocchio.rpy.matrixToRpy(pose[:3, :3])
    return tuple((np.r_[pose[:3, 3], angles].round(4) + 0.0).tolist())
