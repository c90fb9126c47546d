import numpy as np
import pytest

import leaderlab as ll
import reference_rules as reference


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


@pytest.mark.parametrize(
    "experts", [None, "trend:lookback=2,3", ["trend:lookback=2,5", "reversion:lookback=4", "hold"]]
)
@pytest.mark.parametrize("fee", [0, 0.0005])
@pytest.mark.parametrize("stake", [None, 1000])
def test_a_backtest_follows_the_reference(experts, fee, stake):
    run = ll.backtest(ll.simulate(0.3, 120, 1), experts, "tracker", fee, stake=stake)
    prices = np.append(run.steps["price"], run.steps["next_price"].iloc[-1])
    weights, bound = reference.tracker(run.gains.to_numpy(), prices, run.expert_positions.to_numpy(), fee)
    np.testing.assert_allclose(run.weights, weights, atol=1e-9)
    assert run.summary()["regret_bound"] == pytest.approx(bound, rel=1e-9)


def test_rounding_in_the_costs_of_experts_that_agree_teaches_it_nothing(dated_prices):
    run = ll.backtest(dated_prices, "trend:lookback=5,20", "tracker", 0.001, stake=1000)
    sweep = run.fee_sweep()  # in lanes, which round otherwise
    assert sweep.gains[sweep.fees == 0.001].item() == pytest.approx(run.summary()["gain"], rel=1e-9)
    prices = np.append(run.steps["price"], run.steps["next_price"].iloc[-1])
    weights, _ = reference.tracker(run.gains.to_numpy(), prices, run.expert_positions.to_numpy(), 0.001)
    np.testing.assert_allclose(run.weights, weights, atol=1e-9)
