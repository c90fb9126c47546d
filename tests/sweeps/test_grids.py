"""Ranges, `ll.grid`, the table's columns of settings, and what a sweep refuses."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from account_reference import market
from leaderlab.analysis.sweeps.settings import Axes
from leaderlab.api import sweep as api
from leaderlab.core.specs import values_in

CLOSES = market(1, 300)["A0"]
FIGURES = ["final_equity", "cagr", "sharpe", "max_drawdown_pct", "trades"]


def above(prices, window, margin=0):
    return np.sign(prices - prices.rolling(window).mean() * (1 + margin))


def settings(experts):
    return ll.sweep(CLOSES, experts, allow_lookahead=True).table.drop(columns=FIGURES)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2..5", "2 3 4 5"),
        ("110..122:5", "110 115 120"),
        ("0.1..0.3:0.1", "0.1 0.2 0.3"),
        (" 7 .. 7 ", "7"),
        ("-1..1", "-1 0 1"),
        ("2%..6%:2%", "2% 4% 6%"),
        ("1ATR..2atr:.5atr", "1.0atr 1.5atr 2.0atr"),
    ],
)
def test_a_range_has_both_its_ends(text, values):
    assert values_in(text) == values.split()


@pytest.mark.parametrize("text", ["5..2", "1..", "1...4", "1..4:0", "1..4:-1", "0.5..2", "2%..10", "2%..9%:1", "a..b"])
def test_a_range_that_could_mean_something_else_is_refused(text):
    with pytest.raises(ll.InputError, match="Cannot read the range"):
        values_in(text)


def test_the_table_has_the_grids_order_without_repeats_or_pairs_that_do_not_rise():
    table = settings("crossover:fast=9,2..4,3,slow=4..10:6")
    assert table.to_numpy().tolist() == [[9, 10], [2, 4], [2, 10], [3, 4], [3, 10], [4, 10]]
    assert (table.index[0], list(table), {*table.dtypes}) == (
        "crossover:fast=9,slow=10",
        ["fast", "slow"],
        {np.dtype(int)},
    )
    pd.testing.assert_frame_equal(settings(ll.grid("crossover", fast=[9, 2, 3, 4], slow=range(4, 11, 6))), table)


def test_kinds_of_rules_and_exits_get_columns_too():
    table = settings(["trend:lookback=5 with stop=2%..4%:2%,trail=none,1atr", *ll.grid(above, window=7), "hold"])
    expected = {
        "rule": ["trend"] * 4 + ["above", "hold"],
        "lookback": [5, 5, 5, 5, -1, -1],
        "window": [-1, -1, -1, -1, 7, -1],
        "stop": [0.02, 0.02, 0.04, 0.04, -1, -1],
        "trail": [-1, "1atr", -1, "1atr", -1, -1],
    }
    assert table.astype(object).fillna(-1).to_dict("list") == expected


def test_different_functions_of_one_name_are_different_kinds():
    one, other = (ll.grid(lambda prices, n, side=side: side * above(prices, n), n=[5, 9]) for side in (1, -1))
    bound = {f"{size}": ll.grid(partial(above, margin=size), window=[5, 9]) for size in (0, 0.01)}
    kinds = settings({"a": one, "b": other} | bound)["rule"]
    assert kinds.tolist() == np.repeat(["<lambda>", "<lambda> (2)", "above", "above (2)"], 2).tolist()


@pytest.mark.parametrize(
    ("values", "own", "near", "is_at_edge"),
    [
        ([20, 5, None, 10], 20, [10], True),
        ([20, 5, None, 10], None, [], False),
        (["8atr", "1atr", "3%", "10atr", "4atr"], "8atr", ["10atr", "4atr"], False),
        (["10%", "2atr", "3%", "2.5%"], "10%", ["3%"], True),
        (["sma", "ema", "median"], "ema", [], False),
        ([1e-7, 0.5, -2.0, 1e-5], 1e-7, [-2.0, 1e-5], False),
    ],
)
def test_only_numbers_in_one_unit_are_near_each_other_however_they_are_listed(values, own, near, is_at_edge):
    table = ll.sweep(CLOSES, ll.grid(lambda prices, value: prices * 0, value=values), allow_lookahead=True).table
    axes = Axes(table, values.index(own))
    assert ([values[place] for place in axes.neighbours], axes.at_edge) == (near, ["value"] * is_at_edge)
    assert (table["value"].dtype == float) == (not isinstance(values[0], str))


def test_the_verdict_says_when_pairs_were_left_out():
    whole, cut = (ll.sweep(CLOSES, f"crossover:fast=47..{last} with stop=5%")._repr_html_() for last in (49, 50))
    assert "no rule where fast is not below slow, which is 50 by default." in cut and "no rule where" not in whole


def test_a_functions_settings_reach_it_as_they_were_given():
    seen = []

    def rule(prices, size, kind, average):
        seen.append((size, kind, average))
        return prices * 0

    rules = ll.grid(rule, size=np.arange(0.1, 0.35, 0.1), kind="wide", average=[np.mean, np.median])
    assert settings(rules).index[-1] == "rule:size=0.3,kind=wide,average=median"
    assert {*seen} == {(size, "wide", average) for size in (0.1, 0.2, 0.3) for average in (np.mean, np.median)}


def test_a_grid_is_a_list_of_experts_anywhere():
    by_hand = {"a": lambda prices: above(prices, 5), "b": lambda prices: above(prices, 9)}
    found, expected = (ll.invest(CLOSES, rules).equity for rules in (ll.grid(above, window=[5, 9]), by_hand))
    pd.testing.assert_series_equal(found, expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.grid(above, windw=[5]), "above cannot take the prices and then these settings"),
        (lambda: ll.grid(above, prices=[5]), "above cannot take the prices"),
        (lambda: ll.grid(above, window=[]), "Give window at least one value"),
        (lambda: ll.grid(above), "a function and its settings"),
        (lambda: ll.grid(5, window=[5]), "a function and its settings"),
        (lambda: ll.grid(above, window=[lambda: 1, lambda: 2]), "Two values of window have the same name"),
        (lambda: ll.grid("crossover", fast=[60, 70]), "fast must be less than slow"),
        (lambda: ll.sweep(CLOSES), "Give a grid of rules"),
        (lambda: ll.sweep(CLOSES, "trend", strategies="equal"), "cannot have both"),
        (lambda: ll.sweep(CLOSES, "trend", every="month"), "is for portfolio strategies"),
        (lambda: ll.sweep(CLOSES, "rotation", long_only=True), "is for rules"),
        (lambda: ll.sweep(CLOSES, above, window=[5, 9]), "sweep has no option 'window'. Give a function's settings"),
        (lambda: ll.sweep(CLOSES, "trend:lookback=10-50"), "a range such as 10..50:5"),
        (lambda: ll.sweep(CLOSES, "rules.py:above:window=5..9"), "a file's rule takes no settings here"),
        (lambda: ll.grid(above, window=5, margin=CLOSES), "bind it first"),
        (lambda: ll.grid(above, window=5, margin={"a": 1}), "bind it first"),
        (lambda: ll.grid(above, window=5, margin=[np.ones(3), np.ones(3)]), "bind it first"),
        (lambda: ll.sweep(CLOSES, "trend:lookback=5,299"), "the warm-up of 'trend:lookback=299' takes all 300 prices"),
        (lambda: settings(ll.grid(lambda prices, sharpe: prices * 0, sharpe=[1])), "its own column 'sharpe'"),
        (lambda: ll.sweep(CLOSES, "trend").account("hold"), "The sweep has no rule 'hold'"),
    ],
)
def test_a_refusal_names_its_cause(make, message):
    with pytest.raises(ll.InputError, match=message):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: ll.sweep(CLOSES, "trend:lookback=1..1000000000000"),
        lambda: ll.sweep(CLOSES, "crossover:fast=1..1000,slow=1001..1501"),
        lambda: ll.sweep(CLOSES, "trend:lookback=1..100 with stop=1%..99%,target=1%..99%"),
        lambda: ll.grid(above, window=range(1000), margin=range(501)),
    ],
)
def test_a_grid_past_the_limit_is_refused_before_it_is_expanded(make):
    settings("trend with stop=1%")
    tracemalloc.start()
    with pytest.raises(ll.InputError, match="past the limit of 500,000"):
        make()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_too_many_rules_for_the_prices_are_refused(monkeypatch):
    monkeypatch.setattr(api, "MAX_SWEPT_CELLS", 900)
    assert len(settings("trend:lookback=1..3")) == 3
    with pytest.raises(ll.InputError, match="1,200 rules × prices are past the limit"):
        settings("trend:lookback=1..4")
