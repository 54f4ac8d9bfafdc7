import numpy as np
import pytest

from nbv_planner.planning.forecast import Forecast, nearest_good_view
from nbv_planner.planning.formulas import FORMULAS, apply_formula
from nbv_planner.planning.uncertainty import Uncertainty, exclusion_changes

# The last view is closed, and would win every pass if it counted.
PASSES = np.array([[4, 1, 2, 9], [4, 1, 2, 0], [4, 1, 2, 9], [0, 1, 2, 9]], float)
OPEN = np.array([True, True, True, False])


def test_each_sigma_against_a_worked_example():
    u = Uncertainty.of(PASSES, OPEN)
    assert u.mean == pytest.approx([3, 1, 2, 0])
    assert u.sigma_view == pytest.approx([3**0.5, 0, 0, 0])
    assert (u.sigma_mean, u.sigma_nbv) == pytest.approx((3**0.5 / 3, 3**0.5))
    assert u.sigma_accuracy == pytest.approx(0.5)


def test_sigma_whole_is_the_root_mean_squared_distance_from_the_mean():
    passes = np.random.default_rng(0).random((40, 33))
    distances = np.linalg.norm(passes - passes.mean(axis=0), axis=1)
    whole = Uncertainty.of(passes, np.ones(33, bool)).sigma_whole
    assert whole == pytest.approx(np.sqrt(np.mean(distances**2)))


def test_leaving_out_a_view_that_never_wins_changes_nothing():
    assert exclusion_changes(PASSES, OPEN, "sigma_accuracy") == pytest.approx([0.5, 0, 0, 0])


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("mean-view", 3 - 3**0.5),
        ("mean/nbv", 3**0.5),
        ("mean*average", 3**0.5),
        ("mean^2+view*norm", 9 + 3 / 4),
        ("mean-view*norm*0.8", 3 - 0.6),
        ("mean+view*norm*accuracy^0.4", 3 + 0.75 * 0.5**0.4),
    ],
)
def test_formulas(name, first):
    assert len(FORMULAS) == 1 + 4 * 4 + 6
    assert apply_formula(name, Uncertainty.of(PASSES, OPEN), (4.0,) * 4)[0] == pytest.approx(first)


def test_a_tour_starts_at_the_nearest_view_that_the_plan_needs():
    by_cell = np.array([[0.3, 0, 0], [0.2, 0, 0], [0, 0.1, 0], [0, 0.095, 0], [0, 0, 0.001]])
    forecast = Forecast(by_cell.sum(axis=1)[None], by_cell, by_cell.max(axis=0))
    assert forecast.plan(least_gain=0.005) == [0, 2]
    assert forecast.first_on_tour(np.array([9, 1, 5, 4, 0]), least_gain=0.005) == 3
    assert forecast.completeness == pytest.approx(0.599)


def test_looking_ahead_prefers_two_halves_to_the_middle():
    by_cell = np.array([[0.24, 0.25, 0, 0], [0, 0.25, 0.25, 0], [0, 0, 0.23, 0.25]])
    forecast = Forecast(by_cell.sum(axis=1)[None], by_cell, by_cell.max(axis=0))
    assert (forecast.gains.argmax(), forecast.gains_two_ahead().argmax()) == (1, 0)


def test_without_a_forecast_a_poor_view_is_not_taken_for_being_near():
    scores, travel = np.array([1, 0.9, 0.1, 5]), np.array([9, 5, 1, 0])
    assert nearest_good_view(scores, OPEN, travel) == 1
