"""A compounding account: target shares of equity → holdings, costs, interest and equity.

It knows nothing of learners. Whatever sets the targets, the same kernel keeps the books and makes the next orders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.loop import NO_ROWS
from leaderlab.engine.trading import Costs
from leaderlab.kernels import inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.learners.base import trading_cost
from leaderlab.markets.universe import Universe

_DUST = 1e-13  # of the equity: a smaller trade is rounding
_EQUITY, _COSTS, _FINANCING, _TRADED, _LONG, _SHORT, _FIGURES = range(7)


@dataclass(frozen=True)
class Terms:
    """What the broker allows and charges. Rates are fractions a year."""

    capital: float
    costs: Costs
    leverage: float = 1.0
    long_only: bool = False
    borrow: float = 0.0
    fill: str = "close"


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
    """How far a holding may stray to either side before it is traded."""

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
        return Targets(weights, first.joined, np.select(picked, bands) if bands else None)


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
    """The gross exposure right after each bar's trades, or 0 if it had none."""
    shares: Floats
    """Bars × assets, held from each close. Empty unless the books are `detailed`, as are the next."""
    gains: Floats
    """Bars × assets, on the step to each bar and after that bar's costs."""
    debt: float
    """What was owed beyond the capital at ruin."""
    opening: Floats
    """The shares before the first close's trades, which only a later part of an account has."""

    def scaled(self, factor: float) -> "Books":
        amounts = ("equity", "costs", "financing", "traded", "shares", "gains", "debt", "opening")
        return replace(self, **{name: factor * getattr(self, name) for name in amounts})

    @property
    def ruin(self) -> int | None:
        return None if self.equity[-1] > 0 else int(np.argmax(self.equity <= 0))

    @property
    def returns(self) -> Floats:
        """On each step until ruin."""
        equity = self.equity[: None if self.ruin is None else self.ruin + 1]
        return np.asarray(equity[1:] / equity[:-1] - 1)


@step_kernel
def _rebalance(
    held: Floats, low: Floats, high: Floats, unit: float, equity: float, leverage: float, rates: Floats, out: Floats
) -> None:
    """The values to hold: each moved to the nearest edge of its band, and all scaled down to the cap.

    The edges are shares of the equity after costs, or with a `unit` of 1, money. A NaN edge cannot trade.
    """
    after, before, last_miss = equity, 0.0, 0.0
    for _ in range(200):
        size, fixed, free, cost = unit or after, 0.0, 0.0, 0.0
        for i in range(len(held)):
            stays = np.isnan(low[i])
            out[i] = smaller(size * high[i], larger(size * low[i], held[i]))
            fixed, free = fixed + where(stays, abs(out[i]), 0.0), free + where(stays, 0.0, abs(out[i]))
        room = max(leverage * after - fixed, 0.0)
        scale = room / free if free > room else 1.0
        for i in range(len(held)):
            is_dust = (abs(scale * out[i] - held[i]) <= _DUST * equity) & (out[i] != 0)
            out[i] = where(np.isnan(low[i]) | is_dust, held[i], scale * out[i])
            cost += trading_cost(out[i] - held[i], rates[0], rates[1])
        miss = equity - cost - after
        if abs(miss) <= 1e-15 * equity:
            break
        # The costs are linear in pieces, so the secant mostly lands on the answer.
        slope = (last_miss - miss) / (after - before) if last_miss else 1.0
        before, last_miss, after = after, miss, max(after + miss / min(max(slope, 0.5), 1.5), 0.0)


@inlined
def _edges(weight: float, band: float, long_only: bool) -> tuple[float, float]:
    return (0.0 if long_only and weight < band else weight - band), weight + band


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
def _keep(
    market: tuple[Floats, Floats, NDArray[np.bool_]],
    weights: Floats,
    bands: Floats,
    carry: tuple[Floats, Floats],
    terms: tuple[float, float, bool, Floats],
    skipped: int,
    out: tuple[Floats, Floats, Floats, Floats, Floats],
) -> float:
    (closes, opens, listed), (interest, borrowing), (cash, leverage, long_only, rates) = market, carry, terms
    figures, peaks, all_shares, all_gains, opening = out
    bars, assets = closes.shape
    rows = np.zeros((8, assets))
    shares, marks, held, low, high, wanted, spare = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    ordered, short_value = np.full(assets, np.nan), 0.0
    for t in range(bars):
        gains, now = all_gains[t] if len(all_gains) else spare, figures[t]
        if t:
            now[_FINANCING] = cash * interest[t - 1] - short_value * borrowing[t - 1]
            cash += now[_FINANCING]
        if len(opens):
            equity, is_due = cash + _mark(opens[t], shares, marks, held, gains), False
            for i in range(assets):
                low[i] = ordered[i] * opens[t, i]
                if not np.isnan(low[i]):
                    is_due, ordered[i] = is_due or low[i] != held[i], np.nan
            if is_due and equity > 0:  # a gap may have put the orders past the cap, and then they fill in part
                _rebalance(held, low, low, 1.0, equity, leverage, rates, wanted)
                cash -= _fill(wanted, marks, rates, shares, held, gains, now)
                peaks[t] = sum(_exposure(held, cash))
        equity = cash + _mark(closes[t], shares, marks, held, gains)
        if equity <= 0:
            return -equity
        if t == skipped:  # all until now belongs to the step that ends here
            now[:], gains[:], peaks[t] = 0.0, 0.0, 0.0
            for i in range(assets):
                opening[i] = shares[i]
        now[_EQUITY] = equity
        if t < bars - 1:
            for i in range(assets):
                wanted[i] = held[i] if listed[t, i] else 0.0
                ordered[i] = ordered[i] if listed[t, i] else np.nan
                weight = np.nan if np.isnan(closes[t, i]) else weights[t, i]
                low[i], high[i] = _edges(weight, bands[t, i] if len(bands) else 0.0, long_only)
            paid = now[_COSTS]
            cash -= _fill(wanted, marks, rates, shares, held, gains, now)
            traded = now[_TRADED]
            _rebalance(held, low, high, 0.0, equity - (now[_COSTS] - paid), leverage, rates, wanted)
            if len(opens):
                for i in range(assets):
                    if not np.isnan(low[i]):
                        ordered[i] = shares[i] if wanted[i] == held[i] else wanted[i] / marks[i]
            else:
                cash -= _fill(wanted, marks, rates, shares, held, gains, now)
                peaks[t] = sum(_exposure(held, cash)) if now[_TRADED] > traded else 0.0
        now[_LONG], now[_SHORT] = _exposure(held, cash)
        short_value = 0.0
        for i in range(assets):
            short_value += larger(-held[i], 0.0)
            if len(all_shares):
                all_shares[t, i] = shares[i]
    return 0.0


def keep_books(
    universe: Universe, targets: Targets, terms: Terms, carry: Carry, detailed: bool = False, skipped: int = 0
) -> Books:
    """Play the last len(carry.years) steps, and keep all but the first `skipped`. The last close has no trade."""
    part = slice(len(universe.times) - len(carry.years) - 1, None)
    closes = universe.closes[part]
    figures, peaks = np.zeros((len(closes), _FIGURES)), np.zeros(len(closes))
    shares, gains = (np.zeros(closes.shape) if detailed else NO_ROWS for _ in range(2))
    debt = _keep(
        (closes, universe.opens[part] if terms.fill == "next-open" else NO_ROWS, universe.listed[part]),
        targets.weights[part],
        NO_ROWS if targets.bands is None else targets.bands[part],
        (carry.interest, terms.borrow * carry.years),
        (terms.capital, terms.leverage, terms.long_only, terms.costs.rates),
        skipped,
        (figures, peaks, shares, gains, opening := np.zeros(len(universe.names))),
    )
    peaks[np.abs(peaks / terms.leverage - 1) < 1e-11] = terms.leverage  # the rest is rounding
    equity, costs, financing, traded, long, short = np.ascontiguousarray(figures[skipped:].T)
    return Books(
        equity, costs, financing, traded, long, short, peaks[skipped:], shares[skipped:], gains[skipped:], debt, opening
    )


def next_shares(
    universe: Universe, targets: Targets, terms: Terms, shares: Floats, equity: float, lot: float | None
) -> Floats:
    """What to hold after the last close, in place of `shares`. An asset with no price there stays as it is."""
    prices, rates, listed = universe.last_closes[-1], terms.costs.rates, universe.listed[-1]
    equity -= terms.costs.of_trades(prices, -shares * ~listed).sum()
    shares, wanted = shares * listed, np.empty(len(shares))
    weights = np.where(np.isnan(universe.closes[-1]), np.nan, targets.weights[-1])
    bands = np.zeros(len(shares)) if targets.bands is None else targets.bands[-1]
    low, high = np.array([_edges(*pair, terms.long_only) for pair in zip(weights, bands, strict=True)]).T.copy()
    _rebalance(held := shares * prices, low, high, 0.0, equity, terms.leverage, rates, wanted)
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
    weights, values = np.zeros(closes.shape), np.zeros(closes.shape[1])
    for t in range(len(closes)):
        total, kept, count = 0.0, 0, 0
        for i in range(len(values)):
            values[i] = values[i] * closes[t, i] / closes[t - 1, i] if live[t, i] and values[i] else 0.0
            total, kept, count = total + values[i], kept + (values[i] > 0), count + live[t, i]
        for i in range(len(values)):
            if live[t, i]:
                values[i] = weights[t, i] = values[i] / total * kept / count if values[i] else 1 / count
    return weights


def buy_and_hold(universe: Universe, joined: Ints) -> Targets:
    """Equal money in each asset, left to drift. One that joins gets an equal part, and one that stops is shared out."""
    live = universe.listed & (np.arange(len(universe.times))[:, np.newaxis] >= joined)
    return Targets(_drift(universe.last_closes, live), joined)
