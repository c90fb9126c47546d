from functools import partial

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.experts import EXPERTS, as_pool
from leaderlab.experts.lookahead import check_lookahead
from made_bars import bars_of


def positions(spec, prices):
    (expert,) = as_pool(spec).values()
    return expert.positions(bars_of(prices))


def breakout(prices, window):
    high, low = prices.shift().rolling(window).max(), prices.shift().rolling(window).min()
    sides = (prices > high) * 1.0 - (prices < low)
    return sides.replace(0, np.nan).ffill().fillna(0).where(high.notna())


def reversion(prices, window, band):
    scores = (prices - prices.rolling(window).mean()) / prices.rolling(window).std()
    sides, side = [], 0
    for score in scores:
        side = -np.sign(score) if abs(score) > band else 0 if side * score >= 0 else side
        sides.append(side)
    return pd.Series(sides, index=prices.index).where(scores.notna())


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        ("momentum:lookback=7,scale=2", lambda p: 4 * p.diff(7)),
        ("contrarian", lambda p: -2 * (p - p.iloc[0])),
        ("trend:lookback=9", lambda p: np.sign(p.diff(9))),
        ("opposite:trend:lookback=9", lambda p: -np.sign(p.diff(9))),
        ("crossover:fast=1,slow=30", lambda p: np.sign(p - p.rolling(30).mean())),
        ("crossover:fast=7,slow=33", lambda p: np.sign(p.rolling(7).mean() - p.rolling(33).mean())),
        ("breakout:lookback=1", lambda p: breakout(p, 1)),
        ("breakout:lookback=17", lambda p: breakout(p, 17)),
        ("reversion:lookback=13,band=1.5", lambda p: reversion(p, 13, 1.5)),
        ("crossover:fast=7,slow=999", lambda p: p * np.nan),
    ],
)
def test_built_in_rules_match_pandas(dated_prices, spec, rule):
    np.testing.assert_allclose(positions(spec, dated_prices), rule(dated_prices))


@pytest.mark.parametrize("name", EXPERTS)
def test_no_built_in_expert_looks_ahead(dated_prices, name):
    assert check_lookahead(name, EXPERTS[name](), bars_of(dated_prices)).bars_covered == 399


@pytest.mark.parametrize("spec", ["crossover:fast=3,slow=7", "reversion:lookback=7", "trend:lookback=7"])
def test_rounding_makes_no_signal_once_prices_stand_still(spec):
    prices = pd.Series([*np.random.default_rng(0).uniform(1, 2, 33), *[1.1] * 30])
    assert not positions(spec, prices)[41:].any()


def test_a_list_of_values_expands_to_a_grid_without_its_impossible_cells():
    assert list(as_pool("crossover:fast=5,50,slow=20,100")) == [
        "crossover:fast=5,slow=20",
        "crossover:fast=5,slow=100",
        "crossover:fast=50,slow=100",
    ]
    with pytest.raises(ll.InputError, match="fast must be less than slow"):
        as_pool("crossover:fast=50,slow=20")
    with pytest.raises(ll.InputError, match="whole number"):
        as_pool("trend:lookback=2.5")


def test_the_trend_pool_has_twenty_rules_of_one_size(dated_prices):
    held = ll.backtest(dated_prices, pool="trend").expert_positions
    assert held.shape[1] == 20
    assert set(np.unique(held)) == {-1, 0, 1}


@pytest.mark.parametrize("count", [2, 4])
def test_signals_give_vectorbts_own_positions(dated_prices, count):
    import vectorbt as vbt

    signals = np.random.default_rng(count).random((4, 400)) < 0.3
    signals[count:] = False
    theirs = vbt.Portfolio.from_signals(dated_prices, *signals, size=1, init_cash=1e6).assets()
    result = ll.backtest(dated_prices, {"mine": tuple(signals[:count])})
    np.testing.assert_array_equal(result.positions, theirs[:-1])
    assert result.summary()["lookahead_unchecked"] == ["mine"]


def rarely_peeks(prices):
    held = np.sign(prices.diff(40))
    return held.mask(prices.pct_change().shift(-1) < -0.025, 0.0)


def busily_peeks(prices):
    return np.sign(prices.diff()).mask(prices.pct_change().shift(-1) > 0.02, 1.0)


PEEKERS = {
    "tomorrow": lambda p: np.sign(p.shift(-1) - p),
    "tomorrow, filled": lambda p: (p.shift(-1) > p) * 1.0,
    "next week": lambda p: np.sign(p.diff(-5)).fillna(0),
    "centred": lambda p: np.sign(p.rolling(11, center=True, min_periods=1).mean() - p),
    "whole mean": lambda p: np.sign(p.mean() - p),
    "whole deviation": lambda p: p.diff() / p.std(),
    "rank": lambda p: p.rank(pct=True),
    "backfilled": lambda p: p.rolling(20).mean().bfill() - p,
    "month's last": lambda p: np.sign(p.groupby(p.index.to_period("M")).transform("last") - p),
    "rolled": lambda p: np.sign(np.roll(p.to_numpy(), -1) - p.to_numpy()),
    "peeking signals": lambda p: (p.shift(-1) > p, p.shift(-1) < p),
    "fails when short": lambda p: np.sign(p.iloc[399] - p),
    "rare": rarely_peeks,
    "rare among many trades": busily_peeks,
}
HONEST = {
    "rolling": lambda p: (p - p.rolling(20).mean()) / p.rolling(20).std(),
    "exponential": lambda p: p.ewm(span=10).mean() - p.ewm(span=30, adjust=False).mean(),
    "expanding": lambda p: np.sign(p.expanding(5).median() - p),
    "lagged": lambda p: np.log(p).diff().shift(1),
    "from a fixed bar": lambda p: (p - p.iloc[30]).where(np.arange(len(p)) >= 30),
    "weekdays": lambda p: p.index.day_of_week == 0,
    "signals": lambda p: (p > p.rolling(5).mean(), p < p.rolling(20).mean()),
    "edits its input": lambda p: p.__imul__(0) + 1,
}


@pytest.mark.parametrize("name", PEEKERS)
def test_look_ahead_is_refused(dated_prices, name):
    for rule in (PEEKERS[name], ll.opposite(PEEKERS[name])):
        with pytest.raises(ll.LookAheadError, match=rf"{name}.* looks ahead: its position at bar \d+ \(20"):
            ll.backtest(dated_prices, {name: rule, "hold": "hold"})


def test_the_refusal_names_the_first_bar_that_changed(dated_prices):
    falls = np.flatnonzero(dated_prices.pct_change().shift(-1) < -0.025)
    assert 0 < len(falls) < 6
    with pytest.raises(ll.LookAheadError, match=f"at bar {falls[0]} "):
        ll.backtest(dated_prices, [rarely_peeks])


def test_a_peek_on_one_dull_bar_is_found_by_the_further_cuts(dated_prices):
    def sly(prices):
        return prices.diff().mask(np.arange(len(prices)) == 203, prices.diff(-1) * 1e-3)

    with pytest.raises(ll.LookAheadError, match="at bar 203 "):
        ll.backtest(dated_prices, [sly])


@pytest.mark.parametrize("name", HONEST)
def test_honest_rules_pass(dated_prices, name):
    summary = ll.backtest(dated_prices, {name: HONEST[name], "hold": "hold"}).summary()
    assert summary["lookahead_unchecked"] == []
    assert summary["experts"]["hold"] == pytest.approx(dated_prices.iloc[-1] - dated_prices.iloc[summary["warm_up"]])


def test_rules_that_read_data_of_their_own_are_not_called_checked(dated_prices):
    other = dated_prices.shift(3)
    hidden = {"positions": np.sign(other - dated_prices).fillna(0), "other": other}
    experts = {
        "whole length": lambda p: np.sign(hidden["other"] - p).fillna(0),
        "looked up": lambda p: hidden["positions"].loc[p.index],
        "looked up with a default": lambda p: hidden["positions"].reindex(p.index).fillna(0),
        "in the closure": lambda p: np.sign(other[p.index] - p).fillna(0),
        "bound": ll.opposite(partial(lambda p, other: np.sign(other[p.index] - p).fillna(0), other=other)),
    }
    assert ll.backtest(dated_prices, experts).summary()["lookahead_unchecked"] == list(experts)


def test_a_rule_that_reads_later_dates_is_shown_a_way_that_passes(dated_prices):
    def by_next_row(p):
        return np.sign(p.diff(60)).where(p.index.to_series().dt.month.diff(-1) != 0).ffill()

    def by_calendar(p):
        return np.sign(p.diff(60)).resample("BME").last().reindex(p.index, method="ffill")

    with pytest.raises(ll.LookAheadError, match=r"later dates.*BME"):
        ll.backtest(dated_prices, [by_next_row])
    assert ll.backtest(dated_prices, [by_calendar]).summary()["lookahead_unchecked"] == []
    with pytest.raises(ll.LookAheadError, match="no shift"):
        ll.backtest(dated_prices, {"size of the next move": lambda p: p.diff(-1).abs() > 0.01})


def test_a_bare_pair_of_signals_is_one_expert(dated_prices):
    signals = dated_prices.diff(5) > 0, dated_prices.diff(20) < 0
    assert ll.backtest(dated_prices, signals).positions.equals(ll.backtest(dated_prices, {"x": signals}).positions)


def test_missing_signals_are_warm_up(dated_prices):
    def rule(p):
        change = p.diff(200)
        return (change > 0).where(change.notna()), change < 0

    assert ll.backtest(dated_prices, [rule, "hold"]).summary()["warm_up"] == 200


def test_a_built_in_that_the_pool_has_already_is_taken_once():
    assert list(as_pool("trend:lookback=10,20", "trend")) == [*as_pool(pool="trend"), "trend:lookback=10"]


def test_a_files_helper_is_not_traded(tmp_path):
    file = tmp_path / "rules.py"
    file.write_text("def sma(x, n=50): return x.rolling(n).mean()\ndef rule(p): return p > sma(p)\n")
    with pytest.raises(ll.InputError, match="rule uses sma"):
        as_pool(str(file))
    assert list(as_pool(f"{file}:rule")) == ["rule"]


def test_what_cannot_be_checked_is_named(dated_prices):
    stored, past = (np.sign(dated_prices.diff(lag)).fillna(0) for lag in (-1, 1))
    experts = {"series": stored, "closure": lambda prices: past, "fair": lambda prices: prices.diff()}
    assert ll.backtest(dated_prices, experts).summary()["lookahead_unchecked"] == ["series", "closure"]
    allowed = ll.backtest(dated_prices, {"cheat": PEEKERS["tomorrow, filled"]}, allow_lookahead=True)
    assert allowed.summary()["lookahead_unchecked"] == ["cheat"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda p: p.diff().dropna(), "399 values for 400 prices"),
        (lambda p: None, "no series of values"),
        (lambda p: p.where(np.arange(len(p)) != 100), r"nan at bar 100 \(2020-05-20\)"),
        (lambda p: (np.sign(p.diff(20)), p.diff(20)), "not all True or False"),
        (lambda p: p * np.inf, "inf at bar 0"),
        (lambda p: p * np.nan, "warm-up"),
        (lambda p: p[::-1], "index is not the prices'"),
        (lambda p: ["up"] * len(p), "must give numbers"),
        (lambda p: np.random.default_rng().random(len(p)), "Seed its random numbers"),
        (lambda p: p.rolling(-1).mean(), r"failed at line \d+ of .*test_experts\.py: ValueError"),
    ],
)
def test_a_faulty_expert_is_named_with_its_fault(dated_prices, rule, cause):
    with pytest.raises(ll.InputError, match=cause) as refusal:
        ll.backtest(dated_prices, {"mine": rule})
    assert "'mine'" in str(refusal.value)


def test_a_file_offers_its_public_functions_of_the_prices(tmp_path):
    file = tmp_path / "rules.py"
    file.write_text(
        "from numpy import sign\n"
        "def _helper(p): return p\n"
        "def needs_more(p, n): return p\n"
        "def one(p): return sign(p)\n"
        "def two(p, n=2): return p * n\n"
    )
    assert list(as_pool(str(file))) == ["one", "two"]
    assert list(as_pool([f"{file}:two", f"opposite:{file}:one"])) == ["two", "opposite:one"]
    with pytest.raises(ll.InputError, match=r"no expert 'three'\. It has: one, two"):
        as_pool(f"{file}:three")
    file.write_text("x = 1\ndef broken(p:\n")
    with pytest.raises(ll.InputError, match="syntax error at line 2"):
        as_pool(str(file))


@pytest.mark.parametrize(("file", "count"), [("calm_trend", 1), ("rsi_signals", 1), ("ema_family", 4)])
def test_the_example_strategies_trade(root, wti, file, count):
    result = ll.backtest(wti[:700], str(root / "strategies" / f"{file}.py"), stake=10_000, fees=0.0005)
    summary = result.summary()
    assert (len(summary["experts"]), summary["lookahead_unchecked"]) == (count, [])
    assert summary["costs"] > 0
    assert result.portfolio().total_profit() == pytest.approx(summary["gain"])
