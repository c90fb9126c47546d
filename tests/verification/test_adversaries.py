"""The adversaries' moves, against games worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leaderlab as ll
from leaderlab.analysis.verification import adversaries
from leaderlab.analysis.verification.adversaries import duel


class Stubborn(ll.Learner):
    def start(self, experts):
        return np.empty(0)

    def decide(self, state, experts):
        return np.eye(experts)[0]

    def update(self, state, weights, gains, own_gain):
        return None


def test_the_alternating_game_is_kalai_and_vempalas():
    assert_array_equal(-adversaries.alternating(6).T, [[0, 1, 0, 1, 0, 1], [0.5, 0, 1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("learner", "adversary", "expected"),
    [
        # Even weights gain 1/2, then 1/2 + 5. The prize is 20 times the gain so far.
        ("uniform", adversaries.halving, [[0, 1], [0, 10], [0, 110]]),
        ("ftl", adversaries.halving, [[0, 1], [10, 0], [0, 10]]),
        ("ftl", adversaries.rewarding, [[1, 0], [10, 0], [210, 0]]),
        ("ftl", adversaries.ambush, [[1, 0], [0, 10], [10, 0]]),
        ("uniform", adversaries.ambush, [[1, 0], [1, 0], [2, 0]]),
        ("ftl", adversaries.zero_sum, [[-1, 1], [2, -2], [-6, 6]]),
    ],
)
def test_the_first_three_moves(learner, adversary, expected):
    assert_allclose(duel(learner, adversary, 3), expected)


@pytest.mark.parametrize("adversary", [adversaries.halving, adversaries.ambush])
def test_a_learner_that_gains_nothing_does_not_stall_the_game(adversary):
    assert_array_equal(duel(Stubborn(), adversary, 4), [[0, 1]] * 4)


@pytest.mark.parametrize(
    "adversary", [adversaries.halving, adversaries.rewarding, adversaries.ambush, adversaries.zero_sum]
)
def test_geometric_gains_stop_before_they_overflow(adversary):
    gains = duel("uniform", adversary, 100_000)
    assert 1e98 < np.abs(gains).max() <= 1e100
    assert ll.play(gains, "poly").summary()["bound_held"]
