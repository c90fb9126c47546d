"""What to order at a close: for the backtest at every bar, and for the user after the last. Amounts are in money.

The no-trade band says which orders are worth placing, and the cap which of them give way.
"""

from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.books import DUST, Books
from leaderlab.engine.broker import (
    ROUNDING,
    WORKING_ROWS,
    Tariff,
    cost_rate,
    is_lumpy,
    kept,
    linear_cost,
    order_cost,
    round_orders,
    shares_after,
)
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import Terms
from leaderlab.kernels import anywhere, inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.lanes import Mask, Row, Value
from leaderlab.markets.universe import Universe

Limits = tuple[float, bool, bool, Tariff]
"""The leverage, long_only, is_full and the tariff."""
HALF_WIDTH, LEAST_ORDER = range(2)
"""The columns of a bar's bands, in shares of the equity."""
_DEEPEST_CUT = 2.0  # in least orders
_SLACKS = (1.0, 0.5, 0.25, 0.125, 0.0)


@inlined
def _exposures(held: Floats, wanted: Floats) -> tuple[float, float]:
    """The gross value that is kept, and that which the orders add."""
    stay, added = 0.0, 0.0
    for i in range(len(held)):
        base = kept(held[i], wanted[i])
        stay, added = stay + abs(base), added + abs(wanted[i] - base)
    return stay, added


@step_kernel
def _fit_cap(held: Floats, weights: Floats, bands: Floats, equity: float, leverage: float, wanted: Floats) -> None:
    """Cut the orders that add exposure, and if that is not enough, every holding whose weight is not NaN."""
    stay, added = _exposures(held, wanted)
    room = leverage * equity - stay
    if added <= room + ROUNDING * equity:
        return
    free = 0.0
    for i in range(len(held)):
        base = kept(held[i], wanted[i])
        cut = base + (wanted[i] - base) * (room / added if room > 0 else 0.0)
        wanted[i] = where(abs(cut - held[i]) < equity * bands[i, LEAST_ORDER], base, cut)
        free += where(np.isnan(weights[i]), 0.0, abs(base))
    if room < -ROUNDING * equity:
        for i in range(len(held)):
            wanted[i] *= where(np.isnan(weights[i]), 1.0, larger(1.0 + room / free, 0.0))


@inlined
def _is_crowded_out(held: Floats, bands: Floats, equity: float, leverage: float, wanted: Floats) -> bool:
    """Whether the holdings pass the cap, or it would take so much from an order that the rules are not followed."""
    stay, added = _exposures(held, wanted)
    room = leverage * equity - stay
    if added <= room + ROUNDING * equity:
        return False
    if room < -ROUNDING * equity:
        return True
    lost, is_deep = 1.0 - room / added, False
    for i in range(len(held)):
        is_deep |= lost * abs(wanted[i] - kept(held[i], wanted[i])) > _DEEPEST_CUT * equity * bands[i, LEAST_ORDER]
    return is_deep


@step_kernel
def band_orders(
    held: Floats, weights: Floats, bands: Floats, equity: float, leverage: float, long_only: bool, wanted: Floats
) -> None:
    """The values to hold, before costs. An asset whose weight is NaN cannot be traded.

    Holdings a little above their targets can use up the cap between them. Their bands then narrow until there is room.
    """
    for slack in _SLACKS:
        for i in range(len(held)):
            target = equity * weights[i]
            unit = equity * where(abs(held[i]) > abs(target), slack, 1.0)
            half, least = unit * bands[i, HALF_WIDTH], unit * bands[i, LEAST_ORDER]
            edge = smaller(target + half, larger(target - half, held[i]))
            if long_only and held[i] < 0:
                edge, least = larger(edge, 0.0), 0.0
            wanted[i] = where(np.isnan(target) | (abs(edge - held[i]) < least), held[i], edge)
        if not _is_crowded_out(held, bands, equity, leverage, wanted):
            break
    _fit_cap(held, weights, bands, equity, leverage, wanted)


@step_kernel
def fill_within_cap(held: Row, equity: Value, leverage: float, tariff: Tariff, wanted: Row) -> Mask:
    """After a gap, orders that add exposure may fill only in part. Returns whether they fill at all."""
    room, needed = leverage * equity, 0.0
    for i in range(len(held) * (leverage < np.inf)):
        base = kept(held[i], wanted[i])
        room -= abs(base) + leverage * linear_cost(base - held[i], i, tariff)
        needed += abs(wanted[i] - base) + leverage * linear_cost(wanted[i] - base, i, tariff)
    has_room = room > ROUNDING * equity
    for i in range(len(held) * anywhere(needed > room)):
        base = kept(held[i], wanted[i])
        wanted[i] = where(needed > room, base + (wanted[i] - base) * where(has_room, room / needed, 0.0), wanted[i])
    return ((needed > 0) | (leverage == np.inf)) & has_room


def limits_of(targets: Targets, terms: Terms, universe: Universe, prices: Floats) -> Limits:
    tariff = terms.broker.tariff(universe.names, prices)
    return 1.0 if targets.is_full else terms.leverage, terms.long_only, targets.is_full, tariff


@inlined
def affordable(held: Row, goals: Row, means: Value, factor: Value, tariff: Tariff, has_nan: bool) -> Value:
    """The u that equals means − factor × the cost of trading to u × goals.

    Costs are linear once each order's side is known, so Newton's method ends when no side changes.
    """
    unit = means
    for _ in range(len(held)):
        top, bottom, before = means, 1.0, unit
        for i in range(len(held)):
            rate = factor * cost_rate(unit * goals[i] > held[i], i, tariff)
            is_free = (goals[i] == goals[i]) | (not has_nan)
            top, bottom = top + where(is_free, rate * held[i], 0.0), bottom + where(is_free, rate * goals[i], 0.0)
        unit = larger(top / bottom, 0.0)  # at 0, even selling all costs more than is left
        if not anywhere(abs(unit - before) > 1e-15 * unit):
            break
    return unit


@step_kernel
def rebalance(held: Row, goals: Row, equity: Value, limits: Limits, out: Row) -> None:
    """The values to hold. The goals are shares of the equity after costs, and are all scaled down to the cap.

    A holding whose goal is NaN stays as it is.
    """
    leverage, _, is_full, tariff = limits
    fixed, asked, unit = 0.0, 0.0, equity if is_full else affordable(held, goals, equity, 1.0, tariff, True)
    for i in range(len(held)):
        is_free = goals[i] == goals[i]
        fixed, asked = fixed + where(is_free, 0.0, abs(held[i])), asked + where(is_free, abs(goals[i]), 0.0)
    is_capped = (asked > 0) & ((fixed + unit * asked > unit * leverage * (1 + 1e-15)) | is_full)
    if anywhere(is_capped):
        means = (leverage * equity - fixed) / asked
        unit = where(is_capped, affordable(held, goals, means, leverage / asked, tariff, True), unit)
    for i in range(len(held)):
        wanted = unit * goals[i]
        out[i] = where((abs(wanted - held[i]) > DUST * equity) | (wanted == 0), wanted, held[i])


@step_kernel
def _catch_up(held: Floats, bar: tuple[Any, ...], equity: float, weights: Floats, scaled: Floats) -> bool:
    """Scale each holding by its lag, so that money which comes or goes changes no return.

    Returns whether one has no price, and must wait.
    """
    (closes, due, _, lags), waits = bar, False
    for i in range(len(held)):
        scaled[i] = held[i]
        if np.isnan(closes[i]) and held[i]:
            waits |= lags[i] != 1
            continue
        scaled[i], lags[i] = held[i] * lags[i], 1.0
        if np.isnan(weights[i]) and not np.isnan(closes[i]) and (scaled[i] != held[i] or not len(due)):
            weights[i] = scaled[i] / equity
    return waits


@step_kernel
def _round(held: Floats, lags: Floats, equity: float, limits: Limits, space: Floats, wanted: Floats) -> None:
    """What the rounding leaves of a lag stays for the next orders, or deposits that are too small would pile up."""
    exact = space[1]
    for i in range(len(lags)):
        exact[i] = where(exact[i] != held[i], wanted[i], 0.0)
    round_orders(held, held, True, equity, limits[0], limits[3], space, wanted)
    for i in range(len(lags)):
        lags[i] = where(exact[i] * wanted[i] > 0, exact[i] / wanted[i], lags[i])


@step_kernel
def decide(held: Floats, bar: tuple[Any, ...], equity: float, limits: Limits, space: Floats, wanted: Floats) -> bool:
    """The values to hold after a close. Of the WORKING_ROWS in `space`, the first is NaN for what cannot be traded.

    The `bar` has the closes, the weights and their bands if a trade is due, and `Books.lags` if there can be any.
    Returns whether a holding that lags must wait for a price.
    """
    (closes, weights, bands, lags), (leverage, long_only, _, tariff) = bar, limits
    tradable, scaled, goals = space[0], space[1], space[2]
    for i in range(len(held)):
        tradable[i] = where(np.isnan(closes[i]), np.nan, weights[i]) if len(weights) else np.nan
    waits = len(lags) > 0 and _catch_up(held, bar, equity, tradable, scaled)
    if not len(bands):
        rebalance(held, tradable, equity, limits, wanted)
    else:
        band_orders(scaled if len(lags) else held, tradable, bands, equity, leverage, long_only, wanted)
        has_orders = False
        for i in range(len(held)):
            goals[i] = where(wanted[i] == held[i], np.nan, wanted[i] / equity)
            has_orders |= wanted[i] != held[i]
        if not has_orders:
            return waits
        rebalance(held, goals, equity, limits, wanted)
    if is_lumpy(tariff):  # weights with no band leave no lag
        _round(held, lags[: len(lags) * (len(bands) > 0 or not len(weights))], equity, limits, space, wanted)
    return waits


def next_shares(
    universe: Universe, targets: Targets, terms: Terms, shares: Floats, equity: float, own: Books | None
) -> Floats:
    """What to hold after the last close, in place of `shares`. An asset with no price there stays as it is.

    The backtest's `own` holdings are traded only if that is due.
    """
    prices, listed, space = universe.last_closes[-1].copy(), universe.listed[-1], np.empty((WORKING_ROWS, len(shares)))
    limits, wanted = limits_of(targets, terms, universe, prices), np.empty(len(shares))
    equity -= sum(order_cost(-shares[i] * prices[i], i, limits[3]) for i in np.flatnonzero(shares * ~listed).tolist())
    shares, bands = shares * listed, targets.bands[-1] if len(targets.bands) else NO_ROWS
    weights = targets.weights[-1] if targets.ends_due or own is None else np.empty(0)
    if len(weights) or (own and own.is_behind):
        bar = universe.closes[-1], weights, bands, own.lags.copy() if own else np.empty(0)
        decide(held := shares * prices, bar, equity, limits, space, wanted)
        for i in np.flatnonzero(wanted != held):
            shares[i] = shares_after(shares[i], wanted[i], prices[i], terms.broker.lot or 0.0)
    return np.asarray(shares)
