"""Choosing among learners without hindsight: each year, the one that had gained most until then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.performance import History
from leaderlab.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Choice:
    year: int
    """Counted from 1 where there are no dates."""
    learner: str
    gain: float


@dataclass(frozen=True)
class WalkForward:
    years: list[Choice]
    step_gains: Floats
    """After all costs."""
    changes: int
    cost_of_changing: float
    """What following the chosen learners cost beyond what they paid in their own runs."""
    picks: "Picks"

    @property
    def gain(self) -> float:
        return float(self.step_gains.sum())

    @property
    def followed(self) -> list[int]:
        return sorted(set(self.picks.places[-len(self.step_gains) :].tolist()))

    def as_dict(self) -> dict[str, Any]:
        figures = {"gain": self.gain, "cost_of_changing": self.cost_of_changing, "changes": self.changes}
        return figures | {"years": [vars(choice) for choice in self.years]}


@dataclass(frozen=True)
class Picks:
    """For each step from a run's first: its year, each learner's gain, and the place of the one to follow."""

    years: Ints
    gains: Floats
    lag: int
    steps_a_year: int | None
    """Where there are no dates."""

    @classmethod
    def of(cls, step_gains: Sequence[Floats], ends: pd.Index, bars_a_year: float, lag: int = 0) -> Self | None:
        """None if there never was a record to choose by. Until there is one, and in a tie, the first learner is taken.

        A choice is made `lag` steps before it takes effect.
        """
        years, length = years_of(ends, bars_a_year)
        return cls(years, np.array(step_gains), lag, length) if year_starts(years)[-1] > lag else None

    @cached_property
    def places(self) -> Ints:
        starts = year_starts(self.years)
        records = np.array([np.append(0.0, np.cumsum(own))[np.maximum(starts - self.lag, 0)] for own in self.gains])
        return np.repeat(records.argmax(axis=0), np.diff(starts, append=len(self.years)))

    def anew(self, later: Floats) -> Self:
        """With other gains on the last steps."""
        return replace(self, gains=np.hstack([self.gains[:, : -later.shape[1]], later]))

    def spliced(self, by_learner: Floats) -> Floats:
        """On each of the last steps, the figure of the learner that was picked for it."""
        steps = by_learner.shape[1]
        return by_learner[self.places[-steps:], np.arange(steps)]

    def changes(self, skipped: int) -> Ints:
        return skipped + np.flatnonzero(np.diff(self.places, prepend=self.places[0])[skipped:])

    def extra_costs(self, accounts: Sequence[History], followed: History, at_open: bool) -> float:
        """What `followed` paid for trading, less what the picked accounts paid for as much equity."""
        paid = slice(1, None) if at_open else slice(-1)
        theirs = self.spliced(np.array([each.of_equity(each.books.costs)[paid] for each in accounts]))
        costs, equity = followed.books.costs[paid], followed.books.equity[paid]
        return float(costs.sum() - theirs[-len(costs) :] @ equity)

    def scored(self, names: Sequence[str], net: Floats, cost_of_changing: float) -> WalkForward:
        """`net` are the gains of following the picks, on the last steps. Those before count only for the choice."""
        skipped = len(self.years) - len(net)
        years, places, changes = self.years[skipped:], self.places[skipped:], len(self.changes(skipped))
        starts = year_starts(years)
        gains = zip(starts, np.add.reduceat(net, starts).tolist(), strict=True)
        choices = [Choice(int(years[step]), names[places[step]], gain) for step, gain in gains]
        return WalkForward(choices, net, changes, cost_of_changing if changes else 0.0, self)


def years_of(ends: pd.Index, bars_a_year: float) -> tuple[Ints, int | None]:
    """The year in which each step ends and, where there are no dates, the steps in a year."""
    if isinstance(ends, pd.DatetimeIndex):
        return np.asarray(ends.year, np.int64), None
    return 1 + np.arange(len(ends)) // (length := max(round(bars_a_year), 1)), length


def year_starts(years: Ints) -> Ints:
    return np.flatnonzero(np.diff(years, prepend=years[0] - 1))
