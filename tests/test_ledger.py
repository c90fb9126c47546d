import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.analysis import ledger

SMALL_POOL = ["trend:lookback=3,10", "breakout:lookback=5", "reversion:lookback=8", "hold", "cash"]


@pytest.mark.parametrize("mode", ["mix", "sample", "lazy"])
@pytest.mark.parametrize("terms", [{}, {"experts": SMALL_POOL, "stake": 1000, "delay": 2}])
def test_vectorbt_agrees_with_our_gain_and_costs(dated_prices, mode, terms):
    result = ll.backtest(dated_prices, fees=0.002, slippage=0.001, mode=mode, seed=1, **terms)
    summary, portfolio = result.summary(), result.portfolio()
    assert type(portfolio).__module__.startswith("vectorbt")
    assert portfolio.total_profit() == pytest.approx(summary["gain"], rel=1e-9)
    orders = portfolio.orders.values
    slipped = orders["size"] * np.abs(orders["price"] - result._traded.prices[orders["idx"]])
    assert summary["costs"] == pytest.approx(orders["fees"].sum() + slipped.sum())
    walk = summary["gross_gain"] - summary["experts_costs"] + summary["netting_saved"] - summary["switching_paid"]
    assert walk == pytest.approx(summary["gain"])


@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
@pytest.mark.parametrize("capital", [None, 1e-3, 1e15])
def test_the_ledger_holds_at_any_price_level_and_capital(dated_prices, unit, capital):
    result = ll.backtest(dated_prices * unit, fees=0.001, capital=capital)
    assert result.trade_statistics()["profit"] == pytest.approx(result.summary()["gain"], rel=1e-6)


@pytest.mark.parametrize("terms", [{}, {"experts": "opposite:hold"}, {"experts": SMALL_POOL, "stake": 1e4, "delay": 1}])
def test_a_capital_that_cannot_fund_the_orders_is_refused_with_one_that_can(dated_prices, terms):
    def portfolio(capital):
        return ll.backtest(dated_prices, fees=0.001, slippage=0.001, capital=capital, **terms).portfolio()

    with pytest.raises(ll.InputError, match="cannot fund") as refusal:
        portfolio(5)
    enough = float(re.search(r"Give a capital of ([\d,.]+) or", str(refusal.value))[1].replace(",", ""))
    funded = portfolio(enough)
    assert funded.init_cash == enough
    assert 0.98 < (funded.asset_value().abs() / funded.value()).iloc[:-1].max() <= 1
    with pytest.raises(ll.InputError, match="cannot fund"):
        portfolio(0.98 * enough)


def test_a_large_capital_is_the_portfolios_own(dated_prices):
    assert ll.backtest(dated_prices, capital=1e15).portfolio().init_cash == 1e15


@pytest.mark.parametrize(
    "setting", [{"size_granularity": 1}, {"max_size": 0.1}, {"reject_prob": 0.5}, {"lock_cash": True, "min_size": 9}]
)
def test_the_callers_vectorbt_settings_do_not_reach_the_ledger(dated_prices, monkeypatch, setting):
    import vectorbt

    for key, value in setting.items():
        monkeypatch.setitem(vectorbt.settings["portfolio"], key, value)
    result = ll.backtest(dated_prices, fees=0.001)
    assert result.portfolio().total_profit() == pytest.approx(result.summary()["gain"])


def test_a_ledger_that_disagrees_is_an_error(dated_prices):
    result = ll.backtest(dated_prices, fees=0.001)
    wrong = dataclasses.replace(result._strategy.costs, fees=0.00101)
    with pytest.raises(ll.LedgerError, match="in the gain"):
        strategy = dataclasses.replace(result._strategy, costs=wrong)
        ledger.book(dataclasses.replace(result._traded, strategy=strategy), result._times, 252, None)


def test_zero_and_negative_prices_backtest_with_no_ledger():
    result = ll.backtest([20, 0, -37, 10], "hold", fees=0.01)
    assert result.summary()["gain"] == pytest.approx(-10 - 0.2)
    assert ll.backtest([-10, -12], "hold", fees=0.01).summary()["costs"] == pytest.approx(0.1)
    with pytest.raises(ll.InputError, match="only positive prices"):
        result.portfolio()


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


def test_a_ruined_account_has_no_next_position():
    summary = ll.backtest([100, 100, 70, 150], "hold", capital=20, delay=1).summary()
    assert (summary["next_position"], summary["pending_positions"]) == (0, [0])


def test_buy_and_hold_never_trades_again():
    summary = ll.backtest([100, 50, 100, 50, 90], "hold", stake=1000, fees=0.01).summary()
    assert summary["buy_and_hold_gain"] == pytest.approx(10 * (90 - 100) - 10)
    assert summary["holding_gain"] > 700


def test_peak_exposure_is_the_largest_value_held_after_a_fill():
    rule = {"rule": lambda prices: [2, -3, 1, 50][: len(prices)]}
    assert ll.backtest([10, 12, 20, 19], rule).summary()["peak_exposure"] == 36


@pytest.mark.parametrize("make", [ll.backtest, ll.invest, ll.allocate])
@pytest.mark.parametrize("start", [None, "2024-03-10"])
def test_a_portfolio_keeps_the_time_zone_and_its_check_does_not_walk_through_the_times(make, start, monkeypatch):
    times = pd.date_range("2024-03-01", periods=500, freq="h", tz="America/New_York")
    prices = pd.Series(100 + np.sin(np.arange(500)), times)
    result = (make(prices) if make is ll.allocate else make(prices, "hold")).between(start)
    walked, walk = [], pd.arrays.DatetimeArray.__iter__
    monkeypatch.setattr(pd.arrays.DatetimeArray, "__iter__", lambda self: walked.append(len(self)) or walk(self))
    portfolio = result.portfolio()
    assert sum(walked) <= 2 * len(times)
    expected = list(result._times[: bool(start)]) + list(result._times)
    assert list(portfolio.value().index) == list(portfolio.close.index) == expected
    assert portfolio.orders.records_readable["Timestamp"].iloc[0] in expected
