"""Choosing among learners without hindsight: each year, the one that had gained most until then."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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
    """What the chosen learners gained in their own runs, less what following them did."""
    steps_a_year: int | None
    """Where there are no dates."""

    @property
    def gain(self) -> float:
        return float(self.step_gains.sum())

    def as_dict(self) -> dict[str, Any]:
        figures = {"gain": self.gain, "cost_of_changing": self.cost_of_changing, "changes": self.changes}
        return figures | {"years": [vars(choice) for choice in self.years]}


def walk_forward(
    names: Sequence[str],
    step_gains: Sequence[Floats],
    ends: pd.Index,
    bars_a_year: float,
    follow: Callable[[Ints], Floats] | None,
    lag: int,
    skipped: int,
) -> WalkForward | None:
    """None if there never was a record to choose by. Until there is one, and in a tie, the first learner is taken.

    `follow` turns each step's learner into the net gain, where changing has a cost. A choice is made `lag` steps before
    it takes effect. The first `skipped` steps count for the choice, and not for the result.
    """
    if isinstance(ends, pd.DatetimeIndex):
        years, length = np.asarray(ends.year, np.int64), None
    else:
        years = 1 + np.arange(len(ends)) // (length := max(round(bars_a_year), 1))
    starts = np.flatnonzero(np.diff(years, prepend=years[0] - 1))
    if starts[-1] <= lag:
        return None
    records = np.array([np.append(0.0, np.cumsum(gains))[np.maximum(starts - lag, 0)] for gains in step_gains])
    picks = np.repeat(records.argmax(axis=0), np.diff(starts, append=len(years)))
    own = np.select([picks == place for place in range(len(names))], step_gains)
    net = own if follow is None else follow(picks)
    starts = np.append(skipped, starts[starts > skipped])
    gains, is_change = np.add.reduceat(net, starts).tolist(), np.diff(picks, prepend=picks[0]) != 0
    choices = [Choice(int(years[step]), names[picks[step]], gain) for step, gain in zip(starts, gains, strict=True)]
    changes = skipped + np.flatnonzero(is_change[skipped:])
    return WalkForward(choices, net[skipped:], len(changes), float((own - net)[changes].sum()), length)
