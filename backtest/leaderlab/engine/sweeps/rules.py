"""A grid of rules on a universe: each rule's tally, and the blends that learners make of them all."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.books import NO_EXITS
from leaderlab.engine.exits import Exited, exits_of_blend, needs_range
from leaderlab.engine.investment import Blend, Investment, book_of, years_known
from leaderlab.engine.loop import Loop, is_compiled
from leaderlab.engine.plan import Work
from leaderlab.engine.sizing import sizing_game
from leaderlab.engine.sweeps.accounts import SUMS, Course, tally_kernel
from leaderlab.engine.sweeps.signals import WIDTH, Batch, Blocks, Recipes, Tape, fill_signals
from leaderlab.engine.targets import Targets
from leaderlab.engine.terms import Carry, Terms
from leaderlab.experts import Expert
from leaderlab.experts.exits import bare
from leaderlab.kernels import step_kernel
from leaderlab.kernels.lanes import in_lanes, scatter, table_of_lanes
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.universe import IDLE_BARS, Universe

_THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_CELLS_A_JOB = 4_000_000  # rules × bars
_CELLS_IN_THREADS = 2_000_000  # bars of all the threads' lanes together
_CELLS_IN_WINDOW = 25_000_000  # rules × steps, of all the tables that learners read
_CELLS_AS_ONE = 32  # they take as long as one of an account with a learner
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

    def alone(self) -> Iterator[tuple[Universe, Targets]]:
        return ((self.universe, self.only(name).targets) for name in self.pool)

    @property
    def work(self) -> Work:
        prices, rules = sum(map(len, self.universe.rows)), self.pool.values()
        own = {id(bare(rule)): rule for rule in rules if not rule.is_built_in}.values()
        calls = len(own) * 2 * prices + len(rules) * 8 * prices * (not self.fits_lanes)
        reads_bars = needs_range(self.pool) or any(rule.reads_bars for rule in own)
        return Work(len(rules) * prices // _CELLS_AS_ONE, not own, reads_bars, calls)

    def on(self, copy: Universe, _: Carry) -> Self:
        return replace(self, universe=copy, real_starts=self.starts)

    def until(self, row: int) -> Self:
        return replace(self, universe=self.universe.until(row))

    @property
    def fits_lanes(self) -> bool:
        """Otherwise its orders are rounded, or a sale may have to be undone after a halt."""
        held = (rows[start:] for rows, start in zip(self.universe.rows, self.starts, strict=True))
        is_halted = not self.universe.is_whole and any((np.diff(rows) > IDLE_BARS).any() for rows in held)
        return self.terms.broker.is_proportional and not is_halted

    def tallies(self, carry: Carry, marks: Ints, skipped: int) -> Iterator[tuple[Ints, Floats]]:
        """Some rules' places, and their tallies as figures × rules. Then the next ones'."""
        universe, terms, assets = self.universe, self.terms, len(self.universe.names)
        tape = Tape.of(universe.assets, self.starts, terms.at_open, self.recipes.has_exits)
        course, bars = Course.of(universe, tape, self.joined, terms, carry), tape.market.shape[1]
        limits = terms.leverage, terms.long_only, False, terms.broker.tariff(universe.names, np.ones(assets))
        given, figures = (tuple(tape), tuple(course), limits, (marks, skipped)), SUMS + 2 * len(marks)

        def tally(bank: Floats, blocks: Blocks) -> tuple[Ints, Floats]:
            found = table_of_lanes(len(blocks.kinds), figures, width=WIDTH)
            rows = (in_lanes(table_of_lanes(*shape, width=WIDTH)) for shape in ((len(carry.years),), (3, assets)))
            tally_kernel(assets == 1, terms.at_open, tape.has_exits)(
                bank, _for_kernel(blocks), *given, (tape.space(), *rows), in_lanes(found)
            )
            places, is_new = blocks.places.ravel(), np.diff(blocks.places.ravel(), prepend=-1) != 0
            return places[is_new], found.swapaxes(0, 1).reshape(figures, -1)[:, is_new]

        for batch in self._batches(range(assets)):
            yield from _in_threads(tally, batch, bars, _MOST_TALLIED // figures)

    def blends(self, learners: Sequence[Learner], told: Callable[[int], Any]) -> list[tuple[Targets, Floats]]:
        """Each learner's targets, and its last tally on each asset that has had a step: assets × figures.

        It is `told` of the steps as they are played.
        """
        by_asset = [
            self._learn(place, learners, told)
            for place in np.flatnonzero(self.joined < len(self.universe.times)).tolist()
        ]
        return [
            (
                book_of(self._invested({}), self.universe, (game.blend() for game in games)).targets,
                np.array([game.record[:, -2] for game in games if game.record.shape[1] > 1]),
            )
            for games in zip(*by_asset, strict=True)
        ]

    def _learn(self, place: int, learners: Sequence[Learner], told: Callable[[int], Any]) -> list["_Game"]:
        """A window of steps at a time. Its signals are worked out anew, as all of them might not fit in memory."""
        bars, start, rules = self.universe.assets[place], int(self.starts[place]), len(self.pool)
        tape = Tape.of([bars], [start], self.terms.at_open, self.recipes.has_exits)
        count, tables = len(bars) - start, 3 if tape.has_exits else 1
        steps = min(count, max(_CELLS_IN_WINDOW // (rules * (tables + 2 * tape.has_exits)), 1))
        window, games = (
            np.empty((tables, rules, steps + 2)),
            [_Game(self, place, each, tape, steps) for each in learners],
        )

        def copy_out(bank: Floats, blocks: Blocks, bar: int) -> None:
            part = tape._replace(spans=np.minimum(tape.spans, [0, bar + steps + 3, start, len(bars)]))
            _copy_out(bank, _for_kernel(blocks), tuple(part), bar, blocks.places * (steps + 2), tape.space(), window)

        with ThreadPoolExecutor(len(games) if all(map(is_compiled, learners)) else 1) as threads:
            for first in range(0, count, steps):
                for batch in self._batches([place]):
                    list(_in_threads(partial(copy_out, bar=start + first - 1), batch, len(bars), rules))
                list(threads.map(partial(_Game.play, window=window, first=first), games))
                told(min(steps, count - first))
        for game in games:
            del game.loop, game.weights
        return games


def _for_kernel(blocks: Blocks) -> tuple[Any, ...]:
    return blocks.kinds, blocks.starts, in_lanes(blocks.numbers)


def _in_threads(job: Callable[[Floats, Blocks], Any], batch: Batch, bars: int, most: int) -> Iterator[Any]:
    """On all the blocks, and at `most` so many rules at a time."""
    count, threads = len(batch.blocks.kinds), max(min(_THREADS, _CELLS_IN_THREADS // bars), 1)
    size = max(min(_CELLS_A_JOB // bars, most) // WIDTH, 1)
    if count * WIDTH * bars < _CELLS_A_JOB // 8 and count <= size:
        yield job(batch.bank, batch.blocks)
        return
    size = -(-count // (-(-count // (size * threads)) * threads))  # so that the threads end together
    workers = ThreadPoolExecutor(threads)
    try:
        pieces = (batch.blocks.cut(slice(first, first + size)) for first in range(0, count, size))
        yield from workers.map(partial(job, batch.bank), pieces)
    finally:
        workers.shutdown(cancel_futures=True)


@step_kernel
def _copy_out(bank: Floats, blocks: Any, tape: Any, bar: int, places: Ints, space: Any, window: Floats) -> None:
    """From this `bar` on. The first bar that counts stands in for those before, and the last for those after."""
    (kinds, starts, numbers), span = blocks, tape[1][0]
    for block in range(len(kinds)):
        fill_signals(bank, (kinds[block], starts[block], numbers[block]), tape, bar, space)
        for table in range(len(window)):
            for t in range(window.shape[2]):
                scatter(
                    window[table].reshape(-1), places[block], t, space[table][min(max(bar + t, span[2]), span[1] - 1)]
                )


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
        self._least, self._left, self._exits = 0.0 if terms.long_only else -np.inf, np.zeros(1), [NO_EXITS]
        self.loop = Loop(learner, sizing_game(terms.at_open, tape.has_exits), rules)
        self.record, self._variances = np.empty((loop.POSITION + 1, count)), np.empty(count)
        self.weights = np.empty(((steps + 1) * tape.has_exits, rules))

    def play(self, window: Floats, first: int) -> None:
        """The `window` begins a bar before step `first`."""
        stop, units = min(first + window.shape[2] - 2, len(self._variances)), self._units[first:]
        data: tuple[Any, ...] = self._closes, (window[0], units, self._least), 1 - first, self._rates
        data += (self._opens,) * self._tape.at_open + (window[-2 % len(window)], self._left) * self._tape.has_exits
        self.loop.advance(
            (data, self._variances), np.arange(1, stop + 1), self.record, all_weights=self.weights, first=first
        )
        if self._tape.has_exits:
            signals, prices, reasons = window[..., np.newaxis]
            weights = self.weights.take(range(first, stop), axis=0, mode="wrap")[..., np.newaxis]
            exited = Exited(prices, reasons, prices[:0], self._opens[first:, np.newaxis])
            found = exits_of_blend(signals, exited, 1, weights, self._least, units[1 : 1 + stop - first, np.newaxis])[0]
            found["bar"] += first
            self._exits.append(found[found["bar"] < len(self._variances)])

    def blend(self) -> Blend:
        by_step = self._closes[:-1], self._units[1:-1], 0 * self._variances, self.record[-1], self._variances
        return Blend(self._place, self._start, by_step, np.concatenate(self._exits))
