"""Commissions, lots and the least order, checked on the fills alone."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens
from leaderlab.engine.broker import Broker, allowed

FEES = {"*": 0.001, "A1": 0.003}
STRATEGIES = {"pair": {"A0": 0.6, "A1": 0.4}, "even": "equal", "spread": {"A0": 0.5, "A2": -0.5}}


def drawn_account(seed, closes, **fixed):
    generator = np.random.default_rng(seed)
    terms = {
        "fees": FEES,
        "slippage": generator.choice([0, 0.002]),
        "fee_per_share": generator.choice([0, 0.01]),
        "min_fee": generator.choice([0, 1, 4]),
        "lot": [None, 1, 10, 0.1][generator.integers(4)],
        "min_order": generator.choice([0, 0, 300]),
        "capital": generator.choice([5_000, 80_000]),
        "deposit": generator.choice([0, 400, -40]),
        "fill": ["close", "next-open"][seed % 2],
    } | fixed
    if seed % 3 == 0:
        return ll.invest(with_opens(closes), RULES, risk=0.4, band=seed % 4 > 0, **terms), terms
    return ll.allocate(with_opens(closes), strategies=STRATEGIES if seed % 3 == 1 else None, **terms), terms


@pytest.mark.parametrize("seed", range(36))
def test_every_fill_is_one_that_the_broker_takes_at_the_cost_that_it_charges(seed):
    account, terms = drawn_account(seed, closes := market(4, seed=seed))
    fills = account.fills()
    size, value = fills["shares"].abs(), (fills["shares"] * fills["price"]).abs()
    rate = np.where(fills["asset"] == "A1", 0.003, 0.001) * (1 + np.sign(fills["shares"]) * terms["slippage"])
    commission = np.maximum(terms["min_fee"], rate * value + terms["fee_per_share"] * size)
    assert len(fills) > 3
    assert_allclose(fills["cost"], commission + terms["slippage"] * value, rtol=1e-9, atol=1e-9)

    stays_open = fills.groupby("asset")["shares"].cumsum().abs() > 1e-9
    if terms["lot"]:
        assert_allclose(size / terms["lot"], (size / terms["lot"]).round(), atol=1e-8)
    placed_at = value if terms["fill"] == "close" else value * 1.03  # the open differs from the close before it
    assert (placed_at[stays_open] >= max(terms["min_order"], terms["min_fee"]) * (1 - 1e-8)).all()

    times, steps = account.equity.index, account.steps.set_index("time")
    spent = (fills["shares"] * fills["price"] + fills["cost"]).groupby(fills["time"]).sum().reindex(times, fill_value=0)
    paid_in = (terms["deposit"] * (times.month.to_series(index=times).diff().fillna(0) != 0)).cumsum()
    values = account.shares * closes.loc[times]
    worth = terms["capital"] + paid_in - spent.cumsum() + values.sum(axis=1)
    assert_allclose(worth + steps["costs"] * (terms["fill"] == "close"), account.equity, rtol=1e-9)
    if terms["fill"] == "close":
        assert (values.abs().sum(axis=1) <= worth * (1 + 1e-9))[steps["traded"] > 0].all()
    account.portfolio()


@pytest.mark.parametrize("seed", range(12))
def test_vectorbt_agrees_with_holidays_halts_and_delistings(seed):
    account, _ = drawn_account(seed, ragged(seed=seed), rate=0.03)
    assert len(account.portfolio().orders.values) == pytest.approx(len(account.fills()), abs=2)


@pytest.mark.parametrize("terms", [{}, {"min_fee": 20}])
def test_vectorbt_agrees_where_halts_overlap(terms):
    closes = market(3, 100)
    closes.iloc[20:45, 1] = closes.iloc[25:60, 2] = np.nan
    account = ll.allocate(closes, fees=0.01, **terms)
    assert "delisted" in {*account.fills()["reason"]}
    assert account.portfolio().total_profit() == pytest.approx(account.equity.iloc[-1] - 100_000)


@pytest.mark.parametrize("seed", range(0, 24, 2))
def test_the_evenings_orders_are_those_that_the_backtest_goes_on_to_make(seed):
    account, _ = drawn_account(seed, market(4, seed=seed), deposit=300)
    first_of_month = account.equity["2001-09"].index[0]
    for time in [first_of_month, *account.equity.index[[100, 201, 302]]]:
        orders = account.between(None, time).orders()
        assert_allclose(orders["target"], account.shares.loc[time], rtol=1e-9, atol=1e-9)


def test_whole_shares_worked_by_hand():
    """Half of 1,000 is 16.7 and 7.1 shares. 17 and 7 cost 1,000 and 2 in fees, so the one rounded up gives way."""
    closes = {"a": [30, 30], "b": [70, 70]}
    account = ll.allocate(closes, "uniform", fees=0, capital=1000, lot=1, min_fee=1)
    assert account.shares.iloc[0].tolist() == [16, 7]
    assert account.equity.tolist() == [1000, 998]


def test_an_order_that_closes_a_position_goes_however_small():
    account = ll.invest([100.0, 100, 30, 30], {"out": [1, 1, 0, 0]}, fees=0, risk=None, min_order=90_000, jumps="keep")
    assert account.fills()["shares"].tolist() == [1000, -1000]
    assert account.orders({"asset": 0.37}, lot=100)["order"].tolist() == [-0.37]


def test_a_fee_that_leaves_the_cash_short_is_met_by_a_sale():
    """Closing b brings in 1, and costs 5."""
    weights = pd.DataFrame({"a": [0.99, 0.9999, 0.9999], "b": [0.01, 0, 0]})
    closes = {"a": [10.0, 10, 10], "b": [10.0, 0.1, 0.1]}
    account = ll.allocate(closes, strategies={"w": weights}, fees=0, capital=10_010, min_fee=5, lot=1, jumps="keep")
    assert account.shares.to_numpy().tolist() == [[990, 10], [989, 0], [989, 0]]


def test_vectorbt_books_a_sale_that_brings_in_less_than_its_fee():
    account = ll.invest(
        [100.0, 0.01, 0.01], {"out": [0.1, 0, 0]}, fees=0, risk=None, capital=1000, min_fee=5, jumps="keep"
    )
    assert account.equity.iloc[-1] == pytest.approx(890.01)
    assert len(account.portfolio().orders.values) == 2


def test_a_rival_that_cannot_afford_a_lot_is_said_to_be_in_cash():
    account = ll.allocate(market(2) * [1, 100], capital=1000, lot=1, benchmark="A1")
    assert "which ended with 1,000 (lots left it 100% in cash)" in account._repr_html_()


def test_the_learner_is_told_the_fees_of_each_asset_and_nothing_that_depends_on_size():
    closes = market(2)
    both = ll.invest(closes, RULES, fees={"A0": 0.0, "A1": 0.01}, lot=10, min_fee=5, deposit=500).summary()["assets"]
    for name, fee in (("A0", 0.0), ("A1", 0.01)):
        alone = ll.invest(closes[[name]], RULES, fees=fee).summary()["assets"][name]
        assert both[name]["next_weights"] == pytest.approx(alone["next_weights"])
    plain = ll.allocate(market(), strategies=STRATEGIES)
    real = ll.allocate(market(), strategies=STRATEGIES, lot=10, min_fee=5, deposit=500)
    assert_allclose(real.expert_weights, plain.expert_weights, rtol=1e-12)


def test_benchmarks_and_luck_copies_pay_the_broker_too():
    terms = {"fees": 0, "capital": 2_000, "min_fee": 1}
    account = ll.allocate(market(), **terms)
    summary, free = account.summary(), ll.allocate(market(), fees=0, capital=2_000)
    assert summary["benchmarks"]["buy_and_hold"]["costs"] == 3
    assert summary["benchmarks"]["equal_weights"]["costs"] > 300
    assert summary["equity_at_plain_costs"] == pytest.approx(free.equity.iloc[-1])
    assert np.mean(account.luck(19)["copy_sharpes"]) < np.mean(free.luck(19)["copy_sharpes"]) - 1
    said = account._repr_html_()
    assert "told of no costs" in said and "--min-order" in said and "old share counts" not in said
    assert "old share counts" in ll.allocate(market(), lot=1)._repr_html_()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"lot": 10_000}, "a lot of 10000 costs at least"),
        ({"lot": 0}, "lot must be a finite number above 0"),
        ({"min_order": 2e5}, "min_order is 200,000"),
        ({"min_fee": -1}, "min_fee must be"),
        ({"min_fee": 1e5}, "could not trade"),
        ({"fee_per_share": 50}, "half a cent is 0.005"),
        ({"fees": {"A0": 0.001}}, "no rate for A1, A2"),
        ({"slippage": {"*": 0, "SPY": 0.001}}, "names SPY, which is not among the assets"),
        ({"fees": {"*": 5}}, "10 basis points"),
        ({"fees": {}}, "name each asset once"),
    ],
)
@pytest.mark.parametrize("keep", [ll.invest, ll.allocate])
def test_bad_settings_are_refused(keep, terms, message):
    with pytest.raises(ll.InputError, match=message):
        keep(market(), **terms)


def test_compounded_returns_have_no_shares():
    with pytest.raises(ll.InputError, match="no real shares"):
        ll.allocate(market().pct_change().dropna(), values="returns", lot=1)


def test_the_command_takes_all_of_it_and_records_it(command):
    (closes := market()).rename_axis("date").to_csv("prices.csv")
    (index := market(1, seed=5)["A0"]).rename("close").rename_axis("date").to_csv("index.csv")
    (deposits := pd.Series([500.0, -200.0], closes.index[[50, 90]])).rename("amount").rename_axis("date").to_csv(
        "in.csv"
    )
    line = "allocate prices.csv --fees 0.1%,A1=0.003 --fee-per-share 0.01 --min-fee 1 --lot 5 --min-order 200"
    line += " --deposit in.csv --benchmark index.csv"
    summary = json.loads(command(*line.split(), "--json", "--no-report", "--out", "out")[1])
    terms = {"fee_per_share": 0.01, "min_fee": 1, "lot": 5, "min_order": 200, "deposit": deposits, "benchmark": index}
    account = ll.allocate(closes, fees=FEES, **terms)
    for key in ("final_equity", "deposited", "beta", "order_count"):
        assert summary[key] == pytest.approx(account.summary()[key])
    assert_allclose(pd.read_csv("out/fills.csv")["shares"], account.fills()["shares"])
    assert pd.read_csv("out/fills.csv", parse_dates=["time"])["time"].tolist() == account.fills()["time"].tolist()
    assert_allclose(pd.read_csv("out/trades.csv")["gain"], account.trades()["gain"])
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary


def test_half_a_lot_rounds_the_same_way_at_any_price():
    for price in np.random.default_rng(0).uniform(1, 100, 200):
        tariff = Broker(lot=1).tariff(["A"], np.array([price]))
        for side in (-1, 1):
            held = side * 13 * price
            assert allowed(held, held / 2, 0, tariff, False) / price == pytest.approx(side * 7)
