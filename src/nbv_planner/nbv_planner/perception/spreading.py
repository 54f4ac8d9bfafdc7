"""A few frames to stand for many."""

from collections.abc import Sequence

import numpy as np

from nbv_planner.perception.estimate import Observation


def spread_out(observations: Sequence[Observation], most: int) -> list[Observation]:
    """At most that many, each taken as far as can be from those before it."""
    eyes = np.array([seen.frame.T_world_camera[:3, 3] for seen in observations])
    chosen, distances = [], np.full(len(eyes), np.inf)
    for _ in range(min(most, len(eyes))):
        index = int(distances.argmax())
        chosen.append(observations[index])
        distances = np.minimum(distances, np.linalg.norm(eyes - eyes[index], axis=1))
        distances[index] = -1
    return chosen
