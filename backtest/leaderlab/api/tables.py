"""Playing a table of per-step gains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from leaderlab.analysis.luck import Evidence
from leaderlab.analysis.summary import Summary
from leaderlab.api.game import Game
from leaderlab.core.arrays import Floats
from leaderlab.engine.run import Player
from leaderlab.engine.tables import play_table
from leaderlab.learners import Learner
from leaderlab.markets.inputs import as_gains
from leaderlab.markets.intake.options import RETURNS, Options
from leaderlab.stats.calendar import checked_periods


class GameOfLosses(Game):
    """A game whose gains are a table's numbers with a minus sign."""

    def _evidence(self, rivals: Sequence[Self] = (), trials: int | None = None, **how: Any) -> Sequence[Evidence]:
        return [None] * (1 + len(rivals))  # that losses are above zero is no finding

    def _summarise(self) -> Summary:
        return replace(super()._summarise(), are_losses=True)

    def _options(self) -> list[str] | None:
        return ["--losses"]


class GameOfReturns(Game):
    """A game whose gains are shown in percent."""

    def _summarise(self) -> Summary:
        return replace(super()._summarise(), are_returns=True)


def _look_like_returns(gains: Floats) -> bool:
    """Fractions of either sign, of a size that returns have. That decides only how their sums are written."""
    sample = gains[:: len(gains) // 1000 + 1]
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    return bool(len(gains) >= 12 and -1 <= np.nanmin(sample) < 0 and 1e-5 < np.median(sizes) < 0.15 and sizes.max() < 5)


def play(
    gains: Any,
    learner: str | Learner = "fpl",
    *,
    prior: Mapping[str, float] | str | None = None,
    losses: bool = False,
    mode: str = "mix",
    seed: int | None = None,
    periods_per_year: float | None = None,
    values: str | None = None,
    missing: str = "refuse",
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Game:
    """Play a learner against a table with a row for each step and a column for each expert.

    gains: a table, a file, a dict of columns, or an array. A column that is the sum of the others is left out.
    learner: a spec such as "fpl" or "hedge:rate=0.5", or a `Learner`. `leaderlab list` names them all.
    prior: the experts that `fpl` or `hedge` favours from the start, such as {"a": 0.5}. The others share the rest.
    losses: the numbers are losses, so less is better.
    mode: "mix" blends the experts. "sample" follows one, drawn anew at each step, and "lazy" draws its noise once.
    seed: for those draws. By default one is drawn, and recorded.
    periods_per_year: the bars in a year, for the Sharpe ratio. By default, from the dates.
    values: running totals and prices are refused, unless this is "totals", which plays their differences.
        "gains" plays the table exactly as it is. "returns" shows the sums in percent, as is done by default for
        numbers of that size. "percent" says that they are returns in which 1 means 1%.
    missing: "refuse" an empty cell, or with "asleep", let that expert sit the step out.
    columns, reading: as in `read_table`. The role "ignore" leaves a column out, and "asset" keeps it.

    >>> import leaderlab as ll
    >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
    >>> game.summary()["regret"]
    3.5
    """
    player = Player.checked(learner, mode, seed)
    table = as_gains(gains, losses, values, missing, Options.given_to(play, columns=columns, **reading))
    run = play_table(player.favouring(prior, table.names), -table.values if losses else table.values, table.awake())
    are_returns = values in RETURNS or (values is None and _look_like_returns(table.values))
    kind = GameOfLosses if losses else GameOfReturns if are_returns else Game
    return kind(run, table, table.names, table.index, checked_periods(periods_per_year))
