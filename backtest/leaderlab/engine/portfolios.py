"""One learner across portfolio strategies.

Each strategy keeps an account of its own, with its own drift and costs, and the learner is told their growth. The real
account holds the weighted sum of their holdings, so that their trades are netted.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS
from leaderlab.engine.account import keep_books
from leaderlab.engine.allocation import Allocation
from leaderlab.engine.loop import is_compiled
from leaderlab.engine.plan import Work
from leaderlab.engine.targets import Holding, Targets, at_rows, is_due
from leaderlab.engine.terms import Carry, Terms
from leaderlab.experts.portfolios.base import Stated, Strategy
from leaderlab.kernels.lanes import LANES
from leaderlab.learners import Learner
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import Panel, Universe
from leaderlab.stats.calendar import bars_per_year

_ROUNDING = 1e-12
_OVER_THE_CAP = 1e-6  # weights in single precision add up to 1 no better
_WRITTEN_OFF = 1e-12  # of the capital: a ruined strategy's equity, so that its growth is a number


def regular_period(times: pd.Index, every: str | int | None, terms: Terms) -> str | int:
    """By default a month, which without dates is a twelfth of the year's bars."""
    if every or isinstance(times, pd.DatetimeIndex):
        return every or "month"
    return max(round(bars_per_year(times, terms.periods_per_year).bars / 12), 1)


def panel_for(universe: Universe, every: str | int | None, terms: Terms, strategies: int) -> Panel:
    due = np.flatnonzero(is_due(universe.times, regular_period(universe.times, every, terms)))
    if (cells := len(due) * len(universe.names) * strategies) > MAX_CELLS:
        raise InputError(f"{cells:,} weights are past the limit of {MAX_CELLS:,}. Use fewer strategies or trades.")
    return replace(Panel.of(universe, universe.names, due), closing_dates=universe.closing_dates)


class Sleeve(NamedTuple):
    """One strategy's own trades."""

    holding: Holding
    unpriced: Ints
    """Each row and asset that it gave weight while there was no price."""


@dataclass(eq=False)
class Sleeves:
    """All the strategies on one set of prices. They do not depend on the learner."""

    each: list[Sleeve]
    cash: Floats
    carry: Carry
    equities: Floats | None = None
    """Bars × strategies, once they are needed."""


@dataclass(frozen=True, eq=False)
class Portfolios(Allocation):
    """Without `every`, a strategy trades when its weights change, and on the `due` rows."""

    strategies: Mapping[str, Strategy] = field(kw_only=True)
    assets: Sequence[str] = field(kw_only=True)
    """Those that the strategies know. A part that ends early may have fewer."""
    due: Ints = field(kw_only=True)
    slowest: str = field(kw_only=True)
    """The strategy whose warm-up ends last."""
    sleeves: Sleeves = field(kw_only=True)

    @classmethod
    def of(
        cls,
        universe: Universe,
        terms: Terms,
        learner: Learner,
        every: str | int | None,
        strategies: Mapping[str, Strategy],
        panel: Panel,
    ) -> Self:
        times, due = universe.times, panel.due
        # A stepwise function may keep state, so each copy of the prices must meet it as it is now.
        unused = {name: each.untouched() if each.sees_only_the_past else each for name, each in strategies.items()}
        trades, firsts = [], {}
        for name, strategy in strategies.items():
            stated = _within_cap(name, strategy.stated(panel), terms.leverage, panel)
            trades.append(_trades(stated, due, every))
            firsts[name] = int(trades[-1].rows[0]) if len(trades[-1].rows) else len(times)
        slowest = max(firsts, key=firsts.__getitem__)
        if (start := firsts[slowest]) >= len(times) - 1:
            raise InputError(
                f"No step is left to play: the strategy {slowest!r} has no weights to trade before the last of the "
                f"{len(times):,} bars, {time_text(times[-1])}. Give more prices, or a lookback of fewer bars."
            )
        sleeves = _sleeves(universe, trades, terms.carry(times[start:]))
        given = {"strategies": unused, "assets": universe.names, "due": due, "slowest": slowest, "sleeves": sleeves}
        return cls(universe, terms, learner, every, **given)

    @property
    def experts(self) -> list[str]:
        return list(self.strategies)

    @property
    def start(self) -> int:
        return self.carry.start_in(self.universe.times)

    @property
    def carry(self) -> Carry:
        return self.sleeves.carry

    @property
    def cash(self) -> Floats:
        return self.sleeves.cash

    @cached_property
    def decisions(self) -> Ints:
        """Whenever a strategy trades. Money moves between several on the due rows too."""
        due = np.zeros(len(self.universe.times), np.bool_)
        due[self.due], due[self.extra_row] = len(self.strategies) > 1, True
        for sleeve in self.sleeves.each:
            due[sleeve.holding.rows] = True
        return self.start + np.flatnonzero(due[self.start :])

    def alone(self) -> Iterator[tuple[Universe, Targets]]:
        return ((self.universe, each.holding.targets(self.universe, self.cash)) for each in self.sleeves.each)

    @property
    def _equities(self) -> Floats:
        if self.sleeves.equities is None:
            # Fixed costs and deposits depend on the size of the real account, which no strategy has alone.
            terms, carry = replace(self.terms, broker=self.terms.broker.proportional), self.carry
            books = (keep_books(*own, terms, carry._replace(flows=0 * carry.flows)) for own in self.alone())
            self.sleeves.equities = np.column_stack([each.equity for each in books])
        return self.sleeves.equities

    @cached_property
    def awake(self) -> Any:
        """A ruined strategy sleeps, unless all are ruined."""
        is_solvent = self._equities[self.decisions - self.start] > 0
        return is_solvent | ~is_solvent.any(axis=1, keepdims=True)

    @property
    def levels(self) -> Floats:
        return np.maximum(self._equities[self.edges - self.start], _WRITTEN_OFF * self.terms.capital)

    @property
    def choices(self) -> Floats:
        return super().choices if len(self.strategies) > 1 else np.ones((len(self.decisions), 1))

    def held(self, weights: Floats) -> Holding:
        netted = np.zeros((len(self.decisions), len(self.universe.names)))
        for sleeve, parts in zip(self.sleeves.each, np.ascontiguousarray(weights.T), strict=True):
            sleeve.holding.add_to(netted, self.universe.last_closes, self.cash, self.decisions, parts)
        netted *= np.abs(netted) > _ROUNDING
        return Holding(self.decisions, netted)

    def targets_of(self, weights: Floats) -> Targets:
        return self.held(weights).targets(self.universe, self.cash)

    @property
    def work(self) -> Work:
        prices, strategies = self.universe.listed.size, self.strategies.values()
        cells, calls = prices * (1 + len(strategies)), sum(each.work(prices, len(self.due)) for each in strategies)
        is_native = is_compiled(self.learner) and not calls
        return Work(cells // LANES, is_native, any(each.reads_bars for each in strategies), calls)

    def on(self, copy: Universe, carry: Carry) -> Self:
        panel, kept = Panel.of(copy, self.assets, self.due), _places(copy, self.assets)

        def trades_of(name: str, real: Sleeve) -> Stated:
            strategy = self.strategies[name]
            if not strategy.reads_prices:
                return Stated(*real.holding)
            fresh = strategy.untouched() if strategy.sees_only_the_past else strategy
            rows, weights = _finite(name, fresh.stated(panel), panel)
            return _trades(Stated(rows, weights[:, kept]), self.due, self.every)

        trades = list(map(trades_of, self.strategies, self.sleeves.each))
        return replace(self, universe=copy, sleeves=_sleeves(copy, trades, carry))

    def until(self, row: int) -> Self:
        """The weights stay as they were, even those of a strategy that looks ahead."""
        universe, each = self.universe.until(row), []
        kept = _places(universe, self.universe.names)
        for (rows, weights), unpriced in self.sleeves.each:
            each.append(
                Sleeve(Holding(rows[rows <= row], weights[rows <= row][:, kept]), unpriced[unpriced[:, 0] <= row])
            )
        sleeves = Sleeves(each, self.cash[: row + 1], self.terms.carry(universe.times[self.start :]))
        return replace(self, universe=universe, due=self.due[self.due <= row], sleeves=sleeves)


def _places(universe: Universe, assets: Sequence[str]) -> Any:
    """Where its assets stand among more."""
    return slice(None) if len(assets) == len(universe.names) else pd.Index(assets).get_indexer(pd.Index(universe.names))


def _finite(name: str, stated: Stated, panel: Panel) -> Stated:
    if (is_infinite := np.isinf(stated.weights)).any():
        row, asset = np.argwhere(is_infinite)[0]
        raise InputError(
            f"The strategy {name!r} gives {panel.names[asset]} an infinite weight on "
            f"{time_text(panel.times[stated.rows[row]])}, as dividing by 0 does. Give a number, or NaN for none."
        )
    return stated


def _within_cap(name: str, stated: Stated, leverage: float, panel: Panel) -> Stated:
    gross = np.abs(_finite(name, stated, panel).weights).sum(axis=1)
    if (over := np.flatnonzero(gross > leverage * (1 + _OVER_THE_CAP))).size:
        raise InputError(
            f"The weights of the strategy {name!r} add up to {gross[over[0]]:.7g} on "
            f"{time_text(panel.times[stated.rows[over[0]]])}, shorts included, and the leverage allows {leverage:g}. "
            "A weight is a share of the equity: 0.6 is 60%. Scale them down, or to borrow, raise the leverage."
        )
    return stated


def _trades(stated: Stated, due: Ints, every: str | int | None) -> Stated:
    """The rows on which a strategy trades, and to what."""
    rows, weights = stated
    if every:  # weights wait for the next due row, where the latest count
        turns = np.searchsorted(due, rows)
        kept = np.flatnonzero((np.diff(turns, append=-1) != 0) & (turns < len(due)))
        return Stated(due[turns[kept]], at_rows(kept, weights))
    trades = np.isin(rows, due, kind="table") | (np.diff(rows, prepend=-2) > 1)
    if not trades.all():
        trades[1:] |= (np.abs(np.diff(weights, axis=0)) > _ROUNDING).any(axis=1)
    return Stated(rows[trades], at_rows(np.flatnonzero(trades), weights))


def _sleeves(universe: Universe, trades: Sequence[Stated], carry: Carry) -> Sleeves:
    """At the start, each trades to the latest weights that it has. On a copy of the prices it may have none yet."""
    start, each = carry.start_in(universe.times), []
    for rows, weights in trades:
        if not len(rows) or rows[0] > start:
            rows, weights = np.append(start, rows), np.vstack([np.zeros(len(universe.names)), weights])
        first = int(np.searchsorted(rows, start, "right")) - 1
        rows, weights = np.maximum(rows[first:], start), np.ascontiguousarray(weights[first:])
        unpriced = np.empty((0, 2), np.int64)
        if not universe.is_whole:
            unpriced = np.argwhere((weights != 0) & ~universe.listed[rows])
            unpriced[:, 0] = rows[unpriced[:, 0]]
            weights = weights * (universe.last_closes[rows] > 0)  # a halted asset keeps its weight, for its return
        each.append(Sleeve(Holding(rows, weights), unpriced))
    return Sleeves(each, np.append(np.ones(start + 1), 1 + carry.interest).cumprod(), carry)
