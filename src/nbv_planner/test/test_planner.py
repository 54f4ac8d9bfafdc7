import json
from dataclasses import replace

import numpy as np
import pytest
from analytic_boxes import CUBE, STOOL, render

import nbv_planner as nbv
from nbv_planner.geometry import look_at
from nbv_planner.networks.weights import shipped_path
from nbv_planner.views import even_directions

UNIT = nbv.Region((0, 0, 0), 1)
SPHERE, RING = nbv.ViewSpace.sphere(UNIT), nbv.ViewSpace.ring(UNIT)
EYES = np.random.default_rng(0).normal(size=(50, 3))
OWN = nbv.ViewSpace(UNIT, [look_at(1.3 * eye / np.linalg.norm(eye), (0, 0, 0)) for eye in EYES])


def after(views, taken, shape=STOOL, **options):
    planner = nbv.Planner(views, **options)
    for view in taken:
        planner.add(render(shape, views.poses[view]))
    return planner


@pytest.mark.parametrize("method", nbv.METHODS)
@pytest.mark.parametrize("views", [SPHERE, RING, OWN], ids=["sphere", "ring", "own"])
def test_only_open_views_are_chosen_until_none_is_left(method, views):
    planner, chosen = nbv.Planner(views, method), []
    reachable = np.isin(np.arange(len(views)), [3, 12, 20, 31])
    while (decision := planner.decide(reachable)).view is not None:
        assert decision.scores.shape == (len(views),)
        assert decision.scores[decision.view] == decision.scores[reachable & ~planner.used].max()
        json.dumps(decision.to_dict(), allow_nan=False)
        chosen.append(decision.view)
        planner.add(render(STOOL, views.poses[decision.view]))
    assert sorted(chosen) == [3, 12, 20, 31]
    assert decision.done


@pytest.mark.parametrize("method", sorted(set(nbv.METHODS) - {"random", "area-factor"}))
def test_the_second_view_of_a_cube_is_from_its_far_side(method):
    view = after(SPHERE, [10], CUBE, method=method).decide().view
    assert SPHERE.directions[view] @ SPHERE.directions[10] < -0.3


def test_the_area_factor_looks_at_new_surface_but_keeps_an_overlap():
    view = after(SPHERE, [10], CUBE, method="area-factor").decide().view
    assert abs(SPHERE.directions[view] @ SPHERE.directions[10]) < 0.5


@pytest.mark.parametrize("nothing", [np.inf, np.nan])
def test_a_first_view_that_sees_nothing_leads_to_the_other_side(nothing):
    frame, planner = render(CUBE, SPHERE.poses[17]), nbv.Planner(SPHERE)
    planner.add(replace(frame, depth=np.full_like(frame.depth, nothing)))
    decision = planner.decide()
    assert (decision.view, decision.done) == (21, False)


def test_the_same_frames_and_seed_give_the_same_decision():
    planner = after(SPHERE, [10, 29])
    assert planner.decide().to_dict() == planner.decide().to_dict()
    assert planner.decide().to_dict() == after(SPHERE, [29, 10]).decide().to_dict()
    assert planner.decide().sigma_whole != after(SPHERE, [10, 29], seed=1).decide().sigma_whole


@pytest.mark.parametrize(("scale", "center"), [(0.05, (0, 0, 0)), (30, (5e5, -4e6, 100))])
def test_moving_and_scaling_scene_and_region_together_changes_nothing(scale, center):
    views = nbv.ViewSpace.sphere(nbv.Region(center, scale))
    moved = after(views, [10, 29], STOOL * scale + center, gate="none").decide()
    original = after(SPHERE, [10, 29], gate="none").decide()
    # Rounding moves points across voxel borders, which can swap two views that are level.
    assert original.scores[moved.view] > 0.98 * original.scores.max()
    assert moved.scores == pytest.approx(original.scores, abs=0.15 * original.scores.max())


# PC-NBV only learns this law, from turned samples; the other two have it built in.
@pytest.mark.parametrize(
    ("method", "least"), [("bayesian-pc-nbv", 0.97), ("rear-side", 0.97), ("pc-nbv", 0.7)]
)
def test_turning_the_scene_turns_the_scores(method, least):
    turned = np.sort(STOOL[..., [1, 0, 2]] * (-1, 1, 1), axis=1)  # by 90°: two azimuth steps
    original = after(SPHERE, [10], method=method, gate="none").decide().scores[1:].reshape(4, 8)
    scores = after(SPHERE, [12], turned, method=method, gate="none").decide().scores[1:]
    assert np.corrcoef(scores, np.roll(original, 2, axis=1).ravel())[0, 1] > least


@pytest.mark.parametrize("gate", ["accuracy", "whole"])
@pytest.mark.parametrize("method", ["bayesian-pc-nbv", "db-nbv"])
def test_the_gate_accepts_up_to_its_limit_and_no_further(method, gate):
    ungated = after(SPHERE, [10, 29, 3], method=method, gate="none").decide()
    sigma = getattr(ungated, f"sigma_{gate}")
    at, under = (
        after(SPHERE, [10, 29, 3], method=method, gate=gate, limit=limit).decide()
        for limit in (sigma, 0.99 * sigma)
    )
    assert (at.accepted, at.view) == (True, ungated.view)
    assert (under.accepted, under.proposed) == (False, ungated.view)
    assert not np.allclose(under.scores, at.scores)


@pytest.mark.parametrize("fallback", ["visibility-net", "rear-side", "least-change"])
def test_each_fallback_gives_an_open_view(fallback):
    reachable = np.arange(33) % 2 == 0
    planner = after(SPHERE, [10, 28], gate="whole", limit=0, fallback=fallback)
    decision = planner.decide(reachable)
    assert not decision.accepted
    assert reachable[decision.view] and not planner.used[decision.view]


@pytest.mark.parametrize("limit", [0, 9])
@pytest.mark.parametrize("method", ["bayesian-pc-nbv", "db-nbv"])
def test_with_travel_an_accepted_view_is_still_the_one_taken(method, limit):
    travel_s = 30 * np.linalg.norm(RING.directions - RING.directions[100], axis=1)
    planner = after(RING, [100], method=method, gate="whole", limit=limit)
    decision, unhurried = planner.decide(travel_s=travel_s), planner.decide()
    assert decision.accepted == (limit > 0)
    assert decision.chosen_by == (method if limit else "visibility-net")
    assert decision.view == decision.proposed or not limit
    assert decision.view == decision.scores.argmax()
    assert travel_s[decision.proposed] <= travel_s[unhurried.proposed]
    assert np.array_equal(decision.pose, RING.poses[decision.view])


@pytest.mark.parametrize("method", ["bayesian-pc-nbv", "rear-side", "random"])
def test_no_view_is_below_the_support(method):
    views = nbv.ViewSpace(replace(UNIT, support_z=float(CUBE.min())), SPHERE.poses[[0, 10, 26, 30]])
    planner, heights = nbv.Planner(views, method), []
    while (decision := planner.decide()).view is not None:
        heights.append(decision.pose[2, 3])
        planner.add(render(CUBE, decision.pose))
    assert sorted(heights) == pytest.approx([0.5, 1])


def test_ten_thousand_candidates_still_lead_to_the_far_side():
    views = nbv.ViewSpace(UNIT, [look_at(eye, (0, 0, 0)) for eye in even_directions(10_000)])
    planner = nbv.Planner(views)
    planner.add(render(CUBE, SPHERE.poses[10]))
    assert planner.decide().pose[:3, 3] @ SPHERE.positions[10] < -0.7


@pytest.mark.parametrize("options", [{}, {"gate": "none"}, {"fallback": "rear-side"}])
def test_a_cube_is_done_once_every_face_is_seen_and_not_before(options):
    half = after(SPHERE, [10], CUBE, **options).decide()
    whole = after(SPHERE, [10, 30, 0, 26], CUBE, **options).decide()
    assert (half.done, whole.done) == (False, True)
    assert half.completeness == pytest.approx(0.5, abs=0.12)
    assert whole.completeness > 0.97
    assert whole.view is not None


@pytest.mark.parametrize("wobble", [0, 0.1])
def test_many_frames_from_one_place_do_not_finish_a_cube(wobble):
    planner = nbv.Planner(SPHERE)
    for shift in np.random.default_rng(0).uniform(-wobble, wobble, (15, 3)):
        planner.add(render(CUBE, look_at(SPHERE.positions[10] + shift, (0, 0, 0))))
    decision = planner.decide()
    assert not decision.done
    assert decision.completeness == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(("count", "done"), [(9, False), (12, True)])
def test_a_scan_whose_views_keep_reading_nothing_ends_and_says_so(count, done):
    planner = after(RING, [90], CUBE, least_gain=1e-4)
    for view in range(91, 90 + count):
        frame = render(CUBE, RING.poses[view])
        planner.add(replace(frame, depth=np.full_like(frame.depth, np.nan)))
    decision = planner.decide()
    assert decision.done == done
    assert ("keep scanning" in decision.advice) != done


def test_a_dull_stop_does_not_end_a_circuit():
    planner = after(SPHERE, [10, 2, 18], CUBE)
    seen_side = np.isin(np.arange(33), [0, 17])
    assert not planner.decide(seen_side).done
    assert planner.decide(seen_side, travel_s=np.zeros(33)).done


def test_missing_surface_is_on_the_unseen_side():
    planner = after(SPHERE, [10], CUBE)
    planner.decide()
    points, shares = planner.missing_surface()
    assert (shares @ points / shares.sum() < -0.04).all()


class Highest(nbv.Scorer):
    def score(self, situation):
        return situation.views.positions[:, 2]


class Unsure(Highest):
    is_bayesian = True


def test_a_bayesian_scorer_must_give_passes():
    with pytest.raises(nbv.InputError, match=r"give \(passes, 33\)"):
        after(SPHERE, [10], method=f"{__name__}:Unsure").decide()


def test_a_scorer_from_another_module():
    assert after(SPHERE, [10], method=f"{__name__}:Highest").decide().view == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "rear-side"),
        ({"method": "json:loads"}, "Scorer"),
        ({"pases": 3}, "passes"),
        ({"passes": 1}, "from 2"),
        ({"gate": "open"}, "accuracy, whole, none"),
        ({"method": "rear-side", "gate": "accuracy"}, "no uncertainty"),
        ({"method": "pc-nbv", "gate": "whole", "limit": 0.1}, "no uncertainty"),
        ({"method": "random", "weights": "mine.safetensors"}, "takes no weights"),
        ({"weights": "absent.safetensors"}, "absent"),
        ({"weights": shipped_path("pc-nbv", "sphere")}, "for pc-nbv"),
        ({"method": "pc-nbv", "weights": shipped_path("pc-nbv", "ring")}, "ViewSpace.ring"),
    ],
)
def test_bad_settings_name_their_cause(options, cause):
    with pytest.raises(nbv.NbvError, match=cause):
        nbv.Planner(SPHERE, **options)


@pytest.mark.parametrize("reachable", [np.ones(32, bool), np.arange(33), [4, 5]])
def test_a_mask_must_be_one_flag_a_view(reachable):
    with pytest.raises(nbv.NbvError, match="33 booleans"):
        nbv.Planner(SPHERE, "random").decide(reachable)
