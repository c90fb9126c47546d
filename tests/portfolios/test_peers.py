"""One strategy alone is a plain backtest, and several are the learner over their own accounts."""

import runpy

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize

import leaderlab as ll
from account_reference import market, ragged, with_opens
from leaderlab.learners import LEARNERS

MIX = {"A0": 0.6, "A1": 0.4}


def month_starts(closes):
    return ~closes.index.to_period("M").duplicated()


def in_vectorbt(closes, weights):
    shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto", "init_cash": 100_000}
    return vbt.Portfolio.from_orders(closes, weights.reindex(closes.index), size_type="targetpercent", **shared).value()


def shares_of(scores):
    return scores.div(scores.sum(axis=1), axis=0)


def rotation(closes, lookback=60, skip=0, top=2):
    growth = closes.shift(skip) / closes.shift(lookback)
    return shares_of(growth.rank(axis=1, ascending=False) <= top)


def inverse_vol(closes, lookback=30):
    return shares_of(1 / closes.pct_change().rolling(lookback).std())


def timing(closes, lookback=50):
    means = closes.rolling(lookback).mean()
    return shares_of(means.notna()) * (closes >= means)


IN_PANDAS = {
    "equal": lambda closes: shares_of(closes.notna()),
    "inverse-vol:lookback=30": inverse_vol,
    "rotation:lookback=60,top=2": rotation,
    "rotation:lookback=90,skip=21,top=3": lambda closes: rotation(closes, 90, 21, 3),
    "rotation:lookback=20,top=9": lambda closes: rotation(closes, 20, 0, 9),
    "timing:lookback=50": timing,
}


@pytest.mark.parametrize("spec", IN_PANDAS)
@pytest.mark.parametrize("every", [None, "month", 10])
def test_a_built_in_alone_equals_vectorbt(spec, every):
    closes = market(6, 600)
    closes.iloc[:150, 4] = np.nan
    is_due = np.arange(600) % 10 == 0 if every == 10 else month_starts(closes)
    weights = IN_PANDAS[spec](closes)[is_due].dropna(how="all").fillna(0)
    account = ll.allocate(closes, strategies=spec, fees=0, every=every)
    assert account.equity.index[0] == weights.index[0]
    assert_allclose(account.equity, in_vectorbt(closes.bfill(), weights)[weights.index[0] :], rtol=1e-9)


def test_every_form_of_one_strategy_gives_vectorbts_equity(tmp_path):
    closes = market(4, 500)
    trades = rotation(closes)[month_starts(closes)].dropna()
    trades.to_csv(tmp_path / "weights.csv")
    forms = [
        rotation,
        lambda closes: rotation(closes).to_numpy(),
        ll.stepwise(lambda past: rotation(past).iloc[-1]),
        trades,
        trades.reindex(closes.index),
        trades.iloc[::-1, ::-1].replace(0, np.nan),
        trades.stack(),
        trades.stack().swaplevel(),
        tmp_path / "weights.csv",
    ]
    expected = in_vectorbt(closes, trades)[trades.index[0] :]
    for form in forms:
        assert_allclose(ll.allocate(closes, strategies={"x": form}, every="month", fees=0).equity, expected, rtol=1e-9)


def by_hand(closes, weights, fee=0.0, rate=0.0, borrow=0.0):
    """The equity before each close's trades, and the weights after them. A row of NaN is no trade."""
    years, prices = np.diff(closes.index) / pd.Timedelta(days=365.25), closes.to_numpy()
    cash, held, equity, after = 100_000.0, np.zeros(closes.shape[1]), [], []
    for bar, wanted in enumerate(weights.reindex(closes.index, columns=closes.columns).to_numpy()):
        if bar:
            cash += cash * ((1 + rate) ** years[bar - 1] - 1) + held.clip(max=0).sum() * borrow * years[bar - 1]
            held = held * prices[bar] / prices[bar - 1]
        equity.append(total := cash + held.sum())
        if not np.isnan(wanted).all():
            wanted = np.nan_to_num(wanted)
            left = brentq(lambda x, w=wanted, h=held, e=total: x + fee * np.abs(x * w - h).sum() - e, 0, 2 * total)
            held, cash = left * wanted, left * (1 - wanted.sum())
        after.append(held / (cash + held.sum()))
    return pd.Series(equity, closes.index), pd.DataFrame(after, closes.index, closes.columns)


def default_trades(weights):
    """Whenever the weights change, and on each month's first bar."""
    return weights[month_starts(weights) | (weights.diff() != 0).any(axis=1)]


def test_costs_shorts_loans_and_interest_match_a_plain_loop():
    closes = market(3, 400)
    weights = pd.DataFrame({"A0": 1.3, "A1": -0.5 * (closes["A1"] < closes["A1"].rolling(20).mean())})
    account = ll.allocate(closes, strategies=weights, fees=0.002, leverage=2, rate=0.04, borrow=0.01)
    equity, _ = by_hand(closes, default_trades(weights), 0.002, 0.04, 0.01)
    assert_allclose(account.equity, equity, rtol=1e-10)
    assert account.portfolio().orders.count() == account.summary()["order_count"]


@pytest.mark.parametrize("every", [None, "month"])
def test_the_learner_is_told_each_strategys_own_growth_and_the_account_holds_their_sum(every):
    closes, terms = market(3, 500), {"fee": 0.002, "rate": 0.03}
    exits = pd.DataFrame({"A2": 0.8 * (closes["A2"] > closes["A2"].shift(15))})
    mix, rare = pd.DataFrame(MIX, closes.index), pd.DataFrame({"A0": -0.3, "A1": 0.5}, closes.index[::130])
    if every:
        waiting = rare.set_axis([closes.index[month_starts(closes) & (closes.index >= day)][0] for day in rare.index])
        trades = [exits[month_starts(closes)], mix[month_starts(closes)], waiting]
    else:
        trades = [default_trades(exits), default_trades(mix), rare]
    equities, holdings = zip(*(by_hand(closes, each, **terms) for each in trades), strict=True)
    days = trades[0].index.union(trades[1].index).union(trades[2].index)
    levels = np.column_stack([each[days.union(closes.index[-1:])] for each in equities])
    chosen, log_wealth = [np.full(3, 1 / 3)], 0.0
    for growth in levels[1:] / levels[:-1]:
        log_wealth += np.log(chosen[-1] @ growth)
        scores = chosen[-1] * np.exp(4 * growth / (chosen[-1] @ growth))
        chosen.append(scores / scores.sum())
    chosen = np.array(chosen[: len(days)])
    netted = sum(each.loc[days].mul(chosen[:, place], axis=0) for place, each in enumerate(holdings))

    strategies = {"exits": exits, "mix": MIX, "rare": rare}
    account = ll.allocate(closes, "hedge:rate=4", 0.002, strategies=strategies, rate=0.03, every=every)
    equity, weights = by_hand(closes, netted, **terms)
    assert_allclose(account.expert_weights.loc[days], chosen, rtol=1e-9)
    assert_allclose(account.equity, equity, rtol=1e-9)
    assert_allclose(account.weights, weights, atol=1e-9)
    ends = sorted(zip((each.iloc[-1] for each in equities), strategies, strict=True), reverse=True)
    assert account.ranking().index.tolist() == [name for _, name in ends]
    assert_allclose(account.ranking()["final_equity"], [end for end, _ in ends], rtol=1e-9)

    def loss(mix):
        return -np.log((levels[1:] / levels[:-1]) @ mix).sum()

    on_simplex = {"type": "eq", "fun": lambda mix: mix.sum() - 1}
    best = minimize(loss, chosen[0], bounds=[(0, 1)] * 3, constraints=on_simplex, tol=1e-12)
    summary = account.summary()
    assert summary["regret"] == pytest.approx(-best.fun - log_wealth, abs=1e-6)
    shortfall = np.log(summary["best_mix_equity"] / summary["final_equity"])
    assert shortfall == pytest.approx(summary["regret"] + summary["bound_allowance"])


def test_opposite_trades_cancel_before_they_cost():
    account = ll.allocate(market(), "uniform", 0.01, strategies={"long": {"A0": 0.5}, "short": {"A0": -0.5}})
    assert account.summary()["order_count"] == 0 and (account.equity == 100_000).all()
    assert (account.ranking()["turnover"] > 0).all()


def test_an_order_fills_at_the_next_open():
    bars = {"a": pd.DataFrame({"open": [10, 11, 13, 12.0], "close": [10, 12, 12.5, 11.0]})}
    account = ll.allocate(bars, strategies={"a": 0.5}, fees=0, capital=1000, fill="next-open")
    assert account.equity.tolist() == [1000, 1050, 1075, 1000]
    assert not account.orders()["order"].any()


@pytest.mark.parametrize("fill", ["close", "next-open"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_any_learner_keeps_its_bound_and_no_later_bar_changes_a_decision(learner, fill):
    bars = with_opens(ragged())
    strategies = {"mix": {"A0": 0.5, "A3": 0.5}, "timing": timing, "spec": "inverse-vol:lookback=20", "cash": "cash"}
    terms = {"strategies": strategies, "fill": fill, "rate": 0.02, "allow_lookahead": True}
    whole = ll.allocate(bars, learner, **terms)
    assert whole.summary()["bound_held"] is (None if learner == "uniform" else True)
    whole.portfolio()
    for day in whole.equity.index[[40, 155, 170, 177, 270]]:
        early = ll.allocate({name: each.loc[:day] for name, each in bars.items()}, learner, **terms)
        assert_allclose(early.equity, whole.equity[:day], rtol=1e-12)
        assert_allclose(whole.between(None, day).equity, early.equity, rtol=1e-12)
        if fill == "close":
            assert_allclose(early.orders()["target"], whole.shares.loc[day], rtol=1e-9)


def test_a_halt_leaves_no_loan_behind():
    closes = market(2, 200)
    closes.iloc[50:100, 1] = np.nan
    steps = ll.allocate(closes, strategies="equal").steps
    assert (steps["long"].iloc[:-1] <= 1 + 1e-12).all()


def test_a_ruined_strategy_sleeps():
    closes = pd.DataFrame({"up": 100 * 1.1 ** np.arange(40), "flat": 50.0 + np.arange(40) % 2})
    account = ll.allocate(closes, strategies={"short": {"up": -1}, "long": {"up": 1}}, every=10, jumps="keep")
    assert account.summary()["experts"]["short"]["ruined_on"] == "8"
    assert (account.expert_weights["short"].iloc[10:] == 0).all()


def test_the_example_optimiser_finds_the_least_variance(root):
    closes = market(5, 300)
    found = runpy.run_path(str(root / "strategies/min_variance.py"))["min_variance"].source(closes)
    covariance = closes.pct_change().tail(252).cov().to_numpy() * 1e4
    covariance = 0.9 * covariance + 0.1 * np.diag(np.diag(covariance))
    on_simplex = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(
        lambda w: w @ covariance @ w, np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=on_simplex, tol=1e-14
    )
    assert_allclose(found, best.x, atol=1e-5)


def test_the_example_pair_earns_on_a_spread_that_reverts(root):
    closes, spread = market(2, 1500), np.zeros(1500)
    for bar, noise in enumerate(np.random.default_rng(1).normal(0, 0.01, 1499)):
        spread[bar + 1] = 0.9 * spread[bar] + noise
    closes["A1"] = closes["A0"] * np.exp(spread)
    account = ll.allocate(closes, strategies=root / "strategies/pairs.py")
    assert account.summary()["sharpe"] > 1 and not account.summary()["lookahead_unchecked"]
    assert account.weights.sum(axis=1).abs().max() < 0.05 < account.weights.abs().max().min()


def test_a_rule_alone_in_invests_ranking_is_that_account():
    closes = ragged()
    account = ll.invest(closes, ["trend:lookback=30", "breakout:lookback=30"])
    for rule, figures in account.ranking().iterrows():
        alone = ll.invest(closes, rule).summary()
        assert figures[["final_equity", "sharpe"]].tolist() == pytest.approx([alone["final_equity"], alone["sharpe"]])
    one = ll.invest(closes["A0"].dropna(), ["trend:lookback=30", "hold"])
    assert one.expert_weights.iloc[-1].to_dict() == pytest.approx(one.summary()["assets"]["A0"]["next_weights"])
    assert_allclose(account.expert_weights.sum(axis=1), 1)


def test_an_asset_alone_is_bought_and_held():
    closes = market()
    ranking = ll.allocate(closes, fees=0).ranking()
    assert ranking["final_equity"].to_dict() == pytest.approx((1e5 * closes.iloc[-1] / closes.iloc[0]).to_dict())
