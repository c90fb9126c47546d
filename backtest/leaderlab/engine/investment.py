"""`invest`'s plan: a learner for each asset, over rules that are sized by volatility, and then one book of them.

No learner depends on the account, so assets are the lanes of the one trading game.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.books import EXIT, NO_EXITS
from leaderlab.engine.exits import Exited, ExitPlayer, exits_of_blend, has_exits, needs_range
from leaderlab.engine.loop import Loop, is_compiled
from leaderlab.engine.plan import Plan, Rerun, Work
from leaderlab.engine.replays import MOST_CELLS_IN_LANES
from leaderlab.engine.sizing import VOLATILITY_WARM_UP, note_unscaled, scale_book, size_by_volatility, sizing_game
from leaderlab.engine.targets import Targets
from leaderlab.engine.trades import warm_up_of
from leaderlab.experts import Expert
from leaderlab.experts.exits import Late, bare
from leaderlab.experts.own import Shortened
from leaderlab.kernels.lanes import LANES, in_lanes, table_of_lanes
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.prior import Prior, with_prior
from leaderlab.markets.bars import Bars
from leaderlab.markets.universe import Universe, naming
from leaderlab.stats.calendar import bars_per_year_so_far

# Lanes make reruns four times as fast, which is worth more memory than one play, whose lanes may be empty.
_MOST_CELLS_IN_RERUNS = 3 * MOST_CELLS_IN_LANES
_MOST_PRICES_IN_COPIES = 5_000_000
_OTHER_TABLES = 8  # beside the rules' signals


class Sized(NamedTuple):
    targets: Targets
    scales: Floats
    """At each bar, the account's weight in an asset over its unscaled one."""


class AssetGame(NamedTuple):
    """One asset's learner. Its gains are returns, on the asset's part of the equity.

    From `closes` on, the fields have a row for each of its bars from `start`. The next assets overwrite them.
    """

    start: int
    exits: Any
    """Those of the learner's blend, by its steps."""
    levels: Floats | None
    """`Exited.levels`."""
    closes: Floats
    units: Floats
    widths: Floats
    variances: Floats
    tallies: Floats
    """They end with the position."""
    signals: Floats
    exit_prices: Floats
    weights: Floats
    gains: Floats

    def since(self, step: int) -> "AssetGame":
        return AssetGame(self.start + step, self.exits, self.levels, *(table[step:] for table in self[3:]))


class _Laid(NamedTuple):
    """Some assets in the lanes of tables by bar. Each is moved so that its warm-up ends at the `first`."""

    starts: Ints
    counts: Ints
    first: int
    closes: Floats
    units: Floats
    widths: Floats
    signals: Floats
    exited: Exited | None
    game_data: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Investment(Plan):
    pool: dict[str, Expert]
    fpl_prior: Prior | None
    """The prior that only `fpl` gets, where the user gave none."""
    risk: float | None
    band: bool
    years: Sequence[Floats]
    """As `years_known` gives them."""
    earliest: Ints | None = None
    """No asset joins before its row here."""
    not_yet = "still in its warm-up"

    @cached_property
    def sized(self) -> Sized:
        return next(Sizer(self, [self.learner]).sized([self.universe]))[0]

    @property
    def targets(self) -> Targets:
        return self.sized.targets

    @property
    def experts(self) -> list[str]:
        return list(self.pool)

    def first_bar(self, place: int) -> int:
        """The asset's own bar from which it may be held."""
        return 0 if self.earliest is None else int(np.searchsorted(self.universe.rows[place], self.earliest[place]))

    def _targets_with(self, pool: dict[str, Expert], learner: Learner | None = None) -> Targets:
        """Those of other rules, which join each asset when this plan does."""
        return replace(self, pool=pool, learner=learner or self.learner, earliest=self.targets.joined).targets

    def only(self, pool: dict[str, Expert]) -> Targets:
        return self._targets_with(pool, as_learner("uniform"))

    def without_exits(self) -> Targets:
        return self._targets_with({name: bare(rule) for name, rule in self.pool.items()})

    def one_bar_late(self) -> tuple[Targets, str]:
        """Exits count from the late entry, and still act at once."""
        if not has_exits(self.pool):
            return super().one_bar_late()
        return self._targets_with({name: Late(rule) for name, rule in self.pool.items()}), self.terms.fill

    def alone(self) -> Iterator[tuple[Universe, Targets]]:
        return ((self.universe, self.only({name: rule})) for name, rule in self.pool.items())

    @property
    def work(self) -> Work:
        rules, lengths = self.pool.values(), [*map(len, self.universe.rows)]
        width = _width_for(self, [self.learner], _MOST_CELLS_IN_RERUNS)
        fill_lanes = width // math.gcd(len(lengths), width)
        return Work(
            cells=sum(lengths) * len(rules) // LANES,
            is_compiled=all(rule.is_built_in for rule in rules) and is_compiled(self.learner),
            reads_bars=needs_range(self.pool) or any(rule.reads_bars for rule in rules),
            copies_at_once=min(fill_lanes, _MOST_PRICES_IN_COPIES // self.universe.listed.size or 1),
            cells_held=(len(rules) + _OTHER_TABLES) * max(lengths) * width,
        )

    def rerun(self, learners: Sequence[Learner]) -> Rerun:
        sizer = Sizer(self, learners, _MOST_CELLS_IN_RERUNS)
        return lambda copies, _: ([each.targets for each in by_learner] for by_learner in sizer.sized(copies))

    def games(self) -> Iterator[AssetGame]:
        return (game for (game,) in Sizer(self, [self.learner]).games([self.universe], explain=True))

    def primed(self, learner: Learner) -> Learner:
        if self.fpl_prior:
            return with_prior(learner, self.fpl_prior if type(learner) is Fpl else None)
        return super().primed(learner)

    def until(self, row: int) -> Self:
        """The targets stay as they were, even those of a rule that looks ahead."""
        universe, (rows, weights, joined, bands), stop = self.universe.until(row), self.targets[:4], row + 1
        kept = [place for place, own in enumerate(self.universe.rows) if own[0] <= row]
        lengths = [*map(len, universe.rows), stop]
        years = [self.years[place][:length] for place, length in zip([*kept, -1], lengths, strict=True)]
        cut = replace(self, universe=universe, pool=Shortened.pool(self.pool, self.universe.assets), years=years)
        bands = bands[:stop].take(kept, axis=1) if self.band else bands
        exits = self.targets.exits[self.targets.exits["bar"] < stop]
        exits["asset"] = np.searchsorted(kept, exits["asset"])
        joined = np.minimum(joined[kept], stop)
        targets = Targets(rows[:stop], weights[:stop].take(kept, axis=1), joined, bands, exits=exits)
        vars(cut)["sized"] = Sized(targets, self.sized.scales[:stop])
        return cut


def years_known(universe: Universe, given: float | None) -> list[Floats]:
    """The bars in a year, as known at each bar: of each asset, and last of the account."""
    everything = np.arange(len(universe.times))
    calendars = [*universe.rows, everything]
    keys = [rows.tobytes() if len(rows) < len(everything) else b"" for rows in calendars]
    distinct = dict(zip(keys, calendars, strict=True))
    known = {key: bars_per_year_so_far(universe.times[rows], given) for key, rows in distinct.items()}
    return [known[key] for key in keys]


def _width_for(plan: Investment, learners: Sequence[Learner], most_cells: int) -> int:
    fits = len(plan.pool) * (max(map(len, plan.universe.rows)) + 1) <= most_cells
    return LANES if fits and all(map(is_compiled, learners)) else 1


class Sizer:
    """Plays a plan with some learners, on its universe or on copies of it with other prices. It serves one thread."""

    def __init__(self, plan: Investment, learners: Sequence[Learner], most_cells: int = MOST_CELLS_IN_LANES) -> None:
        self.universe, self.plan, self.width = plan.universe, plan, _width_for(plan, learners, most_cells)
        self._rules = {name: expert.as_signal() for name, expert in plan.pool.items()}
        self._longest = max(map(len, plan.universe.assets)) + 1
        self._exits = None
        if has_exits(plan.pool):
            self._exits = ExitPlayer(plan.pool, self._longest, self.width, plan.terms.at_open)
        game = sizing_game(plan.terms.at_open, bool(self._exits))
        self._loops = [Loop(learner, game, len(plan.pool), self.width) for learner in learners]
        self._costs = plan.terms.broker.costs(plan.universe.names)
        self._space: dict[str, Floats] = {}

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
        starts = np.full(len(assets), VOLATILITY_WARM_UP if self.plan.risk else 0)
        for place, ((name, rule), table) in enumerate(zip(self._rules.items(), signals, strict=True)):
            if rule.is_built_in:
                rule.fill(assets[0], closes, len(assets), table)
                np.maximum(starts, bisect_left(table[:, 0], True, key=math.isfinite), out=starts)
                continue
            table[:] = 0.0
            for lane, bars in enumerate(assets):
                with naming(self.universe.names[places[lane]], len(self.universe.names)):
                    positions, entries = rule.signals(bars) if rule.exits else (rule.positions(bars), False)
                    table[: len(bars), lane] = positions
                    if self._exits:
                        self._exits.tables(len(closes))[1][place, : len(bars), lane] = entries
                    starts[lane] = max(starts[lane], warm_up_of(name, positions, bars))
        return signals, starts

    def _lay(self, places: Sequence[int], assets: Sequence[Bars]) -> _Laid:
        plan, lengths = self.plan, np.array([len(bars) for bars in assets])
        bars, owners = int(lengths.max()) + 1, [*places, *[places[0]] * (self.width - len(places))]
        closes = self._lanes("closes", [each.close for each in assets], bars)
        opens = self._lanes("opens", [each.open for each in assets], bars) if plan.terms.at_open else closes[:0]
        years = self._lanes("years", [plan.years[place] for place in places], bars)
        signals, starts = self._signals(places, assets, closes)
        joins = np.maximum(starts, [*map(plan.first_bar, places)])
        exited = self._exits.play(assets, closes, joins, signals) if self._exits else None

        units, widths = self._table("units", bars), self._table("widths", bars)
        roots = np.cbrt(self._costs.fees + self._costs.slippage)[np.newaxis, owners].copy()
        aims = plan.risk or 0.0, plan.terms.leverage, in_lanes(roots)
        size_by_volatility(in_lanes(closes), in_lanes(years), *aims, in_lanes(units), in_lanes(widths))

        counts, first = np.maximum(lengths - starts, 0), min(int(starts.min()), bars - 2)
        signals[..., np.flatnonzero(counts == 0)] = 0.0
        for lane in np.flatnonzero((starts > first) & (counts > 0)).tolist():
            for table in (closes, opens, units, widths, *signals, *(exited.by_bar() if exited else ())):
                table[first : first + counts[lane], lane] = table[starts[lane] : lengths[lane], lane]

        sized_rules = in_lanes(signals), in_lanes(units), plan.terms.least_signal
        rates = np.ascontiguousarray(self._costs.rates[:, owners])
        data: tuple[Any, ...] = in_lanes(closes[first:]), sized_rules, first, in_lanes(rates)
        data += (in_lanes(opens[first:]),) if plan.terms.at_open else ()
        data += (in_lanes(exited.prices), in_lanes(np.zeros((1, self.width)))) if exited else ()
        return _Laid(starts, counts, first, closes, units, widths, signals, exited, data)

    def _learn(self, learner: int, laid: _Laid, explain: bool) -> Iterator[AssetGame]:
        """Only to `explain` does it keep the weights, the gains and more of the tally than the position."""
        first, exited, experts = laid.first, laid.exited, len(self._rules)
        steps = max(int(laid.counts.max()), 1)  # one past the last bar, whose position is the next target
        figures = loop.POSITION + 1 if explain else 1
        variances = self._table(f"variances {learner}", steps)
        record = self._table(f"record {learner}", steps, figures).reshape(-1, steps, self.width)
        weights, gains = (
            self._table(name, (steps + 1) * is_kept, experts).reshape(-1, experts, self.width)
            for name, is_kept in (("weights", explain or bool(exited)), ("gains", explain))
        )
        self._loops[learner].restart()
        self._loops[learner].advance(
            (laid.game_data, in_lanes(variances)),
            np.arange(1, steps + 1),
            in_lanes(record),
            all_weights=in_lanes(weights),
            all_gains=in_lanes(gains),
            first_figure=loop.POSITION + 1 - figures,
        )
        exits, exit_prices = [NO_EXITS] * self.width, exited.prices if exited else laid.signals[:0]
        if exited:
            units = laid.units[first : first + steps]
            exits = exits_of_blend(laid.signals, exited, first, weights, self.plan.terms.least_signal, units)
        tables = [laid.closes[first:], laid.units[first:], laid.widths[first:], variances, record.swapaxes(0, 1)]
        tables += [laid.signals.swapaxes(0, 1)[first:], exit_prices.swapaxes(0, 1)[first:], weights, gains]
        for lane, count in enumerate(laid.counts.tolist()):
            own = exits[lane][: np.searchsorted(exits[lane]["bar"], count)]
            levels = exited.levels[..., lane] if exited else None
            yield AssetGame(laid.starts.item(lane), own, levels, *(table[:count, ..., lane] for table in tables))

    def games(self, universes: Sequence[Universe], explain: bool) -> Iterator[tuple[AssetGame, ...]]:
        """For each asset of each universe, every learner's."""
        jobs = [job for universe in universes for job in enumerate(universe.assets)]
        for first in range(0, len(jobs), self.width):
            laid = self._lay(*zip(*jobs[first : first + self.width], strict=True))
            yield from zip(*(self._learn(learner, laid, explain) for learner in range(len(self._loops))), strict=True)

    def sized(self, universes: Sequence[Universe]) -> Iterator[list[Sized]]:
        """For each universe, every learner's."""
        played = self.games(universes, explain=False)
        for universe in universes:
            books = [Book(self.plan, universe) for _ in self._loops]
            for place, games in enumerate(islice(played, len(universe.names))):
                for book, game in zip(books, games, strict=True):
                    by_step = game.closes, game.units, game.widths, game.tallies[:, -1], game.variances
                    book.add(place, game.start, by_step, game.exits)
            yield [book.sized() for book in books]


class Book:
    """Gathers what each asset's learner would hold if it had the whole account to itself, and scales that."""

    def __init__(self, plan: Investment, universe: Universe) -> None:
        self._plan, self._universe, shape = plan, universe, universe.listed.shape
        self._tables = np.full(shape, np.nan), np.zeros((*shape, 2)), np.zeros(shape)
        self._joined, self._exits = np.full(shape[1], shape[0]), [NO_EXITS]

    def add(self, place: int, start: int, by_step: tuple[Floats, ...], exits: Any) -> None:
        """From the asset's bar `start`: the closes, the units, the band's widths, the positions, their variances."""
        rows, first = self._universe.rows[place][start:], max(self._plan.first_bar(place) - start, 0)
        if first < len(rows):
            self._joined[place] = rows[first]
            note_unscaled(rows[first:], place, tuple(each[first:] for each in by_step), *self._tables)
            if len(exits):
                exits["bar"], exits["asset"] = rows[exits["bar"]], place
                self._exits.append(exits)

    def add_unbanded(self, place: int, start: int, closes: Floats, shares: Floats, exits: Any) -> None:
        nothing = np.zeros(len(closes))
        self.add(place, start, (closes, 1 / closes, nothing, shares, nothing), exits)

    def sized(self) -> Sized:
        plan, universe, (weights, bands, _) = self._plan, self._universe, self._tables
        aims = plan.years[-1], plan.risk or 0.0, plan.terms.leverage
        scales = scale_book(universe.closes, universe.listed, *aims, *self._tables)
        bands, exits = bands if plan.band else bands[:0].copy(), _scaled(self._exits, scales)
        return Sized(Targets(np.arange(len(scales)), weights, self._joined, bands, exits=exits), scales)


def _scaled(by_asset: list[Any], scales: Floats) -> Any:
    """All assets' exits in turn, with their shares scaled as the book was on the row before."""
    if len(by_asset) == 1:
        return NO_EXITS
    records = np.concatenate([each.view(f"V{EXIT.itemsize}") for each in by_asset])  # as bytes they copy faster
    exits = records.take(np.argsort(records.view(EXIT)["bar"], kind="stable")).view(EXIT)
    for name in ("shares", "add"):
        exits[name] *= scales[exits["bar"] - 1]
    return exits
