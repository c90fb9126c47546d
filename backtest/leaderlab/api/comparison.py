"""One or more learners on the same game, as one summary, one table and one report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from leaderlab.analysis.luck import Evidence, Luck, Untested
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.api.game import Game
from leaderlab.api.plotting import draw
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.learners import Learner, distinct_learners
from leaderlab.report import notebook, verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. `games` holds each learner's own result.

    >>> import leaderlab as ll
    >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
    >>> [game.summary()["gain"] for game in both.games]
    [0.5, 3.0]
    """

    games: Sequence[Game]
    with_luck: bool = False
    """Whether the summary has the luck tests."""
    trials: int | None = None

    @cached_property
    def _evidence(self) -> list[Evidence]:
        """Each learner's, allowing for the choice among them."""
        return self.games[0].evidence(self.games[1:], self.trials)

    @cached_property
    def _walk(self) -> WalkForward | None:
        return self.games[0]._walk_forward(self.games[1:])

    def _command(self, games: Sequence[Game]) -> str | None:
        base = games[0].command([game.player.learner for game in games])
        if not games[0].figures.trading:  # a table has no luck tests to ask for
            return base
        return base and base + " --luck" * self.with_luck + f" --trials={self.trials}" * (self.trials is not None)

    def summary(self) -> dict[str, Any]:
        """The first learner's summary. With several, it adds every one's as `learners`, and `walk_forward`.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [each["learner"] for each in both.summary()["learners"]]
        ['ftl', 'uniform']
        """
        summaries = [game.summary() | {"command": self._command([game])} for game in self.games]
        for summary, luck in zip(summaries, self._evidence if self.with_luck else [], strict=False):
            if isinstance(luck, Untested):
                raise InputError(luck.reason)
            if isinstance(luck, Luck):
                summary["luck"] = luck.as_dict()
        if len(summaries) == 1:
            return summaries[0]
        walk = {"walk_forward": self._walk.as_dict()} if self._walk else {}
        return {**summaries[0], "command": self._command(self.games), "learners": summaries, **walk}

    @property
    def steps(self) -> pd.DataFrame:
        """The runs step by step, as in steps.csv. With several learners, a first column tells them apart.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.steps["learner"].tolist()[2:4]
        ['ftl', 'uniform']
        """
        return pd.concat(self.step_tables(), ignore_index=True).copy()

    def step_tables(self) -> list[pd.DataFrame]:
        """The parts of `steps`. They share the runs' own arrays, and so must not be changed.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> [len(table) for table in both.step_tables()]
        [3, 3]
        """
        tables = [game.step_table() for game in self.games]
        if len(tables) > 1:
            for place, (table, game) in enumerate(zip(tables, self.games, strict=True)):
                learner = pd.Series(game.player.learner.spec, table.index, "category", "learner")
                tables[place] = pd.concat([learner, table], axis=1)
        return tables

    def pdf(self) -> bytes:
        """The report itself.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.pdf()[:4]
        b'%PDF'
        """
        from leaderlab.report.runs import run_pdf

        return run_pdf(self.games[0].report_data(self.games[1:], self._evidence, self._command(self.games)))

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF, and return its path.

        path: the file to write. Its name must end in .pdf.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.report("both.pdf").name
        'both.pdf'
        """
        return outputs.write_pdf(path, self.pdf)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a curve for each learner and for the walk-forward choice, and return the matplotlib Axes.

        kind: "gain" (the default) or "regret".
        ax: the axes to draw on, in your own style. By default, those of a new figure.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.plot().get_xlabel()
        'step'
        """
        from leaderlab.report import plots

        courses = [game._course() for game in self.games]
        kinds = {"gain": plots.learners_gains, "regret": plots.learners_regrets}
        return draw({name: partial(each, courses, walk=self._walk) for name, each in kinds.items()}, kind, ax)

    def verdict(self, untested: bool = False) -> list[str]:
        """The verdict's paragraphs.

        untested: leave out the luck tests, which rerun a backtest hundreds of times.

        >>> import leaderlab as ll
        >>> both = ll.compare(ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl"), "uniform")
        >>> both.verdict()[0].startswith("Of the 2 learners, uniform did best")
        True
        """
        figures = [game.figures for game in self.games]
        return verdict.on_several(figures, [None] * len(figures) if untested else self._evidence, self._walk)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(game.player.learner.spec for game in self.games)}>"

    def _repr_html_(self) -> str:
        first, table = self.games[0].figures, verdict.learner_table([game.figures for game in self.games])
        sentences = self.verdict(untested=bool(first.trading) and not self.with_luck)
        return notebook.html("Learners compared", verdict.subject(first), table, sentences, first.data["notes"])


def compare(result: Game, *learners: str | Learner, luck: bool = False, trials: int | None = None) -> Comparison:
    """Play other learners on a result's game, with the walk-forward choice among them all.

    result: of `backtest`, `play` or `combine`, or a part of one. Its learner comes first.
    learners: specs such as "adahedge", or `Learner`s.
    luck: add a backtest's luck tests to the summary. They allow for picking the best learner. The PDF always has them.
    trials: the copies of the prices in each test.

    >>> import leaderlab as ll
    >>> run = ll.backtest(ll.simulate(0.7, 600, seed=1))
    >>> [year["year"] for year in ll.compare(run, "ftl", "tracker").summary()["walk_forward"]["years"]]
    [1, 2, 3]
    """
    if not isinstance(result, Game):
        raise InputError("compare takes a result of backtest, play or combine, and then the other learners.")
    named = [each for given in learners for each in (given if isinstance(given, list | tuple) else [given])]
    _, *others = distinct_learners([result.player.learner, *named])
    copies = None if trials is None else checks.whole("trials", trials, 1, MAX_TRIALS)
    return Comparison([result, *map(result.with_learner, others)], luck, copies)
