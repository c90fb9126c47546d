"""An account at its broker: target shares of equity → orders → fills, cash flows and equity.

It knows nothing of learners. Whatever sets the targets, the same kernel keeps the books and makes the next orders.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import halts
from leaderlab.engine.books import AT_CLOSE, AT_OPEN, DELISTED, DEPOSIT, DUST, FILL, IN_BAR, SIGNAL, WITHDRAWAL, Books
from leaderlab.engine.broker import (
    LOT,
    PRICES,
    WORKING_ROWS,
    allowed,
    is_lumpy,
    kept,
    order_cost,
    round_orders,
    shares_after,
)
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.ordering import Limits, decide, fill_within_cap, limits_of
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import NEXT_CLOSE, Carry, Terms
from leaderlab.kernels import inlined, larger, step_kernel, where
from leaderlab.kernels.rows import copy
from leaderlab.markets.universe import IDLE_BARS, Universe

_EQUITY, _COSTS, _FINANCING, _FLOW, _TRADED, _LONG, _SHORT, _PEAK, _FIGURES = range(9)
_OWN_ROWS = 8
_NO_BAND = np.empty((1, 0, 2))
_Desk = Any
"""By asset: the shares, their value, the gain, and the reason for a next order of that sign. Then the tariff, the
journal, and the numbers of fills and of undone sales, with `Books.is_behind`."""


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


@inlined
def _fill_one(i: int, wanted: float, bar: int, when: int, reason: int, figures: Floats, desk: _Desk) -> float:
    """Trade to the `wanted` value. Returns the cash that it takes."""
    shares, held, gains, reasons, tariff, fills, filled = desk
    price, change = tariff[PRICES][i], wanted - held[i]
    after, cost = shares_after(shares[i], wanted, price, tariff[LOT]), order_cost(change, i, tariff)
    figures[_COSTS] += cost
    figures[_TRADED] += abs(change)
    gains[i] -= cost
    if len(fills) and after != shares[i]:
        fill = fills[filled[0]]
        fill["bar"], fill["when"], fill["asset"] = bar, when, i
        fill["reason"] = reason or max(reasons[i] * np.sign(change), SIGNAL)
        fill["shares"], fill["held"], fill["price"], fill["cost"] = after - shares[i], after, price, cost
        filled[0] += 1
    shares[i], held[i], reasons[i] = after, wanted, 0.0
    return float(change + cost)


@step_kernel
def _fill(wanted: Floats, bar: int, when: int, figures: Floats, desk: _Desk) -> float:
    held, spent = desk[1], 0.0
    for i in range(len(held)):
        if wanted[i] != held[i]:
            spent += _fill_one(i, wanted[i], bar, when, SIGNAL, figures, desk)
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


@step_kernel
def _place_orders(tradable: Floats, wanted: Floats, desk: _Desk, ordered: Floats) -> None:
    """In shares, for each asset's next open."""
    shares, held, marks = desk[0], desk[1], desk[4][PRICES]
    for i in range(len(held)):
        if not np.isnan(tradable[i]):
            ordered[i] = shares[i] if wanted[i] == held[i] else wanted[i] / marks[i]


@step_kernel
def _take_due_orders(ordered: Floats, opens: Floats, was_listed: Any, held: Floats, wanted: Floats) -> bool:
    """Those of the assets that open now, in money. Returns whether any changes a holding."""
    is_due = False
    for i in range(len(held)):
        wanted[i], ordered[i] = held[i], where(was_listed[i], ordered[i], np.nan)
        if not np.isnan(ordered[i] * opens[i]):
            wanted[i], ordered[i] = ordered[i] * opens[i], np.nan
            is_due |= wanted[i] != held[i]
    return is_due


@step_kernel
def _take_exits(exits: Any, bar: int, cash: float, sized_for: float, cap: float, figures: Floats, desk: _Desk) -> float:
    """Trade the parts of the rules that leave inside this bar. Returns the cash that it takes."""
    shares, held, gains, _, tariff = desk[:5]
    long, short = _sides(held)
    equity, gross, marks, spent = cash + long - short, long + short, tariff[PRICES], 0.0
    for each in exits:
        i, price = each["asset"], each["price"]
        if np.isnan(price) or equity <= 0:
            continue
        gain, others = shares[i] * (price - marks[i]), gross - abs(held[i])
        gains[i], marks[i], held[i], equity = gains[i] + gain, price, shares[i] * price, equity + gain
        wanted = each["keep"] * held[i] + each["add"] * sized_for * price
        base, before = kept(held[i], wanted), held[i]
        room = cap * (equity - order_cost(wanted - before, i, tariff)) - others
        wanted = np.sign(wanted) * min(abs(wanted), max(room, abs(base)))
        if is_lumpy(tariff):
            wanted = allowed(before, wanted, i, tariff, wanted != base)
        if abs(wanted - before) > DUST * equity * (wanted != 0):
            taken = _fill_one(i, wanted, bar, IN_BAR, each["reason"], figures, desk)
            spent, equity = spent + taken, equity - (taken - (wanted - before))
        gross = others + abs(held[i])
    return spent


@step_kernel
def _note_exits(exits: Any, sized_for: float, lags: Floats, desk: _Desk) -> None:
    """The part of a rule that leaves at this close goes with the close's orders, and is netted with them."""
    shares, reasons = desk[0], desk[3]
    for each in exits:
        i = each["asset"]
        if np.isnan(each["price"]) and shares[i]:
            lags[i] = each["keep"] * lags[i] + each["add"] * sized_for / shares[i]
            reasons[i] = each["reason"] * np.sign(each["shares"])


@step_kernel
def _close_unlisted(
    listed: Any, closed: Floats, bar: int, cash: float, cap: float, figures: Floats, desk: _Desk
) -> float:
    """Sell at their last prices the assets that are no longer `listed`. Returns the cash that it takes."""
    shares, held, marks, spent = desk[0], desk[1], desk[4][PRICES], 0.0
    at_work = halts.money_at_work(figures[_EQUITY] * _exposure(held, cash), figures[_EQUITY], cap)
    for i in range(len(held)):
        if held[i] and not listed[i]:
            halts.note_closing(closed[i], bar, shares[i], marks[i], abs(held[i]) / at_work, figures[_EQUITY])
            spent += _fill_one(i, 0.0, bar, AT_CLOSE, DELISTED, figures, desk)
    return spent


@step_kernel
def _reopen(
    closes: Floats, closed: Floats, bar: int, cash: float, equity: float, desk: _Desk, undone: Any
) -> tuple[float, float]:
    """Undo the sales of the halted assets that have a price again. Returns the cash and the equity."""
    (shares, held, gains), counts = desk[:3], desk[6]
    for i in range(len(closes)):
        if (closed[i, halts.SHARES] != 0) & (closes[i] > 0) & (equity > 0):
            shares[i], earned, gain = halts.reopen(closed, i, closes[i], equity)
            held[i] = shares[i] * closes[i]
            cash, equity, gains[i] = cash + gain - held[i], equity + gain, gains[i] + gain
            for place, fact in enumerate((float(i), closed[i, halts.BAR], float(bar), shares[i], earned)):
                undone[counts[1], place] = fact
            counts[1] += bar > 0
    return cash, equity


@step_kernel
def _book_flow(
    t: int, flow: float, plan: tuple[Any, ...], closed: Floats, equity: float, cash: float, at: tuple[Any, ...]
) -> tuple[float, float]:
    """Returns the cash and the equity after it. To a withdrawal that it cannot meet, the account pays all it has."""
    lags, (_, figures, desk, bar, at_close) = plan[3], at
    held, left, paid = desk[1], equity, figures[_COSTS]
    for i in range(len(held) * (flow < 0)):
        left -= order_cost(-held[i], i, desk[4])
    runs_out = left + flow <= 1e-9 * equity
    for i in range(len(held)):
        if runs_out and held[i]:
            _fill_one(i, 0.0, bar, IN_BAR, WITHDRAWAL, figures, desk)
        lags[i] *= (equity + flow) / equity
        closed[i, halts.PART] *= equity / (equity + flow)
    figures[_FLOW] = -max(left, 0.0) if runs_out else flow
    if runs_out:
        return 0.0, 0.0
    # Otherwise it would be borrowed overnight, or the sale's costs would count against the little that is left.
    if flow < (-equity / 2 if at_close else 0.0):
        return _trade(t, -1, IN_BAR, plan, equity + flow, cash + flow, at)[0], equity + flow - (figures[_COSTS] - paid)
    return cash + flow, equity + flow


@step_kernel
def _begin_part(factor: float, ordered: Floats, closed: Floats, opening: Floats, figures: Floats, desk: _Desk) -> None:
    """All until now belongs to the step that ends here. What is held is scaled by the `factor`."""
    shares, held, gains = desk[:3]
    figures[:], gains[:], desk[6][0] = 0.0, 0.0, 0
    for i in range(len(held)):
        opening[i] = shares[i] = factor * shares[i]
        held[i], ordered[i] = factor * held[i], factor * ordered[i]
        closed[i, halts.SHARES] *= factor
        closed[i, halts.TIED_UP] *= factor


@step_kernel
def _trade_at_open(opens: Floats, was_listed: Any, plan: tuple[Any, ...], cash: float, at: tuple[Any, ...]) -> float:
    """Returns the cash after it. An order that a gap has cut is rounded again."""
    (space, wanted, ordered), (limits, figures, desk, bar, _) = plan[4:], at
    shares, held, gains, _, tariff = desk[:5]
    equity = cash + _mark(opens, shares, tariff[PRICES], held, gains)
    if _take_due_orders(ordered, opens, was_listed, held, wanted) & (equity > 0):
        copy(wanted, space[1][: len(held) * is_lumpy(tariff)])
        adds_exposure = fill_within_cap(held, equity, limits[0], tariff, wanted)
        if is_lumpy(tariff):
            round_orders(held, space[1], False, equity, limits[0], tariff, space, wanted)
        cash -= _fill(wanted, bar, AT_OPEN, figures, desk)
        figures[_PEAK] = _exposure(held, cash) * adds_exposure
    return cash


@step_kernel
def _trade(
    t: int, due: int, when: int, plan: tuple[Any, ...], equity: float, cash: float, at: tuple[Any, ...]
) -> tuple[float, bool]:
    """At this close's prices, or order for the next open. With `due` at -1, it is only for deposits and withdrawals.

    Returns the cash, and whether a holding still lags for want of a price.
    """
    (closes, weights, bands, lags, space, wanted, ordered), (limits, figures, desk, bar, _) = plan, at
    held, reasons, count = desk[1], desk[3], len(wanted) * (due >= 0)
    asked = closes[t], weights[due][:count], bands[min(due, len(bands) - 1)][:count], lags
    waits = decide(held, asked, equity, limits, space, wanted)
    why = DEPOSIT if due < 0 and sum(_sides(wanted)) > sum(_sides(held)) else WITHDRAWAL
    for i in range(len(lags)):
        reasons[i] = why * np.sign(wanted[i] - held[i]) if due < 0 else reasons[i] * (wanted[i] != held[i])
    if when == AT_OPEN:
        _place_orders(space[0], wanted, desk, ordered)
        return cash, waits
    traded = figures[_TRADED]
    cash -= _fill(wanted, bar, when, figures, desk)
    if figures[_TRADED] > traded:
        figures[_PEAK] = _exposure(held, cash)
    return cash, waits


@inlined
def _exits_until(exits: Any, first: int, row: int) -> int:
    while first < len(exits) and exits[first]["bar"] <= row:
        first += 1
    return first


@inlined
def _note_exposure(held: Floats, cash: float, figures: Floats) -> float:
    """Returns the value of the shorts."""
    long, short = _sides(held)
    left = cash + long - short
    if left > 0:
        figures[_LONG], figures[_SHORT] = long / left, short / left
    return short


@step_kernel
def _keep(
    market: tuple[Floats, Floats, NDArray[np.bool_], Floats, Floats, Floats],
    targets: tuple[Ints, Floats, Floats, Any, int],
    cash: float,
    limits: Limits,
    part: tuple[int, float, bool],
    memory: tuple[Floats, Floats, Floats],
    out: tuple[Floats, Any, Floats, Ints],
) -> float:
    """Returns the debt. Bars are numbered from the first that is not skipped, whose equity the `part` may give."""
    closes, opens, listed, interest, borrowing, flows = market
    (due_bars, weights, bands, exits, first_row), (skipped, rebased, can_lag) = targets, part
    (rows, closed, now), (figures, fills, undone, counts) = memory, out
    gains, opening, shares, lags, held, wanted, ordered = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    leverage, marks, bars, when = limits[0], limits[3][PRICES], len(closes), AT_OPEN if len(opens) else AT_CLOSE
    desk = shares, held, gains, rows[7], limits[3], fills, counts
    plan = closes, weights, bands, lags[: len(lags) * can_lag], rows[_OWN_ROWS:], wanted, ordered
    lags[:], ordered[:] = 1.0, np.nan
    short, equity, has_closed, is_behind, due, done = 0.0, cash, False, False, 0, 0
    for t in range(bars):
        now[:], bar, first, done = 0.0, t - skipped, done, _exits_until(exits, done, first_row + t)
        at = limits, now, desk, bar, when == AT_CLOSE
        if t:
            now[_FINANCING] = cash * interest[t - 1] - short * borrowing[t - 1]
            cash += now[_FINANCING]
        if len(opens):
            cash = _trade_at_open(opens[t], listed[t - 1], plan, cash, at)
        if done > first:
            cash -= _take_exits(exits[first:done], bar, cash, equity, leverage, now, desk)
        equity = cash + _mark(closes[t], shares, marks, held, gains)
        if has_closed:
            cash, equity = _reopen(closes[t], closed, bar, cash, equity, desk, undone)
        if (flows[t] != 0) & (equity > 0):
            (cash, equity), is_behind = _book_flow(t, flows[t], plan, closed, equity, cash, at), True
        if equity <= 0:
            copy(now, figures[:, max(bar, 0)])
            shares[:] = 0.0
            return abs(equity)
        _note_exits(exits[first:done], equity, lags, desk)
        if (bar == 0) & (t > 0):
            factor = (rebased or equity) / equity
            _begin_part(factor, ordered, closed, opening, now, desk)
            cash, equity = cash * factor, rebased or equity
        now[_EQUITY], is_open, is_due = equity, t < bars - 1, t == due_bars[due]
        if is_open & _holds_unlisted(listed[t], held):
            paid, has_closed = now[_COSTS], True
            cash -= _close_unlisted(listed[t], closed, bar, cash, leverage, now, desk)
            equity -= now[_COSTS] - paid
        if is_open & (is_due | is_behind):
            cash, is_behind = _trade(t, (due + 1) * is_due - 1, when, plan, equity, cash, at)
            due += is_due
        short = _note_exposure(held, cash, now)
        copy(now, figures[:, max(bar, 0)])
    counts[2] = is_behind
    return 0.0


@inlined
def _holds_unlisted(listed: Any, held: Floats) -> bool:
    count = 0
    for i in range(len(held)):
        count += (held[i] != 0) & (not listed[i])
    return count > 0


def keep_books(
    universe: Universe,
    targets: Targets,
    terms: Terms,
    carry: Carry,
    with_fills: bool = False,
    skipped: int = 0,
    rebased: float = 0.0,
) -> Books:
    """Play the last len(carry.years) steps, and keep all but the first `skipped`. The last close has no trade.

    If it is `rebased`, the account is scaled to that equity where the kept steps begin.
    """
    first, assets = carry.start_in(universe.times), len(universe.names)
    closes, due = universe.closes[first:], slice(np.searchsorted(targets.rows, first), None)
    opens = NO_ROWS if terms.fill == "close" else closes if terms.fill == NEXT_CLOSE else universe.opens[first:]
    exits = targets.exits[np.searchsorted(targets.exits["bar"], first, "right") :]
    figures, rows = np.zeros((_FIGURES, len(closes) - skipped)), np.zeros((_OWN_ROWS + WORKING_ROWS, assets))
    flows = int(np.count_nonzero(carry.flows))
    orders = min(len(targets.rows) + IDLE_BARS * flows, len(closes)) + flows + 1
    most_halts, counts = closes.size // IDLE_BARS, np.zeros(3, np.int64)
    fills, undone = np.empty((orders * assets + most_halts + len(exits)) * with_fills, FILL), np.empty((most_halts, 5))
    bands = targets.bands[due] if len(targets.bands) else _NO_BAND
    debt = _keep(
        (closes, opens, universe.listed[first:], carry.interest, terms.borrow * carry.years, carry.flows),
        (targets.rows[due] - first, targets.weights[due], bands, exits, first),
        terms.capital,
        limits_of(targets, terms, universe, np.zeros(assets)),
        (skipped, rebased, flows + len(exits) > 0),
        (rows, np.zeros((assets, halts.CLOSED_FIELDS)), np.zeros(_FIGURES)),
        (figures, fills, undone, counts),
    )
    peaks = figures[_PEAK]
    peaks[np.abs(peaks / terms.leverage - 1) < 1e-11] = terms.leverage  # the rest is rounding
    sales = [
        halts.Halt(int(asset), int(closed), int(reopened), *rest)
        for asset, closed, reopened, *rest in undone[: counts[1]].tolist()
    ]
    return Books(debt, bool(counts[2]), fills[: counts[0]], sales, *figures, *rows[:4])
