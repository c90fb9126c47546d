"""Sizing by volatility: of each rule on its asset, then of the book. docs/reference/accounts.md has the formulas.

A rule that holds the share u·s of an equity of 1 holds u·s/price shares, and its gain is a return.
"""

from functools import cache
from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.books import DUST
from leaderlab.engine.loop import Game
from leaderlab.engine.ordering import HALF_WIDTH, LEAST_ORDER
from leaderlab.engine.trading import trading_game
from leaderlab.kernels import anywhere, exp, inlined, larger, log, smaller, sqrt, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.lanes import Row, Table, Value
from leaderlab.learners.base import POSITIONS

VOLATILITY_WARM_UP = 20  # returns: a size from fewer may be absurd, and the learner would never forget its gains
_FAST_SPAN, _SLOW_SPAN, _BOOK_SPAN, _BOOK_WARM_UP = 60.0, 2520.0, 250.0, 60.0  # daily bars
_FEWEST_BARS = 12.0
_BAND, _WIDEST_BAND, _LEAST_ORDER = 0.7, 0.5, 0.15


@inlined
def _in_bars(days: float, year: Value) -> Value:
    """A span of daily bars, in bars that come `year` times a year."""
    return larger(where((year > 200.0) & (year < 370.0), days, days * year / 252.0), _FEWEST_BARS)


@inlined
def _decay(days: float, year: Value) -> Value:
    return 1.0 - 2.0 / (_in_bars(days, year) + 1.0)


@step_kernel
def size_by_volatility(closes: Row, years: Row, risk: float, cap: float, root: Row, units: Row, widths: Row) -> None:
    """The shares that a signal of 1 holds, and half the band's width for each unit of the rules' disagreement.

    `root` has the cube root of the costs.
    """
    fast, fast_weight, slow, slow_weight = 0.0, 0.0, 0.0, 0.0
    units[0], widths[0], width = (0.0 if risk else 1.0) / closes[0], 0.0, _BAND * root[0]
    for t in range(1, len(closes)):
        move = closes[t] / closes[t - 1] - 1.0
        quick, lasting = _decay(_FAST_SPAN, years[t]), _decay(_SLOW_SPAN, years[t])
        fast, fast_weight = quick * fast + move * move, quick * fast_weight + 1.0
        slow, slow_weight = lasting * slow + move * move, lasting * slow_weight + 1.0
        sigma = 0.7 * sqrt(fast / fast_weight) + 0.3 * sqrt(slow / slow_weight)
        size = where(sigma > 0, smaller(risk / (sqrt(years[t]) * sigma), cap), 0.0) if risk else 1.0
        units[t] = size / closes[t]
        widths[t] = where(sigma > 0, smaller(width * exp(log(sigma) / -3.0), _WIDEST_BAND), 0.0)
    for t in range(min(VOLATILITY_WARM_UP, len(closes))):
        widths[t] = 0.0


@inlined
def _sized(prices: Row, rules: tuple[Table, Row, float], rule: int, bar: int) -> Value:
    signals, units, least = rules
    return larger(signals[rule, np.uint64(bar)], least) * units[np.uint64(bar)]


@cache
def sizing_game(at_open: bool, with_exits: bool) -> Game:
    """Its data: the trading game's, and a row that gets each step's variance of the rules' shares under the weights."""
    trading = trading_game(False, _sized, at_open, with_exits)
    prepare_trade, settle_trade = trading.prepare, trading.settle

    @step_kernel
    def prepare(data: Any, t: int, frictions: Row) -> None:
        prepare_trade(data[0], t, frictions)

    @step_kernel
    def settle(
        data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
    ) -> Value:
        own = settle_trade(data[0], t, frictions, weights, held, gains, feedback, tally)
        variance = 0.0
        for i in range(len(weights)):
            gap = (frictions[POSITIONS + i] - tally[loop.POSITION]) * data[0][0][t]
            variance += weights[i] * gap * gap
        data[1][t] = variance
        return own

    return Game(prepare, settle, trades=True)


@kernel
def note_unscaled(
    rows: Ints, place: int, own: tuple[Floats, ...], weights: Floats, bands: Floats, wholes: Floats
) -> None:
    closes, units, widths, positions, variances = own
    for step, row in enumerate(rows):
        is_held = abs(positions[step]) > DUST * units[step]  # votes that cancel leave some dust
        weight = weights[row, place] = positions[step] * closes[step] * is_held
        wholes[row, place] = units[step] * closes[step]
        bands[row, place, HALF_WIDTH] = widths[step] * np.sqrt(variances[step])
        bands[row, place, LEAST_ORDER] = _LEAST_ORDER * np.sqrt(variances[step] + weight * weight)


@inlined
def within_cap(scale: Value, gross: Value, cap: float) -> Value:
    """The scale, or less if targets that add up to `gross` would pass the cap at it."""
    return smaller(cap / gross, scale) if anywhere(scale * gross > cap) else scale


@kernel
def scale_book(
    closes: Floats, listed: Any, years: Floats, risk: float, cap: float, weights: Floats, bands: Floats, wholes: Floats
) -> Floats:
    """Share the targets and bands among the live assets, and scale them to the risk and cap. Returns the factors."""
    bars, assets = closes.shape
    scales, wanted, last = np.zeros(bars), np.full(assets, np.nan), np.ones(assets)
    squares, weight, seen, count = 0.0, 0.0, 0, 0
    for t in range(bars):
        gain, gross, live = 0.0, 0.0, 0
        for i in range(assets):
            if not np.isnan(weights[t, i]):
                gain += 0.0 if np.isnan(wanted[i]) else wanted[i] * (closes[t, i] / last[i] - 1.0)
                wanted[i], last[i] = weights[t, i], closes[t, i]
            elif not listed[t, i]:
                wanted[i] = np.nan
            if not np.isnan(wanted[i]):
                gross, live = gross + abs(wanted[i]), live + 1
        if count:
            decay = _decay(_BOOK_SPAN, years[t])
            squares, weight, seen = decay * squares + (gain / count) ** 2, decay * weight + 1.0, seen + 1
        count, factor = live, 1.0
        if risk and squares > 0 and seen >= _in_bars(_BOOK_WARM_UP, years[t]):
            factor = risk / np.sqrt(years[t] * squares / weight)
        scale = scales[t] = within_cap(factor / max(live, 1), gross, cap)
        for i in range(assets):
            weights[t, i] = 0.0 if np.isnan(wanted[i]) else weights[t, i] * scale
            of_band = min(scale, cap / wholes[t, i]) if wholes[t, i] and not np.isnan(wanted[i]) else 0.0
            bands[t, i, HALF_WIDTH] *= of_band
            bands[t, i, LEAST_ORDER] *= of_band
    return scales
