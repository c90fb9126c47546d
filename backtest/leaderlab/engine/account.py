"""The broker: target shares of equity → fills, cash flows and equity.

It knows nothing of learners. Whatever sets the targets, the same kernel keeps the books and makes the next orders.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import halts
from leaderlab.engine.band import band_orders, fill_within_cap
from leaderlab.engine.books import FILL, Books
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.terms import NEXT_CLOSE, Carry, Terms
from leaderlab.kernels import inlined, larger, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.rows import copy
from leaderlab.learners.base import trading_cost
from leaderlab.markets.universe import IDLE_BARS, Universe

_NO_BANDS = np.empty((0, 0, 0))
_DUST = 1e-13  # of the equity: a smaller trade is rounding
_EQUITY, _COSTS, _FINANCING, _TRADED, _LONG, _SHORT, _PEAK, _FIGURES = range(8)
_Limits = tuple[float, bool, bool, Floats]  # the leverage, long_only, is_full and the rates of costs


class Targets(NamedTuple):
    """The share of equity to hold in each asset, from some `rows` of the universe. NaN leaves a holding alone."""

    rows: Ints
    """They end with the last row, which is for the next orders."""
    weights: Floats
    joined: Ints
    """The row from which each asset may be held. Past the last row if it never may."""
    bands: Floats = _NO_BANDS
    """Rows × assets × (how far a holding may stray to either side, the least order), if there is a band."""
    is_full: bool = False
    """Whether the assets that can be traded share all the equity that the others leave."""
    ends_due: bool = True
    """Otherwise no trade is due on the last row, whose weights are only for one who holds something else."""

    @property
    def start(self) -> int:
        return int(self.joined.min())

    def limits(self, terms: Terms) -> _Limits:
        return 1.0 if self.is_full else terms.leverage, terms.long_only, self.is_full, terms.costs.rates


def spliced(several: Sequence[Targets], places: Ints) -> Targets:
    """Those of `several[place]` on each step from the start. The last close keeps the last step's."""
    first = several[0]
    picks = np.pad(places, (first.start, 1), "edge")
    kept = [picks[each.rows] == place for place, each in enumerate(several)]
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(each, name)[own] for each, own in zip(several, kept, strict=True)])
        for name in ("rows", "weights", "bands")
        if len(getattr(first, name))
    }
    return first._replace(**{name: part[np.argsort(parts["rows"])] for name, part in parts.items()})


@step_kernel
def _rebalance(held: Floats, goals: Floats, equity: float, limits: _Limits, out: Floats) -> None:
    """The values to hold: the goals, all scaled down to the cap. A holding whose goal is NaN stays as it is.

    The goals are shares of the equity after costs.
    """
    leverage, _, is_full, rates = limits
    after, before, last_miss = equity, 0.0, 0.0
    for _ in range(200):
        fixed, free, cost = 0.0, 0.0, 0.0
        for i in range(len(held)):
            stays = np.isnan(goals[i])
            out[i] = where(stays, held[i], after * goals[i])
            fixed, free = fixed + where(stays, abs(out[i]), 0.0), free + where(stays, 0.0, abs(out[i]))
        room = max(leverage * after - fixed, 0.0)
        scale = room / free if free > (0.0 if is_full else room) else 1.0
        for i in range(len(held)):
            is_dust = (abs(scale * out[i] - held[i]) <= _DUST * equity) & (out[i] != 0)
            out[i] = where(np.isnan(goals[i]) | is_dust, held[i], scale * out[i])
            cost += trading_cost(out[i] - held[i], rates[0], rates[1])
        miss = equity - cost - after
        if abs(miss) <= 1e-15 * equity or (after == 0 and miss < 0):  # then even selling all costs more than is left
            break
        # The costs are linear in pieces, so the secant mostly lands on the answer.
        slope = (last_miss - miss) / (after - before) if last_miss else 1.0
        before, last_miss, after = after, miss, max(after + miss / min(max(slope, 0.5), 1.5), 0.0)


@step_kernel
def _decide(
    held: Floats, weights: Floats, bands: Floats, equity: float, limits: _Limits, goals: Floats, wanted: Floats
) -> None:
    """The values to hold after a close. An asset whose weight is NaN cannot be traded. `goals` is working space."""
    leverage, long_only = limits[:2]
    if not len(bands):
        _rebalance(held, weights, equity, limits, wanted)
        return
    band_orders(held, weights, bands, equity, leverage, long_only, wanted)
    has_orders = False
    for i in range(len(held)):
        goals[i] = where(wanted[i] == held[i], np.nan, wanted[i] / equity)
        has_orders |= wanted[i] != held[i]
    if has_orders:
        _rebalance(held, goals, equity, limits, wanted)


@step_kernel
def _mark(prices: Floats, shares: Floats, marks: Floats, held: Floats, gains: Floats) -> float:
    """Move to those of `prices` that are known. Returns the value of all holdings."""
    total = 0.0
    for i in range(len(shares)):
        price = marks[i] if np.isnan(prices[i]) else prices[i]
        gains[i] += shares[i] * (price - marks[i])
        marks[i], held[i] = price, shares[i] * price
        total += held[i]
    return total


@step_kernel
def _fill(wanted: Floats, bar: int, at_open: bool, figures: Floats, desk: Any) -> float:
    """Trade to the `wanted` values. Returns the cash that it takes."""
    shares, marks, held, gains, rates, fills, filled = desk
    spent = 0.0
    for i in range(len(shares)):
        if wanted[i] != held[i]:
            change, after = wanted[i] - held[i], wanted[i] / marks[i]
            cost = trading_cost(change, rates[0], rates[1])
            figures[_COSTS] += cost
            figures[_TRADED] += abs(change)
            gains[i] -= cost
            spent += change + cost
            if len(fills) and after != shares[i]:
                fill = fills[filled[0]]
                fill["bar"], fill["at_open"], fill["asset"] = bar, at_open, i
                fill["shares"], fill["held"], fill["price"], fill["cost"] = after - shares[i], after, marks[i], cost
                filled[0] += 1
            shares[i], held[i] = after, wanted[i]
    return spent


@inlined
def _sides(held: Floats) -> tuple[float, float]:
    long, short = 0.0, 0.0
    for value in held:
        long, short = long + larger(value, 0.0), short + larger(-value, 0.0)
    return long, short


@inlined
def _exposure(held: Floats, cash: float) -> float:
    long, short = _sides(held)
    equity = cash + long - short
    return (long + short) / equity if equity > 0 else 0.0


@kernel
def _place_orders(
    tradable: Floats, shares: Floats, marks: Floats, held: Floats, wanted: Floats, ordered: Floats
) -> None:
    """In shares, for each asset's next open."""
    for i in range(len(held)):
        if not np.isnan(tradable[i]):
            ordered[i] = shares[i] if wanted[i] == held[i] else wanted[i] / marks[i]


@kernel
def _take_due_orders(ordered: Floats, opens: Floats, was_listed: Any, held: Floats, wanted: Floats) -> bool:
    """Those of the assets that open now, in money. Returns whether any changes a holding."""
    is_due = False
    for i in range(len(held)):
        wanted[i], ordered[i] = held[i], where(was_listed[i], ordered[i], np.nan)
        if not np.isnan(ordered[i] * opens[i]):
            wanted[i], ordered[i] = ordered[i] * opens[i], np.nan
            is_due |= wanted[i] != held[i]
    return is_due


@kernel
def _close_unlisted(
    listed: Any, closed: Floats, bar: int, cash: float, cap: float, figures: Floats, desk: Any
) -> float:
    """Sell at their last prices the assets that are no longer `listed`. Returns the cash that it takes."""
    shares, marks, held = desk[:3]
    at_work = figures[_EQUITY] * max(_exposure(held, cash), min(cap, 1.0))
    for i in np.flatnonzero(~listed & (held != 0)):
        halts.note_closing(closed[i], bar, shares[i], marks[i], abs(held[i]) / at_work, figures[_EQUITY])
    return _fill(held * listed, bar, False, figures, desk)


@kernel
def _keep(
    market: tuple[Floats, Floats, NDArray[np.bool_], Floats, Floats],
    targets: tuple[Ints, Floats, Floats],
    cash: float,
    limits: _Limits,
    skipped: int,
    out: tuple[Floats, Floats, Any, Ints],
) -> tuple[float, list[tuple[int, int, int, float, float]]]:
    """Bars are numbered from the first that is not `skipped`."""
    closes, opens, listed, interest, borrowing = market
    due_bars, weights, bands = targets
    figures, by_asset, fills, filled = out
    gains, opening, closing = by_asset[0], by_asset[1], by_asset[2]
    leverage, rates, (bars, assets) = limits[0], limits[3], closes.shape
    rows = np.zeros((6, assets))
    shares, marks, held, tradable, goals, wanted = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    desk = shares, marks, held, gains, rates, fills, filled
    ordered, short, no_band, due = np.full(assets, np.nan), 0.0, np.empty((0, 2)), 0
    closed, has_closed = np.zeros((assets, halts.CLOSED_FIELDS)), False
    undone = [(0, 0, 0, 0.0, 0.0)][:0]  # typed for numba
    for t in range(bars):
        now, bar = figures[t], t - skipped
        if t:
            now[_FINANCING] = cash * interest[t - 1] - short * borrowing[t - 1]
            cash += now[_FINANCING]
        if len(opens):
            equity = cash + _mark(opens[t], shares, marks, held, gains)
            if _take_due_orders(ordered, opens[t], listed[t - 1], held, wanted) & (equity > 0):
                adds_exposure = fill_within_cap(held, equity, leverage, rates, wanted)
                cash -= _fill(wanted, bar, True, now, desk)
                now[_PEAK] = _exposure(held, cash) * adds_exposure
        equity = cash + _mark(closes[t], shares, marks, held, gains)
        for i in range(assets * has_closed):
            if (closed[i, halts.SHARES] != 0) & (closes[t, i] > 0) & (equity > 0):
                shares[i], earned, gain = halts.reopen(closed, i, marks[i], equity)
                held[i] = shares[i] * marks[i]
                cash, equity, gains[i] = cash + gain - held[i], equity + gain, gains[i] + gain
                if bar > 0:
                    undone.append((i, int(closed[i, halts.BAR]), bar, shares[i], earned))
        if equity <= 0:
            return -equity, undone
        if bar == 0:  # all until now belongs to the step that ends here
            now[:], gains[:], filled[0] = 0.0, 0.0, 0
            copy(shares, opening)
        now[_EQUITY] = equity
        if t < bars - 1 and _holds_unlisted(listed[t], held):
            paid, has_closed = now[_COSTS], True
            cash -= _close_unlisted(listed[t], closed, bar, cash, leverage, now, desk)
            equity -= now[_COSTS] - paid
        if t < bars - 1 and t == due_bars[due]:
            for i in range(assets):
                tradable[i] = where(np.isnan(closes[t, i]), np.nan, weights[due, i])
            _decide(held, tradable, bands[due] if len(bands) else no_band, equity, limits, goals, wanted)
            traded, due = now[_TRADED], due + 1
            if len(opens):
                _place_orders(tradable, shares, marks, held, wanted, ordered)
            else:
                cash -= _fill(wanted, bar, False, now, desk)
                now[_PEAK] = _exposure(held, cash) if now[_TRADED] > traded else 0.0
        long, short = _sides(held)
        left = cash + long - short
        if left > 0:
            now[_LONG], now[_SHORT] = long / left, short / left
    copy(shares, closing)
    return 0.0, undone


@inlined
def _holds_unlisted(listed: Any, held: Floats) -> bool:
    count = 0
    for i in range(len(held)):
        count += (held[i] != 0) & (not listed[i])
    return count > 0


def keep_books(
    universe: Universe, targets: Targets, terms: Terms, carry: Carry, with_fills: bool = False, skipped: int = 0
) -> Books:
    """Play the last len(carry.years) steps, and keep all but the first `skipped`. The last close has no trade."""
    first = carry.start_in(universe.times)
    closes, due = universe.closes[first:], slice(np.searchsorted(targets.rows, first), None)
    opens = NO_ROWS if terms.fill == "close" else closes if terms.fill == NEXT_CLOSE else universe.opens[first:]
    figures, by_asset = np.zeros((len(closes), _FIGURES)), np.zeros((3, len(universe.names)))
    most_fills = targets.weights[due].size + closes.size // IDLE_BARS
    fills, filled = np.empty(most_fills * with_fills, FILL), np.zeros(1, np.int64)
    debt, undone = _keep(
        (closes, opens, universe.listed[first:], carry.interest, terms.borrow * carry.years),
        (targets.rows[due] - first, targets.weights[due], targets.bands[due]),
        terms.capital,
        targets.limits(terms),
        skipped,
        (figures, by_asset, fills, filled),
    )
    figures = np.ascontiguousarray(figures[skipped:].T)
    figures[_PEAK, np.abs(figures[_PEAK] / terms.leverage - 1) < 1e-11] = terms.leverage  # the rest is rounding
    return Books(debt, fills[: filled[0]], [halts.Halt(*each) for each in undone], *figures, *by_asset)


def next_shares(
    universe: Universe, targets: Targets, terms: Terms, shares: Floats, equity: float, lot: float | None
) -> Floats:
    """What to hold after the last close, in place of `shares`. An asset with no price there stays as it is."""
    prices, listed = universe.last_closes[-1], universe.listed[-1]
    equity -= terms.costs.of_trades(prices, -shares * ~listed).sum()
    shares, (goals, wanted) = shares * listed, np.empty((2, len(shares)))
    weights = np.where(np.isnan(universe.closes[-1]), np.nan, targets.weights[-1])
    bands = targets.bands[-1] if len(targets.bands) else NO_ROWS
    _decide(held := shares * prices, weights, bands, equity, limits := targets.limits(terms), goals, wanted)
    exact = np.where(wanted == held, shares, wanted / prices)
    if lot is None:
        return np.asarray(exact)
    # Orders come in whole lots, but for one that closes a position. They round to the nearest, if the cap allows.
    lots, side = np.round((exact - shares) / lot, 9), np.sign(exact)
    nearest, less = (shares + lot * whole for whole in (np.round(lots), side * np.floor(side * lots)))
    nearest, less = (np.where(each * side > 0, each, 0.0) for each in (nearest, less))
    for place in np.argsort((np.abs(exact) - np.abs(nearest)) * prices):
        after = equity - terms.costs.of_trades(prices, nearest - shares).sum()
        if np.abs(nearest) @ prices <= limits[0] * after * (1 + 1e-12):
            break
        nearest[place] = less[place]
    return np.asarray(nearest)


@kernel
def _drift(closes: Floats, live: Any) -> Floats:
    weights, shares, usual = np.zeros(closes.shape), np.zeros(closes.shape[1]), 1.0
    for t in range(len(closes)):
        total, count = 0.0, 0
        for i in range(len(shares)):
            if live[t, i] and shares[i]:
                total, count = total + shares[i] * closes[t, i], count + 1
        usual = total / count if count else usual
        for i in range(len(shares)):
            if live[t, i] and not shares[i]:
                shares[i], total = usual / closes[t, i], total + usual
        for i in range(len(shares)):
            if live[t, i]:
                weights[t, i] = shares[i] * closes[t, i] / total
    return weights


def buy_and_hold(universe: Universe, joined: Ints) -> Targets:
    """Equal money in each asset, left to drift. One that joins gets an equal part.

    One that stops is shared out. If it returns, its shares stand to the others' as they did before.
    """
    rows = np.arange(len(universe.times))
    return Targets(rows, _drift(universe.last_closes, universe.listed & (rows[:, np.newaxis] >= joined)), joined)
