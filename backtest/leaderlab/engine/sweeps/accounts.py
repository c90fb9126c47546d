"""A sweep's accounts, and their tallies.

Where costs are a share of the value traded, there is an account in each lane. It keeps no journal, and its amounts are
shares of the equity at the last close, so that no bar has to wait for the result of the one before.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import halts
from leaderlab.engine.account import keep_books
from leaderlab.engine.books import AT_CLOSE
from leaderlab.engine.broker import Tariff, linear_cost
from leaderlab.engine.ordering import Limits, affordable, fill_within_cap, rebalance
from leaderlab.engine.sizing import within_cap
from leaderlab.engine.sweeps.signals import Tape, fill_signals
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import Carry, Terms
from leaderlab.kernels import anywhere, inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.lanes import Row, Table, Value, scratch
from leaderlab.markets.universe import Universe

GROWTH, TROUGH, TRADES, SUMS = range(4)
"""A rule's tally. From SUMS on come the sums of its excess returns up to each mark, and then those of their squares.

Those are NaN from its ruin on."""
_OUT, _CLOSING = -1, -2


class Course(NamedTuple):
    """The account's bars. The tables are bars × assets, and the prices are over the last close before them."""

    places: Ints
    """Of each asset's latest bar on the tape. Negative while it may not be held."""
    closes: Floats
    opens: Floats
    """They are NaN where the asset has no bar."""
    per_price: Floats
    """One over that last close."""
    shares: Floats
    """Of the account, for each asset that may be held."""
    interest: Floats
    borrowing: Floats
    changes: Any
    """Whether some asset joins, is closed or reopens."""

    @classmethod
    def of(cls, universe: Universe, tape: Tape, joined: Ints, terms: Terms, carry: Carry) -> "Course":
        rows = np.arange(start := carry.start_in(universe.times), len(universe.times))
        latest = tape.spans[:, 0] - 1 + np.cumsum(~np.isnan(universe.closes), axis=0)[start:]
        is_live, before = universe.listed[start:] & (rows[:, np.newaxis] >= joined), universe.last_closes[rows - 1]
        per_price = 1 / np.where(before > 0, before, 1.0)
        closes, opens = universe.closes[start:] / np.where(before > 0, before, 1.0), np.empty((0, 0))
        opens = universe.opens[start:] * per_price if terms.at_open else opens
        shares = 1 / np.maximum(is_live.sum(axis=1), 1)
        carried = np.array(carry.interest), terms.borrow * carry.years
        changes = np.diff(is_live, axis=0, prepend=is_live[:1])
        places = np.where(is_live, latest, np.where(changes, _CLOSING, _OUT))
        return cls(places, closes, opens, per_price, shares, *carried, changes.any(axis=1))


@inlined
def _closed(before: Value, after: Value) -> Value:
    """1 if a trade ends."""
    return where(before * after < 1e-300 * abs(before), 1.0, 0.0)


@inlined
def _proceeds(value: Value, i: int, tariff: Tariff) -> Value:
    return value - linear_cost(-value, i, tariff)


@inlined
def _aim(places: Ints, closes: Floats, share: float, signals: Row, limits: Limits, goals: Row) -> bool:
    """Returns whether some holding has no price, and must stay as it is. A sole asset always has one."""
    least, gross, stays, is_sole = 0.0 if limits[1] else -np.inf, 0.0, False, len(goals) == 1
    for i in range(len(goals)):
        goals[i] = larger(signals[np.uint64(places[i])], least) if is_sole or places[i] >= 0 else 0.0
        gross = gross + abs(goals[i]) if i else abs(goals[i])
    scale = within_cap(1.0 if is_sole else share, gross, limits[0])
    for i in range(len(goals)):
        is_idle = not is_sole and np.isnan(closes[i]) and places[i] >= 0
        goals[i], stays = np.nan if is_idle else scale * goals[i], stays | is_idle
    return stays


@inlined
def _order(
    closes: Floats, at_open: bool, cash: Value, equity: Value, scale: Value, limits: Limits, rows: Any
) -> tuple[Value, Value]:
    """Trade at this close, or order for the next open. Returns the cash, and the trades that end.

    All amounts are then multiplied by the `scale`.
    """
    (held, goals, ordered), ended = rows, 0.0
    rebalance(held, goals, equity, limits, goals)
    for i in range(len(held)):
        if not at_open:
            cash, ended = cash + _proceeds(held[i] - goals[i], i, limits[3]), ended + _closed(held[i], goals[i])
            held[i] = goals[i]
        held[i], ordered[i] = scale * held[i], scale * (ordered[i] if np.isnan(closes[i]) else goals[i])
    return scale * cash, ended


@inlined
def _open(opens: Floats, cash: Value, limits: Limits, held: Row, ordered: Row, wanted: Row) -> tuple[Value, Value]:
    """Fill the orders of the assets that open. Returns the cash, and the trades that end."""
    equity, ended = cash, 0.0
    for i in range(len(held)):
        held[i] *= 1.0 if np.isnan(opens[i]) else opens[i]
        wanted[i] = held[i] if np.isnan(opens[i]) else ordered[i] * opens[i]
        equity += held[i]
    fill_within_cap(held, equity, limits[0], limits[3], wanted)
    for i in range(len(held)):
        wanted[i] = where(equity > 0, wanted[i], held[i])
        cash, ended = cash + _proceeds(held[i] - wanted[i], i, limits[3]), ended + _closed(held[i], wanted[i])
        held[i] = wanted[i] * (1.0 if np.isnan(opens[i]) else 1 / opens[i])
    return cash, ended


@inlined
def _close_unlisted(
    places: Ints, bar: int, money: Value, equity: Value, limits: Limits, held: Row, ordered: Row, closed: Table
) -> tuple[Value, Value, Value]:
    """Returns the proceeds, their costs and the trades that end. An amount of 1 is so much `money`."""
    gross, sold, lost, ended = 0.0, 0.0, 0.0, 0.0
    for i in range(len(held)):
        gross += abs(held[i])
    at_work = halts.money_at_work(gross, equity, limits[0])
    for i in range(len(held)):
        if places[i] == _CLOSING:
            halts.note_closing(closed[i], bar, money * held[i], 1.0, abs(held[i]) / at_work, money * equity)
            cost, ended = linear_cost(-held[i], i, limits[3]), ended + _closed(held[i], 0.0)
            sold, lost, held[i], ordered[i] = sold + held[i] - cost, lost + cost, 0.0, 0.0
    return sold, lost, ended


@inlined
def _reopen(
    places: Ints, closes: Floats, skipped: int, money: Value, equity: Value, held: Row, closed: Table
) -> tuple[Value, Value, Value]:
    """Undo the sales of halted assets. Returns the gain, the value that comes back, and the trades that go on."""
    gained, back, undone = 0.0, 0.0, 0.0
    for i in range(len(held)):
        if places[0, i] < 0 <= places[1, i]:
            undone += where(closed[i, halts.BAR] >= skipped, _closed(closed[i, halts.SHARES], 0.0), 0.0)
            value, _, gain = halts.reopen(closed, i, closes[i], money * (equity + gained))
            held[i], gained = value * closes[i] / money, gained + where(equity + gained > 0, gain / money, 0.0)
            back += held[i]
    return gained, back, undone


@inlined
def _keep(course: Any, space: Any, limits: Limits, skipped: int, how: Any, rows: tuple[Row, ...], out: Row) -> Value:
    """Fill in each step's growth, which is 0 from ruin on. Returns the trades that ended after the `skipped` steps."""
    (places, closes, opens, per_price, shares, interest, borrowing, changes), (held, goals, ordered) = course, rows
    closed, money = space[-1], 1.0
    (at_open, has_exits), tariff, assets = how, limits[3], len(held)
    cash, equity, trades, is_solvent = 1.0, 1.0, 0.0, 1.0
    for i in range(assets):
        held[i] = ordered[i] = 0.0
        halts.note_closing(closed[i], -1, 0.0, 1.0, 0.0, 0.0)
    for step in range(len(out)):
        t, later, per_equity, ended, short = np.uint64(step), np.uint64(step + 1), is_solvent / equity, 0.0, 0.0
        if assets > 1 and changes[t]:
            sold, lost, ended = _close_unlisted(places[t], step, money, equity, limits, held, ordered, closed)
            cash, equity = cash + sold, equity - lost
        stays = _aim(places[t], closes[t], shares[t], space[0], limits, goals)
        if at_open or stays:
            cash, traded = _order(closes[t], at_open, cash, equity, per_equity, limits, rows)
            left, ended = 1.0, ended + traded
        else:
            cash, left = 1.0, affordable(held, goals, equity, 1.0, tariff, False) * per_equity
            for i in range(assets):
                held[i], cash, ended = goals[i], cash - goals[i], ended + _closed(held[i], goals[i])
        money = money * left / per_equity if assets > 1 else money
        for i in range(assets):
            short += larger(-held[i], 0.0)
        cash += cash * interest[t] - short * borrowing[t]
        if at_open:
            cash, opened = _open(opens[later], cash, limits, held, ordered, goals)
            ended += opened
        equity = cash
        for i in range(assets):
            if assets == 1 or not np.isnan(closes[later, i]):
                if has_exits and places[t, i] >= 0:
                    value = held[i] * per_price[later, i] * space[1][np.uint64(places[t, i])]
                    leaves = abs(value) > 0
                    sold, ended = where(leaves, _proceeds(value, i, tariff), 0.0), ended + where(leaves, 1.0, 0.0)
                    cash, equity, held[i] = cash + sold, equity + sold, where(leaves, 0.0, held[i])
                held[i] *= closes[later, i]
            equity += held[i]
        if assets > 1 and changes[later]:
            gain, back, undone = _reopen(places[t:], closes[later], skipped, money, equity, held, closed)
            cash, equity, ended = cash + gain - back, equity + gain, ended - undone
        growth = out[t] = larger(left * equity, 0.0)
        if anywhere(growth == 0):
            is_solvent = where(growth == 0, 0.0, is_solvent)
        trades += is_solvent * ended if step >= skipped else 0.0
    return trades


@step_kernel
def measure(growth: Row, interest: Floats, marks: Ints, skipped: int, tally: Row) -> None:
    """The `marks` are rising numbers of steps. They have `skipped` among them, and end with all."""
    total, squares, whole, level, trough, done = 0.0, 0.0, 1.0, 1.0, 1.0, 0
    for place, mark in enumerate(marks):
        for t in range(done, mark):
            step = growth[np.uint64(t)]
            excess = step - (1.0 + interest[np.uint64(t)])
            total, squares, whole = total + excess, squares + excess * excess, whole * step
            level = smaller(level * step, 1.0)
            trough = smaller(level, trough)
        tally[SUMS + place], tally[SUMS + len(marks) + place], done = total, where(whole > 0, squares, np.nan), mark
        if mark == skipped:
            whole, level, trough = 1.0, 1.0, 1.0
    tally[GROWTH], tally[TROUGH] = whole, trough


def tallies_by_books(accounts: Iterable[tuple[Universe, Targets]], terms: Terms, carry: Carry, scored: Any) -> Floats:
    """Figures × accounts, one account at a time. It serves any broker and any targets."""
    (marks, skipped), found = scored, []
    for account in accounts:
        books, growth = keep_books(*account, terms, carry, True), np.zeros(len(carry.years))
        growth[: len(books.returns)] = 1 + books.returns
        found.append(tally := np.empty(SUMS + 2 * len(marks)))
        measure(growth, np.array(carry.interest), marks, skipped, tally)
        fills = books.fills
        is_scored = fills["bar"] + (fills["when"] == AT_CLOSE) > skipped
        tally[TRADES] = _closed(fills["held"] - fills["shares"], fills["held"])[is_scored].sum()
    return np.transpose(found)


@cache
def tally_kernel(is_one_asset: bool, at_open: bool, has_exits: bool) -> Any:
    """With one asset, its holding stays in registers."""

    @step_kernel
    def tally(
        bank: Floats, blocks: Any, tape: Any, course: Any, limits: Limits, scored: Any, memory: Any, tallies: Table
    ) -> None:
        (marks, skipped), (space, growth, by_asset, closed) = scored, memory
        if is_one_asset:
            growth = space[0][: len(growth)]  # over the signals that are done with, so that all fits in the cache
            rows = scratch(1, growth), scratch(1, growth), scratch(1, growth)
        else:
            rows = by_asset[0], by_asset[1], by_asset[2]
        limits = limits[0], limits[1], False, (*limits[3][:4], 0.0, 0.0, 0.0, 0.0)  # constants, for the compiler
        for block in range(len(tallies)):
            fill_signals(bank, blocks, block, tape, 0, len(space[0]), space)
            tallies[block, TRADES] = _keep(
                course, (space[0], space[1], closed), limits, skipped, (at_open, has_exits), rows, growth
            )
            measure(growth, course[5], marks, skipped, tallies[block])

    return tally
