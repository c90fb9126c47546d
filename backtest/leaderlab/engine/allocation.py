"""One learner across assets. With price relatives x it is told x/(p·x), the gradient of its log wealth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.loop import OWN_GAIN, STEP_GAIN, Game, is_compiled, nothing_to_prepare
from leaderlab.engine.plan import Plan, Rerun, Work
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_columns
from leaderlab.engine.targets import Holding, Targets, at_rows, is_due
from leaderlab.engine.terms import Carry
from leaderlab.kernels import mix, step_kernel
from leaderlab.kernels.lanes import LANES, Row, Value
from leaderlab.learners import Learner
from leaderlab.learners.prior import among
from leaderlab.markets.universe import IDLE_BARS, Universe

_STALE = (
    "{name}: Its prices count later than their dates, yet they move with the other assets up to those dates. So money "
    "could move at a price that the others have left behind. If each price is its own date's close, resample the "
    'others to those dates, as prices.resample("W-WED").last() does for Wednesdays. '
    'Or give it pandas periods, as prices.to_period("W-WED") does for weeks that end on a Wednesday.'
)


@step_kernel
def _settle(data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row) -> Value:
    starts, ends = data
    for i in range(len(gains)):
        gains[i] = ends[t, i] / starts[t, i]
    per_growth = 1.0 / mix(weights, gains)
    for i in range(len(gains)):
        gains[i] = feedback[i] = gains[i] * per_growth
    tally[OWN_GAIN] = tally[STEP_GAIN] = 1.0
    return 1.0


_GAME = Game(nothing_to_prepare, _settle)


def refuse_stale_prices(universe: Universe) -> None:
    """A price that was moved too far is old news to a learner that sees the other assets."""
    for name, move in universe.moves.items():
        is_moved = move.own_times != move.times
        closes = universe.assets[universe.names.index(name)].close[is_moved]
        own, moved = (_closest_tie(universe, closes, dates[is_moved]) for dates in (move.own_times, move.times))
        chance = np.sqrt(2 / max(1, len(closes) - 4))
        if own > 2 * moved and np.arctanh(own) - np.arctanh(moved) > 3 * chance:
            raise InputError(_STALE.format(name=name))


def _closest_tie(universe: Universe, closes: Floats, dates: pd.Index) -> float:
    """The largest rank correlation of the returns of `closes` with those of an unmoved asset between `dates`."""
    times: Any = universe.times
    rows = times.searchsorted(dates if times.tz else pd.DatetimeIndex(dates).tz_localize(None), side="right") - 1
    others = pd.DataFrame(universe.last_closes[np.maximum(rows, 0)], columns=universe.names)
    others = others.drop(columns=list(universe.moves))
    with np.errstate(all="ignore"):
        ties = others.pct_change().fillna(0).rank().corrwith(pd.Series(closes).pct_change().rank())
    return float(np.max(ties.abs().fillna(0).to_numpy(), initial=0.0).clip(max=0.99))


def require_common_bars(universe: Universe) -> None:
    """Money can move only between assets that have a price on the same bar."""
    if all(len(rows) == rows[-1] - rows[0] + 1 for rows in universe.rows):
        return
    others, priced = universe.listed.sum(axis=1) - 1, np.bincount(np.concatenate(universe.rows)) - 1
    sparsest_first = sorted(zip(universe.names, universe.rows, strict=True), key=lambda asset: len(asset[1]))
    for name, rows in sparsest_first:
        rows = rows[others[rows] > 0]
        if len(rows) >= IDLE_BARS and np.mean(2 * priced[rows] >= others[rows]) < 0.05:
            raise InputError(
                f"{name} hardly ever has a price when most other assets have one, so no money could move between "
                'them. Give them common dates, as prices.resample("W").last() does for weeks.'
            )


@dataclass(frozen=True, eq=False)
class Allocation(Plan):
    """Its experts are the assets. A step of the learner's runs from one of the `edges` to the next."""

    every: str | int | None
    extra_row: int = 0
    """One more row that is due."""
    not_yet = "waits for the next rebalancing"

    @property
    def experts(self) -> list[str]:
        return self.universe.names

    @property
    def cash(self) -> Floats:
        """What 1 in cash has become at each close. An account that is fully invested has none."""
        return np.ones(len(self.universe.times))

    @cached_property
    def decisions(self) -> Ints:
        """The rows that are due, and those where an asset is closed or reopens, since money must then move."""
        listed, due = self.universe.listed, is_due(self.universe.times, self.every or "bar")
        due[self.extra_row] = True
        if not due.all():
            due[1:] |= ((listed[:-1] != listed[1:]) & (self.universe.last_closes[:-1] > 0)).any(axis=1)
        return np.flatnonzero(due)

    @cached_property
    def edges(self) -> Ints:
        last = len(self.universe.times) - 1
        return np.append(self.decisions[self.decisions < last], last)

    @cached_property
    def awake(self) -> Any:
        """Decisions × experts."""
        return at_rows(self.decisions, self.universe.listed)

    @property
    def levels(self) -> Floats:
        """Edges × experts."""
        return np.asarray(at_rows(self.edges, self.universe.last_closes))

    @cached_property
    def relatives(self) -> Floats:
        """Steps × experts: the level at the end over that at the start. NaN before it joins and once it is gone."""
        levels = self.levels
        with np.errstate(all="ignore"):
            relatives: Floats = levels[1:] / levels[:-1]
        has_joined = np.logical_or.accumulate(self.awake)
        is_to_come = np.logical_or.accumulate(self.awake[::-1])[::-1]
        relatives[~(has_joined & is_to_come)[: len(relatives)]] = np.nan
        return relatives

    @cached_property
    def run(self) -> Run:
        levels = self.levels
        run = play_columns(Player(self.learner), _GAME, (levels[:-1], levels[1:]), (), self.awake)
        if run.first_overflow() is not None:
            raise InputError("The sums overflow. Check the prices for one that is nearly 0.")
        return run

    @property
    def choices(self) -> Floats:
        """The learner's weights at each decision."""
        return self.run.weights[: len(self.decisions)]

    @cached_property
    def targets(self) -> Targets:
        return self.targets_of(self.choices)

    @property
    def work(self) -> Work:
        return Work(sum(map(len, self.universe.rows)) // LANES, is_compiled(self.learner))

    def rerun(self, learners: Sequence[Learner]) -> Rerun:
        def targets_on(copies: Sequence[Universe], carry: Carry) -> Iterator[list[Targets]]:
            for plan in (self.on(copy, carry) for copy in copies):
                yield [plan.played_by(learner).targets for learner in learners]

        return targets_on

    def on(self, copy: Universe, carry: Carry) -> Self:
        return replace(self, universe=copy)

    def until(self, row: int) -> Self:
        universe = self.universe.until(row)
        learner = among(self.learner, map(self.universe.names.index, universe.names))
        return replace(self, universe=universe, learner=learner)

    def fixed(self, weights: Floats) -> Floats:
        """The same weights at every decision. Those awake share a sleeper's, evenly if they have none."""
        shares = self.awake * np.maximum(weights, 1e-100)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def held(self, weights: Floats) -> Holding:
        """The assets' weights, from those of the experts at each decision."""
        return Holding(self.decisions, weights)

    def targets_of(self, weights: Floats) -> Targets:
        return self.held(weights).targets(self.universe, self.cash, is_full=True)

    def alone(self) -> Iterator[tuple[Universe, Targets]]:
        rows = np.arange(len(self.universe.times))
        for place, joined in enumerate(self.targets.joined):
            weights = np.where(rows < joined, 0.0, 1.0)[:, np.newaxis]
            yield self.universe.only(place), Targets(rows, weights, np.array([joined]))
