"""One learner across assets. With price relatives x it is told x/(p·x), the gradient of its log wealth."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STEPS
from leaderlab.engine.account import Targets
from leaderlab.engine.loop import OWN_GAIN, STEP_GAIN, Game, is_compiled, nothing_to_prepare
from leaderlab.engine.plan import Plan, Rerun, Work
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_columns
from leaderlab.kernels import mix, step_kernel
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.lanes import LANES, Row, Value
from leaderlab.learners.prior import among
from leaderlab.markets.universe import IDLE_BARS, Universe
from leaderlab.stats.calendar import PERIODS

_STALE = (
    "{name}: Its prices count later than their dates, yet they move with the other assets up to those dates. So money "
    "could move at a price that the others have left behind. If each price is its own date's close, resample the "
    'others to those dates, as prices.resample("W-WED").last() does for Wednesdays. '
    'Or give it pandas periods, as prices.to_period("W-WED") does for weeks that end on a Wednesday.'
)
_LEAST_WEIGHT = 1e-12  # a smaller one would only clutter the orders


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


def checked_every(every: object) -> str | int:
    if isinstance(every, str):
        return checks.one_of("period for `every`", every, ["bar", *PERIODS])
    return checks.whole("every", every, 1, MAX_STEPS)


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


def _is_due(times: pd.Index, every: str | int) -> Any:
    """The first bar of each period. Which bar will be its last is not known in time."""
    if isinstance(every, int) or every == "bar":
        return np.arange(len(times)) % (every if isinstance(every, int) else 1) == 0
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError(f"The prices have no dates, and so no {every}s. Give `every` a number of bars, such as 21.")
    periods = times.tz_localize(None).to_period(PERIODS[every])
    return np.append(True, periods[1:] != periods[:-1])


def _at(rows: Ints, table: Any) -> Any:
    return table if len(rows) == len(table) else table[rows]


@dataclass(frozen=True, eq=False)
class Allocation(Plan):
    """Its experts are the assets. A step of the learner's runs from one of the `edges` to the next."""

    every: str | int
    extra_row: int = 0
    """One more row that is due."""
    not_yet = "waits for the next rebalancing"

    @cached_property
    def decisions(self) -> Ints:
        """The rows that are due, and those where an asset is closed or reopens, since money must then move."""
        listed, is_due = self.universe.listed, _is_due(self.universe.times, self.every)
        is_due[self.extra_row] = True
        if not is_due.all():
            is_due[1:] |= ((listed[:-1] != listed[1:]) & (self.universe.last_closes[:-1] > 0)).any(axis=1)
        return np.flatnonzero(is_due)

    @cached_property
    def edges(self) -> Ints:
        last = len(self.universe.times) - 1
        return np.append(self.decisions[self.decisions < last], last)

    @cached_property
    def awake(self) -> Any:
        """Decisions × experts."""
        return _at(self.decisions, self.universe.listed)

    @property
    def levels(self) -> Floats:
        """Edges × experts."""
        return np.asarray(_at(self.edges, self.universe.last_closes))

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

    @cached_property
    def targets(self) -> Targets:
        return self.targets_of(self.run.weights)

    @property
    def work(self) -> Work:
        return Work(sum(map(len, self.universe.rows)) // LANES, is_compiled(self.learner))

    def rerun(self) -> Rerun:
        return lambda copies, _: [replace(self, universe=copy).targets for copy in copies]

    def until(self, row: int) -> Self:
        universe = self.universe.until(row)
        learner = among(self.learner, map(self.universe.names.index, universe.names))
        return replace(self, universe=universe, learner=learner)

    def fixed(self, weights: Floats) -> Floats:
        """The same weights at every decision. Those awake share a sleeper's, evenly if they have none."""
        shares = self.awake * np.maximum(weights, 1e-100)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def drifted(self, weights: Floats, rows: Ints) -> Floats:
        """From the weights at each decision, those at the closes of `rows`."""
        closes = self.universe.last_closes
        if len(self.decisions) == len(closes):
            return np.asarray(_at(rows, weights[: len(closes)]))
        latest = np.searchsorted(self.decisions, rows, "right") - 1
        shares = weights[: len(self.decisions)] / np.where(self.awake, closes[self.decisions], 1.0)
        values = shares[latest] * _at(rows, closes)
        return np.asarray(values / values.sum(axis=1, keepdims=True))

    def targets_of(self, weights: Floats) -> Targets:
        """An asset with no price on the day of a decision catches up on its next bar."""
        closes, count = self.universe.closes, len(self.universe.times)
        rows = trading_rows(closes, self.decisions, self.awake)
        wanted = self.drifted(weights, rows)
        if (is_dust := (wanted > 0) & (wanted < _LEAST_WEIGHT)).any():
            wanted = np.where(is_dust, 0.0, wanted)
        if not np.array_equal(priced := ~np.isnan(_at(rows, closes)), _at(rows, self.universe.listed)):
            # Nothing is sold until what it is for can be bought.
            wanted = np.where((priced & (wanted > 0)).any(axis=1, keepdims=True), wanted, np.nan)
        joined = np.where(self.awake.any(axis=0), self.decisions[self.awake.argmax(axis=0)], count)
        return Targets(rows, wanted, joined, is_full=True)


@kernel
def trading_rows(closes: Floats, decisions: Ints, matters: Any) -> Ints:
    """The decisions, the last row, and those on which an asset that `matters` catches up with a decision."""
    is_due = np.zeros(len(closes), np.bool_)
    is_due[-1] = True
    for step, decided in enumerate(decisions):
        is_due[decided], stop = True, decisions[step + 1] if step + 1 < len(decisions) else len(closes)
        for asset in range(closes.shape[1] * (stop > decided + 1)):
            for row in range(decided, stop if matters[step, asset] else 0):
                if not np.isnan(closes[row, asset]):
                    is_due[row] = True
                    break
    return np.flatnonzero(is_due)
