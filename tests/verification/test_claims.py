"""Sound learners pass, and the figures in the claims agree with other routes to them."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leaderlab as ll
from leaderlab.analysis.verification import adversaries
from leaderlab.analysis.verification.claims import Curve, Statement
from leaderlab.analysis.verification.learner_claims import ifpl_gains
from leaderlab.learners import LEARNERS


@pytest.fixture(scope="module")
def everything():
    return ll.verify()


def claim_of(result, name, learner):
    (claim,) = (claim for claim in result.claims if (claim.name, claim.learner) == (name, learner))
    return claim


def test_every_built_in_learner_meets_every_adversary_and_nothing_fails(everything):
    assert [claim.figures() for claim in everything.claims if claim.verdict == "fail"] == []
    assert everything.ok
    for name in ("alternating-bound", "halving", "rewarding", "ambush", "zero-sum", "bound"):
        assert {claim.learner for claim in everything.claims if claim.name == name} >= set(LEARNERS)


def test_every_statement_is_put_to_the_test(everything):
    assert all(any(claim.verdict == "pass" for claim in claims) for claims in everything._by_statement().values())


def test_a_claim_that_does_not_apply_says_why_and_is_no_pass(everything):
    unbounded, unsprung = claim_of(everything, "bound", "uniform"), claim_of(everything, "ambush", "fpl-leader")
    assert (unbounded.verdict, unbounded.note) == ("not applicable", "it reports no bound")
    assert unsprung.verdict == "not applicable"
    assert f"{1 - math.exp(-2) / 2:.1%}" in unsprung.note
    summary = everything.summary()
    assert summary["passed"] == sum(claim["measured"] is not None for claim in summary["claims"])
    assert summary["passed"] + summary["not_applicable"] == len(summary["claims"])


def test_the_tuned_bound_does_not_apply_at_another_power():
    assert claim_of(ll.verify("poly:alpha=3"), "poly-tuned", "poly:alpha=3").verdict == "not applicable"


@pytest.mark.parametrize(
    ("seed", "learners"),
    [
        (1, ["fpl:mu=0.5", "fpl-leader:mu=0.001", "poly:alpha=1000"]),
        (2, ["fpl-fixed:rate=1e-6", "fpl-leader:mu=0.99,start=1e-9", "poly:alpha=2"]),
        (3, ["fpl-fixed:rate=1e6", "fpl-leader:start=1e9", "mlpol"]),
    ],
)
def test_the_theorems_hold_for_other_seeds_and_extreme_settings(seed, learners):
    assert [claim.figures() for claim in ll.verify(learners, seed=seed).claims if claim.verdict == "fail"] == []


def test_the_seed_decides_the_random_games():
    first, again, other = (ll.verify("poly", seed=seed).summary()["claims"] for seed in (5, 5, 6))
    assert first == again != other


def test_the_zero_sum_floor_is_the_one_in_a_runs_summary(everything):
    curve = claim_of(everything, "floor-zero-sum", "fpl-leader").curve
    assert curve.game == "zero-sum"
    gains = adversaries.duel("fpl-leader", adversaries.zero_sum, 5)
    summary = ll.play(gains, "fpl-leader").summary()
    assert_allclose(curve.bound[4] * summary["volume"], summary["paper_floor"])
    assert_allclose(curve.measured[4] * summary["volume"], summary["gain"])


def test_ifpl_is_the_perturbed_leader_one_step_ahead():
    gains = np.array([[1.0, 0], [0, 4], [2, 0], [0, 1]])
    noise = 0.5 * (1 + gains.cumsum(axis=0).max(axis=1))
    draws = np.random.default_rng(0).exponential(size=(100_000, 4, 2))
    followed = (gains.cumsum(axis=0) + noise[:, np.newaxis] * draws).argmax(axis=2)
    assert_allclose(ifpl_gains(gains, noise), gains[np.arange(4), followed].mean(axis=0), rtol=0.02)


def test_ifpl_cannot_be_selected():
    with pytest.raises(ll.InputError, match="Unknown learner 'ifpl'"):
        ll.backtest([1, 2, 3], learner="ifpl")


@pytest.mark.parametrize(
    ("relation", "measured", "bound", "verdict", "step"),
    [
        ("≤", [0.5, 0.9, 0.1], 1.0, "pass", 2),
        ("≤", [1.0, 1 + 1e-12], 1.0, "pass", 2),
        ("≤", [0.5, 1 + 1e-6, 0.1], 1.0, "fail", 2),
        ("≤", [0.5, np.nan], 1.0, "fail", 2),
        ("≤", [-1.0, 1e-20], 0.0, "fail", 2),
        ("≥", [1.0, 1e-21], 1e-20, "fail", 2),
        ("=", [1.0, 0.999], 1.0, "fail", 2),
        ("=", [1.001, 1.0], 1.0, "fail", 1),
    ],
)
def test_one_step_past_the_bound_fails_a_claim(relation, measured, bound, verdict, step):
    claim = Statement("x", "", "", "x", relation, "y").judge(None, [Curve("game", np.array(measured), bound)])
    assert (claim.verdict, claim.step) == (verdict, step)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": []}, "empty"),
        ({"learner": ["ftl", "FTL"]}, "given twice"),
        ({"learner": 3}, "A learner is a spec"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ll.InputError, match=message):
        ll.verify(**arguments)
