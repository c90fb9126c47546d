"""`invest`'s targets: a learner for each asset, over rules that are sized by volatility, and then one book of them.

No learner depends on the account, so assets are the lanes of the one trading game. A rule that holds the share u·s
of an equity of 1 holds u·s/price shares, and its gain is a return. docs/invest.md has the formulas.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.account import Targets, Terms
from leaderlab.engine.band import HALF_WIDTH, LEAST_ORDER
from leaderlab.engine.loop import Game, Loop, is_compiled
from leaderlab.engine.replays import MOST_CELLS_IN_LANES
from leaderlab.engine.trading import trading_game, warm_up_of
from leaderlab.experts import Expert
from leaderlab.kernels import exp, inlined, larger, log, smaller, sqrt, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.lanes import LANES, Row, Table, Value, in_lanes, table_of_lanes
from leaderlab.learners import Learner
from leaderlab.learners.base import POSITIONS
from leaderlab.markets.bars import Bars
from leaderlab.markets.universe import Universe, naming
from leaderlab.stats.calendar import bars_per_year_so_far

VOLATILITY_WARM_UP = 20  # returns: a size from fewer may be absurd, and the learner would never forget its gains
_FAST_SPAN, _SLOW_SPAN, _BOOK_SPAN, _BOOK_WARM_UP = 60.0, 2520.0, 250.0, 60.0  # daily bars
_FEWEST_BARS = 12.0
_BAND, _WIDEST_BAND, _LEAST_ORDER = 0.7, 0.5, 0.15


@dataclass(frozen=True)
class Recipe:
    pool: dict[str, Expert]
    learner: Learner
    prior: Mapping[str, float] | str | None
    """As the user gave it. The learner has the one that it plays with."""
    terms: Terms
    risk: float | None
    band: bool
    periods_per_year: float | None


class AssetGame(NamedTuple):
    """One asset's learner. Its figures are sums of returns, on the asset's part of the equity."""

    tally: Floats
    totals: Floats
    weight_sums: Floats
    next_weights: Floats
    earned: Floats
    """Own steps × rules: the return that each rule's part of the target made, before costs."""
    rows: Ints
    """Where those steps begin, and the last one ends."""


@inlined
def _in_bars(days: float, year: Value) -> Value:
    """A span of daily bars, in bars that come `year` times a year."""
    return larger(where((year > 200.0) & (year < 370.0), days, days * year / 252.0), _FEWEST_BARS)


@inlined
def _decay(days: float, year: Value) -> Value:
    return 1.0 - 2.0 / (_in_bars(days, year) + 1.0)


@step_kernel
def _size(closes: Row, years: Row, risk: float, cap: float, cost: float, units: Row, widths: Row) -> None:
    """The shares that a signal of 1 holds, and half the band's width for each unit of the rules' disagreement."""
    fast, fast_weight, slow, slow_weight = 0.0, 0.0, 0.0, 0.0
    units[0], widths[0], width = (0.0 if risk else 1.0) / closes[0], 0.0, _BAND * cost ** (1 / 3)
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
def _sizing_game(at_open: bool) -> Game:
    """Its data: the trading game's, and a row that gets each step's variance of the rules' shares under the weights."""
    trading = trading_game(False, _sized, at_open)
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
def _note_wishes(
    rows: Ints, place: int, own: tuple[Floats, ...], weights: Floats, bands: Floats, wholes: Floats
) -> None:
    closes, units, widths, positions, variances = own
    for step, row in enumerate(rows):
        weight = weights[row, place] = positions[step] * closes[step]
        wholes[row, place] = units[step] * closes[step]
        bands[row, place, HALF_WIDTH] = widths[step] * np.sqrt(variances[step])
        bands[row, place, LEAST_ORDER] = _LEAST_ORDER * np.sqrt(variances[step] + weight * weight)


@kernel
def _scale_book(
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
        scale = scales[t] = min(factor / max(live, 1), cap / gross if gross else np.inf)
        for i in range(assets):
            weights[t, i] = 0.0 if np.isnan(wanted[i]) else weights[t, i] * scale
            of_band = min(scale, cap / wholes[t, i]) if wholes[t, i] and not np.isnan(wanted[i]) else 0.0
            bands[t, i, HALF_WIDTH] *= of_band
            bands[t, i, LEAST_ORDER] *= of_band
    return scales


class _Wishes(NamedTuple):
    """Times × assets: what each asset's learner would hold if it had the whole account to itself."""

    weights: Floats
    bands: Floats
    wholes: Floats
    """The weight of a signal of 1."""


class Sized(NamedTuple):
    targets: Targets
    scales: Floats
    """At each bar, the account's weight in an asset over what that asset's learner wished for."""


class _Played(NamedTuple):
    """One lane of the tables, from the end of its warm-up. They are overwritten by the next assets."""

    start: int
    closes: Floats
    units: Floats
    widths: Floats
    variances: Floats
    signals: Floats
    record: Floats
    weights: Floats
    gains: Floats


class Desk:
    """Plays a recipe on a universe, or on copies of it with other prices. It serves one thread."""

    def __init__(self, universe: Universe, recipe: Recipe, years: Sequence[Floats] = ()) -> None:
        self.universe, self.recipe, experts = universe, recipe, len(recipe.pool)
        self._rules = {name: expert.as_signal() for name, expert in recipe.pool.items()}
        self._longest = max(map(len, universe.assets)) + 1
        fits = experts * self._longest <= MOST_CELLS_IN_LANES
        self.width = LANES if fits and is_compiled(recipe.learner) else 1
        self._at_open = recipe.terms.fill == "next-open"
        self._least = 0.0 if recipe.terms.long_only else -np.inf
        self._loop = Loop(recipe.learner, _sizing_game(self._at_open), experts, self.width)
        self._space: dict[str, Floats] = {}
        if years:
            self.years = years

    @cached_property
    def years(self) -> Sequence[Floats]:
        """The bars in a year, as known at each bar: of each asset, and last of the account."""
        given, known = self.recipe.periods_per_year, dict[bytes, Floats]()
        everything = np.arange(len(self.universe.times))
        calendars = [*self.universe.rows, everything]
        keys = [rows.tobytes() if len(rows) < len(everything) else b"" for rows in calendars]
        for key, rows in zip(keys, calendars, strict=True):
            if key not in known:
                known[key] = bars_per_year_so_far(self.universe.times[rows], given)
        return [known[key] for key in keys]

    def _table(self, name: str, bars: int, columns: int = 1) -> Floats:
        """Memory that is used again, as fresh pages take longer than the work on them."""
        if name not in self._space:
            self._space[name] = table_of_lanes(self._longest * columns, width=self.width)
        return self._space[name][: bars * columns]

    def _lanes(self, name: str, series: list[Any], bars: int) -> Floats:
        """A series in each lane. A short one stands still at its end, and spare lanes repeat the first."""
        table = self._table(name, bars)
        for lane, values in enumerate([*series, *series[:1] * (self.width - len(series))]):
            table[: len(values), lane], table[len(values) :, lane] = values, values[-1]
        return table

    def _signals(self, places: Sequence[int], assets: Sequence[Bars], closes: Floats) -> tuple[Floats, Ints]:
        """Rules × bars × lanes, and the warm-up in each lane."""
        signals = self._table("signals", len(closes), len(self._rules)).reshape(len(self._rules), *closes.shape)
        starts = np.full(len(assets), VOLATILITY_WARM_UP if self.recipe.risk else 0)
        for (name, rule), table in zip(self._rules.items(), signals, strict=True):
            if rule.is_built_in:
                rule.fill(assets[0], closes, len(assets), table)
                np.maximum(starts, bisect_left(table[:, 0], True, key=math.isfinite), out=starts)
                continue
            table[:] = 0.0
            for lane, bars in enumerate(assets):
                with naming(self.universe.names[places[lane]], len(self.universe.names)):
                    table[: len(bars), lane] = positions = rule.positions(bars)
                    starts[lane] = max(starts[lane], warm_up_of(name, positions, bars))
        return signals, starts

    def _play(self, places: Sequence[int], assets: Sequence[Bars], explain: bool) -> Iterator[_Played]:
        recipe, costs, experts = self.recipe, self.recipe.terms.costs, len(self._rules)
        lengths = np.array([len(bars) for bars in assets])
        bars = int(lengths.max()) + 1
        closes = self._lanes("closes", [each.close for each in assets], bars)
        opens = self._lanes("opens", [each.open for each in assets], bars) if self._at_open else closes[:0]
        signals, starts = self._signals(places, assets, closes)
        units, widths, variances = (self._table(name, bars) for name in ("units", "widths", "variances"))
        years = self._lanes("years", [self.years[place] for place in places], bars)
        aims = recipe.risk or 0.0, recipe.terms.leverage, costs.fees + costs.slippage
        _size(in_lanes(closes), in_lanes(years), *aims, in_lanes(units), in_lanes(widths))
        counts = np.maximum(lengths - starts, 0)
        signals[..., np.flatnonzero(counts == 0)] = 0.0
        first = min(int(starts.min()), bars - 2)
        for lane in np.flatnonzero((starts > first) & (counts > 0)).tolist():  # all lanes must start at one step
            for table in (closes, opens, units, widths, *signals):
                table[first : first + counts[lane], lane] = table[starts[lane] : lengths[lane], lane]
        steps = max(int(counts.max()), 1)  # one past the last bar, whose position is the next target
        figures = loop.POSITION + 1 if explain else 1  # the last is the position
        record = self._table(f"{figures} figures", steps, figures).reshape(-1, steps, self.width)
        weights, gains = (
            self._table(name, (steps + 1) * explain, experts).reshape(-1, experts, self.width)
            for name in ("weights", "gains")
        )
        rates = np.repeat(costs.rates[:, np.newaxis], self.width, axis=1)
        data = in_lanes(closes[first:]), (in_lanes(signals), in_lanes(units), self._least), first, in_lanes(rates)
        self._loop.restart()
        self._loop.advance(
            ((*data, in_lanes(opens[first:])) if self._at_open else data, in_lanes(variances)),
            np.arange(1, steps + 1),
            in_lanes(record),
            all_weights=in_lanes(weights),
            all_gains=in_lanes(gains),
            first_figure=loop.POSITION + 1 - figures,
        )
        for lane, count in enumerate(counts.tolist()):
            own = slice(first, first + count), lane
            learned = record[:, :count, lane], weights[:count, :, lane], gains[:count, :, lane]
            sizes = closes[own], units[own], widths[own], variances[:count, lane]
            yield _Played(starts.item(lane), *sizes, signals[:, *own].T, *learned)

    def _each(self, universes: Sequence[Universe], explain: bool) -> Iterator[tuple[int, int, _Played]]:
        jobs = [(copy, place) for copy in range(len(universes)) for place in range(len(self.universe.names))]
        for first in range(0, len(jobs), self.width):
            some = jobs[first : first + self.width]
            assets = [universes[copy].assets[place] for copy, place in some]
            for job, played in zip(some, self._play([place for _, place in some], assets, explain), strict=True):
                yield *job, played

    def sized(self, universes: Sequence[Universe], earliest: Ints | None = None) -> list[Sized]:
        """No asset joins before its row in `earliest`."""
        shape, recipe = (len(self.universe.times), len(self.universe.names)), self.recipe
        wishes = [_Wishes(np.full(shape, np.nan), np.zeros((*shape, 2)), np.zeros(shape)) for _ in universes]
        joined = np.full((len(universes), shape[1]), shape[0])
        for copy, place, played in self._each(universes, False):
            rows = self.universe.rows[place][played.start :]
            first = 0 if earliest is None else int(np.searchsorted(rows, earliest[place]))
            if first < len(rows):
                joined[copy, place] = rows[first]
                own = played.closes, played.units, played.widths, played.record[-1], played.variances
                _note_wishes(rows[first:], place, tuple(each[first:] for each in own), *wishes[copy])
        found, aims = [], (recipe.risk or 0.0, recipe.terms.leverage)
        for universe, wished, rows in zip(universes, wishes, joined, strict=True):
            scales = _scale_book(universe.closes, universe.listed, self.years[-1], *aims, *wished)
            found.append(Sized(Targets(wished.weights, rows, wished.bands if recipe.band else None), scales))
        return found

    def targets(self, universes: Sequence[Universe]) -> list[Targets]:
        return [each.targets for each in self.sized(universes)]

    def games(self, since: int = 0) -> Iterator[AssetGame | None]:
        """Each asset's game over the steps that end after row `since`, or None if it has had none.

        Only a game from row 0 has a bound.
        """
        for _, place, played in self._each([self.universe], True):
            rows = self.universe.rows[place][played.start :]
            if len(rows) < 2 or rows[-1] <= since:
                yield None
                continue
            first = int(np.count_nonzero(rows[1:] <= since))
            steps, tally = slice(first, -1), played.record[:, -2].copy()
            weights, gains = played.weights[steps], played.gains[steps]
            returns = played.units[steps] * np.diff(played.closes[first:])
            earned = weights * np.maximum(played.signals[steps], self._least) * returns[:, np.newaxis]
            totals = gains.sum(axis=0)
            if since:
                tally[loop.BEST_GAIN], tally[loop.REGRET_BOUND] = totals.max(), np.nan
                tally[loop.THEOREM_REGRET] = totals.max() - (weights * gains).sum()
            yield AssetGame(tally, totals, weights.sum(axis=0), played.weights[-1].copy(), earned, rows[first:])
