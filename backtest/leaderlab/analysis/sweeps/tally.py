"""Every rule's own account, boiled down as it is played. Nothing that is kept grows with rules × bars."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.sweeps.accounts import GROWTH, SUMS, TRADES, TROUGH
from leaderlab.engine.sweeps.grids import Grid
from leaderlab.engine.terms import Carry
from leaderlab.stats.overfitting import BLOCKS, sharpes_from_sums


def _sharpes(tally: Floats, marks: Ints, firsts: Any, lasts: Any) -> Floats:
    """Per bar, over the steps between each pair of marks."""
    sums, squares = (
        each[np.searchsorted(marks, lasts)] - each[np.searchsorted(marks, firsts)] for each in np.split(tally[SUMS:], 2)
    )
    return sharpes_from_sums(sums, squares, np.subtract(lasts, firsts)[..., np.newaxis])


def sharpes_of(grid: Grid, carry: Carry, skipped: int) -> Floats:
    """Every rule's, per bar."""
    found, marks = np.empty(len(grid.pool)), np.array([skipped, len(carry.years)])
    for places, tally in grid.tallies(carry, marks, skipped):
        found[places] = _sharpes(tally, marks, *marks)
    return found


@dataclass(frozen=True)
class Tally:
    """By rule, over the steps that are scored. Sharpe ratios are per bar, and NaN with no risk or after ruin."""

    growth: Floats
    troughs: Floats
    trades: Floats
    sharpes: Floats
    halves: Floats
    """Those of the first half of the steps, and of the second."""
    before: Floats
    """That of the steps before."""
    blocks: Floats
    """The sums of excess returns and of their squares, each as BLOCKS × rules."""
    leaders: Ints
    """For each of the turns, the rule with the best Sharpe ratio from the very first step, or −1 if none has one."""

    def merits(self, sharpes: Floats) -> Floats:
        """For ranking by ratios that run to the last step: taking no risk counts as 0, and ruin as the worst."""
        return np.where(self.growth > 0, np.nan_to_num(sharpes), -np.inf)

    @classmethod
    def of(cls, grid: Grid, carry: Carry, skipped: int, turns: Ints, told: Callable[[int], Any]) -> Self:
        """The `turns` are numbers of steps. It is `told` of the rules as they are done."""
        rules, steps = len(grid.pool), len(carry.years)
        edges, half = steps - (steps - skipped) // BLOCKS * np.arange(BLOCKS, -1, -1), (skipped + steps) // 2
        marks = np.unique(np.concatenate([[0, skipped, half], edges, turns]))
        spans, at_edges = ([skipped, skipped, half, 0], [steps, half, steps, skipped]), np.searchsorted(marks, edges)
        figures, ratios, blocks = np.empty((SUMS, rules)), np.empty((4, rules)), np.empty((2, BLOCKS, rules))
        records, leaders = np.full(len(turns), -np.inf), np.full(len(turns), -1)
        for places, tally in grid.tallies(carry, marks, skipped):
            own = slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
            figures[:, own], ratios[:, own] = tally[:SUMS], _sharpes(tally, marks, *spans)
            blocks[..., own] = np.diff(tally[SUMS:].reshape(2, len(marks), -1)[:, at_edges], axis=1)
            so_far = np.fmax(_sharpes(tally, marks, 0 * turns, turns), -np.inf)
            is_new = (best := so_far.max(axis=1)) > records
            records[is_new], leaders[is_new] = best[is_new], places[so_far.argmax(axis=1)[is_new]]
            told(len(places))
        return cls(
            figures[GROWTH], figures[TROUGH], figures[TRADES], ratios[0], ratios[1:3], ratios[3], blocks, leaders
        )
