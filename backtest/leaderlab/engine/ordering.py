"""What to order at a close: for the backtest at every bar, and for the user after the last. Amounts are in money."""

from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.band import band_orders
from leaderlab.engine.books import Books
from leaderlab.engine.broker import WORKING_ROWS, Tariff, is_lumpy, linear_cost, order_cost, round_orders, shares_after
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import Terms
from leaderlab.kernels import step_kernel, where
from leaderlab.markets.universe import Universe

_DUST = 1e-13  # of the equity: a smaller trade is rounding
Limits = tuple[float, bool, bool, Tariff]
"""The leverage, long_only, is_full and the tariff."""


def limits_of(targets: Targets, terms: Terms, universe: Universe, prices: Floats) -> Limits:
    tariff = terms.broker.tariff(universe.names, prices)
    return 1.0 if targets.is_full else terms.leverage, terms.long_only, targets.is_full, tariff


@step_kernel
def _rebalance(held: Floats, goals: Floats, equity: float, limits: Limits, out: Floats) -> None:
    """The values to hold: the goals, all scaled down to the cap. A holding whose goal is NaN stays as it is.

    The goals are shares of the equity after costs.
    """
    leverage, _, is_full, tariff = limits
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
            cost += linear_cost(out[i] - held[i], i, tariff)
        miss = equity - cost - after
        if abs(miss) <= 1e-15 * equity or (after == 0 and miss < 0):  # then even selling all costs more than is left
            break
        # The costs are linear in pieces, so the secant mostly lands on the answer.
        slope = (last_miss - miss) / (after - before) if last_miss else 1.0
        before, last_miss, after = after, miss, max(after + miss / min(max(slope, 0.5), 1.5), 0.0)


@step_kernel
def _catch_up(held: Floats, closes: Floats, lags: Floats, equity: float, weights: Floats, scaled: Floats) -> None:
    """Scale each holding by its lag, as soon as it has a price. So money that is paid in or out changes no return."""
    for i in range(len(held)):
        scaled[i] = held[i]
        if not (np.isnan(closes[i]) and held[i]):
            scaled[i], lags[i] = held[i] * lags[i], 1.0
        if np.isnan(weights[i]) and not np.isnan(closes[i]):
            weights[i] = scaled[i] / equity


@step_kernel
def decide(
    held: Floats, bar: tuple[Any, ...], has_flow: bool, equity: float, limits: Limits, space: Floats, wanted: Floats
) -> None:
    """The values to hold after a close. Of the WORKING_ROWS in `space`, the first is NaN for what cannot be traded.

    The `bar` has the closes, the weights and their bands if a trade is due, and `Books.lags` if any is not 1.
    """
    (closes, weights, bands, lags), (leverage, long_only, _, tariff) = bar, limits
    tradable, scaled, goals = space[0], space[1], space[2]
    for i in range(len(held)):
        tradable[i] = where(np.isnan(closes[i]), np.nan, weights[i]) if len(weights) else np.nan
    if len(lags):
        _catch_up(held, closes, lags, equity, tradable, scaled)
    # Deposits that are too small for an order would otherwise pile up inside the band.
    if not len(bands) or (has_flow and is_lumpy(tariff)):
        _rebalance(held, tradable, equity, limits, wanted)
    else:
        band_orders(scaled if len(lags) else held, tradable, bands, equity, leverage, long_only, wanted)
        has_orders = False
        for i in range(len(held)):
            goals[i] = where(wanted[i] == held[i], np.nan, wanted[i] / equity)
            has_orders |= wanted[i] != held[i]
        if not has_orders:
            return
        _rebalance(held, goals, equity, limits, wanted)
    if is_lumpy(tariff):
        round_orders(held, held, True, equity, leverage, tariff, space, wanted)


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
    lags = own.lags.copy() if own and (own.lags != 1).any() else np.empty(0)
    if len(weights) or len(lags):
        bar = universe.closes[-1], weights, bands, lags
        decide(held := shares * prices, bar, bool(own and own.flows[-1]), equity, limits, space, wanted)
        for i in np.flatnonzero(wanted != held):
            shares[i] = shares_after(shares[i], wanted[i], prices[i], terms.broker.lot or 0.0)
    return np.asarray(shares)
