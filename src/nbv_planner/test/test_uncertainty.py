import numpy as np
import pytest

import nbv_planner as nbv
from nbv_planner.planning.forecast import Forecast
from nbv_planner.planning.formulas import FORMULAS, apply_formula
from nbv_planner.planning.moves import forecast_moves, score_moves
from nbv_planner.planning.options import Calibration
from nbv_planner.planning.uncertainty import Uncertainty, exclusion_changes

# The last view is closed, and would win every pass if it counted.
PASSES = np.array([[4, 1, 2, 9], [4, 1, 2, 0], [4, 1, 2, 9], [0, 1, 2, 9]], float)
UNIT = nbv.Region((0, 0, 0), 1)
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


def test_the_limit_follows_the_number_of_open_views():
    limits = Calibration(0.5, accuracy_limit_by_count=((10, 0.4), (40, 0.6), (160, 0.7)))
    found = [limits.accuracy_limit_for(count) for count in (1, 20, 40, 10_000)]
    assert found == pytest.approx([0.4, 0.5, 0.6, 0.7])
    assert Calibration(0.5).accuracy_limit_for(240) == 0.5


def moment(count, travel_s=None):
    views = nbv.ViewSpace(UNIT, nbv.ViewSpace.sphere(UNIT).poses[:count])
    everything, travel = np.ones(count, bool), None if travel_s is None else np.array(travel_s)
    return nbv.Situation(None, views, ~everything, everything, np.zeros((0, 3)), None, travel)


def best_moves(by_cell, travel_s=None, wobble=(1,)):
    """The move that each pass would make; `wobble` scales each pass's gains."""
    by_cell, situation = np.array(by_cell), moment(len(by_cell), travel_s)
    passes = np.array([by_cell.sum(axis=1) * factor for factor in wobble])
    forecast = Forecast(situation, (np.arange(len(by_cell)),), passes, by_cell, *[None] * 3)
    return forecast_moves(forecast, situation, least_gain=0.005).argmax(axis=1).tolist()


TOUR = [[0.3, 0, 0], [0.2, 0, 0], [0, 0.1, 0], [0, 0.095, 0], [0, 0, 0.001]]


def test_a_tour_starts_at_the_nearest_view_that_the_plan_needs():
    assert best_moves(TOUR, [19, 1, 8, 4, 0]) == [3]


def test_among_views_about_as_near_the_largest_gain_comes_first():
    assert best_moves(TOUR, [2, 1, 1, 1, 0]) == [0]


def test_each_pass_makes_its_own_move():
    assert best_moves(TOUR, [19, 1, 8, 4, 0], [1, (1, 1, 1.3, 1, 1)]) == [3, 2]


def test_looking_ahead_prefers_two_halves_to_the_middle():
    assert best_moves([[0.24, 0.25, 0, 0], [0, 0.25, 0.25, 0], [0, 0, 0.23, 0.25]]) != [1]


def test_without_a_forecast_a_poor_view_is_not_taken_for_being_near():
    assert score_moves(np.array([[1, 0.9, 0.1]]), moment(3, [9, 5, 1])).argmax() == 1
