"""What an account is asked to hold, whoever asks: when weights are set, and what becomes of them in between."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STEPS
from leaderlab.engine.books import NO_EXITS
from leaderlab.kernels.compiled import kernel
from leaderlab.markets.universe import Universe
from leaderlab.stats.calendar import PERIODS

_LEAST_WEIGHT = 1e-12  # a smaller one would only clutter the orders
_NO_BANDS = np.empty((0, 0, 0))


class Targets(NamedTuple):
    """The share of equity to hold in each asset, from some `rows` of the universe. NaN leaves a holding alone."""

    rows: Ints
    """They end with the last row, which is for the next orders."""
    weights: Floats
    joined: Ints
    """The row from which each asset may be held. Past the last row if it never may."""
    bands: Floats = _NO_BANDS
    """Rows × assets × (how far a holding may stray to either side, the least order), if there is a band."""
    is_full: bool = False
    """Whether the assets that can be traded share all the equity that the others leave."""
    ends_due: bool = True
    """Otherwise no trade is due on the last row, whose weights are only for one who holds something else."""
    exits: Any = NO_EXITS
    """The rules' EXITs in turn, by the universe's rows. Their shares are for an equity of 1."""

    @property
    def start(self) -> int:
        return int(self.joined.min())


def spliced(several: Sequence[Targets], places: Ints) -> Targets:
    """Those of `several[place]` on each step from the start. The last close keeps the last step's."""
    first = several[0]
    picks = np.pad(places, (first.start, 1), "edge")
    kept = [picks[each.rows] == place for place, each in enumerate(several)]
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(each, name)[own] for each, own in zip(several, kept, strict=True)])
        for name in ("rows", "weights", "bands")
        if len(getattr(first, name))
    }
    exits = np.concatenate([each.exits[picks[each.exits["bar"] - 1] == place] for place, each in enumerate(several)])
    ordered = {name: part[np.argsort(parts["rows"])] for name, part in parts.items()}
    return first._replace(exits=exits[np.argsort(exits["bar"], kind="stable")], **ordered)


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
    rows = np.arange(len(universe.times))
    return Targets(rows, _drift(universe.last_closes, universe.listed & (rows[:, np.newaxis] >= joined)), joined)


def checked_every(every: object) -> str | int:
    if isinstance(every, str):
        return checks.one_of("period for `every`", every, ["bar", *PERIODS])
    return checks.whole("every", every, 1, MAX_STEPS)


def is_due(times: pd.Index, every: str | int) -> Any:
    """The first bar of each period. Which bar will be its last is not known in time."""
    if isinstance(every, int) or every == "bar":
        return np.arange(len(times)) % (every if isinstance(every, int) else 1) == 0
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError(f"The prices have no dates, and so no {every}s. Give `every` a number of bars, such as 21.")
    periods = times.tz_localize(None).to_period(PERIODS[every])
    return np.append(True, periods[1:] != periods[:-1])


def at_rows(rows: Ints, table: Any) -> Any:
    return table if len(rows) == len(table) else table[rows]


class Holding(NamedTuple):
    """Weights that are set on some `rows`, and drift with the prices in between. The rest is cash."""

    rows: Ints
    weights: Floats
    """Rows × assets, and 0 before an asset's first price."""

    def drifted(self, closes: Floats, cash: Floats, rows: Ints) -> Floats:
        """The weights at the closes of `rows`. `cash` is what 1 in cash has become at each close."""
        if np.array_equal(rows, self.rows):
            return self.weights
        self.add_to(table := np.zeros((len(rows), closes.shape[1])), closes, cash, rows, np.ones(len(rows)))
        return table

    def add_to(self, table: Floats, closes: Floats, cash: Floats, rows: Ints, parts: Floats) -> None:
        _add_drifted(self.rows, np.ascontiguousarray(self.weights), closes, cash, rows, parts, table)

    def targets(self, universe: Universe, cash: Floats, is_full: bool = False) -> Targets:
        """An asset with no price on a row where it is to be traded catches up on its next bar."""
        closes, count, listed = universe.closes, len(universe.times), at_rows(self.rows, universe.listed)
        trades = np.zeros(count, np.bool_)
        trades[self.rows] = True
        if has_gaps := not universe.is_whole:
            _note_catching_up(closes, self.rows, listed if is_full else self._is_traded(listed), trades)
        ends_due, trades[-1] = bool(trades[-1]), True
        wanted = self.drifted(universe.last_closes, cash, rows := np.flatnonzero(trades))
        if is_full and (is_dust := (wanted > 0) & (wanted < _LEAST_WEIGHT)).any():
            wanted = np.where(is_dust, 0.0, wanted)
        if is_full and has_gaps:  # nothing is sold until what it is for can be bought
            can_buy = ~np.isnan(at_rows(rows, closes)) & (wanted > 0)
            wanted = np.where(can_buy.any(axis=1, keepdims=True), wanted, np.nan)
        joined = np.where(listed.any(axis=0), self.rows[listed.argmax(axis=0)], count)
        return Targets(rows, np.ascontiguousarray(wanted), joined, is_full=is_full, ends_due=ends_due)

    def _is_traded(self, listed: Any) -> Any:
        """Those that are held from each row or until it, and those halted ones that may come back."""
        is_held = self.weights != 0
        is_traded = is_held | (~listed & np.logical_or.accumulate(is_held))
        is_traded[1:] |= is_held[:-1]
        return is_traded


@kernel
def _add_drifted(
    set_rows: Ints, weights: Floats, closes: Floats, cash: Floats, rows: Ints, parts: Floats, table: Floats
) -> None:
    values, latest = np.empty(closes.shape[1]), -1
    for place, row in enumerate(rows):
        while latest + 1 < len(set_rows) and set_rows[latest + 1] <= row:
            latest += 1
        if latest < 0:
            continue
        then, own, equity = set_rows[latest], weights[latest], 1.0
        if then < row:
            for i in range(len(values)):
                values[i] = own[i] * closes[row, i] / closes[then, i] if own[i] else 0.0
            own, equity = values, values.sum() + (1.0 - own.sum()) * cash[row] / cash[then]
        scale = parts[place] / equity if equity > 0 else 0.0
        for i in range(len(values)):
            table[place, i] += scale * own[i]


@kernel
def _note_catching_up(closes: Floats, set_rows: Ints, matters: Any, trades: Any) -> None:
    for step, first in enumerate(set_rows):
        stop = set_rows[step + 1] if step + 1 < len(set_rows) else len(closes)
        for asset in range(closes.shape[1] * (stop > first + 1)):
            for row in range(first, stop if matters[step, asset] else 0):
                if not np.isnan(closes[row, asset]):
                    trades[row] = True
                    break
