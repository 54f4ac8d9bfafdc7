"""Which way is up for a model, since a recording's world may be any."""

import numpy as np
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_planner.fusion.model import Model

_CAMERAS_AGREE = 0.5  # the length of the mean of their unit up directions


def turn_upright(model: Model, world_is_upright: bool) -> FloatArray:
    """The 3×3 rotation after which Z is the support's normal, or else the cameras' usual up."""
    placement, up = model.estimate.placements[0], np.array([0, 0, 1.0])
    cameras_up = -np.mean([s.frame.T_world_camera[:3, 1] for s in placement.observations], axis=0)
    if placement.support is not None:
        up = placement.support.normal
    elif not world_is_upright and np.linalg.norm(cameras_up) > _CAMERAS_AGREE:
        up = cameras_up
    return Rotation.align_vectors([(0, 0, 1)], [up])[0].as_matrix()
