"""Combining forecasts: predict ŷ = Σ p·y, and score everyone by minus a convex loss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.game.loop import play_rounds
from leaderlab.game.losses import Loss, OwnLoss, as_loss
from leaderlab.game.modes import checked_mode, follow
from leaderlab.game.result import Player
from leaderlab.game.scores import Played, mixed_gains
from leaderlab.game.tables import GameOfLosses, play_gains
from leaderlab.inputs import Table, as_table, time_text
from leaderlab.learners import Learner, as_learner


class Forecast(GameOfLosses):
    """A game of forecasts. Its gains are losses with a minus sign."""

    def __init__(
        self, player: Player, played: Played, source: Table, forecasts: Table, outcomes: Table, loss: Loss
    ) -> None:
        super().__init__(player, played, source, forecasts.names, forecasts.index[: len(played.gains)])
        self.loss, self._forecasts, self._outcomes = loss, forecasts, outcomes.values[:, 0]

    @property
    def predictions(self) -> pd.Series:
        """The forecast for every row, the last ones that have no outcome yet included."""
        rows = np.minimum(np.arange(len(self._outcomes)), len(self.index))
        blended = mixed_gains(self.played.followed[rows], self._forecasts.values)
        return pd.Series(blended, index=self._forecasts.index, name="prediction")

    @property
    def outcomes(self) -> pd.Series:
        return pd.Series(self._outcomes, index=self._forecasts.index, name="outcome", copy=True)

    @property
    def steps(self) -> pd.DataFrame:
        count, rows = len(self.index), len(self._outcomes)
        table = super().steps.reindex(range(rows))
        table["step"], table["time"] = np.arange(1, rows + 1), self._forecasts.index.to_flat_index()
        table.insert(2, "prediction", self.predictions.to_numpy())
        table.insert(3, "outcome", self._outcomes)
        table.loc[count:, [f"weight:{name}" for name in self.names]] = self.played.weights[count]
        return table

    def _options(self) -> list[str] | None:
        outcome = set(self.source.names) - set(self.names)
        if not outcome or isinstance(self.loss, OwnLoss):
            return None
        return [f"--outcome={outcome.pop()}", f"--loss={self.loss.spec}"]

    def _figures(self) -> dict[str, Any]:
        count = len(self.index)
        pending = self.predictions.iloc[count:]
        return super()._figures() | {
            "sharpe": None,
            "periods_per_year": None,
            "max_drawdown": None,
            "loss": self.loss.spec,
            "mean_loss": -self.scores.gain[-1] / count,
            "best_mean_loss": -self.scores.best_gain[-1] / count,
            "next_predictions": [{"time": time_text(time), "prediction": y} for time, y in pending.items()],
        }


def combine(
    forecasts: Any,
    outcomes: Any,
    loss: str | Callable[[float, float], float] = "square",
    learner: str | Learner = "fpl",
    *,
    mode: str = "mix",
    seed: int | None = None,
) -> Forecast:
    """Blend the columns of `forecasts`, row by row, learning from each outcome once it is known.

    `outcomes` is a series, or the name of a column of `forecasts`. Its last values may be missing.
    """
    player, rule = Player(as_learner(learner), *checked_mode(mode, seed)), as_loss(loss)
    source = as_table(forecasts, "forecasts")
    if isinstance(outcomes, str):
        table, truth = _split(source, outcomes)
    else:
        both_pandas = all(isinstance(each, pd.Series | pd.DataFrame) for each in (forecasts, outcomes))
        table, truth = source, _align(source, as_table(outcomes, "outcomes"), both_pandas)
    table.require_finite()
    known = np.flatnonzero(~np.isnan(truth.values[:, 0]))
    if not known.size:
        raise InputError("Every outcome is missing. Give at least the first.")
    count = int(known[-1]) + 1
    replace(truth, values=truth.values[:count]).require_finite()
    contexts = rule.contexts(table.values[:count], truth.values[:count, 0])
    gains = rule.gains(contexts)
    table.refuse(~np.isfinite(gains), "a loss that is not finite", "Rescale the numbers, or mend the loss.")
    return Forecast(player, _play(player, gains, rule, contexts), source, table, truth, rule)


def _play(player: Player, gains: Floats, loss: Loss, contexts: Floats) -> Played:
    if player.mode != "mix":
        return play_gains(player, gains)
    rounds = play_rounds(player.learner, gains, score=loss.score(), context=contexts)
    return Played(gains, rounds, rounds.weights, follow(rounds.weights, "mix", None), rounds.own_gains)


def _split(source: Table, outcome: str) -> tuple[Table, Table]:
    matches = [name for name in source.names if name.strip().casefold() == outcome.strip().casefold()]
    name = outcome if outcome in source.names or len(matches) != 1 else matches[0]
    if name not in source.names:
        raise InputError(f"No column is named {outcome!r}. Choose the outcome from: {', '.join(source.names[:30])}.")
    if len(source.names) < 2:
        raise InputError(f"The table has only the outcome, {name!r}. Add a column for each forecaster.")
    place = source.names.index(name)
    others = np.ascontiguousarray(np.delete(source.values, place, axis=1))
    return (
        replace(source, values=others, names=[other for other in source.names if other != name]),
        replace(source, what="outcomes", values=source.values[:, [place]], names=[name]),
    )


def _align(forecasts: Table, truth: Table, both_pandas: bool) -> Table:
    """The outcomes on the forecasts' rows. They may stop early."""
    count, rows = len(truth.index), len(forecasts.index)
    if len(truth.names) > 1 or count > rows:
        raise InputError(
            f"The outcomes are {count:,} × {len(truth.names)}, for {rows:,} rows of forecasts. "
            "Give one column, with at most one outcome for each row."
        )
    truth_counts, forecasts_count = (each.index.equals(pd.RangeIndex(len(each.index))) for each in (truth, forecasts))
    numbered = both_pandas and truth.index.dtype.kind == forecasts.index.dtype.kind == "i"
    labelled = numbered or not (truth_counts or forecasts_count)
    # Labelled outcomes that are too few may have lost rows anywhere, not only at the end.
    if (labelled or (count < rows and not truth_counts)) and not truth.index.equals(forecasts.index[:count]):
        raise InputError(
            "The outcomes' index differs from the forecasts'. Align the two first, "
            "or pass the outcomes as an array to pair them by position."
        )
    if not labelled and (truth.reordered or forecasts.reordered):
        raise InputError("The rows are not in time order. Sort forecasts and outcomes oldest first.")
    values = np.concatenate([truth.values, np.full((rows - count, 1), np.nan)])
    return replace(truth, values=values, index=forecasts.index)
