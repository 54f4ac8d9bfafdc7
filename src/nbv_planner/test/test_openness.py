import numpy as np
import pytest

from nbv_planner.planning.belief import GRID, HIDDEN, SURFACE
from nbv_planner.planning.evidence.openness import openness
from nbv_planner.views import STANDARD_DIRECTIONS

MIDDLE = np.full((1, 3), GRID // 2)
ON_THE_FAR_SIDE = STANDARD_DIRECTIONS["sphere"][:, 0] < -0.1


@pytest.mark.parametrize(("wall", "veiled"), [(SURFACE, 0), (HIDDEN, ON_THE_FAR_SIDE.mean())])
def test_a_wall_blocks_or_veils_the_views_behind_it(wall, veiled):
    labels = np.zeros((GRID,) * 3, np.uint8)
    labels[: GRID // 2 - 3] = wall
    ways, shares = openness(labels, MIDDLE)
    assert shares[0] == pytest.approx([1 - ON_THE_FAR_SIDE.mean(), veiled])
    in_front = STANDARD_DIRECTIONS["sphere"][~ON_THE_FAR_SIDE]
    assert ways[0, 0] == pytest.approx(in_front.mean(axis=0), abs=1e-6)


def test_the_bottom_of_a_shaft_is_seen_from_above_alone():
    labels = np.full((GRID,) * 3, SURFACE, np.uint8)
    shaft = slice(GRID // 2 - 2, GRID // 2 + 3)
    labels[shaft, shaft, GRID // 2 :] = 0
    ways, shares = openness(labels, MIDDLE)
    assert shares[0] == pytest.approx([1 / 33, 0])
    assert ways[0, 0] == pytest.approx([0, 0, 1], abs=1e-6)
