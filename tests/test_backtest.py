import json

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.learners import LEARNERS

SMALL_POOL = ["trend:lookback=3,10", "breakout:lookback=5", "reversion:lookback=8", "hold", "cash"]


def test_momentums_total_is_the_identity():
    prices = ll.simulate(0.3, 500, 2).to_numpy()
    totals = ll.backtest(prices, ["momentum:scale=3", "contrarian:scale=3"]).summary()["experts"]
    identity = 3 * ((prices[-1] - prices[0]) ** 2 - np.sum(np.diff(prices) ** 2))
    assert list(totals.values()) == pytest.approx([identity, -identity])


def test_costs_by_hand():
    summary = ll.backtest([10, 12, 11], {"rule": lambda prices: [2, -1, 5][: len(prices)]}, "fpl", 0.01, 0.1).summary()
    buy, sell = 20 * 0.1 + 0.01 * 20 * 1.1, 36 * 0.1 + 0.01 * 36 * 0.9
    assert summary["costs"] == pytest.approx(buy + sell)
    assert summary["gain"] == summary["best_gain"] == pytest.approx(4 + 1 - buy - sell)
    assert (summary["next_position"], summary["regret"]) == (5, 0)


def test_netting_and_switching_by_hand():
    """Flat on the first step, as the two entries net out. Then it buys a share at 110, for 1.1, which gains 10."""
    held = {"a": lambda prices: prices * 0 + 1, "b": lambda prices: prices * 0 - 1}
    summary = ll.backtest([100, 110, 120], held, "ftl", fees=0.01).summary()
    assert (summary["experts_costs"], summary["netting_saved"]) == (1, 1)
    assert summary["switching_paid"] == pytest.approx(1.1)
    assert summary["bound_allowance"] == pytest.approx(0.1)
    assert (summary["gain"], summary["costs"], summary["best_gain"]) == pytest.approx((8.9, 1.1, 19))
    assert summary["regret_bound"] == pytest.approx(20)  # the one change of leader, and nothing for costs


@pytest.mark.parametrize("name", LEARNERS)
def test_flat_prices_give_zeros(name):
    summary = ll.backtest([5.0] * 20, learner=name, fees=0.001).summary()
    for key in ("gain", "costs", "regret", "volume", "deviation", "max_drawdown", "next_position"):
        assert summary[key] == 0
    assert summary["sharpe"] is None
    json.dumps(summary, allow_nan=False)


@pytest.mark.parametrize("name", LEARNERS)
def test_cutting_off_the_future_changes_no_past_decision(dated_prices, name):
    generator = np.random.default_rng(0)
    for mode in ("mix", "sample", "lazy"):
        terms = {"learner": name, "mode": mode, "seed": 3, "fees": 0.001, "delay": int(generator.integers(3))}
        terms["experts"] = [*SMALL_POOL, "momentum"]
        whole = ll.backtest(dated_prices, **terms)
        for cut in generator.integers(20, 399, 3):
            early = ll.backtest(dated_prices[:cut], **terms)
            pd.testing.assert_frame_equal(early.steps, whole.steps[: len(early.steps)], check_exact=True)
            last = early.summary()
            coming = [last["next_position"], *last["pending_positions"]]
            assert coming == list(whole._traded.position[last["steps"] :][: len(coming)])


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "uniform"])
def test_the_bound_holds_of_the_gain_that_it_speaks_of_and_costs_explain_the_rest(name):
    generator = np.random.default_rng(1)
    for trial in range(25):
        prices = 20 * np.exp(0.03 * generator.standard_t(3, 120).clip(-8, 8).cumsum())
        costs = generator.choice([0, 0.001, 0.05], 2)
        result = ll.backtest(prices, SMALL_POOL if trial % 2 else None, name, *costs, delay=trial % 3)
        steps, summary, (fees, slippage) = result.steps, result.summary(), costs
        held = np.column_stack([result.expert_positions, (result.weights * result.expert_positions).sum(axis=1)])
        bought = np.diff(held, axis=0, prepend=0)
        cash = bought * steps[["price"]].to_numpy() * (1 + np.sign(bought) * slippage)
        totals = held * steps[["next_price"]].to_numpy() - np.cumsum(cash + np.abs(cash) * fees, axis=0)
        np.testing.assert_allclose(steps["gain"], totals[:, -1], atol=1e-8)
        np.testing.assert_allclose(steps["best_gain"], totals[:, :-1].max(axis=1), atol=1e-8)
        at_once = ll.backtest(prices, SMALL_POOL if trial % 2 else None, name, *costs)
        regret = at_once.gains.cumsum().max(axis=1) - (at_once.weights * at_once.gains).sum(axis=1).cumsum()
        assert (regret.to_numpy() <= at_once.steps["regret_bound"] + 1e-9).all()
        assert at_once.summary()["regret"] == pytest.approx(regret.iloc[-1] + at_once.summary()["bound_allowance"])
        assert summary["bound_held"]


def test_the_learner_sees_gains_net_of_costs():
    prices = 100 + np.tile([0, 0.1], 50)
    churn = {"churn": lambda prices: 1.0 - 2 * (np.arange(len(prices)) % 2), "cash": "cash"}
    assert ll.backtest(prices, churn, "ftl").summary()["next_weights"]["churn"] == 1
    assert ll.backtest(prices, churn, "ftl", fees=0.002).summary()["next_weights"]["cash"] == 1


def test_the_game_starts_when_all_experts_are_ready(dated_prices):
    result = ll.backtest(dated_prices, ["hold", "trend:lookback=30"])
    summary = result.summary()
    assert (summary["steps"], summary["warm_up"], summary["start"]) == (369, 30, str(dated_prices.index[30].date()))
    assert summary["experts"]["hold"] == pytest.approx(dated_prices.iloc[-1] - dated_prices.iloc[30])
    assert list(result.weights.iloc[0]) == [0.5, 0.5]


def test_a_delayed_order_fills_later_with_the_shares_it_was_sized_at(dated_prices):
    late = ll.backtest(dated_prices, "trend:lookback=5", stake=1000, delay=2)
    expected = (np.sign(dated_prices.diff(5)) * 1000 / dated_prices).shift(2).dropna()
    np.testing.assert_allclose(late.positions, expected[:-1])
    assert list(late.positions.index) == list(expected.index[:-1])


def test_monthly_gains_fall_where_a_step_ends():
    prices = pd.Series([1, 2, 4, 8], index=pd.to_datetime(["2023-12-28", "2023-12-29", "2024-01-02", "2024-03-01"]))
    assert ll.backtest(prices, "hold").monthly().stack().dropna().to_dict() == {
        (2023, 12): 1,
        (2024, 1): 2,
        (2024, 3): 4,
    }
    assert ll.backtest([1, 2]).monthly() is None


@pytest.mark.parametrize("guise", [lambda times: times, lambda times: times.date, lambda times: times.astype(str)])
def test_prices_that_run_backwards_are_played_forwards(dated_prices, guise):
    backwards = dated_prices.set_axis(guise(dated_prices.index))[::-1]
    assert ll.backtest(backwards).summary()["gain"] == ll.backtest(dated_prices).summary()["gain"]


def test_changed_prices_lose_their_source():
    prices = ll.simulate(0.6, 50, 1)
    assert ll.backtest(prices).summary()["data"]["seed"] == 1
    for changed in (prices * 2, prices[:30]):
        summary = ll.backtest(changed).summary()
        assert (summary["data"]["source"], summary["command"]) == ("python", None)


@pytest.mark.parametrize(
    ("prices", "terms", "cause"),
    [
        ([1], {}, "at least two"),
        ([], {}, "no prices"),
        ([1, np.inf], {}, "row 2.* infinite"),
        ([1, "abc"], {}, "row 2.*'abc'"),
        ("spy.csv", {}, "spy.csv: cannot be read"),
        (np.ones((3, 2)), {}, "several columns"),
        (pd.Series([1, 2], index=pd.to_datetime(["2024-01-01"] * 2)), {}, "2024-01-01 two prices"),
        (pd.Series([1, 2], index=["02/01/2024", "01/01/2024"]), {}, "day or month"),
        ([1e200, 3e200, 1e200], {}, "overflow"),
        ([1, 2], {"fees": -0.1}, "fees"),
        ([1, 2], {"fees": 5}, "basis points"),
        ([1, 2], {"slippage": np.nan}, "slippage"),
        ([1, 2], {"mode": "blend"}, "Unknown mode"),
        ([1, 2], {"experts": "oracle"}, "Unknown expert"),
        ([1, 2], {"experts": []}, "no experts"),
        ([1, 2], {"experts": ["hold", "hold"]}, "Two experts"),
        ([1, 2], {"pool": "trend"}, "warm-up"),
        ([1, 2], {"delay": 1}, "delay"),
        ([1, 2], {"capital": 0}, "capital"),
        ([1, -2], {"stake": 100}, "positive prices"),
    ],
)
def test_bad_input_names_its_cause(prices, terms, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.backtest(prices, **terms)
