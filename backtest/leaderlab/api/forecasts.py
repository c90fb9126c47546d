"""Combining forecasts: predict ŷ = Σ p·y, and score everyone by minus a convex loss."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.hindsight import best_blend, blended, nearly_exact
from leaderlab.analysis.summary import Forecasting, Prediction, Risk, Summary
from leaderlab.api.shown import Plots
from leaderlab.api.tables import GameOfLosses
from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.forecasts import LossFunction, OwnLoss, Scoring, play_forecasts
from leaderlab.engine.run import Player, Run, mix_each_row
from leaderlab.engine.tables import filled
from leaderlab.learners import Learner
from leaderlab.markets.inputs import check_size, time_text
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.report.run_data import Contest, Forecasts, RunData, Timeline


class Forecast(GameOfLosses):
    """What `combine` returns: a game of forecasts. Its gains are losses with a minus sign."""

    _title = "Combined forecast"

    def __init__(
        self, run: Run, source: Table, forecasts: Table, outcomes: Table, scoring: Scoring, horizon: int
    ) -> None:
        super().__init__(run, source, forecasts.names, forecasts.index[: len(run.gains)])
        self._loss, self._forecasts, self._outcomes = scoring.loss, forecasts, outcomes.values[:, 0]
        self._past = forecasts.values[: len(self._index)], self._outcomes[: len(self._index)]
        self._scoring, self._horizon = scoring, horizon
        self._weights_rows = np.minimum(np.arange(len(self._outcomes)), len(run.weights) - 1)

    def _played_by(self, player: Player) -> Self:
        return self._again(player, self._source, self._forecasts, len(self._index))

    def _until(self, steps: int) -> Self:
        return self._again(self._player, self._source.until(steps), _rows(self._forecasts, slice(steps)), steps)

    def _again(self, player: Player, source: Table, table: Table, steps: int) -> Self:
        (forecasts, outcomes), awake = (each[:steps] for each in self._past), self._awake_until(steps)
        gains = np.where(np.isnan(forecasts), np.nan, self._run.gains[:steps])
        run = play_forecasts(player, self._scoring, gains, forecasts, outcomes, awake, self._horizon)
        truth = replace(table, values=self._outcomes[: len(table.index), np.newaxis])
        return type(self)(run, source, table, truth, self._scoring, self._horizon)

    def _skip(self, steps: int) -> None:
        super()._skip(steps)
        self._forecasts, self._outcomes = _rows(self._forecasts, slice(steps, None)), self._outcomes[steps:]
        self._past = self._past[0][steps:], self._past[1][steps:]
        self._weights_rows = self._weights_rows[steps:] - steps

    @property
    def _lag(self) -> int:
        return self._horizon - 1

    @property
    def predictions(self) -> pd.Series:
        """The forecast for every row, the last ones that have no outcome yet included."""
        forecasts = filled(self._forecasts.values, self._forecasts.awake())
        blends = mix_each_row(self._run.followed[self._weights_rows], forecasts)
        return pd.Series(blends, index=self._forecasts.index, name="prediction")

    @property
    def outcomes(self) -> pd.Series:
        """The outcome on every row, or NaN where it is not known yet."""
        return pd.Series(self._outcomes, index=self._forecasts.index, name="outcome", copy=True)

    def _step_table(self) -> pd.DataFrame:
        count, rows = len(self._index), len(self._outcomes)
        head = {"step": self._skipped + np.arange(1, rows + 1), "time": self._forecasts.index.to_flat_index()}
        head |= {"prediction": self.predictions.to_numpy(), "outcome": self._outcomes}
        table = super()._step_table().iloc[:, 2:].reindex(range(rows))
        table.loc[count:, [f"weight:{name}" for name in self._names]] = self._run.weights[self._weights_rows[count:]]
        return pd.concat([pd.DataFrame(head), table], axis=1)

    def _options(self) -> list[str] | None:
        outcome = set(self._source.names) - set(self._names)
        if not outcome or isinstance(self._loss, OwnLoss):
            return None
        words = [f"--outcome={outcome.pop()}", f"--loss={self._loss.spec}"]
        words += ["--no-gradient"] * (self._scoring.blends and not self._scoring.gradient)
        return words + [f"--horizon={self._horizon}"] * (self._horizon > 1)

    @cached_property
    def _best_blend(self) -> Floats:
        weights = best_blend(self._loss, *self._past)
        alone = np.eye(1, len(self._names), self._run.ranks()[0])[0]  # a search may stop short of it
        return max(weights, alone, key=lambda each: self._gains_of(each).sum())

    def _gains_of(self, weights: Floats) -> Floats:
        forecasts, outcomes = self._past
        return self._loss.gains(blended(weights, forecasts)[:, np.newaxis], outcomes)[:, 0]

    @cached_property
    def _baselines(self) -> dict[str, Floats]:
        return {"plain mean": self._gains_of(np.ones(len(self._names))), "best blend": self._gains_of(self._best_blend)}

    def _summarise(self) -> Summary:
        summary, count = super()._summarise(), len(self._index)
        standing, (even, best) = summary.standing, (float(gains.sum()) for gains in self._baselines.values())
        if self._scoring.gradient:
            standing = replace(standing, paper_floor=None)
        forecasting = Forecasting(
            loss=self._loss.spec,
            mean_loss=-summary.standing.gain / count,
            best_mean_loss=-summary.standing.best_gain / count,
            equal_weights_mean_loss=-even / count,
            best_blend_mean_loss=-best / count,
            best_blend=dict(zip(self._names, self._best_blend.tolist(), strict=True)),
            gradient=self._scoring.gradient,
            horizon=self._horizon,
            nearly_exact=[self._names[place] for place in nearly_exact(*self._past)],
            next_predictions=[Prediction(time_text(time), y) for time, y in self.predictions.iloc[count:].items()],
        )
        return replace(summary, standing=standing, risk=Risk(), forecasting=forecasting)

    def _report_data(self, rivals: Sequence[Self], contest: Contest[Summary]) -> RunData:
        return replace(super()._report_data(rivals, contest), forecasts=self._against_outcomes())

    def _against_outcomes(self) -> Forecasts:
        rows = Timeline(self._forecasts.index, "step", 1 + self._skipped)
        return Forecasts(rows, self.predictions.to_numpy(), self._past[1])

    def _own_plots(self) -> Plots:
        from leaderlab.report import plots

        # Losses only ever add up, and weights for a blend promise nothing to one who draws by them.
        senseless = ["drawdown", *["sampled"] * self._scoring.gradient]
        shared = {kind: plot for kind, plot in super()._own_plots().items() if kind not in senseless}
        return {"forecast": lambda ax: plots.forecast(self._against_outcomes(), ax), **shared}


def _rows(table: Table, rows: slice) -> Table:
    return replace(table, values=table.values[rows], index=table.index[rows])


def combine(
    forecasts: Any,
    outcomes: Any,
    loss: str | LossFunction = "square",
    learner: str | Learner = "fpl",
    *,
    prior: Mapping[str, float] | str | None = None,
    gradient: bool | LossFunction = True,
    horizon: int = 1,
    mode: str = "mix",
    seed: int | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Forecast:
    """Blend the columns of `forecasts`, row by row, learning from each outcome once it is known.

    forecasts: a table, a file, a dict of columns, or an array. A forecaster whose cell is NaN is asleep.
    outcomes: a series, or the name of a column of `forecasts`. Its last values may be missing.
    loss: "square", "absolute", "percentage", "pinball:tau=0.9", or a convex function of (forecast, outcome).
    gradient: compete with the best fixed blend, and not only the best forecaster. For a loss of your own it may be
        the derivative, also of (forecast, outcome). The modes that follow one forecaster have no use for it.
    horizon: how many rows later an outcome can first be used. At 1 it is known before the next row is forecast.
    learner, prior, mode, seed, columns, reading: as in `play`.

    >>> import leaderlab as ll
    >>> ll.combine({"low": [0, 0, 0], "high": [4, 4, None]}, [1, 1], learner="uniform").predictions.tolist()
    [2.0, 2.0, 0.0]
    """
    player = Player.checked(learner, mode, seed)
    scoring = Scoring.checked(loss, gradient, player)
    options = Options.given_to(combine, columns=columns, **reading)
    source = as_table(
        forecasts, "forecasts", options, outcomes if isinstance(outcomes, str) else None, not isinstance(outcomes, str)
    )
    check_size(len(source.index) - 1, len(source.names))
    if isinstance(outcomes, str):
        table, truth = _split(source, outcomes)
    else:
        parts = forecasts.values() if isinstance(forecasts, Mapping) else [forecasts]
        both_pandas = all(isinstance(each, pd.Series | pd.DataFrame) for each in (*parts, outcomes))
        period = Options(start=options.start, end=options.end)
        table, truth = source, _align(source, as_table(outcomes, "outcomes", period, is_paired=True), both_pandas)
    awake, horizon = table.awake(), checks.whole("horizon", horizon, 1, len(table.index))
    known = np.flatnonzero(~np.isnan(truth.values[:, 0]))
    if not known.size:
        raise InputError("Every outcome is missing. Give at least the first.")
    count = int(known[-1]) + 1
    truth.refuse(~np.isfinite(truth.values[:count]), "a missing (NaN) or infinite value", "Correct it or drop the row.")
    past = table.values[:count], truth.values[:count, 0]
    gains = scoring.loss.gains(*past)
    table.refuse(
        ~np.isfinite(gains) & ~np.isnan(past[0]), "a loss that is not finite", "Rescale the numbers, or mend the loss."
    )
    run = play_forecasts(player.favouring(prior, table.names), scoring, gains, *past, awake, horizon)
    return Forecast(run, source, table, truth, scoring, horizon)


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
    if (zone := getattr(forecasts.index, "tz", None)) and isinstance(truth.index, pd.DatetimeIndex) and truth.index.tz:
        truth = replace(truth, index=truth.index.tz_convert(zone))
    # Labelled outcomes that are too few may have lost rows anywhere, not only at the end.
    if (labelled or (count < rows and not truth_counts)) and not truth.index.equals(forecasts.index[:count]):
        raise InputError(
            "The outcomes' index differs from the forecasts'. Align the two first, "
            "or pass the outcomes as an array to pair them by position."
        )
    if not labelled and any(
        each.source.facts[key] for each in (truth, forecasts) for key in ("reordered", "duplicates_dropped")
    ):
        raise InputError("The rows are not in time order, each once. Sort forecasts and outcomes oldest first.")
    values = np.concatenate([truth.values, np.full((rows - count, 1), np.nan)])
    return replace(truth, values=values, index=forecasts.index)
