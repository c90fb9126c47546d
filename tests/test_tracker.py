import numpy as np
import pytest

import leaderlab as ll
from leaderlab.learners import autoregression


def shares(hurst, learners, **terms):
    return ll.study(hurst, 400, 2520, learners, seed=5, **terms).cells.set_index(["hurst", "learner"])


def test_it_beats_the_best_expert_where_prices_have_memory():
    cells = shares([0.1, 0.3, 0.4, 0.6, 0.7, 0.9], "tracker")
    assert (cells["share"].to_numpy() > [1.3, 2, 2, 2, 2, 1.1]).all()
    assert not cells["broken_bounds"].any()


def test_it_gains_nothing_in_a_fair_game():
    gains = ll.study(0.5, 8000, 500, "tracker", seed=5, market="arithmetic").paths["gain"]
    assert abs(gains.mean()) < 3 * gains.sem()


def test_it_does_not_trade_its_edge_away():
    cells = shares([0.5, 0.7], ["fpl", "tracker"], fees=0.001)
    assert cells.loc[(0.7, "tracker"), "share"] > 1.2
    assert cells.loc[(0.5, "tracker"), "costs"] < 2 * cells.loc[(0.5, "fpl"), "costs"]


def test_it_follows_a_change_of_regime():
    assert shares("0.7/0.3", "tracker")["share"].item() > 3


def test_on_gains_alone_it_follows_a_best_expert_that_changes():
    generator = np.random.default_rng(0)
    gains = generator.normal(size=(3000, 6)) + np.repeat(np.eye(6)[generator.integers(0, 6, 20)], 150, axis=0)
    summary = ll.play(gains, "tracker").summary()
    assert summary["gain"] > 2 * summary["best_gain"]


def test_its_weights_do_not_depend_on_the_unit_of_the_prices():
    prices = ll.simulate(0.35, 500, 1)
    cheap, dear = (ll.backtest(prices * unit, learner="tracker", fees=0.001).weights for unit in (1e-6, 1e6))
    np.testing.assert_allclose(cheap, dear, atol=1e-9)


def test_the_forecaster_is_ridge_regression_on_discounted_sums():
    values = np.random.default_rng(1).standard_t(2, 200)
    state, forecast = np.zeros(autoregression.SUMS + 3), np.empty(1)
    for value in values:
        autoregression.observe(state, np.array([value]))

    def discounted(series, discount):
        return np.convolve(series, discount ** np.arange(200))[:200]

    sizes = discounted(np.abs(values), 0.99) / discounted(np.ones(200), 0.99)
    scaled = np.clip(values / sizes, -5, 5)
    sums = np.column_stack([discounted(scaled, discount) for discount in autoregression.DISCOUNTS])
    ridge = np.array(autoregression.RIDGE)[[[0, 1, 3], [1, 2, 4], [3, 4, 5]]]
    for fit, forgetting in enumerate(autoregression.FORGETTING):
        weighted = sums[:-1].T * forgetting ** np.arange(199)[::-1]
        beta = np.linalg.solve(weighted @ sums[:-1] + ridge, weighted @ scaled[1:])
        autoregression.forecast(state, fit, forecast)
        assert forecast[0] == pytest.approx(sizes[-1] * sums[-1] @ beta)
