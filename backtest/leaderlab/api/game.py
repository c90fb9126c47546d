"""The result of playing a learner against experts."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis.luck import Evidence, TableLuck, default_trials
from leaderlab.analysis.sampled_runs import SampledRuns, sample_runs
from leaderlab.analysis.summary import Concentration, Risk, Standing, Summary, WhileAwake
from leaderlab.analysis.walk_forward import Picks, WalkForward
from leaderlab.api.plotting import Plots, draw
from leaderlab.api.result import Result
from leaderlab.core import outputs
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.loop import ALL_AWAKE
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_table
from leaderlab.learners import Learner
from leaderlab.learners.prior import prior_of, prior_weights, with_prior
from leaderlab.markets.inputs import time_text
from leaderlab.markets.intake.tables import Table
from leaderlab.report import notebook, verdict
from leaderlab.report.run_data import Course, RunData, Timeline
from leaderlab.stats import risk
from leaderlab.stats.calendar import Year, bars_per_year_of_part

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Game(Result):
    """A played game, as `play` returns it. Every table that it hands out is a copy.

    >>> import leaderlab as ll
    >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
    >>> game.summary()["best_expert"]
    'b'
    """

    command_name = "combine"
    _title = "Combined experts"

    def __init__(
        self,
        run: Run,
        source: Table,
        names: list[str],
        index: pd.Index,
        periods_per_year: float | None = None,
    ) -> None:
        self.player, self.run, self.source, self.names, self.index = run.player, run, source, names, index
        self._periods_per_year = periods_per_year
        if (row := self.run.first_overflow()) is not None:
            column = names[int(np.argmax(np.abs(run.gains[row])))]
            raise InputError(
                f"The sums overflow at row {row + 1} (index {time_text(index[row])}), column {column!r}. "
                "Rescale the numbers."
            )

    def _learned_by(self, learner: Learner) -> Self:
        return self._played_by(replace(self.player, learner=with_prior(learner, prior_of(self.player.learner))))

    def _played_by(self, player: Player) -> Self:
        run = play_table(player, self.run.gains, self._awake_until(len(self.index)))
        return type(self)(run, self.source, self.names, self.index, self._periods_per_year)

    def _until(self, steps: int) -> Self:
        run = play_table(self.player, self.run.gains[:steps], self._awake_until(steps))
        return type(self)(run, self.source.until(steps), self.names, self.index[:steps], self._periods_per_year)

    def _awake_until(self, steps: int) -> Any:
        return ALL_AWAKE if self.run.awake is None else self.run.awake[:steps]

    def _skip(self, steps: int) -> None:
        self.run, self.index = self.run.since(steps), self.index[steps:]

    def _default_trials(self) -> int:
        return default_trials((self._played or self).run.gains.size)

    def _by_expert(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values[: len(self.index)], index=self.index, columns=self.names, copy=True)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights that each step was played with. In `sample` and `lazy` they are probabilities.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.weights["a"].tolist()
        [0.5, 1.0, 0.0]
        """
        return self._by_expert(self.run.weights)

    @property
    def gains(self) -> pd.DataFrame:
        """Each expert's gain on each step. It is NaN for one that slept.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.gains.sum().to_dict()
        {'a': 2.0, 'b': 4.0}
        """
        return self._by_expert(self._gains_awake)

    @cached_property
    def _gains_awake(self) -> Floats:
        return self.run.gains if self.run.awake is None else np.where(self.run.awake, self.run.gains, np.nan)

    @property
    def steps(self) -> pd.DataFrame:
        """The run step by step, as in steps.csv.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.steps["regret"].tolist()
        [0.5, 3.5, 3.5]
        """
        return self.step_table().copy()

    def step_table(self) -> pd.DataFrame:
        """As `steps`, but it shares the run's own arrays, and so must not be changed.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> len(game.step_table())
        3
        """
        count = len(self.index)
        table: dict[str, Any] = {"step": self._skipped + np.arange(1, count + 1), "time": self.index.to_flat_index()}
        table |= self._step_details()
        table["step_gain"] = self.run.step_gains
        for name in ("gain", "best_gain", "regret", "theorem_regret", "regret_bound", "volume", "deviation"):
            table[name] = getattr(self.run, name)
        if self.player.mode != "mix":
            table["followed"] = pd.Categorical.from_codes(
                self.run.followed[:count].argmax(axis=1), pd.Index(self.names)
            )
        for prefix, values in (("weight", self.run.weights), ("gain", self._gains_awake)):
            table |= {f"{prefix}:{name}": values[:count, i] for i, name in enumerate(self.names)}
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
        count = len(self.index)
        table = {
            "gain": self.run.totals,
            "mean_weight": self.run.weights[:count].mean(axis=0),
            "next_weight": self.run.weights[count],
        }
        order = self.run.ranks()
        if (awake := self.run.awake) is not None:
            leads, shares = self.run.totals - self.run.gain[-1], awake.mean(axis=0)
            with np.errstate(all="ignore"):
                order = np.argsort(np.where(shares > 0, -np.minimum(leads, leads / shares), np.inf), kind="stable")
        return pd.DataFrame(table, index=self.names).iloc[order]

    @cached_property
    def year(self) -> Year:
        """The bars in a year, and how that number was found.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.year.bars
        252
        """
        steps = len(self.index if self._skipped else self.source.index)
        return bars_per_year_of_part(self.source.index, steps, self._periods_per_year)

    def sampled_runs(self) -> SampledRuns:
        """Runs that follow one expert a step, drawn by the learner's weights, after all their costs.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.sampled_runs().expected.tolist()
        [0.5, -0.5, 0.5]
        """
        return sample_runs(self.run.weights, self.run.gains, self._gains_following, self.player.seed or 0)

    def _gains_following(self, picks: Ints) -> Floats:
        return np.asarray(self.run.gains[np.arange(len(picks)), picks])

    def evidence(self, rivals: Sequence[Self] = (), trials: int | None = None) -> list[Evidence]:
        """What the verdict can say on luck, typed: for this learner, and then for each rival.

        rivals: the same game with other learners. The tests allow for picking the best of all.
        trials: for a backtest, the copies of the prices in each test.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.evidence()[0].learners_compared
        1
        """
        return [TableLuck.of(game.run.step_gains, 1 + len(rivals)) for game in (self, *rivals)]

    def summary(self) -> dict[str, Any]:
        """The run's figures, as `--json` prints them.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.summary()["gain"]
        0.5
        """
        return self.figures.as_dict()

    @cached_property
    def figures(self) -> Summary:
        """The summary, typed.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.figures.standing.best_gain
        4.0
        """
        return self._summarise()

    @cached_property
    def _baselines(self) -> dict[str, Floats]:
        """The gains on each step of rules that learn nothing. The first is equal weights."""
        gains, awake = self.run.gains, self.run.awake
        if awake is None:
            return {"equal weights": gains @ np.full(len(self.names), 1 / len(self.names))}
        return {"equal weights": np.einsum("ti,ti->t", gains, awake) / awake.sum(axis=1)}

    def _summarise(self) -> Summary:
        run, player, count = self.run, self.player, len(self.index)
        floor = player.learner.floor(run.state) if run.awake is None and not self._skipped else None
        even = next(iter(self._baselines.values()))
        return Summary(
            learner=player.learner.spec,
            prior=prior_weights(player.learner),
            mode=player.mode,
            seed=player.seed,
            steps=count,
            standing=Standing.of(self.run, self.names, run.weights[count], floor),
            costs=0.0,
            equal_weights_gain=float(even.sum()),
            risk=Risk.of(run.step_gains, even, self.year.bars),
            concentration=Concentration.of(run.step_gains, self.index, self._ends().times),
            command=self.command(),
            data=self.source.origin[0],
            while_awake=WhileAwake.of_each(run, self.names),
            part=self._part,
        )

    def _ends(self) -> Timeline:
        return Timeline(self.index, "step", 1 + self._skipped)

    def _course(self) -> Course:
        """The run step by step, as the plots take it."""
        weights, falls = self.run.weights[: len(self.index)], risk.drawdowns(self.run.gain)
        return Course(self.figures, self._ends(), self.run, falls, weights, self.run.gains, self._baselines)

    def report_data(self, rivals: Sequence[Self], evidence: list[Evidence], command: str | None) -> RunData:
        """All that the PDF shows, typed.

        rivals: the same game with other learners.
        evidence: what `evidence` gives for them.
        command: the command to print, if there is one.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.report_data([], game.evidence(), None).ranking.index[0]
        'b'
        """
        courses = [game._course() for game in (self, *rivals)]
        walk = self._walk_forward(rivals)
        return RunData(courses, evidence, command, self.ranking(), self.sampled_runs(), self.year.basis, walk=walk)

    def _walk_forward(self, rivals: Sequence[Self]) -> WalkForward | None:
        if not rivals:
            return None
        first, *_ = games = [game._played or game for game in (self, *rivals)]
        names, gains = [game.player.learner.spec for game in games], [game.run.step_gains for game in games]
        if (picks := Picks.of(gains, first._ends().times, self.year.bars, first._lag)) is None:
            return None
        own, follow = picks.spliced(gains), first._following(games)
        net = own if follow is None else follow(picks.places)
        return picks.scored(names, net[self._skipped :], float((own - net)[picks.changes(self._skipped)].sum()))

    @property
    def _lag(self) -> int:
        """The steps that a decision takes to come into force."""
        return 0

    def _following(self, games: Sequence[Self]) -> Callable[[Ints], Floats] | None:
        """From the game that is followed on each step to the net gains. None where changing is free."""
        return None

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's charts, and return the matplotlib Axes.

        kind: "gain" (the default), "weights", "regret", "drawdown", "volume", "deviation" or "sampled". A backtest
            adds "price", "position", "fees", "luck", "timing" and "hurst". For forecasts the default is "forecast".
        ax: the axes to draw on, in your own style. By default, those of a new figure.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.plot("weights").get_title()
        'Weights'
        """
        return draw(self._plots(), kind, ax)

    def _plots(self) -> Plots:
        from leaderlab.report import plots

        return {
            "gain": lambda ax: plots.gain(self._course(), ax),
            "weights": lambda ax: plots.shares_of(
                self._ends(), self.names, self.run.weights[: len(self.index)], self.run.ranks(), ax
            ),
            "regret": lambda ax: plots.regret(self._course(), ax),
            "drawdown": lambda ax: plots.drawdown(self._ends(), risk.drawdowns(self.run.gain), ax),
            "volume": lambda ax: plots.volume(self._course(), ax),
            "deviation": lambda ax: plots.deviation(self._course(), ax),
            "sampled": lambda ax: plots.sampled(self._ends(), self.sampled_runs(), ax),
        }

    def _evidence_at_hand(self) -> Evidence:
        return self.evidence()[0]

    def _repr_html_(self) -> str:
        summary = self.figures
        sentences, table = verdict.on_several([summary], [self._evidence_at_hand()]), verdict.learner_table([summary])
        return notebook.html(self._title, verdict.subject(summary), table, sentences, summary.data["notes"])

    def _options(self) -> list[str] | None:
        """The command-line words for all but the data and the player, if there are such."""
        return []

    def command(self, learners: Sequence[Learner] = ()) -> str | None:
        """The command that repeats this run. None if the data, an expert or a learner exists only in Python.

        learners: those to name in place of this run's own.

        >>> import leaderlab as ll
        >>> ll.backtest(ll.simulate(steps=50, seed=1)).command().split()[:2]
        ['leaderlab', 'run']
        """
        data, specs = self.source.origin[1], [each.argument for each in learners or [self.player.learner]]
        options = self._options()
        if data is None or options is None or None in specs:
            return None
        seeds = {word for word in (*data, *self.player.options()) if word.startswith("--seed=")}
        if len(seeds) > 1:
            return None
        year = [] if self._periods_per_year is None else [f"--periods-per-year={self._periods_per_year}"]
        player = [word for word in self.player.options() if word not in data]
        words = [*data, *options, *(f"--learner={spec}" for spec in specs), *player, *year]
        words += self._part.options() if self._part else []
        return shlex.join(["leaderlab", self.command_name, *words])

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF, and return its path.

        path: the file to write. Its name must end in .pdf.

        >>> import leaderlab as ll
        >>> game = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl")
        >>> game.report("game.pdf").name
        'game.pdf'
        """
        from leaderlab.report.runs import run_pdf

        def pdf() -> bytes:
            trials, command = self._trials_to_report()
            return run_pdf(self.report_data([], self.evidence([], trials), command))

        return outputs.write_pdf(path, pdf)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.player.learner.spec}: gain {self.run.gain[-1]:.6g}, "
            f"best expert {self.run.best_gain[-1]:.6g}, {len(self.index)} steps>"
        )
