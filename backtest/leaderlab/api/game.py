"""The result of playing a learner against experts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.luck import Evidence, TableLuck
from leaderlab.analysis.sampled_runs import SampledRuns, sample_runs
from leaderlab.analysis.summary import Concentration, Guarantee, Risk, Standing, Summary, WhileAwake
from leaderlab.analysis.walk_forward import Picks, WalkForward
from leaderlab.api.result import Result
from leaderlab.api.shown import Front, Plots
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.loop import ALL_AWAKE
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_table
from leaderlab.learners import Learner
from leaderlab.learners.prior import prior_of, prior_weights, with_prior
from leaderlab.markets.inputs import time_text
from leaderlab.markets.intake.tables import Table
from leaderlab.markets.periods import Part
from leaderlab.report import document, verdict
from leaderlab.report.run_data import Contest, Course, RunData, Timeline
from leaderlab.stats.calendar import Year, bars_per_year_of_part


class Game(Result):
    """A played game, as `play` returns it. Every table that it hands out is a copy."""

    _command_name = "combine"
    _title = "Combined experts"

    def __init__(
        self, run: Run, source: Table, names: list[str], index: pd.Index, periods_per_year: float | None = None
    ) -> None:
        self._player, self._run, self._source, self._names, self._index = run.player, run, source, names, index
        self.learner, self._periods_per_year = run.player.learner, periods_per_year
        if (row := self._run.first_overflow()) is not None:
            column = names[int(np.argmax(np.abs(run.gains[row])))]
            raise InputError(
                f"The sums overflow at row {row + 1} (index {time_text(index[row])}), column {column!r}. "
                "Rescale the numbers."
            )

    def _learned_by(self, learner: Learner) -> Self:
        return self._played_by(replace(self._player, learner=with_prior(learner, prior_of(self.learner))))

    def _played_by(self, player: Player) -> Self:
        run = play_table(player, self._run.gains, self._awake_until(len(self._index)))
        return type(self)(run, self._source, self._names, self._index, self._periods_per_year)

    def _until(self, steps: int) -> Self:
        run = play_table(self._player, self._run.gains[:steps], self._awake_until(steps))
        return type(self)(run, self._source.until(steps), self._names, self._index[:steps], self._periods_per_year)

    def _awake_until(self, steps: int) -> Any:
        return ALL_AWAKE if self._run.awake is None else self._run.awake[:steps]

    def _score(self, part: Part) -> None:
        if part.steps_before:
            self._skip(part.steps_before)

    def _skip(self, steps: int) -> None:
        self._run, self._index = self._run.since(steps), self._index[steps:]

    def _by_expert(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values[: len(self._index)], index=self._index, columns=self._names, copy=True)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights that each step was played with. In `sample` and `lazy` they are probabilities."""
        return self._by_expert(self._run.weights)

    @property
    def gains(self) -> pd.DataFrame:
        """Each expert's gain on each step. It is NaN for one that slept."""
        return self._by_expert(self._gains_awake)

    @cached_property
    def _gains_awake(self) -> Floats:
        return self._run.gains if self._run.awake is None else np.where(self._run.awake, self._run.gains, np.nan)

    def _step_table(self) -> pd.DataFrame:
        count = len(self._index)
        table: dict[str, Any] = {"step": self._skipped + np.arange(1, count + 1), "time": self._index.to_flat_index()}
        table |= self._step_details()
        table["step_gain"] = self._run.step_gains
        for name in ("gain", "best_gain", "regret", "theorem_regret", "regret_bound", "volume", "deviation"):
            table[name] = getattr(self._run, name)
        if self._player.mode != "mix":
            table["followed"] = pd.Categorical.from_codes(
                self._run.followed[:count].argmax(axis=1), pd.Index(self._names)
            )
        for prefix, values in (("weight", self._run.weights), ("gain", self._gains_awake)):
            table |= {f"{prefix}:{name}": values[:count, i] for i, name in enumerate(self._names)}
        return pd.DataFrame(table, copy=False)

    def _step_details(self) -> dict[str, Any]:
        return {}

    def ranking(self) -> pd.DataFrame:
        """The experts, best first, with their mean and next weights.

        A sleeper that trailed the learner is ranked as if it had gone on doing so at the same rate.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.ranking().index.tolist()
        ['b', 'a']
        """
        count = len(self._index)
        table = {
            "gain": self._run.totals,
            "mean_weight": self._run.weights[:count].mean(axis=0),
            "next_weight": self._run.weights[count],
        }
        order = self._run.ranks()
        if (awake := self._run.awake) is not None:
            leads, shares = self._run.totals - self._run.gain[-1], awake.mean(axis=0)
            with np.errstate(all="ignore"):
                order = np.argsort(np.where(shares > 0, -np.minimum(leads, leads / shares), np.inf), kind="stable")
        return pd.DataFrame(table, index=self._names).iloc[order]

    @cached_property
    def _year(self) -> Year:
        steps = len(self._index if self._skipped else self._source.index)
        return bars_per_year_of_part(self._source.index, steps, self._periods_per_year)

    def _sampled_runs(self) -> SampledRuns:
        return sample_runs(self._run.weights, self._run.gains, self._gains_following, self._player.seed or 0)

    def _gains_following(self, picks: Ints) -> Floats:
        return np.asarray(self._run.gains[np.arange(len(picks)), picks])

    def _evidence(self, rivals: Sequence[Self] = (), trials: int | None = None, **how: Any) -> Sequence[Evidence]:
        choice = [TableLuck.of(walk.step_gains, 1)] if (walk := self._walk_forward(rivals)) else []
        return [TableLuck.of(game._run.step_gains, 1 + len(rivals)) for game in (self, *rivals)] + choice

    @cached_property
    def _figures(self) -> Summary:
        return self._summarise()

    @cached_property
    def _baselines(self) -> dict[str, Floats]:
        """The gains on each step of rules that learn nothing. The first is equal weights."""
        gains, awake = self._run.gains, self._run.awake
        if awake is None:
            return {"equal weights": gains @ np.full(len(self._names), 1 / len(self._names))}
        return {"equal weights": np.einsum("ti,ti->t", gains, awake) / awake.sum(axis=1)}

    def _summarise(self) -> Summary:
        run, player, count = self._run, self._player, len(self._index)
        floor = player.learner.floor(run.state) if run.awake is None and not self._skipped else None
        even = next(iter(self._baselines.values()))
        return Summary(
            learner=player.learner.spec,
            prior=prior_weights(player.learner),
            mode=player.mode,
            seed=player.seed,
            steps=count,
            standing=Standing.of(self._run, self._names, run.weights[count], floor),
            guarantee=Guarantee.of(run.regret_bound, run.breach[-1], run.awake is not None),
            costs=0.0,
            equal_weights_gain=float(even.sum()),
            risk=Risk.of(run.step_gains, even, self._year.bars),
            concentration=Concentration.of(run.step_gains, self._index, self._ends().times),
            data=self._source.origin[0],
            while_awake=WhileAwake.of_each(run, self._names),
            part=self._part,
        )

    def _ends(self) -> Timeline:
        return Timeline(self._index, "step", 1 + self._skipped)

    def _course(self) -> Course:
        """The run step by step, as the plots take it."""
        weights = self._run.weights[: len(self._index)]
        return Course(self._figures, self._ends(), self._run, weights, cache(self._sampled_runs), self._baselines)

    def _contest(self, rivals: Sequence[Self]) -> Contest[Summary]:
        return Contest([game._figures for game in (self, *rivals)], self._walk_forward(rivals))

    def _front_of(self, contest: Contest[Summary]) -> Front:
        return verdict.front(contest)

    def _report_data(self, rivals: Sequence[Self], contest: Contest[Summary]) -> RunData:
        courses = [game._course() for game in (self, *rivals)]
        return RunData(contest, courses, self.ranking(), self._year.basis)

    def _pages(self, rivals: Sequence[Self], contest: Contest[Summary]) -> document.Document:
        from leaderlab.report.runs import run_pdf

        return run_pdf(self._title, self._report_data(rivals, contest))

    def _walk_forward(self, rivals: Sequence[Self]) -> WalkForward | None:
        if not rivals:
            return None
        first, *_ = games = [game._played or game for game in (self, *rivals)]
        names, gains = [game.learner.spec for game in games], [game._run.step_gains for game in games]
        if (picks := Picks.of(gains, first._ends().times, self._year.bars, first._lag)) is None:
            return None
        own, follow = picks.spliced(picks.gains), first._following(games)
        net = own if follow is None else follow(picks.places)
        return picks.scored(names, net[self._skipped :], float((own - net)[picks.changes(self._skipped)].sum()))

    @property
    def _lag(self) -> int:
        """The steps that a decision takes to come into force."""
        return 0

    def _following(self, games: Sequence[Self]) -> Callable[[Ints], Floats] | None:
        """From the game that is followed on each step to the net gains. None where changing is free."""
        return None

    def _plots(self, rivals: Sequence[Self] = ()) -> Plots:
        from leaderlab.report import plots

        if rivals:
            courses, walk = [game._course() for game in (self, *rivals)], self._walk_forward(rivals)
            return {
                "gain": lambda ax: plots.learners_gains(courses, ax, walk),
                "regret": lambda ax: plots.learners_regrets(courses, ax, walk),
            }
        return self._own_plots()

    def _own_plots(self) -> Plots:
        from leaderlab.report import plots

        return {kind: partial(plot, self._course()) for kind, plot in plots.KINDS.items()}

    def _options(self) -> list[str] | None:
        """The command-line words for all but the data and the player, if there are such."""
        return []

    def _words(self, learners: list[str]) -> list[str] | None:
        data, options = self._source.origin.arguments, self._options()
        if data is None or options is None:
            return None
        if len({word for word in (*data, *self._player.options()) if word.startswith("--seed=")}) > 1:
            return None
        year = [] if self._periods_per_year is None else [f"--periods-per-year={self._periods_per_year}"]
        return [*data, *options, *learners, *(word for word in self._player.options() if word not in data), *year]

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.learner.spec}: gain {self._run.gain[-1]:.6g}, "
            f"best expert {self._run.best_gain[-1]:.6g}, {len(self._index)} steps>"
        )
