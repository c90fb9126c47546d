"""Stops, targets and time limits: on worked bars, against vectorbt, and against a plain loop."""

import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arch.data import nasdaq, sp500
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pypdf import PdfReader

import leaderlab as ll
from account_reference import market, ragged
from leaderlab.analysis.run_luck import _expert_ratios
from leaderlab.engine.replays import Replays
from leaderlab.engine.targets import spliced

OHLC = ["open", "high", "low", "close"]
FLAT = (100, 100, 100, 100)


def worked(*rows):
    return pd.DataFrame(rows, pd.bdate_range("2020", periods=len(rows)), OHLC, dtype=float)


def wide_bars(close, seed=0):
    generator, close = np.random.default_rng(seed), close.dropna()
    opens = close.shift().fillna(close) * np.exp(generator.normal(0, 0.008, len(close)))
    up, down = np.exp(np.abs(generator.normal(0, 0.012, (2, len(close)))))
    high, low = np.maximum(opens, close) * up, np.minimum(opens, close) / down
    return pd.DataFrame({"open": opens, "high": high, "low": low, "close": close})


def crossing(fast, slow, leaves=True, short=False):
    def rule(prices):
        gap = prices.rolling(fast).mean() - prices.rolling(slow).mean()
        up, down, never = (gap > 0) & (gap.shift() <= 0), (gap < 0) & (gap.shift() >= 0), gap > np.inf
        return (never, never, down, up) if short else (up, down if leaves else never)

    return rule


@pytest.mark.parametrize(
    ("bar", "price", "reason", "both"),
    [
        ((99, 101, 94, 96), 95, "stop", 0),
        ((99, 101, 95, 96), 95, "stop", 0),
        ((92, 99, 91, 98), 92, "stop", 0),
        ((101, 112, 99, 104), 110, "target", 0),
        ((112, 113, 94, 96), 112, "target", 0),
        ((101, 112, 94, 111), 95, "stop", 1),
        ((93, 112, 92, 111), 93, "stop", 0),
    ],
)
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("play", [ll.backtest, lambda *given, **terms: ll.invest(*given, risk=None, **terms)])
def test_a_bar_is_taken_as_open_stop_target_close(play, side, bar, price, reason, both):
    bars = worked(FLAT, bar, FLAT)
    if side < 0:
        bars, price = (200 - bars).rename(columns={"high": "low", "low": "high"}), 200 - price
    result = play(bars, ll.with_exits("hold" if side > 0 else "opposite:hold", stop=0.05, target=0.1), fees=0)
    (trade,) = result.trades().to_dict("records")
    assert (trade["exit_time"], trade["exit_price"], trade["reason"]) == (bars.index[1], pytest.approx(price), reason)
    assert result.summary()["exits"]["both_touched"] == both
    assert ("the stop was assumed" in result._repr_html_()) == both
    assert result.portfolio().total_profit() == pytest.approx(result.fills()["shares"][0] * (price - 100))


def test_at_the_next_open_levels_count_from_the_fill_and_its_own_bar_is_tested():
    bars = worked(FLAT, (110, 111, 104, 108), FLAT)
    run = ll.backtest(bars, "hold with stop=5%", fill="next-open", slippage=0.01)
    assert run.fills()[["price", "cost"]].to_numpy().tolist() == [[110, 1.1], [104.5, 1.045]]
    assert run.summary()["gain"] == pytest.approx(-5.5 - 2.145)
    assert run.portfolio().total_profit() == pytest.approx(-5.5 - 2.145)


def test_a_trailing_stop_follows_only_finished_bars():
    bars = worked((100, 120, 100, 100), (100, 110, 98, 105), (105, 106, 104, 105), FLAT)
    assert ll.backtest(bars, "hold with trail=5%").trades()["exit_price"].tolist() == [104.5]


def test_with_closes_alone_exits_fill_at_the_close_and_the_report_says_so():
    account = ll.invest([100, 97, 93, 90], "hold with stop=5%", fees=0, risk=None)
    assert account.trades()[["exit_price", "reason"]].to_numpy().tolist() == [[93, "stop"]]
    assert "only closes" in account._repr_html_()
    assert account.between(None, 2).orders()["order"].tolist() == [-1000]


@pytest.mark.parametrize("bar", [(0, 101, 99, 100), (100, 101, 0, 100), (np.nan, 101, 90, 100)])
def test_a_price_that_a_bar_lacks_meets_no_stop(bar):
    run = ll.backtest(worked(FLAT, bar, FLAT), "hold with stop=5%")
    assert run.trades()["reason"].tolist() == ["open"]
    assert run.summary()["exits"]["bars_without_range"] == 1


def test_only_an_entry_signal_on_a_later_bar_opens_the_position_again():
    bars = worked(FLAT, (100, 100, 90, 100), FLAT, FLAT, FLAT)
    signals = np.array([1, 1, 0, 1, 0], bool), np.zeros(5, bool)
    assert ll.backtest(bars, ll.with_exits(signals, stop=0.05)).positions.tolist() == [1, 0, 0, 1]
    assert ll.backtest(bars, ll.with_exits([1, 1, 1, -1, -1], stop=0.05)).positions.tolist() == [1, 0, 0, -1]


@pytest.mark.parametrize(
    ("data", "rule", "exits", "theirs", "total", "count"),
    [
        (
            nasdaq,
            crossing(10, 20),
            {"stop": 0.05, "target": 0.1},
            {"sl_stop": 0.05, "tp_stop": 0.1},
            123_543.682798,
            131,
        ),
        (nasdaq, crossing(20, 50, False), {"trail": 0.08}, {"sl_stop": 0.08, "sl_trail": True}, 170_059.604323, 40),
        (
            sp500,
            crossing(10, 50, short=True),
            {"stop": 0.03, "target": 0.06},
            {"sl_stop": 0.03, "tp_stop": 0.06, "size": 20},
            90_946.779603,
            68,
        ),
    ],
)
def test_real_bars_give_vectorbts_trades(data, rule, exits, theirs, total, count):
    import vectorbt

    bars = data.load().rename(columns=str.lower)[OHLC]
    signals = dict(zip(["entries", "exits", "short_entries", "short_exits"], rule(bars["close"]), strict=False))
    expected = vectorbt.Portfolio.from_signals(**bars, **signals, **theirs, fees=0.001, init_cash=1e5)
    if size := theirs.get("size"):
        result = ll.backtest(bars, ll.with_exits(rule, **exits), fees=0.001)
    else:
        result = ll.invest(bars, ll.with_exits(rule, **exits), fees=0.001, risk=None)
    gains = result.trades()["gain"] * (size or 1)
    assert_allclose(gains, expected.trades.values["pnl"], rtol=1e-8)
    assert 1e5 + gains.sum() == pytest.approx(total, rel=1e-9)
    assert result.summary()["trades"]["count"] == count
    assert result.summary()["trades"]["profit_factor"] == pytest.approx(expected.trades.profit_factor())


def plain_fills(bars, asked, start, at_open, delay, stop=None, target=None, trail=None, max_bars=None):
    """One share's fills, as (bar, shares, price), by a loop that knows nothing of lanes or tables."""
    opens, highs, lows, closes = (bars[name].to_numpy() for name in OHLC)
    ranges = np.maximum(highs[1:], closes[:-1]) - np.minimum(lows[1:], closes[:-1])
    atr = {14: ranges[:14].mean()}
    for bar in range(15, len(bars)):
        atr[bar] = (13 * atr[bar - 1] + ranges[bar - 1]) / 14
    fills, side, last, entry, best, since = [], 0, 0, 0, 0, 0

    def away(distance, price):
        return np.inf if not distance else 2 * atr[since] if distance == "2atr" else distance * price

    for signal in range(start, len(bars) - 1 - delay):
        bar = signal + delay + 1
        price, wanted = opens[bar] if at_open else closes[bar - 1], side
        if asked[signal] != last:
            wanted, entry, best, since, last = asked[signal], price, price, signal, asked[signal]
        elif signal - since == max_bars:
            wanted = 0
        if wanted != side:
            fills.append((bar - (not at_open), wanted - side, price))
        if side := wanted:
            loss = side * max(side * entry - away(stop, entry), side * best - away(trail, best))
            win, (worst, top) = entry + side * away(target, entry), (lows[bar], highs[bar])[::side]
            met = [opens[bar]] * bool(side * opens[bar] <= side * loss or side * opens[bar] >= side * win)
            met += [loss] * bool(side * worst <= side * loss) + [win] * bool(side * top >= side * win)
            best = side * max(side * best, side * top)
            if met:
                fills, side = [*fills, (bar, -side, met[0])], 0
    return np.array(fills)


EXITS = [
    {"stop": 0.02, "target": 0.03},
    {"stop": "2atr", "max_bars": 6},
    {"trail": "2atr", "target": "2atr"},
    {"trail": 0.04, "stop": 0.025},
]


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_each_expert_earns_what_a_plain_loop_does_and_the_learner_holds_their_blend(fill, delay):
    bars = wide_bars(market(1, seed=delay)["A0"])
    asked = np.sign(bars["close"].diff(20)).fillna(0).astype(int).to_numpy()
    pool = [ll.with_exits("trend", **each) for each in EXITS]
    run = ll.backtest(bars, [*pool, "opposite:trend with stop=1%", "hold"], fees=0.001, fill=fill, delay=delay)
    for exits, rule in zip(EXITS, pool, strict=True):
        expected = plain_fills(bars, asked, 20, fill != "close", delay, **exits)
        _, shares, prices = expected.T
        gain = shares.sum() * bars["close"].iloc[-1] - shares @ prices - 0.001 * np.abs(shares) @ prices
        assert run.summary()["experts"][rule.spec] == pytest.approx(gain)
        alone = ll.backtest(bars, rule, fill=fill, delay=delay).fills()
        assert_allclose(alone.assign(time=bars.index.get_indexer(alone["time"]))[["time", "shares", "price"]], expected)
    summary = run.summary()
    gross = ll.backtest(bars, [*pool, "opposite:trend with stop=1%", "hold"], fill=fill, delay=delay).gains
    assert summary["gross_gain"] - summary["costs"] == pytest.approx(summary["gain"])
    assert summary["experts_costs"] - summary["netting_saved"] + summary["switching_paid"] == pytest.approx(
        summary["costs"]
    )
    assert run.trades()["gain"].sum() == pytest.approx(summary["gain"]) == run.portfolio().total_profit()
    assert summary["equal_weights_gain"] == pytest.approx(run.with_learner("uniform").summary()["gain"])
    assert summary["bound_held"] and summary["equal_weights_gain"] < gross.mean(axis=1).sum()
    sweep = run.fee_sweep()
    assert (
        sweep.gains[sweep.fees == 0.001] == pytest.approx(summary["gain"]) == sweep.gains_as_traded[sweep.fees == 0.001]
    )

    early, late = run.between(None, "2001-09-12"), run.between("2001-09-13")
    assert early.trades()["gain"].sum() + late.portfolio().total_profit() == pytest.approx(summary["gain"])
    assert early.summary()["exits"]["stops"] + late.summary()["exits"]["stops"] == summary["exits"]["stops"]
    assert late.trades()["gain"].sum() == pytest.approx(late.summary()["gain"])


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_a_luck_copy_plays_the_exits_as_a_backtest_of_that_copy_would(fill):
    bars, rules = (
        wide_bars(market(1)["A0"]),
        ["trend with trail=2atr,target=4%", ll.with_exits(crossing(3, 9), stop=0.02)],
    )
    run, paths = ll.backtest(bars, rules, fees=0.001, fill=fill, stake=500), market(11, seed=4).to_numpy()
    replays = Replays.of(run._traded)
    found = np.concatenate([replays.step_gains(run.learner) for _ in replays.on_each(paths)])
    for path in (0, 10):
        copy = run._orders.bars.with_closes(paths[:, path].copy()).frame()
        assert_allclose(
            found[path], ll.backtest(copy, rules, fees=0.001, fill=fill, stake=500).steps["step_gain"], atol=1e-9
        )
    assert 0 < run.luck(19)["p_value"] <= 1


def test_the_experts_tests_on_copies_count_the_exits_prices():
    run = ll.backtest(wide_bars(market(1)["A0"]), "trend with stop=1%,3%")
    ratios = _expert_ratios(run._traded, Replays.of(run._traded).on_the_same_prices())[0, :2]
    assert_allclose(ratios, run.gains.sum() / (run.gains**2).sum() ** 0.5)


def test_a_sampled_run_that_follows_one_expert_gains_what_that_expert_does():
    run = ll.backtest(wide_bars(market(1)["A0"]), "trend with stop=1%,3%", fees=0.001)
    assert_allclose(run._gains_following(np.ones(len(run.gains), int)), run.gains.iloc[:, 1], atol=1e-12)


def test_the_walk_forward_choice_takes_the_exits_of_the_learner_that_it_follows():
    first = ll.invest(wide_bars(market(1)["A0"]), POOL)
    second = first.with_learner("ftl")
    targets = spliced([first._plan.targets, second._plan.targets], np.ones(len(first.returns), int))
    assert_allclose(first._review.beside(targets).books.equity, second.equity)


def test_when_one_of_two_rules_stops_out_the_account_trades_its_half_at_that_price():
    bars = worked(FLAT, (100, 100, 92, 96), (96, 96, 85, 88), FLAT)
    account = ll.invest(bars, ll.with_exits("hold", stop=[0.05, 0.1]), "uniform", fees=0, risk=None)
    stops = account.fills().query("reason == 'stop'")
    assert stops["price"].tolist() == [95, 90]
    assert stops["shares"].iloc[0] == -500
    assert account.equity.iloc[1] == 100_000 - 500 * 5 - 500 * 4
    assert account.shares.iloc[2].tolist() == [0]
    assert account.summary()["benchmarks"]["without_exits"]["final_equity"] == pytest.approx(100_000)


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_the_band_does_not_hold_back_a_small_part_that_leaves_at_a_close(fill):
    rules = {"stopped": "hold with stop=5%", **{str(place): "hold" for place in range(9)}}
    bars = worked(FLAT, FLAT, *[(94, 94, 94, 94)] * 3)[["open", "close"]]
    account = ll.invest(bars, rules, "uniform", fees=0, risk=None, fill=fill)
    assert account.fills()["shares"].tolist() == pytest.approx([1000, -100])
    assert account.fills()["reason"].tolist() == ["signal", "stop"]
    assert account.between(None, bars.index[2]).orders()["order"].tolist() == pytest.approx([-100])


def test_the_exit_of_a_hedge_adds_only_what_the_cap_allows():
    bars = worked(FLAT, (100, 140, 100, 140), FLAT)
    rules = {"long": np.full(3, 3.0), "short": ll.with_exits(np.full(3, -1.0), stop=0.1)}
    for leverage, shares in ((1, 0), (2, 500)):
        account = ll.invest(bars, rules, "uniform", fees=0, risk=None, leverage=leverage, jumps="keep")
        assert account.fills().query("reason == 'stop'")["shares"].sum() == pytest.approx(shares, abs=1e-6)


POOL = ["trend with stop=2%,1atr,target=4%", "reversion with trail=3%,max_bars=2", "breakout", "hold"]


def ragged_bars(seed=0):
    return {name: wide_bars(close, seed) for name, close in ragged(seed=seed).items()}


@pytest.mark.parametrize("fill", ["close", "next-open"])
@pytest.mark.parametrize("terms", [{}, {"lot": 1, "min_fee": 1, "deposit": 900, "long_only": True}, {"leverage": 3}])
def test_vectorbt_books_every_exit_and_the_future_changes_none(fill, terms):
    bars = ragged_bars()
    account = ll.invest(bars, POOL, risk=0.3, fill=fill, slippage=0.001, **terms)
    fills = account.fills()
    assert {"signal", "stop", "target", "time", "delisted"} == {*fills["reason"]}
    for name, own in fills.query("reason in ('stop', 'target')").groupby("asset"):
        assert (own["price"].to_numpy() >= bars[name]["low"][own["time"]] * (1 - 1e-12)).all()
        assert (own["price"].to_numpy() <= bars[name]["high"][own["time"]] * (1 + 1e-12)).all()
    assert len(account.portfolio().orders.values) == pytest.approx(len(fills), rel=0.01)
    cut = ll.invest(
        {name: each[:"2001-08-15"] for name, each in bars.items()}, POOL, risk=0.3, fill=fill, slippage=0.001, **terms
    )
    assert_allclose(cut.equity, account.equity[:"2001-08-15"], rtol=1e-12)
    assert_allclose(account.between(None, "2001-08-15").equity, cut.equity, rtol=1e-12)
    assert_allclose(account.between("2001-08-16").equity, account.equity["2001-08-15":], rtol=1e-12)
    account.between("2001-08-16").portfolio()


def test_an_assets_learner_is_told_each_rules_true_gain():
    bars = wide_bars(market(1)["A0"])
    account = ll.invest(bars, POOL, fees=0.001, risk=None)
    run = ll.backtest(bars, POOL, fees=0.001, stake=1)
    own = account.summary()["assets"]["asset"]
    assert own["best_gain"] == pytest.approx(run.summary()["best_gain"])
    assert own["next_weights"] == pytest.approx(run.summary()["next_weights"])
    both = {name: wide_bars(close) for name, close in market(2).items()}
    free = ll.invest(both, POOL, fees=0, risk=None, band=False, leverage=2).summary()
    assert free["unattributed_gain"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("play", [ll.backtest, lambda *given: ll.invest(*given, risk=None)])
def test_the_evenings_levels_are_those_at_which_the_next_bar_fills(play):
    bars = wide_bars(market(1)["A0"])
    result, checked = play(bars, "trend with trail=2atr,target=5%"), 0
    for fill in result.fills().query("reason != 'signal'").itertuples():
        if fill.price != bars["open"][fill.time] and (checked := checked + 1) < 6:
            (level,) = (
                play(bars[bars.index < fill.time], "trend with trail=2atr,target=5%").exit_orders().to_dict("records")
            )
            assert (level[fill.reason], level["shares"]) == pytest.approx((fill.price, fill.shares))
    assert checked > 5


def test_the_orders_show_the_levels_of_a_lone_rule():
    account = ll.invest(worked(FLAT, FLAT, FLAT), "hold with stop=5%,target=10%,max_bars=7", risk=None)
    assert account.orders({"asset": 0})[["stop", "take_profit"]].iloc[0].tolist() == pytest.approx([95, 110])
    assert account.exit_orders()["bars_left"].tolist() == [5]


def test_rules_that_offset_each_other_still_have_exits_to_place_and_leave_no_sliver():
    rules = ["hold with stop=5%", "opposite:hold"]
    assert ll.invest(worked(FLAT, FLAT), rules, "uniform", risk=None).exit_orders()["shares"].tolist() == pytest.approx(
        [-500]
    )
    account = ll.invest(worked(FLAT, (99, 99, 90, 92), FLAT), [*rules, "hold"], "uniform", risk=None)
    assert account.trades()["reason"].tolist() == ["stop"]


@pytest.mark.parametrize("play", [partial(ll.backtest, stake=1000), partial(ll.invest, band=False, risk=None)])
def test_votes_that_cancel_are_flat(play):
    prices, lookbacks = market(1, 2000)["A0"], [5, 10, 20, 60, 120, 250]
    sides = np.sign(sum(np.sign(prices.diff(each)) for each in lookbacks)).iloc[250:-1]
    result = play(prices, [f"trend:lookback={each}" for each in lookbacks], "uniform")
    assert result.trades()["entry_time"].tolist() == sides.index[(sides.diff() != 0) & (sides != 0)].tolist()


@pytest.mark.parametrize("play", [partial(ll.backtest, stake=1000), partial(ll.invest, fees=0)])
def test_stops_that_earn_through_hidden_gaps_are_no_edge(play):
    result = play(sp500.load(), "opposite:trend:lookback=1 with stop=0.2%")
    assert result.luck(39)["doubts"][-1:] == ["exit_fills"] and "same_close" not in result.luck(39)["doubts"]
    assert all(words in result._repr_html_() for words in ("40% of the bars open at exactly", "result is flattered"))
    assert "exit_fills" not in play(nasdaq.load(), "crossover with stop=2atr").luck(39)["doubts"]


@pytest.mark.parametrize("rule", [crossing(3, 9), lambda prices: np.sign(prices.diff(5))])
def test_an_accounts_test_of_being_late_delays_the_signals_and_not_the_exits(rule):
    def late(prices):
        given = rule(prices)
        return tuple(each.shift(fill_value=False) for each in given) if isinstance(given, tuple) else given.shift()

    bars = wide_bars(market(1)["A0"])
    account, delayed = (ll.invest(bars, ll.with_exits(each, stop=0.02)) for each in (rule, late))
    assert account._evidence(trials=1)[0].score.late_sharpe == pytest.approx(delayed.summary()["sharpe"])


def test_the_true_range_needs_no_open():
    bars = wide_bars(market(1)["A0"])[:16]
    levels = (ll.backtest(each, "hold with stop=2atr").exit_orders() for each in (bars, bars.drop(columns="open")))
    assert next(levels).equals(next(levels))


def test_a_file_may_name_a_grid_of_exits(tmp_path):
    (file := tmp_path / "rules.py").write_text(
        "import leaderlab as ll\ndef up(prices):\n    return prices * 0 + 1\ngrid = ll.with_exits(up, [0.01, 0.02])\n"
    )
    for spec in (str(file), f"{file}:grid"):
        assert list(ll.backtest(market(1), spec).gains) == ["up with stop=1%", "up with stop=2%"]


def test_an_entry_signal_that_looks_ahead_is_caught_although_it_changes_no_position():
    def rule(prices):
        return (prices.shift(-1) > prices) | (np.arange(len(prices)) == 0), prices < 0

    ll.backtest(market(1), rule)
    with pytest.raises(ll.LookAheadError):
        ll.backtest(market(1), ll.with_exits(rule, stop=0.01))


@pytest.mark.parametrize(
    ("exits", "message"),
    [
        ({"stop": 5}, 'For 5%, give 0.05 or "5%"'),
        ({"target": 10}, "For 10%, give 0.1"),
        ({"stop": -0.05}, "between 0 and 1"),
        ({"trail": "150%"}, "between 0 and 1"),
        ({"stop": "atr"}, 'such as "2atr"'),
        ({"stop": True}, "not True"),
        ({"max_bars": 0}, "whole number from 1"),
        ({"rule": "trend:lookback=5,stop=0.05", "target": 0.1}, "Write exits after the rule"),
        ({}, "No exit is set"),
        ({"rule": "trend with stop=5%", "target": 0.1}, "has exits already"),
        ({"rule": "trend with stp=5%", "target": 0.1}, "Unknown exit 'stp'"),
    ],
)
def test_bad_exits_are_refused(exits, message):
    with pytest.raises(ll.InputError, match=message):
        ll.with_exits(**{"rule": "trend"} | exits)


def test_a_rule_with_exits_cannot_be_turned_around():
    with pytest.raises(ll.InputError, match="Turn the rule around first"):
        ll.opposite(ll.with_exits("trend", stop=0.05))


def test_a_study_plays_exits_as_a_run_of_its_path_does():
    study = ll.study(0.7, paths=3, steps=200, seed=1, experts=["trend with stop=1%,2%"])
    run = ll.backtest(ll.simulate(0.7, 200, 1, path=2), "trend with stop=1%,2%")
    assert study.paths["gain"].iloc[2] == pytest.approx(run.summary()["gain"])
    assert run.summary()["exits"]["stops"] > 0


@pytest.mark.parametrize("name", ["run", "invest"])
def test_the_commands_take_exits_record_them_and_give_the_levels(command, name):
    wide_bars(market(1)["A0"]).rename_axis("date").to_csv("bars.csv")
    Path("mine.py").write_text(
        "import leaderlab as ll\ndef up(prices):\n    return prices * 0 + 1\nstopped = ll.with_exits(up, stop=0.9)\n"
    )
    rest = ["--json", "--trials", 9, "--out", "out"]
    summary = json.loads(command(name, "bars.csv", "--pool", "trend", "--stop", "2atr,9%", "--max-bars", 90, *rest)[1])
    assert len(summary["experts"]) == 2 * 18 + 2 and "hold" in summary["experts"]
    assert len(pd.read_csv("out/exits.csv")) == len(summary["exit_orders"]) > 0
    assert "Exits to place" in " ".join(page.extract_text() for page in PdfReader("out/report.pdf").pages)
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--no-report", *rest)[1]) == summary
    summary = json.loads(command(name, "bars.csv", "--expert", "mine.py", "--no-report", *rest)[1])
    assert list(summary["experts"]) == ["up with stop=90%"] and "mine.py:stopped" in summary["command"]
    assert "For 5%, give 0.05" in command(name, "bars.csv", "--stop", 5)[2]


def test_a_stakes_daily_resets_are_no_trades_and_a_change_of_side_is_two():
    prices = market(1)["A0"]
    run = ll.backtest(prices, "trend", fees=0.001, stake=1000)
    sides = np.sign(run.positions)
    trades, theirs = run.trades(), run.portfolio().positions.values
    assert trades["entry_time"].tolist() == sides.index[sides.diff() != 0].tolist()
    assert_allclose(trades["gain"], theirs["pnl"])
    assert trades["reason"].tolist() == ["signal"] * (len(trades) - 1) + ["open"]
    assert run.summary()["trades"]["win_rate"] == pytest.approx((theirs["pnl"][:-1] > 0).mean())
    marks = [each for each in run.plot("price", Figure().subplots()).lines if each.get_marker() in "^v"]
    assert sorted(price for each in marks for price in each.get_ydata()) == sorted(trades["entry_price"])
