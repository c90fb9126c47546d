"""The account does what its rules say."""

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from numpy.testing import assert_allclose, assert_array_equal

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens


def above_average(prices):
    return np.sign(prices - prices.rolling(50).mean()).clip(lower=0)


def either_side(prices):
    return np.sign(prices.diff(30)) * (prices.diff(7) > 0)


def signals_of(rule, closes, account):
    """At each of an asset's own bars on which the account could trade."""
    found = closes.apply(lambda close: rule(close.dropna())).reindex(account.equity.index[:-1])
    return found, account.shares.iloc[:-1].where(found.notna())


@pytest.mark.parametrize("risk", [0.1, 0.5, None])
@pytest.mark.parametrize("rule", [above_average, either_side])
@pytest.mark.parametrize("assets", [1, 30])
def test_a_lone_rule_is_followed_at_every_bar(assets, rule, risk):
    closes = market(assets, 600, seed=assets, volatility=0.003 if assets == 1 else 0.012)
    signals, shares = signals_of(rule, closes, ll.invest(closes, rule, risk=risk, allow_lookahead=True))
    assert_array_equal(np.sign(shares), signals)


def test_the_tutorials_rule_is_out_of_the_sp500_whenever_it_says_so():
    closes = sp500.load()[["Adj Close"]].set_axis(["sp500"], axis=1)
    signals, shares = signals_of(above_average, closes, ll.invest(closes, [above_average, "cash"]))
    assert (signals == 0).sum().item() > 1000 and not shares[signals == 0].any(axis=None)


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_rules_that_agree_on_flat_leave_nothing_whatever_the_calendar(fill):
    closes, rules = ragged(6), {"whole": above_average, "small": lambda prices: -0.02 * above_average(prices)}
    account = ll.invest(with_opens(closes), rules, fill=fill, allow_lookahead=True)
    for name, close in closes.items():
        is_out = above_average(close.dropna()).shift(fill != "close").iloc[:-1] == 0
        held = account.shares[name].reindex(is_out.index[is_out]).dropna()
        assert len(held) > 50 and not held.any() and account.shares[name].any()


@pytest.mark.parametrize("risk", [0.1, None])
def test_the_rule_cash_sells_all_that_is_held(risk):
    orders = ll.invest(market(), "cash", risk=risk).orders({"A0": 0.01, "A1": -3, "A2": 500}, equity=1e5)
    assert not orders["target"].any()


def test_a_long_only_account_covers_even_a_small_short():
    mostly_cash = {"hold": "hold"} | {f"cash {i}": "cash" for i in range(99)}  # so that the band reaches below 0
    orders = ll.invest(market(), mostly_cash, "uniform", risk=None, long_only=True).orders({"A0": -0.001}, equity=1e5)
    assert orders.loc["A0", "target"] == 0


@pytest.mark.parametrize("size", [1, 0.1, 0.001])
def test_a_signal_of_any_size_is_held_to_within_the_least_order(size):
    closes = market(1, 600)
    account = ll.invest(closes, {"rule": lambda prices: size * either_side(prices)}, risk=None, fees=0)
    signals, shares = signals_of(either_side, closes, account)
    assert_allclose((shares * closes).div(account.equity, axis=0).loc[signals.index], size * signals, rtol=0.15)


def test_holdings_near_their_targets_make_room_for_a_newcomer():
    closes = market(21, 200, volatility=0.002)
    closes.iloc[:100, 0] = np.nan
    account = ll.invest(closes, "hold", risk=None)
    weights = account.shares.iloc[100] * closes.iloc[100] / account.equity.iloc[100]
    assert weights["A0"] > 0.7 / 21 and account.summary()["peak_leverage"] == 1


def test_the_cap_cuts_an_order_before_it_touches_a_holding():
    closes = pd.DataFrame({"a": [10.0, 10.0], "b": [10.0, 10.0]})
    orders = ll.invest(closes, "hold", risk=None, fees=0).orders({"a": 55, "cash": 450})
    assert_allclose(orders["order"], [0, 45])


def test_an_account_with_shorts_at_its_cap_makes_no_crumbs_of_orders(root):
    summary = ll.invest(ll.read_assets(root / "data" / "ecb.csv")).summary()
    assert summary["mean_leverage"] > 0.95 and summary["median_order"] > 0.05 * 100_000 / len(summary["assets"])


def test_with_no_band_the_holdings_are_the_signals():
    closes = market(2)
    account = ll.invest(closes, either_side, risk=None, band=False, fees=0)
    signals, shares = signals_of(either_side, closes, account)
    assert_allclose((shares * closes).div(account.equity, axis=0).loc[signals.index], signals / 2, atol=1e-12)


def test_a_fund_of_bills_leaves_the_others_most_of_their_risk():
    closes = market(3, 900)
    bills = 100 * np.exp(np.random.default_rng(0).normal(1e-4, 1e-4, 900).cumsum())
    alone, beside = (ll.invest(each, "hold").summary() for each in (closes, closes.assign(bills=bills)))
    assert beside["volatility"] > 0.6 * alone["volatility"] and beside["target_shares"]["bills"] < 0.4


@pytest.mark.parametrize("early", ["a gap", "a gap at the first step", "monthly bars"])
def test_early_dates_do_not_change_the_later_risk(early):
    closes = market(1, 1500)["A0"]
    first = {"a gap": 10, "a gap at the first step": 1, "monthly bars": 130}[early]
    before = pd.date_range(end="1995-12-31", periods=first, freq="ME" if early == "monthly bars" else "B")
    moved = closes.set_axis(before.append(closes.index[first:]))
    plain, odd = (ll.invest(each, "hold", leverage=9).returns[-1300:][:400].std() for each in (closes, moved))
    assert odd == pytest.approx(plain, rel=0.1)


def test_shorter_intraday_bars_do_not_change_the_risk():
    closes = market(1, 9000, freq="5min", volatility=0.0008)["A0"]
    hours = pd.date_range(end=closes.index[2000], periods=2001, freq="h")[:-1]
    moved = closes.set_axis(hours.append(closes.index[2000:]))
    plain, odd = (ll.invest(each, "hold", leverage=9).returns[-3000:].std() for each in (closes, moved))
    assert odd == pytest.approx(plain, rel=0.15)


@pytest.mark.parametrize("band", [True, False])
def test_an_open_fills_no_more_than_was_ordered(band):
    bars, terms = with_opens(market(3, 160)), {"risk": None, "band": band, "fill": "next-open"}
    whole = ll.invest(bars, "trend:lookback=30", **terms)
    for time, filled in whole.shares.diff().shift(-1).iloc[1:-1:3].iterrows():
        ordered = ll.invest({name: each[:time] for name, each in bars.items()}, "trend:lookback=30", **terms).orders()
        assert (filled * (ordered["order"] - filled) >= -1e-6).all()


def test_the_orders_are_counted_as_vectorbt_books_them():
    account = ll.invest(ragged().drop(columns="A3"), RULES)  # a halt changes one order's price there
    orders, summary = account.portfolio().orders.values, account.summary()
    assert summary["order_count"] == len(orders)
    assert summary["median_order"] == pytest.approx(np.median(orders["size"] * orders["price"]))


def test_holding_at_equal_risk_is_hold_alone_from_the_same_bar():
    closes, terms = ragged(), {"risk": 0.2, "leverage": 1.5, "fees": 0.001, "rate": 0.02}
    alone = ll.invest(closes, {"hold": lambda prices: 1 + 0 * prices.diff(30)}, **terms)
    assert_allclose(ll.invest(closes, RULES, **terms).steps["hold_at_equal_risk"], alone.equity, rtol=1e-12)
