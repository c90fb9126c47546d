"""A compounding account: target shares of equity → holdings, costs, interest and equity.

It knows nothing of learners. Whatever sets the targets, the same kernel keeps the books and makes the next orders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import halts
from leaderlab.engine.band import band_orders, fill_within_cap
from leaderlab.engine.halts import Halt
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.trading import Costs
from leaderlab.kernels import inlined, larger, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.rows import copy
from leaderlab.learners.base import trading_cost
from leaderlab.markets.universe import Universe

NEXT_CLOSE = "next-close"
"""A fill that makes every decision one bar late."""
_NO_BANDS = np.empty((0, 0, 0))
_DUST = 1e-13  # of the equity: a smaller trade is rounding
_EQUITY, _COSTS, _FINANCING, _TRADED, _LONG, _SHORT, _FIGURES = range(7)
_Limits = tuple[float, bool, Floats]  # the leverage, long_only and the rates of costs


@dataclass(frozen=True)
class Terms:
    """What the broker allows and charges. Rates are fractions a year."""

    capital: float
    costs: Costs
    leverage: float = 1.0
    long_only: bool = False
    borrow: float = 0.0
    fill: str = "close"

    @property
    def limits(self) -> _Limits:
        return self.leverage, self.long_only, self.costs.rates


class Carry(NamedTuple):
    """For each step of the account: its length in years, and the return of cash."""

    years: Floats
    interest: Floats

    def since(self, step: int) -> "Carry":
        return Carry(self.years[step:], self.interest[step:])


@dataclass(frozen=True)
class Targets:
    """The share of equity to hold in each asset, times × assets on the universe's calendar. NaN leaves it alone."""

    weights: Floats
    joined: Ints
    """The row from which each asset may be held. Past the last row if it never may."""
    bands: Floats | None = None
    """Times × assets × (how far a holding may stray to either side, the least order). None trades to the weights."""

    @property
    def start(self) -> int:
        return int(self.joined.min())

    @staticmethod
    def spliced(several: "Sequence[Targets]", places: Ints) -> "Targets":
        """Those of `several[place]` on each step from the start. The last close keeps the last step's."""
        first = several[0]
        rows = np.pad(places, (first.start, 1), "edge")[:, np.newaxis]
        picked = [rows == place for place in range(len(several))]
        bands = [each.bands for each in several if each.bands is not None]
        weights = np.select(picked, [each.weights for each in several])
        return Targets(weights, first.joined, np.select([each[..., None] for each in picked], bands) if bands else None)


@dataclass(frozen=True)
class Books:
    """An account at each of its bars, from the first at which it may trade. Amounts are in money."""

    equity: Floats
    """At the close, before that close's trades. 0 from ruin on."""
    costs: Floats
    financing: Floats
    """Interest earned on the step to this bar, less interest and borrowing fees paid."""
    traded: Floats
    long: Floats
    short: Floats
    """The values held after the bar's trades, as shares of the equity then."""
    peak_leverage: Floats
    """The gross exposure right after each bar's trades, or 0 if it had none, or at an open none that added any."""
    shares: Floats
    """Bars × assets, held from each close. Empty unless the books are `detailed`, as are the next."""
    gains: Floats
    """Bars × assets, on the step to each bar and after that bar's costs."""
    debt: float
    """What was owed beyond the capital at ruin."""
    opening: Floats
    """The shares before the first close's trades, which only a later part of an account has."""
    halts: list[Halt]
    """The sales that were undone. In a later part, one may have come before its first bar."""

    def scaled(self, factor: float) -> "Books":
        amounts = ("equity", "costs", "financing", "traded", "shares", "gains", "debt", "opening")
        undone = [halt._replace(shares=factor * halt.shares, earned=factor * halt.earned) for halt in self.halts]
        return replace(self, halts=undone, **{name: factor * getattr(self, name) for name in amounts})

    @property
    def ruin(self) -> int | None:
        return None if self.equity[-1] > 0 else int(np.argmax(self.equity <= 0))

    @property
    def returns(self) -> Floats:
        """On each step until ruin."""
        equity = self.equity[: None if self.ruin is None else self.ruin + 1]
        return np.asarray(equity[1:] / equity[:-1] - 1)


@step_kernel
def _rebalance(held: Floats, goals: Floats, equity: float, leverage: float, rates: Floats, out: Floats) -> None:
    """The values to hold: the goals, all scaled down to the cap. A holding whose goal is NaN stays as it is.

    The goals are shares of the equity after costs.
    """
    after, before, last_miss = equity, 0.0, 0.0
    for _ in range(200):
        fixed, free, cost = 0.0, 0.0, 0.0
        for i in range(len(held)):
            stays = np.isnan(goals[i])
            out[i] = where(stays, held[i], after * goals[i])
            fixed, free = fixed + where(stays, abs(out[i]), 0.0), free + where(stays, 0.0, abs(out[i]))
        room = max(leverage * after - fixed, 0.0)
        scale = room / free if free > room else 1.0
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
    held: Floats, weights: Floats, bands: Floats, equity: float, terms: _Limits, goals: Floats, wanted: Floats
) -> None:
    """The values to hold after a close. An asset whose weight is NaN cannot be traded. `goals` is working space."""
    leverage, long_only, rates = terms
    if not len(bands):
        _rebalance(held, weights, equity, leverage, rates, wanted)
        return
    band_orders(held, weights, bands, equity, leverage, long_only, wanted)
    has_orders = False
    for i in range(len(held)):
        goals[i] = where(wanted[i] == held[i], np.nan, wanted[i] / equity)
        has_orders |= wanted[i] != held[i]
    if has_orders:
        _rebalance(held, goals, equity, leverage, rates, wanted)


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
def _fill(
    wanted: Floats, marks: Floats, rates: Floats, shares: Floats, held: Floats, gains: Floats, figures: Floats
) -> float:
    """Trade to the `wanted` values. Returns the cash that it takes."""
    spent = 0.0
    for i in range(len(shares)):
        if wanted[i] != held[i]:
            change = wanted[i] - held[i]
            cost = trading_cost(change, rates[0], rates[1])
            figures[_COSTS] += cost
            figures[_TRADED] += abs(change)
            gains[i] -= cost
            spent += change + cost
            shares[i], held[i] = wanted[i] / marks[i], wanted[i]
    return spent


@inlined
def _exposure(held: Floats, cash: float) -> tuple[float, float]:
    long, short = 0.0, 0.0
    for value in held:
        long, short = long + larger(value, 0.0), short + larger(-value, 0.0)
    equity = cash + long - short
    return (long / equity, short / equity) if equity > 0 else (0.0, 0.0)


@kernel
def _place_orders(
    tradable: Floats, shares: Floats, marks: Floats, held: Floats, wanted: Floats, ordered: Floats
) -> None:
    """In shares, for each asset's next open."""
    for i in range(len(held)):
        if not np.isnan(tradable[i]):
            ordered[i] = shares[i] if wanted[i] == held[i] else wanted[i] / marks[i]


@kernel
def _take_due_orders(ordered: Floats, opens: Floats, held: Floats, wanted: Floats) -> bool:
    """Those of the assets that open now, in money. Returns whether any changes a holding."""
    is_due = False
    for i in range(len(held)):
        wanted[i] = held[i]
        if not np.isnan(ordered[i] * opens[i]):
            wanted[i], ordered[i] = ordered[i] * opens[i], np.nan
            is_due |= wanted[i] != held[i]
    return is_due


@kernel
def _note_closings(
    closed: Floats, bar: int, shares: Floats, marks: Floats, held: Floats, wanted: Floats, at_work: float, equity: float
) -> None:
    for i in range(len(held)):
        if wanted[i] != held[i]:
            halts.note_closing(closed[i], bar, shares[i], marks[i], abs(held[i]) / at_work, equity)


@kernel
def _keep(
    market: tuple[Floats, Floats, NDArray[np.bool_]],
    weights: Floats,
    bands: Floats,
    carry: tuple[Floats, Floats],
    cash: float,
    terms: _Limits,
    skipped: int,
    out: tuple[Floats, Floats, Floats, Floats, Floats],
) -> tuple[float, list[tuple[int, int, int, float, float]]]:
    (closes, opens, listed), (interest, borrowing), (leverage, _, rates) = market, carry, terms
    figures, peaks, all_shares, all_gains, opening = out
    bars, assets = closes.shape
    rows = np.zeros((7, assets))
    shares, marks, held, tradable, goals, wanted, spare = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    ordered, short_value, no_band = np.full(assets, np.nan), 0.0, np.empty((0, 2))
    closed, has_closed = np.zeros((assets, halts.CLOSED_FIELDS)), False
    undone = [(0, 0, 0, 0.0, 0.0)][:0]  # typed for numba
    for t in range(bars):
        gains, now = all_gains[t] if len(all_gains) else spare, figures[t]
        if t:
            now[_FINANCING] = cash * interest[t - 1] - short_value * borrowing[t - 1]
            cash += now[_FINANCING]
        if len(opens):
            equity = cash + _mark(opens[t], shares, marks, held, gains)
            if _take_due_orders(ordered, opens[t], held, wanted) & (equity > 0):
                adds_exposure = fill_within_cap(held, equity, leverage, rates, wanted)
                cash -= _fill(wanted, marks, rates, shares, held, gains, now)
                peaks[t] = sum(_exposure(held, cash)) if adds_exposure else 0.0
        equity = cash + _mark(closes[t], shares, marks, held, gains)
        for i in range(assets * has_closed):
            if (closed[i, halts.SHARES] != 0) & (closes[t, i] > 0) & (equity > 0):
                shares[i], earned, gain = halts.reopen(closed, i, marks[i], equity)
                held[i] = shares[i] * marks[i]
                cash, equity, gains[i] = cash + gain - held[i], equity + gain, gains[i] + gain
                if t > skipped:
                    undone.append((i, int(closed[i, halts.BAR]) - skipped, t - skipped, shares[i], earned))
        if equity <= 0:
            return -equity, undone
        if t == skipped:  # all until now belongs to the step that ends here
            now[:], gains[:], peaks[t] = 0.0, 0.0, 0.0
            copy(shares, opening)
        now[_EQUITY] = equity
        if t < bars - 1:
            paid, is_closing = now[_COSTS], False
            for i in range(assets):
                tradable[i] = where(np.isnan(closes[t, i]), np.nan, weights[t, i])
                wanted[i], ordered[i] = where(listed[t, i], held[i], 0.0), where(listed[t, i], ordered[i], np.nan)
                is_closing |= wanted[i] != held[i]
            if is_closing:
                at_work = equity * max(sum(_exposure(held, cash)), min(leverage, 1.0))
                _note_closings(closed, t, shares, marks, held, wanted, at_work, equity)
                has_closed = True
                cash -= _fill(wanted, marks, rates, shares, held, gains, now)
            traded, equity = now[_TRADED], equity - (now[_COSTS] - paid)
            _decide(held, tradable, bands[t] if len(bands) else no_band, equity, terms, goals, wanted)
            if len(opens):
                _place_orders(tradable, shares, marks, held, wanted, ordered)
            else:
                cash -= _fill(wanted, marks, rates, shares, held, gains, now)
                peaks[t] = sum(_exposure(held, cash)) if now[_TRADED] > traded else 0.0
        now[_LONG], now[_SHORT] = _exposure(held, cash)
        short_value = 0.0
        for i in range(assets):
            short_value += larger(-held[i], 0.0)
            if len(all_shares):
                all_shares[t, i] = shares[i]
    return 0.0, undone


def keep_books(
    universe: Universe, targets: Targets, terms: Terms, carry: Carry, detailed: bool = False, skipped: int = 0
) -> Books:
    """Play the last len(carry.years) steps, and keep all but the first `skipped`. The last close has no trade."""
    part = slice(len(universe.times) - len(carry.years) - 1, None)
    closes = universe.closes[part]
    figures, peaks = np.zeros((len(closes), _FIGURES)), np.zeros(len(closes))
    shares, gains = (np.zeros(closes.shape) if detailed else NO_ROWS for _ in range(2))
    opens = NO_ROWS if terms.fill == "close" else closes if terms.fill == NEXT_CLOSE else universe.opens[part]
    debt, undone = _keep(
        (closes, opens, universe.listed[part]),
        targets.weights[part],
        _NO_BANDS if targets.bands is None else targets.bands[part],
        (carry.interest, terms.borrow * carry.years),
        terms.capital,
        terms.limits,
        skipped,
        (figures, peaks, shares, gains, opening := np.zeros(len(universe.names))),
    )
    peaks[np.abs(peaks / terms.leverage - 1) < 1e-11] = terms.leverage  # the rest is rounding
    equity, costs, financing, traded, long, short = np.ascontiguousarray(figures[skipped:].T)
    by_asset = shares[skipped:], gains[skipped:]
    return Books(
        equity,
        costs,
        financing,
        traded,
        long,
        short,
        peaks[skipped:],
        *by_asset,
        debt,
        opening,
        [Halt(*each) for each in undone],
    )


def next_shares(
    universe: Universe, targets: Targets, terms: Terms, shares: Floats, equity: float, lot: float | None
) -> Floats:
    """What to hold after the last close, in place of `shares`. An asset with no price there stays as it is."""
    prices, listed = universe.last_closes[-1], universe.listed[-1]
    equity -= terms.costs.of_trades(prices, -shares * ~listed).sum()
    shares, (goals, wanted) = shares * listed, np.empty((2, len(shares)))
    weights = np.where(np.isnan(universe.closes[-1]), np.nan, targets.weights[-1])
    bands = NO_ROWS if targets.bands is None else targets.bands[-1]
    _decide(held := shares * prices, weights, bands, equity, terms.limits, goals, wanted)
    exact = np.where(wanted == held, shares, wanted / prices)
    if lot is None:
        return np.asarray(exact)
    # Orders come in whole lots, but for one that closes a position. They round to the nearest, if the cap allows.
    lots, side = np.round((exact - shares) / lot, 9), np.sign(exact)
    nearest, less = (shares + lot * whole for whole in (np.round(lots), side * np.floor(side * lots)))
    nearest, less = (np.where(each * side > 0, each, 0.0) for each in (nearest, less))
    for place in np.argsort((np.abs(exact) - np.abs(nearest)) * prices):
        after = equity - terms.costs.of_trades(prices, nearest - shares).sum()
        if np.abs(nearest) @ prices <= terms.leverage * after * (1 + 1e-12):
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
    live = universe.listed & (np.arange(len(universe.times))[:, np.newaxis] >= joined)
    return Targets(_drift(universe.last_closes, live), joined)
