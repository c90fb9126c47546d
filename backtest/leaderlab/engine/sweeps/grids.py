"""Grids of rules and of strategies: each one's tally, and the blends that learners make of them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import repeat
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.books import NO_EXITS
from leaderlab.engine.exits import Exited, exits_of_blend, needs_range
from leaderlab.engine.halts import CLOSED_FIELDS
from leaderlab.engine.investment import Book, Investment, years_known
from leaderlab.engine.loop import Loop, is_compiled
from leaderlab.engine.plan import Work
from leaderlab.engine.portfolios import Portfolios, Sleeves
from leaderlab.engine.sizing import sizing_game
from leaderlab.engine.sweeps.accounts import SUMS, Course, tallies_by_books, tally_kernel
from leaderlab.engine.sweeps.signals import MEMORY, WIDTH, Batch, Recipes, Tape, fill_signals
from leaderlab.engine.targets import Holding, Targets
from leaderlab.engine.terms import Carry, Terms
from leaderlab.engine.threads import in_runs
from leaderlab.experts import Expert
from leaderlab.experts.exits import bare
from leaderlab.experts.portfolios.base import Strategy
from leaderlab.kernels import step_kernel
from leaderlab.kernels.lanes import in_lanes, scatter, table_of_lanes
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.universe import Universe

_STRATEGIES_AT_ONCE = 32
_CELLS_IN_WINDOW = 25_000_000  # rules × steps, of all the tables that learners read
_CELLS_AS_ONE = 32  # they take as long as one of an account with a learner
_BLOCKS_BY_BOOKS = 8
_MOST_TALLIED = 1_000_000  # figures from one job


@dataclass(frozen=True, eq=False)
class RuleGrid:
    """Each rule is played as `invest` plays it with no target of risk and no band."""

    universe: Universe
    terms: Terms
    pool: dict[str, Expert]
    recipes: Recipes
    real_starts: Ints | None = None
    """On a copy of the prices, the `starts` on the real ones."""
    _kept: dict[tuple[int, ...], Batch] = field(default_factory=dict, init=False)

    def _batches(self, assets: Sequence[int]) -> Iterator[Batch]:
        """If one holds all the rules, it is kept for the next time."""
        bars = sum(len(self.universe.assets[asset]) for asset in assets)
        if (key := tuple(assets)) in self._kept:
            yield self._kept[key]
            return
        for places in self.recipes.batches(bars):
            self._kept.clear()
            batch = Batch(self.recipes, places, self.universe, assets)
            self._kept.update({key: batch} if len(places) == len(self.pool) else {})
            yield batch

    @cached_property
    def _warm_ups(self) -> Ints:
        """Assets × ingredients."""
        return reduce(np.maximum, (batch.warm_ups for batch in self._batches(range(len(self.universe.names)))))

    @cached_property
    def starts(self) -> Ints:
        """Each asset's own bar at which all the rules are ready."""
        if self.real_starts is not None:
            return self.real_starts
        return np.asarray(self._warm_ups.max(axis=1, initial=self.recipes.exits_warm_ups.max()))

    @property
    def slowest(self) -> str:
        """The rule whose warm-up ends last, on the asset that joins first."""
        recipes, own = self.recipes, self._warm_ups[self.joined.argmin()]
        by_rule = np.maximum(own[recipes.uses].max(axis=0), recipes.exits_warm_ups[recipes.exits_of])
        return list(self.pool)[int(by_rule.argmax())]

    @cached_property
    def joined(self) -> Ints:
        pairs = zip(self.universe.rows, self.starts, strict=True)
        return np.array([rows[start] if start < len(rows) else len(self.universe.times) for rows, start in pairs])

    @property
    def start(self) -> int:
        return int(self.joined.min())

    @cached_property
    def _years(self) -> list[Floats]:
        return years_known(self.universe, self.terms.periods_per_year)

    def _invested(self, pool: dict[str, Expert]) -> Investment:
        learner = as_learner("uniform")
        return Investment(self.universe, self.terms, learner, pool, None, None, False, self._years, self.joined)

    def only(self, name: str) -> Investment:
        return self._invested({name: self.pool[name]})

    def targets_from(self, _: Ints, name: str) -> Targets:
        """A rule has a target on every row, so an account can take them up on any."""
        return self.only(name).targets

    @property
    def sweep_work(self) -> Work:
        prices, rules = sum(map(len, self.universe.rows)), self.pool.values()
        own = {id(bare(rule)): rule for rule in rules if not rule.is_built_in}.values()
        calls = len(own) * 2 * prices + len(rules) * prices * (not self.terms.broker.is_proportional)
        reads_bars = needs_range(self.pool) or any(rule.reads_bars for rule in own)
        cells = len(rules) * prices * (1 + (self.recipes.has_exits or self.terms.at_open))
        return Work(cells // _CELLS_AS_ONE, not own, reads_bars, calls)

    def on(self, copy: Universe, _: Carry) -> Self:
        return replace(self, universe=copy, real_starts=self.starts)

    def until(self, row: int) -> Self:
        return replace(self, universe=self.universe.until(row))

    def tallies(self, carry: Carry, marks: Ints, skipped: int) -> Iterator[tuple[Ints, Floats]]:
        """Some rules' places, and their tallies as figures × rules. Then the next ones'."""
        universe, terms, assets = self.universe, self.terms, len(self.universe.names)
        fits_lanes, figures = terms.broker.is_proportional, SUMS + 2 * len(marks)
        tape = Tape.of(universe.assets, self.starts, terms.at_open, self.recipes.has_exits)
        limits = terms.leverage, terms.long_only, False, terms.broker.tariff(universe.names, np.ones(assets))
        given = tuple(tape), tuple(Course.of(universe, tape, self.joined, terms, carry)), limits, (marks, skipped)

        def tally(batch: Batch, blocks: Ints) -> tuple[Ints, Floats]:
            places = batch.places[blocks].ravel()
            if fits_lanes:
                found = table_of_lanes(len(blocks), figures, width=WIDTH)
                shapes = (len(carry.years),), (3, assets), (assets, CLOSED_FIELDS)
                rows = (in_lanes(table_of_lanes(*shape, width=WIDTH)) for shape in shapes)
                play = tally_kernel(assets == 1, terms.at_open, tape.has_exits)
                play(batch.bank, batch.blocks(blocks), *given, (tape.space(), *rows), in_lanes(found))
                found = found.swapaxes(0, 1).reshape(figures, -1)
            else:
                accounts = ((universe, each) for block in blocks for each in self._targets(batch, block, tape))
                found = tallies_by_books(accounts, terms, carry, (marks, skipped))
            is_new = np.diff(places, prepend=-1) != 0
            return (places, found) if is_new.all() else (places[is_new], found[:, is_new])

        most = _MOST_TALLIED // (figures * WIDTH) if fits_lanes else _BLOCKS_BY_BOOKS
        for batch in self._batches(range(assets)):
            yield from in_runs(partial(tally, batch), np.arange(len(batch.places)), tape.market.shape[1], most)

    def _targets(self, batch: Batch, block: int, tape: Tape) -> Iterator[Targets]:
        """Those of each rule of a block."""
        tables = table_of_lanes(3, tape.market.shape[1], width=WIDTH)
        space = *map(in_lanes, tables), tape.space()[-1]
        fill_signals(batch.bank, batch.blocks([block]), 0, tuple(tape), 0, tape.market.shape[1], space)
        signals, prices, reasons = tables[:, np.newaxis]
        by_asset, least, plan = [], self.terms.least_signal, self._invested({})
        for begin, end, start, _ in tape.spans.tolist():
            closes, exits = tape.market[-1, begin + start : end], [NO_EXITS] * WIDTH
            units = np.repeat(1 / closes[:, np.newaxis], WIDTH, axis=1)
            if tape.has_exits and len(closes):
                exited = Exited(prices, reasons, prices[:0], signals[0])
                exits = exits_of_blend(signals, exited, begin + start, np.ones((len(closes), 1, WIDTH)), least, units)
            by_asset.append((start, closes, np.maximum(signals[0, begin + start : end], least) * units, exits))
        for lane in range(WIDTH):
            book = Book(plan, self.universe)
            for place, (start, closes, shares, exits) in enumerate(by_asset):
                book.add_unbanded(place, start, closes, shares[:, lane].copy(), exits[lane])
            yield book.sized().targets

    def blends(self, learners: Sequence[Learner], told: Callable[[int], Any]) -> list[tuple[Targets, Floats]]:
        """Each learner's targets, and its last tally on each asset that has had a step: assets × figures.

        It is `told` of the steps as they are played.
        """
        books, tallies = [Book(self._invested({}), self.universe) for _ in learners], []
        for place in np.flatnonzero(self.joined < len(self.universe.times)).tolist():
            games = self._learn(place, learners, told)
            tallies.append([game.close(book) for game, book in zip(games, books, strict=True)])
        by_learner = zip(books, zip(*tallies, strict=True), strict=True)
        return [(book.sized().targets, np.concatenate(own)) for book, own in by_learner]

    def _learn(self, place: int, learners: Sequence[Learner], told: Callable[[int], Any]) -> "list[_Game]":
        """A window of steps at a time, as all the signals might not fit in memory. Each begins a bar early."""
        bars, start, rules = self.universe.assets[place], int(self.starts[place]), len(self.pool)
        tape = Tape.of([bars], [start], self.terms.at_open, self.recipes.has_exits)
        count, tables = len(bars) - start, 3 if tape.has_exits else 1
        steps = min(count, max(_CELLS_IN_WINDOW // (rules * (tables + 2 * tape.has_exits)), 1))
        window = np.empty((tables, rules, steps + 2))
        games = [_Game(self, place, each, tape, steps) for each in learners]
        batch, since = self._batch_with(place, range(min(start + steps + 1, len(bars)))), 0
        memory = table_of_lanes(len(batch.places), MEMORY, width=WIDTH)

        def copy_out(batch: Batch, span: tuple[int, int, int], run: Ints) -> None:
            own = batch.blocks(run), batch.places[run] * (steps + 2), in_lanes(memory[run[0] : run[-1] + 1])
            _copy_out(batch.bank, own, tuple(tape), span, tape.space(), window)

        with ThreadPoolExecutor(len(games) if all(map(is_compiled, learners)) else 1) as threads:
            for first in range(0, count, steps):
                until = min((early := start + first - 1) + steps + 2, len(bars))
                if until > batch.held.stop:
                    del batch  # so that two are never in memory
                    batch = self._batch_with(place, range(since, until))
                window[..., :2] = window[..., -2:]
                list(in_runs(partial(copy_out, batch, (early, since, until)), np.arange(len(memory)), steps, rules))
                window[..., 0], since = window[..., 0 if first else 1], until
                window[..., min(until - early, steps + 1)] = window[..., until - early - 1]  # past the last bar
                list(threads.map(partial(_Game.play, window=window, first=first), games))
                told(min(steps, count - first))
        return games

    def _batch_with(self, place: int, needed: range) -> Batch:
        """All the rules on these bars of an asset, and on as many later ones as fit."""
        bars, most = len(self.universe.assets[place]), self.recipes.bars_in_bank
        if bars <= most:
            return next(self._batches([place]))
        self._kept.clear()
        stretch = range(needed.start, min(max(needed.stop, needed.start + most), bars))
        return Batch(self.recipes, np.arange(len(self.pool)), self.universe, [place], stretch)


@step_kernel
def _copy_out(bank: Floats, own: Any, tape: Any, span: tuple[int, int, int], space: Any, window: Floats) -> None:
    """The `span` has the window's first bar, and the range of those that are new."""
    (blocks, places, memory), (early, since, until) = own, span
    for block in range(len(places)):
        fill_signals(bank, blocks, block, tape, since, until, (space[0], space[1], space[2], memory[block]))
        for table in range(len(window)):
            for bar in range(max(since, early + 1), until):
                scatter(window[table].reshape(-1), places[block], bar - early, space[table][bar])


class _Game:
    """One learner on one asset. It plays a step past the last bar, whose position is the next target."""

    def __init__(self, grid: RuleGrid, place: int, learner: Learner, tape: Tape, steps: int) -> None:
        terms, rules = grid.terms, len(grid.pool)
        self._place, self._start, self._tape = place, int(grid.starts[place]), tape
        self._opens, self._closes = np.pad(tape.market[[0, 5], self._start :], [(0, 0), (0, 1)], "edge")
        if terms.at_open:
            self._opens[:-1] = grid.universe.assets[place].open[self._start :]  # type: ignore[index]
            self._opens[-1] = self._opens[-2]
        self._units, count = 1 / np.append(self._closes[0], self._closes), len(self._closes) - 1
        self._rates = np.ascontiguousarray(terms.broker.costs(grid.universe.names).rates[:, place])
        self._least, self._left, self._exits = terms.least_signal, np.zeros(1), [NO_EXITS]
        self._loop = Loop(learner, sizing_game(terms.at_open, tape.has_exits), rules)
        self._record, self._variances = np.empty((loop.POSITION + 1, count)), np.empty(count)
        self._weights = np.empty(((steps + 1) * tape.has_exits, rules))

    def play(self, window: Floats, first: int) -> None:
        """The `window` begins a bar before step `first`."""
        stop, units = min(first + window.shape[2] - 2, len(self._variances)), self._units[first:]
        data: tuple[Any, ...] = self._closes, (window[0], units, self._least), 1 - first, self._rates
        data += (self._opens,) * self._tape.at_open + (window[-2 % len(window)], self._left) * self._tape.has_exits
        self._loop.advance(
            (data, self._variances), np.arange(1, stop + 1), self._record, all_weights=self._weights, first=first
        )
        if self._tape.has_exits:
            signals, prices, reasons = window[..., np.newaxis]
            weights = self._weights.take(range(first, stop), axis=0, mode="wrap")[..., np.newaxis]
            exited = Exited(prices, reasons, prices[:0], self._opens[first:, np.newaxis])
            found = exits_of_blend(signals, exited, 1, weights, self._least, units[1 : 1 + stop - first, np.newaxis])[0]
            found["bar"] += first
            self._exits.append(found[found["bar"] < len(self._variances)])

    def close(self, book: Book) -> Floats:
        """Add its positions to the book. Returns the tally after its last real step, if it had one."""
        book.add_unbanded(self._place, self._start, self._closes[:-1], self._record[-1], np.concatenate(self._exits))
        return self._record.T[-2:-1].copy()


class StrategyGrid(Portfolios):
    """Each strategy is played as `allocate` plays it."""

    @property
    def pool(self) -> Mapping[str, Strategy]:
        return self.strategies

    def only(self, name: str) -> Portfolios:
        own = Sleeves([self.sleeves.each[self.experts.index(name)]], self.cash, self.carry)
        return replace(self, strategies={name: self.strategies[name]}, sleeves=own)

    def targets_from(self, turns: Ints, name: str) -> Targets:
        """A strategy's, for an account that takes them up on some of these rows, at the weights that it has by then."""
        holding, cash = self.sleeves.each[self.experts.index(name)].holding, self.cash
        rows = np.union1d(holding.rows, turns)
        return Holding(rows, holding.drifted(self.universe.last_closes, cash, rows)).targets(self.universe, cash)

    def tallies(self, carry: Carry, marks: Ints, skipped: int) -> Iterator[tuple[Ints, Floats]]:
        def tally(places: Ints) -> tuple[Ints, Floats]:
            own = (self.sleeves.each[place].holding.targets(self.universe, self.cash) for place in places)
            return places, tallies_by_books(zip(repeat(self.universe), own), self.terms, carry, (marks, skipped))

        return in_runs(tally, np.arange(len(self.pool)), self.universe.listed.size, _STRATEGIES_AT_ONCE)

    @property
    def sweep_work(self) -> Work:
        return self.work._replace(in_functions=self.work.in_functions + len(self.pool) * 2 * len(self.universe.times))

    def blends(self, learners: Sequence[Learner], told: Callable[[int], Any]) -> list[tuple[Targets, Floats]]:
        """The best gain and the regret are in log wealth, and of the best single strategy."""
        found = []
        for plan in map(self.played_by, learners):
            tally = plan.run.record[:, -1].copy()
            tally[loop.THEOREM_REGRET] = np.log(plan.run.gains).sum(axis=0).max()
            tally[loop.BEST_GAIN] = np.log(plan.levels[-1] / plan.levels[0]).max()
            found.append((plan.targets, tally[np.newaxis]))
        return found


Grid = RuleGrid | StrategyGrid
