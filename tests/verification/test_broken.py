"""Every claim can fail: each test breaks what a claim is about."""

import numpy as np
import pytest

import leaderlab as ll
from leaderlab.analysis.verification import learner_claims
from leaderlab.analysis.verification.game_claims import identity_claims
from leaderlab.experts.built_in import Momentum
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.fpl_leader import FplLeader
from leaderlab.learners.ftl import Ftl
from leaderlab.learners.poly import Poly
from leaderlab.learners.uniform import Uniform


def failures(learner):
    result = ll.verify(learner)
    failed = {claim.name for claim in result.claims if claim.verdict == "fail"}
    assert result.ok == result.summary()["ok"] == (not failed)
    return failed


class Boastful(Poly):
    """Reports nine tenths of its true bound."""

    def update(self, state, weights, gains, own_gain):
        return 0.9 * super().update(state, weights, gains, own_gain)


class Noiseless(FplLeader):
    def decide(self, state, experts):
        return np.eye(experts)[super().decide(state, experts).argmax()]


class Timid(FplLeader):
    def decide(self, state, experts):
        return 0.5 * super().decide(state, experts) + 0.5 / experts


class Backward(Poly):
    """Favours the experts that it is ahead of."""

    def update(self, state, weights, gains, own_gain):
        return super().update(state, weights, -gains, -own_gain)


class Undecided(Ftl):
    def decide(self, state, experts):
        return np.full(experts, 1 / experts)


class Bluffer(Uniform):
    """Shows the adversary one favourite, and plays the other when the game is scored."""

    starts = 0

    def start(self, experts):
        self.starts += 1
        return np.array([self.starts % 2])

    def decide(self, state, experts):
        return np.eye(experts)[int(state[0])]


def test_a_bound_that_is_a_tenth_too_small_is_caught():
    assert failures(Boastful()) == {"bound"}


def test_the_papers_learner_without_its_noise_loses_the_floor():
    assert failures(Noiseless()) >= {"ifpl-step", "ifpl-total", "floor", "floor-zero-sum"}


def test_the_papers_learner_with_too_even_weights_misses_the_limit():
    assert failures(Timid(mu=0.1)) >= {"ifpl-step", "floor-limit", "deviation-step", "deviation-floor"}


def test_polynomial_weights_with_the_wrong_sign_break_every_bound():
    assert failures(Backward()) >= {"poly-step", "poly-norms", "poly-range", "poly-tuned", "bound"}


def test_fpl_without_the_floor_under_its_noise_misses_the_papers_promise():
    class Rash(Fpl):
        def update(self, state, weights, gains, own_gain):
            before = state[0]
            bound = super().update(state, weights, gains, own_gain)
            state[0] = max(before, state[4] / np.sqrt(state[5] + 1))
            return bound

    assert failures(Rash()) == {"deviation-regret"}


def test_a_leader_that_is_not_followed_is_caught():
    assert "alternating" in failures(Undecided())


def test_a_learner_that_hides_its_weights_fails_the_duels():
    assert failures(Bluffer()) == {"halving", "rewarding", "ambush", "zero-sum", "even-half"}


def test_an_ifpl_without_foresight_misses_its_floor(monkeypatch):
    monkeypatch.setattr(learner_claims, "ifpl_gains", lambda gains, noise: gains.mean(axis=1))
    assert "ifpl-floor" in failures("fpl-leader:mu=0.1")


def test_experts_of_the_wrong_size_break_the_identity(monkeypatch):
    monkeypatch.setattr(Momentum, "positions", lambda self, bars: 2.000001 * (bars.close - bars.close[0]))
    assert [claim.verdict for claim in identity_claims(0)] == ["fail", "fail"]


def test_a_learner_that_crashes_is_named_with_the_game():
    class Fragile(Uniform):
        def update(self, state, weights, gains, own_gain):
            assert gains.max() <= 1

    with pytest.raises(ll.InputError, match=r"cannot finish the game 'halving'.*AssertionError"):
        ll.verify(Fragile())
