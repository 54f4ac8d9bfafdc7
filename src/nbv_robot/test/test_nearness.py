import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nbv_robot.nearness import Nearness


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("size", [0.3, 20.0])
@pytest.mark.parametrize("bound", [0.05, 0.2, np.inf])
def test_distances_are_those_of_a_search_through_every_point(count, size, bound):
    rng = np.random.default_rng(count)
    points = rng.uniform(-size, size, (count, 3)) + 100
    asked = rng.normal(rng.choice(points, 2000) if count else np.zeros((2000, 3)), 0.1)
    true = cdist(asked, points).min(axis=1, initial=np.inf)
    found = Nearness(points).distances(asked, bound)
    np.testing.assert_allclose(found, np.where(true < bound, true, np.inf))
