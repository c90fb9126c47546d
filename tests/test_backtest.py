import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.learners import LEARNERS
from leaderlab.trading import ledger
from leaderlab.trading.calendar import bars_per_year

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


@pytest.mark.parametrize("mode", ["mix", "sample", "lazy"])
@pytest.mark.parametrize("terms", [{}, {"experts": SMALL_POOL, "stake": 1000, "delay": 2}])
def test_vectorbt_agrees_with_our_gain_and_costs(dated_prices, mode, terms):
    result = ll.backtest(dated_prices, fees=0.002, slippage=0.001, mode=mode, seed=1, **terms)
    summary, portfolio = result.summary(), result.portfolio()
    assert type(portfolio).__module__.startswith("vectorbt")
    assert portfolio.total_profit() == pytest.approx(summary["gain"], rel=1e-9)
    orders = portfolio.orders.values
    slipped = orders["size"] * np.abs(orders["price"] - result.trades.prices[orders["idx"]])
    assert summary["costs"] == pytest.approx(orders["fees"].sum() + slipped.sum())
    walk = summary["gross_gain"] - summary["experts_costs"] + summary["netting_saved"] - summary["switching_paid"]
    assert walk == pytest.approx(summary["gain"])


@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
@pytest.mark.parametrize("capital", [None, 1e-3, 1e15])
def test_the_ledger_holds_at_any_price_level_and_capital(dated_prices, unit, capital):
    result = ll.backtest(dated_prices * unit, fees=0.001, capital=capital)
    assert result.portfolio().total_profit() == pytest.approx(result.summary()["gain"], rel=1e-6)


def test_a_ledger_that_disagrees_is_an_error(dated_prices):
    result = ll.backtest(dated_prices, fees=0.001)
    wrong = dataclasses.replace(result.setup.costs, fees=0.00101)
    with pytest.raises(ll.LedgerError, match="vectorbt's gain"):
        ledger.book(result.trades, result.times, wrong, 252, None)


def test_netting_and_switching_by_hand():
    held = {"a": lambda prices: prices * 0 + 1, "b": lambda prices: prices * 0 - 1}
    summary = ll.backtest([100, 110, 120], held, "ftl", fees=0.01).summary()
    assert (summary["experts_costs"], summary["netting_saved"]) == (1, 1)
    assert summary["switching_paid"] == pytest.approx(1.1)
    assert summary["bound_allowance"] == pytest.approx(0.1)


def test_zero_and_negative_prices_backtest_with_no_ledger():
    result = ll.backtest([20, 0, -37, 10], "hold", fees=0.01)
    assert result.summary()["gain"] == pytest.approx(-10 - 0.2)
    assert ll.backtest([-10, -12], "hold", fees=0.01).summary()["costs"] == pytest.approx(0.1)
    with pytest.raises(ll.InputError, match="only positive prices"):
        result.portfolio()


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
            assert coming == list(whole.trades.position[last["steps"] :][: len(coming)])


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "uniform"])
def test_the_bound_holds_of_the_actual_figures(name):
    generator = np.random.default_rng(1)
    for trial in range(25):
        prices = 20 + generator.standard_t(3, 120).cumsum()
        costs = generator.choice([0, 0.001, 0.05], 2)
        result = ll.backtest(prices, SMALL_POOL if trial % 2 else None, name, *costs, delay=trial % 3)
        steps = result.steps
        assert (steps["best_gain"] - steps["gain"] <= steps["regret_bound"] + 1e-9).all()
        assert result.summary()["bound_held"]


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


def test_sharpe_drawdown_and_capital_by_hand():
    summary = ll.backtest([100, 90, 120, 96, 110], "hold", capital=100, periods_per_year=12).summary()
    gains = pd.Series([-10, 30, -24, 14])
    assert summary["sharpe"] == pytest.approx(gains.mean() / gains.std() * 12**0.5)
    assert [summary[key] for key in ("max_drawdown", "return_pct", "max_drawdown_pct")] == pytest.approx([24, 10, 20])
    assert ll.backtest([100, 90, 95], "hold").summary()["max_drawdown"] == 10


def test_ruin_ends_the_percentages():
    prices = pd.Series([100, 95, 80, 150], index=pd.date_range("2024-03-01", periods=4))
    result = ll.backtest(prices, "hold", capital=20)
    summary = result.summary()
    assert (summary["ruined_on"], summary["return_pct"], summary["max_drawdown_pct"]) == ("2024-03-03", None, None)
    np.testing.assert_array_equal(result.steps["return_pct"], [-25, np.nan, np.nan])


def test_monthly_gains_fall_where_a_step_ends():
    prices = pd.Series([1, 2, 4, 8], index=pd.to_datetime(["2023-12-28", "2023-12-29", "2024-01-02", "2024-03-01"]))
    assert ll.backtest(prices, "hold").monthly().stack().dropna().to_dict() == {
        (2023, 12): 1,
        (2024, 1): 2,
        (2024, 3): 4,
    }
    assert ll.backtest([1, 2]).monthly() is None


def sessions(days, bars, gap):
    return pd.DatetimeIndex(
        [day + pd.Timedelta("9h30min") + k * pd.Timedelta(gap) for day in days for k in range(bars)]
    )


@pytest.mark.parametrize(
    ("times", "bars"),
    [
        (pd.bdate_range("2020-01-01", periods=300), 252),
        (pd.bdate_range("2024-01-05", periods=2), 252),
        (pd.bdate_range("2020-01-01", periods=300, freq="C", weekmask="Sun Mon Tue Wed Thu"), 252),
        (pd.date_range("2020-01-01", periods=300), 365),
        (pd.date_range("2020-01-01", periods=300, tz="Europe/Paris"), 365),
        (pd.date_range("2020-01-01", periods=60, freq="W"), 52),
        (pd.date_range("2020-01-01", periods=60, freq="ME"), 12),
        (pd.date_range("2020-01-01", periods=20, freq="QS"), 4),
        (pd.date_range("2020-01-01", periods=2000, freq="h"), 24 * 365),
        (sessions(pd.bdate_range("2024-01-01", periods=10), 78, "5min")[30:-50], 78 * 252),
        (sessions(pd.bdate_range("2024-01-01", periods=1), 20, "5min"), 78 * 252),
        (pd.RangeIndex(10), 252),
    ],
)
def test_bars_a_year_come_from_the_timestamps(times, bars):
    assert bars_per_year(times).bars == bars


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
        ([1, np.inf], {}, "infinite.* row 2"),
        ([1, None, 3], {}, "missing.* row 2"),
        ([1, "abc"], {}, "'abc' at row 2"),
        ("spy.csv", {}, "read_prices"),
        (np.ones((3, 2)), {}, "2 columns"),
        (pd.Series([1, 2], index=pd.to_datetime(["2024-01-01"] * 2)), {}, "two rows for 2024-01-01"),
        (pd.Series([1, 2], index=["02/01/2024", "01/01/2024"]), {}, "dates as text"),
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
