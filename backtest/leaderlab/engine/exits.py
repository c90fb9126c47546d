"""Stops, targets and time limits, played on whole bars. docs/reference/broker.md states the conventions.

They are orders that rest with the broker, so they act without the fill's delay. One that is met inside a bar has a
price of its own. One that is met at a close only changes the position that the rule asks for there.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.books import EXIT, STOP, TARGET, TIME
from leaderlab.experts import Expert
from leaderlab.experts.exits import ATR_BARS, Exits
from leaderlab.kernels import anywhere, inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.lanes import Row, Value, in_lanes, table_of_lanes
from leaderlab.markets.bars import SHAPE, Bars

KEPT = 12
"""The length of a rule's memory: its last three levels, and then what it needs to play on, which starts as zeros."""
_BOTH = TIME + 1  # a stop, in a bar that reached the target too
_TOUCH = 1e-12  # of the price: 100 × 0.95 is not quite 95


class Exited(NamedTuple):
    """What became of the position that each expert asked for at each bar. The tables are experts × bars."""

    prices: Floats
    """At which it was closed inside the next bar, or NaN."""
    reasons: Floats
    """Why it was closed by the end of that bar, or 0."""
    levels: Floats
    """Experts × (the stop, the target, the bars left), for the last position. They are NaN where there is none."""
    opens: Floats
    """Of the bar in which each bar's position is held."""

    def by_bar(self) -> list[Floats]:
        return [*self.prices, *self.reasons, self.opens]


class ExitPlayer:
    """Applies a pool's exits to its positions, with a set of bars in each lane. It uses its memory again."""

    def __init__(self, pool: Mapping[str, Expert], longest: int, width: int, at_open: bool, delay: int = 0) -> None:
        self._settings = {place: exit_settings(each.exits) for place, each in enumerate(pool.values()) if each.exits}
        self._signalling = {place for place, each in enumerate(pool.values()) if not each.is_built_in}
        self._timing, self._experts, self._width = (at_open, delay), len(pool), width
        self._tables = table_of_lanes(2, len(pool) * longest, width=width)
        self._market = table_of_lanes(5, longest, width=width)

    def tables(self, bars: int) -> tuple[Floats, Floats]:
        """`Exited.prices` and `reasons`, by lane. Before `play`, the latter takes the users' rules' entry signals."""
        prices, reasons = (each[: self._experts * bars].reshape(-1, bars, self._width) for each in self._tables)
        return prices, reasons

    def play(self, assets: Sequence[Bars], closes: Floats, starts: Any, positions: Floats) -> Exited:
        """Change the `positions`, experts × bars × lanes. Each lane's are 0 before its bar in `starts`."""
        prices, reasons = self.tables(len(closes))
        market, spans = self._market[:, : len(closes)], np.zeros((2, self._width))
        market[:3], spans[0, : len(assets)] = np.nan, starts
        for lane, bars in enumerate(assets):
            spans[1, lane] = len(bars) - 1 - self._timing[1]
            for table, name in zip(market, SHAPE, strict=False):
                if (values := getattr(bars, name)) is not None:
                    table[: len(bars), lane] = values
        rows = tuple(map(in_lanes, (*market, closes)))
        note_ranges(*rows)
        kept = np.zeros((self._experts, KEPT, self._width))
        kept[:, :3] = np.nan
        for place in range(self._experts):
            if (settings := self._settings.get(place)) is None:
                prices[place], reasons[place] = np.nan, 0.0
                continue
            own = tuple(in_lanes(table[place]) for table in (positions, prices, reasons, kept))
            play_exits(rows, settings, in_lanes(spans), *self._timing, place in self._signalling, own, 0, len(closes))
        return Exited(prices, reasons, kept[:, :3], np.roll(market[0], -1 - self._timing[1], axis=0))


def has_exits(pool: Mapping[str, Expert]) -> bool:
    return any(each.exits for each in pool.values())


def needs_range(pool: Mapping[str, Expert]) -> bool:
    """Whether some exit is at a price, and so needs each bar's open, high and low."""
    return any(each.exits and each.exits.distances for each in pool.values())


def bars_without_range(bars: Bars) -> Any:
    """Which have only their close to test an exit by."""
    shape = [getattr(bars, name) for name in SHAPE]
    return np.ones(len(bars), np.bool_) if any(each is None for each in shape) else np.isnan(sum(shape))


def exit_settings(exits: Exits) -> tuple[float, ...]:
    """Each distance as a share, a number of ATRs and an amount, which is endless where it is not set."""
    sizes = (size for each in exits[:3] for size in ((*each, 0.0) if each else (0.0, 0.0, np.inf)))
    return *sizes, float(exits.max_bars or np.inf)


@step_kernel
def note_ranges(opens: Row, highs: Row, lows: Row, firsts: Row, atrs: Row, closes: Row) -> None:
    """A bar that lacks any of its prices shrinks to its close, and its price in `firsts` is NaN. Wilder's ATR."""
    atr = 0.0
    for t in range(len(closes)):
        close, before = closes[t], closes[max(t - 1, 0)]
        firsts[t] = first = opens[t] + 0.0 * (highs[t] + lows[t])
        high, low = larger(highs[t], larger(first, close)), smaller(lows[t], smaller(first, close))
        highs[t], lows[t] = where(first == first, high, close), where(first == first, low, close)
        atrs[t] = atr = atr + (larger(high, before) - smaller(low, before) - atr) / min(max(t, 1), ATR_BARS)


@inlined
def _away(settings: Row, first: int, price: Value, atr: Value) -> Value:
    return settings[first] * abs(price) + settings[first + 1] * atr + settings[first + 2]


@step_kernel
def play_exits(
    market: tuple[Row, ...],
    settings: Row,
    spans: Row,
    at_open: bool,
    delay: int,
    has_entries: bool,
    own: tuple[Row, ...],
    since: int,
    until: int,
) -> None:
    """Prices are taken times the position's side, so that a short is played as a long."""
    (opens, highs, lows, firsts, atrs, closes), (positions, prices, reasons, kept) = market, own
    side, asked, reason, best, atr, age = kept[3], kept[4], kept[5], kept[6], kept[7], kept[8]
    floor, target, near, end = kept[9], kept[10], kept[11], len(closes) - 1
    for bar in range(since, until):
        at, later = np.uint64(bar), np.uint64(min(bar + delay + 1, end))
        before, wanted = asked, positions[at]
        asked = where(spans[0] <= bar, where(wanted > 0, 1.0, where(wanted < 0, -1.0, 0.0)), 0.0)
        is_new = (asked != before) | ((reasons[at] > 0) & (reason == 0)) if has_entries else asked != before
        if anywhere(is_new):
            enters, close = is_new & (asked != side), closes[min(bar + delay, end)]
            side = where(enters, asked, side)
            fill = side * (where(spans[1] > bar, opens[later], close) if at_open else close)
            best, atr, age = where(enters, fill, best), where(enters, atrs[at], atr), where(enters, 0.0, age)
            floor = where(enters, fill - _away(settings, 0, fill, atr), floor)
            target = where(enters, fill + _away(settings, 3, fill, atr), target)
            near = where(enters, _TOUCH * abs(fill), near)
        positions[at], stop = wanted * abs(side) + 0.0, larger(floor, best - _away(settings, 6, best, atr))
        if anywhere(spans[1] == bar):
            for place, level in enumerate((side * stop, side * target, settings[9] - age)):
                kept[place] = where((spans[1] == bar) & (side != 0) & (abs(level) < np.inf), level, kept[place])

        one, other, age = side * highs[later], side * lows[later], age + 1.0
        high, low = larger(one, other), smaller(one, other)
        best, is_low, is_high = larger(high, best), low <= stop + near, high >= target - near
        reason, price, leaves = 0.0, np.nan, (is_low | is_high | (age >= settings[9])) & (side != 0)
        if anywhere(leaves):
            first, leaves = side * firsts[later], leaves & (spans[1] > bar)
            gaps_down, gaps_up = first <= stop + near, first >= target - near
            reason = where(is_low, where(is_high, _BOTH, STOP), where(is_high, TARGET, TIME))
            reason = where(leaves, where(gaps_down, STOP, where(gaps_up, TARGET, reason)), 0.0)
            price = where(is_low, stop, where(is_high, target, np.nan)) + 0.0 * first
            price = where(leaves, side * where(gaps_down | gaps_up, first, price), np.nan)
            side = where(leaves, 0.0, side)
        reasons[at], prices[at] = reason, price
    kept[3], kept[4], kept[5], kept[6], kept[7], kept[8] = side, asked, reason, best, atr, age
    kept[9], kept[10], kept[11] = floor, target, near


def exits_of_blend(
    positions: Floats, exited: Exited, first: int, weights: Floats, least: float, units: Floats
) -> list[Any]:
    """For each lane, the EXITs of a holding that blends the experts from bar `first`. Their bars count from
    there. The `weights` are steps × experts × lanes, and the `units` steps × lanes.

    No position is below `least`, and one of 1 is `units` shares. Levels nearer to the step's open are met first.
    """
    counts, (_, experts, width) = np.zeros(units.shape, np.int32), weights.shape
    _count_leaving(exited.reasons.reshape(experts, -1), first * width, counts.reshape(-1))
    starts = np.append(0, np.cumsum(counts.sum(axis=0)))
    exits = np.empty(starts[-1], EXIT)
    tables = positions, exited.prices, exited.reasons, weights, units, exited.opens
    _blend(tables, first, least, counts, np.empty((3, experts)), exits, ends := starts[:-1].copy())
    return [exits[start:end] for start, end in zip(starts, ends, strict=False)]


@step_kernel
def _count_leaving(reasons: Floats, first: int, counts: Any) -> None:
    for own in reasons:
        later = own[first:]
        for cell in range(len(counts)):
            counts[cell] += later[cell] > 0


@step_kernel
def _blend(
    tables: tuple[Floats, ...], first: int, least: float, counts: Any, space: Floats, exits: Any, ends: Ints
) -> None:
    """All lanes of a step come together, as they share their cache lines. Each has its own part of `exits`."""
    positions, prices, reasons, weights, units, opens = tables
    parts, leaving, turns = space[0], space[1], space[2]
    for cell in range(counts.size):
        step, lane = divmod(cell, counts.shape[1])
        bar, net, gross, live, found = first + step, 0.0, 0.0, 0, 0
        for i in range(len(parts) * (counts[step, lane] > 0)):
            parts[i] = part = weights[step, i, lane] * max(positions[i, bar, lane], least) * units[step, lane]
            net, gross, live, leaving[found] = net + part, gross + abs(part), live + (part != 0), i
            found += (reasons[i, bar, lane] > 0) & (part != 0)
        for place in range(found):
            i, opened = int(leaving[place]), opens[bar, lane]
            turn = abs(prices[i, bar, lane] - opened) + _TOUCH * opened * reasons[i, bar, lane] * np.sign(parts[i])
            turns[place] = smaller(turn, np.inf)  # what leaves at the close comes last
        _sort(turns[:found], leaving)
        for place in range(found):
            i, live = int(leaving[place]), live - 1
            rest = max(gross - abs(parts[i]), 0.0) * (live > 0)
            is_left = rest > 0 and abs(net - parts[i]) > _TOUCH * gross  # the others' votes may cancel
            keep = rest / gross if is_left else 0.0
            order = -parts[i], keep, (net - parts[i] - keep * net) * is_left
            net, gross, leaves = net - parts[i], rest, (step + 1, prices[i, bar, lane], reasons[i, bar, lane])
            ends[lane] += _note_exit(exits, ends[lane], place > 0, leaves, order)


@inlined
def _sort(keys: Floats, places: Floats) -> None:
    """Shell's sort, which needs no memory: mostly they are few, but a sweep's may be thousands. Ties go by place."""
    gap = len(keys)
    while gap > 1:
        gap = gap // 3 | 1
        for at in range(gap, len(keys)):
            key, place = keys[at], places[at]
            while at >= gap and (keys[at - gap], places[at - gap]) > (key, place):
                keys[at], places[at], at = keys[at - gap], places[at - gap], at - gap
            keys[at], places[at] = key, place


@inlined
def _note_exit(exits: Any, count: int, follows: bool, leaves: tuple[Any, ...], order: tuple[float, ...]) -> bool:
    """Like orders at one price are one. Returns whether this is a new one."""
    (bar, price, code), (shares, keep, add), last = leaves, order, exits[max(count - 1, 0)]
    reason = STOP if code == _BOTH else int(code)
    if follows and last["price"] == price and last["reason"] == reason and last["shares"] * shares > 0:
        last["shares"] += shares
        last["keep"], last["add"] = last["keep"] * keep, last["add"] * keep + add
        last["touched_both"] |= code == _BOTH
        return False
    new = exits[count]
    new["bar"], new["price"], new["reason"], new["touched_both"] = bar, price, reason, code == _BOTH
    new["asset"], new["shares"], new["keep"], new["add"] = 0, shares, keep, add
    return True
