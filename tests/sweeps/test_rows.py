"""Each row of a sweep is that rule's own account, and each choice is the account that it claims to be."""

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from account_reference import market, ragged, with_opens
from leaderlab.engine import threads
from leaderlab.engine.sweeps import grids as engine
from leaderlab.engine.sweeps import signals
from leaderlab.experts import as_pool
from leaderlab.experts.exits import bare
from leaderlab.markets.bars import Bars

PLAIN = {"risk": None, "band": False, "allow_lookahead": True, "jumps": "keep"}
SPECS = [
    "crossover:fast=2,5,9,slow=7,21",
    "reversion:lookback=5,12,band=0..1:0.5",
    "momentum:lookback=4,15,scale=0.5,3",
    "contrarian:scale=1,2",
    "opposite:crossover:fast=3,slow=8,11",
    "opposite:breakout:lookback=6,9",
    "trend:lookback=1..3",
    "hold",
    "cash",
]
EXITS = [{"stop": [0.01, None], "target": 0.02}, {"trail": ["1.5atr", 0.02]}, {"max_bars": [1, 4], "stop": 0.015}]


def dips(prices, depth):
    change = prices.pct_change(3)
    known = change.where(change.isna(), 1.0)
    return (change < -depth) * known, (change > 2 * depth) * known


def tilt(prices, window, size):
    return size * (prices.rolling(window).mean() / prices - 1) * 50


def late(rule, start):
    """The same rule as a user's function that is ready only from bar `start`."""
    plain = bare(rule)

    def waiting(prices):
        is_ready = np.where(np.arange(len(prices)) >= start, 1.0, np.nan)
        return plain.as_signal().positions(Bars(prices.index, prices.to_numpy())) * is_ready

    given = {kind: str(value) for kind, value in (rule.exits._asdict() if rule.exits else {}).items() if value}
    return ll.with_exits(waiting, **given) if given else waiting


def drawn(seed):
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    closes = one_of(
        market(1, 330, seed), market(1, 330, seed, volatility=0.06), market(3, 330, seed), ragged(5, 330, seed)
    )
    for asset, first in (("A0", 195), ("A4", 200), ("A4", 280)) if "A4" in closes else ():  # halts that overlap
        closes.loc[closes.index[first : first + random.integers(5, 45)], asset] = np.nan
    terms = {
        "fees": one_of(0, 0.0005, {"*": 0.004, "A0": 0.001}),
        "slippage": one_of(0, 0.001),
        "long_only": one_of(False, False, True),
        "leverage": one_of(1, 1, 0.6, 2, 12),
        "rate": one_of(0, 0.05),
        "borrow": one_of(0, 0.03),
        "fill": one_of("close", "close", "next-open"),
    } | one_of(*[{}] * 6, {"lot": 1, "min_fee": 1}, {"fee_per_share": 0.01})
    prices = with_opens(closes, seed) if terms["fill"] != "close" or one_of(0, 1) else closes
    rules = [*as_pool(list(random.choice(SPECS, 3, replace=False))).values()]
    rules += one_of([], ll.grid(tilt, window=[3, 25], size=[1, -9]))
    exits = one_of({}, *EXITS)
    return prices, ll.with_exits(rules, **exits) if exits else rules, terms


def row_of(account):
    summary = account.summary()
    figures = [summary[key] for key in ("final_equity", "cagr", "sharpe", "max_drawdown_pct")]
    return pytest.approx(
        [np.nan if each is None else each for each in figures] + [summary["trades"]["count"]], 1e-8, 1e-9, True
    )


def figures_in(swept, name):
    return swept.table.loc[name, ["final_equity", "cagr", "sharpe", "max_drawdown_pct", "trades"]].tolist()


@pytest.mark.parametrize("seed", range(24))
def test_a_row_is_the_rules_own_account_from_the_common_start(seed):
    prices, rules, terms = drawn(seed)
    swept = ll.sweep(prices, rules, allow_lookahead=True, jumps="keep", **terms)
    start = int(swept._review.grid.starts[0])
    for rule in np.random.default_rng(seed).choice(np.array(rules, object), min(5, len(rules)), replace=False):
        account = ll.invest(prices, {"one": late(rule, start)}, **PLAIN, **terms)
        assert figures_in(swept, rule.spec) == row_of(account), rule.spec


@pytest.mark.parametrize("seed", range(100, 116))
def test_the_learner_and_equal_weights_are_invests_however_little_memory_they_get(seed, monkeypatch):
    prices, rules, terms = drawn(seed)
    monkeypatch.setattr(engine, "_CELLS_IN_WINDOW", [10**9, 37 * len(rules), 1][seed % 3])
    monkeypatch.setattr(signals, "_MOST_IN_BANK", [10**9, 1, 2_000][seed % 5 % 3])
    learner = ["fpl", "tracker", "adahedge", "ftl"][seed % 4]
    swept = ll.sweep(prices, rules, learner, allow_lookahead=True, jumps="keep", **terms)
    account = ll.invest(prices, rules, learner, **PLAIN, **terms)
    np.testing.assert_allclose(swept.equity["learner"], account.equity, 1e-8)
    np.testing.assert_allclose(swept.equity["equal_weights"], account.with_learner("uniform").equity, 1e-8)
    found, games = swept.summary()["choices"]["learner"], account.summary()["assets"].values()
    closest = max(games, key=lambda game: game["regret"] / (game["regret_bound"] or 1))
    assert [found["regret"], found["regret_bound"]] == pytest.approx([closest["regret"], closest["regret_bound"]])
    assert found["bound_held"] == account.summary()["bound_held"]


@pytest.mark.parametrize("seed", range(200, 210))
def test_a_part_of_a_row_is_that_part_of_its_account_scaled_to_the_capital(seed):
    prices, rules, terms = drawn(seed)
    terms |= {"leverage": min(terms["leverage"], 1)}
    part = ll.sweep(prices, rules, allow_lookahead=True, jumps="keep", **terms).between("2001-06", "2002-02-15")
    for rule in rules[:: len(rules) // 3 or 1]:
        account = ll.invest(prices, {"one": late(rule, int(part._review.grid.starts[0]))}, **PLAIN, **terms)
        account = account.between("2001-06", "2002-02-15")
        end, *others = figures_in(part, rule.spec)
        assert [end * account.equity.iloc[0] / 100_000, *others] == row_of(account)


def test_an_entry_signal_opens_a_position_again_after_its_exit():
    prices = with_opens(market(1, 400))
    swept = ll.sweep(prices, ll.with_exits(ll.grid(dips, depth=[0.005, 0.01]), max_bars=[1, 3]), allow_lookahead=True)
    for name, row in swept.table.iterrows():
        rule = ll.with_exits(lambda prices, row=row: dips(prices, row["depth"]), max_bars=int(row["max_bars"]))
        assert figures_in(swept, name) == row_of(ll.invest(prices, rule, **PLAIN))


def test_a_ruined_rule_stays_ruined_and_is_never_the_best():
    prices = pd.Series([100, 101, 99, 100, 230, 120, 119, 125, 110, 111.0])
    swept = ll.sweep(prices, ["opposite:hold", "hold"], jumps="keep")
    assert figures_in(swept, "opposite:hold") == row_of(ll.invest(prices, "opposite:hold", **PLAIN))
    assert swept.table["final_equity"]["opposite:hold"] == 0
    assert (swept.summary()["best_expert"], swept.summary()["rules_ruined"]) == ("hold", 1)


def test_threads_and_batches_change_no_figure(monkeypatch):
    prices, spec = market(2, 600), ["crossover:fast=2..14,slow=15..40:2", "trend:lookback=1..21"]
    whole = ll.sweep(prices, spec)
    expected = whole.table, whole.summary()
    monkeypatch.setattr(threads, "_PRICES_A_JOB", 3_000)
    monkeypatch.setattr(signals, "_MOST_IN_BANK", 14_000)
    pieces = ll.sweep(prices, spec)
    pd.testing.assert_frame_equal(pieces.table, expected[0], check_exact=True)
    assert pieces.summary() == expected[1]


def rotation(closes, lookback, top):
    rises = closes.pct_change(lookback)
    return ((rises.rank(axis=1, ascending=False) <= top) / top).where(rises.notna())


@pytest.mark.parametrize("every", [None, "week"])
@pytest.mark.parametrize("strategies", ["rotation:lookback=40,top=1..3", ll.grid(rotation, lookback=40, top=[1, 2, 3])])
def test_a_strategys_row_and_the_choices_are_allocates(strategies, every):
    closes, terms = ragged(5, 600), {"every": every, "rate": 0.02, "allow_lookahead": True}
    swept, account = (
        ll.sweep(closes, strategies=strategies, **terms),
        ll.allocate(closes, strategies=strategies, **terms),
    )
    for name, rule in swept._review.grid.pool.items():
        assert figures_in(swept, name) == row_of(ll.allocate(closes, strategies=rule, **terms))
    np.testing.assert_allclose(swept.equity["learner"], account.equity)
    np.testing.assert_allclose(swept.equity["equal_weights"], account.with_learner("uniform").equity)
